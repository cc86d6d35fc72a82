#include "check/numerics/explain.h"

#include <fmt/format.h>

#include "isa/decode.h"
#include "isa/floats.h"

namespace margay::check {
namespace {

using program::MathCase;

std::string operand_text(ptx::Type type, std::uint64_t bits) {
  if (!ptx::is_float(type)) return std::to_string(isa::extended(bits, 8 * ptx::size_of(type), ptx::is_signed(type)));
  const std::string low = real_text(type, real_value(type, bits));
  return isa::element_of(type) == type ? low : fmt::format("({}, {})", low, real_text(type, real_value(type, bits, 1)));
}

std::string_view describe_math(MathCase math) {
  switch (math) {
    case MathCase::kLogOfZero:
      return "the logarithm of zero";
    case MathCase::kLogOfNegative:
      return "the logarithm of a negative number";
    case MathCase::kExpOverflow:
    case MathCase::kPowOverflow:
      return "a power that is too large";
    case MathCase::kPowOfNegative:
      return "a fractional power of a negative number";
    default:
      return "";
  }
}

// "-inf - -inf"
std::string expression_of(const Birth& birth) {
  const program::Instruction& instruction = *birth.place.code.instruction;
  const program::Site& site = *instruction.site;
  if (site.watch.math != MathCase::kNone) return std::string(describe_math(site.watch.math));
  if (instruction.kind == isa::Kind::kCollective) return "a product of finite matrices";
  if (instruction.kind == isa::Kind::kAtomic) {
    const ptx::Type type = instruction.memory.type;
    return fmt::format("the atomic sum {} + {}", operand_text(type, birth.sources[0]),
                       operand_text(type, birth.sources[1]));
  }
  std::vector<std::string> x;
  const unsigned count = instruction.source_count();
  x.reserve(count);
  for (unsigned i = 0; i < count; ++i)
    x.push_back(operand_text(program::source_type(site.operation, i, count), birth.sources[i]));
  switch (site.operation.op) {
    case isa::Op::kAdd:
      return x[0] + " + " + x[1];
    case isa::Op::kSub:
      return x[0] + " - " + x[1];
    case isa::Op::kMul:
      return x[0] + " * " + x[1];
    case isa::Op::kFma:
      return x[0] + " * " + x[1] + " + " + x[2];
    case isa::Op::kDiv:
      return x[0] + " / " + x[1];
    case isa::Op::kRcp:
      return "1 / " + x[0];
    case isa::Op::kSqrt:
      return "the square root of " + x[0];
    case isa::Op::kRsqrt:
      return "the reciprocal square root of " + x[0];
    case isa::Op::kEx2:
      return "2 to the power of " + x[0];
    case isa::Op::kLg2:
      return "the logarithm of " + x[0];
    case isa::Op::kCvt:
      return fmt::format("converting {}", fmt::join(x, " and "));
    default:
      return fmt::format("{} of {}", isa::spelling_of(*site.written), fmt::join(x, " and "));
  }
}

ptx::Type type_of_result(const Birth& birth) {
  const program::Instruction& instruction = *birth.place.code.instruction;
  return instruction.kind == isa::Kind::kAtomic ? instruction.memory.type : instruction.site->watch.real;
}

std::string remedy_for(const Birth& birth) {
  const program::Site& site = *birth.place.code.instruction->site;
  const isa::Op op = site.operation.op;
  const MathCase math = site.watch.math;
  if (op == isa::Op::kLg2 || math == MathCase::kLogOfZero || math == MathCase::kLogOfNegative)
    return "keep the argument above zero, as in logf(fmaxf(p, 1e-30f)), or skip the terms whose weight is zero";
  if (op == isa::Op::kSqrt || op == isa::Op::kRsqrt || math == MathCase::kPowOfNegative)
    return "rounding can take a variance or a squared length to zero or below: clamp it, or add a small epsilon";
  if (op == isa::Op::kDiv || op == isa::Op::kRcp)
    return "test the divisor first, or add a small epsilon: an empty or fully masked row sums to zero";
  if (birth.made == isa::Finiteness::kNan)
    return "inf - inf and 0 * inf are NaN: deal with a masked or empty case before the arithmetic, or choose the "
           "result "
           "afterwards with a condition rather than a product";
  if (isa::element_of(type_of_result(birth)) == ptx::Type::kF16)
    return "half precision ends at 65,504: accumulate in float, scale the values down, or use bfloat16";
  return "scale the values down first; if the line calls exp, these operands are its own, and subtracting the greatest "
         "argument avoids the overflow";
}

}  // namespace

double real_value(ptx::Type type, std::uint64_t bits, unsigned half) {
  if (type == ptx::Type::kF64) return std::bit_cast<double>(bits);
  if (type == ptx::Type::kF32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const auto narrow = static_cast<std::uint16_t>(bits >> (16 * half));
  return isa::element_of(type) == ptx::Type::kF16 ? isa::Half::widen(narrow) : isa::Bfloat16::widen(narrow);
}

std::string real_text(ptx::Type type, double value) {
  return type == ptx::Type::kF64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
}

std::string_view precision_of(ptx::Type type) {
  if (type == ptx::Type::kF64) return "double precision";
  if (type == ptx::Type::kF32) return "single precision";
  return isa::element_of(type) == ptx::Type::kF16 ? "half precision" : "bfloat16";
}

std::string_view name_of(isa::Finiteness value) {
  return value == isa::Finiteness::kNan ? "a NaN" : "an infinity";
}

Finding explain_birth(const Birth& birth, Place store) {
  const Birth& first = birth.first();
  const auto label = [](const Birth& each) {
    return fmt::format("{} gives {}", expression_of(each), name_of(each.made));
  };
  Finding finding{.kind = Kind::kNanProduced,
                  .message = fmt::format("{} in {}, which reaches memory{}", label(first),
                                         precision_of(type_of_result(first)), birth.cause ? " as a NaN" : ""),
                  .locations = {{"origin", first.place, label(first)}},
                  .hint = remedy_for(first)};
  if (birth.cause) finding.locations.push_back({"use", birth.place, label(birth)});
  if (store.code != birth.place.code) finding.locations.push_back({"write", std::move(store), "stores it"});
  return finding;
}

}  // namespace margay::check

#include "check/indices/exact_index.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "isa/memory.h"

namespace margay::check {
namespace {

using isa::Modifier;
using isa::Op;
using isa::S128;
using Stage = ExactIndex::Stage;

// Below this, one more product with a 64-bit number cannot overflow.
constexpr S128 kGreatestFactor = S128{1} << 62;

std::string signed_with_commas(std::int64_t number) {
  return number < 0 ? "-" + with_commas(0 - static_cast<std::uint64_t>(number)) : with_commas(number);
}

// A source that no wrap has touched. Most instructions do not care about its sign, and then the wrap's use decides.
S128 value_of(const IndexSource& source, const isa::Operation& operation, const Wrap& wrap) {
  if (source.exact != nullptr) return source.exact->value;
  const bool has_sign = operation.has(Modifier::kHi) || operation.has(Modifier::kWide) || operation.op == Op::kDiv;
  if (source.bytes == 8) return static_cast<std::int64_t>(source.bits);
  const auto bits = static_cast<std::uint32_t>(source.bits);
  if (!has_sign) return program::index_value(bits, program::index_bias(wrap.is_signed()));
  return isa::extended(bits, 32, ptx::is_signed(*operation.type));
}

std::optional<S128> product(S128 a, S128 b) {
  const auto is_huge = [](S128 value) { return value > kGreatestFactor || value < -kGreatestFactor; };
  return is_huge(a) || is_huge(b) ? std::nullopt : std::optional(a * b);
}

// Nothing for an operation that loses the size of a number.
std::optional<S128> compute_exactly(const isa::Operation& operation, std::span<const IndexSource> sources,
                                    const Wrap& wrap) {
  std::array<S128, 3> x{};
  for (std::size_t i = 0; i < sources.size(); ++i) x[i] = value_of(sources[i], operation, wrap);
  const bool by_plain_count = sources.size() == 2 && sources[1].exact == nullptr && sources[1].bits < 64;
  switch (operation.op) {
    case Op::kMov:
      return sources.size() == 1 ? std::optional(x[0]) : std::nullopt;
    case Op::kCvt:
      return ptx::size_of(operation.second_type.value_or(ptx::Type::kB8)) >= 4 ? std::optional(x[0]) : std::nullopt;
    case Op::kAdd:
      return x[0] + x[1];
    case Op::kOr:  // compilers write a sum so if no bit carries
      return (sources[0].bits & sources[1].bits) == 0 ? std::optional(x[0] + x[1]) : std::nullopt;
    case Op::kSub:
      return x[0] - x[1];
    case Op::kMul:
    case Op::kMad: {
      const std::optional<S128> whole = product(x[0], x[1]);
      if (!whole) return std::nullopt;
      return (operation.has(Modifier::kHi) ? *whole >> (8 * sources[0].bytes) : *whole) + x[2];
    }
    case Op::kShl:
      return by_plain_count ? product(x[0], S128{1} << sources[1].bits) : std::nullopt;
    case Op::kShr:
      return by_plain_count ? std::optional(x[0] >> sources[1].bits) : std::nullopt;
    case Op::kDiv:
      return sources[1].exact == nullptr && x[1] != 0 ? std::optional(x[0] / x[1]) : std::nullopt;
    default:
      return std::nullopt;
  }
}

// A hash also wraps and then keeps its top bits, so a division is followed only where the wrap looks like none.
bool may_divide(const ExactIndex& index, const isa::Operation& operation, std::span<const IndexSource> sources) {
  if (index.stage != Stage::kPlain) return true;
  const program::Instruction& wrapped = *index.wrap->place.instruction;
  if (wrapped.site->operation.op == Op::kAdd) {
    const std::uint64_t halves = operation.op == Op::kShr ? 1 : 2;  // as in (low + high) / 2
    return operation.op != Op::kMul && sources[1].bits == halves;
  }
  return (wrapped.watches & program::kWatchWrapBeforeDivision) != 0 &&
         (index.wrap->sources[0] | index.wrap->sources[1]) < program::kSmallFactorLimit;
}

// The source that the result takes after. Null if two could cancel each other, as a number and its quotient do in a
// remainder, or if one is unknown.
const ExactIndex* leading_source(std::span<const IndexSource> sources) {
  const ExactIndex* leading = nullptr;
  for (const IndexSource& source : sources) {
    const ExactIndex* const exact = source.exact;
    if (exact == nullptr) continue;
    if (exact->stage == Stage::kUnknown) return nullptr;
    if (leading == nullptr || leading->stage == Stage::kSign) {
      leading = exact;
    } else if (exact->stage != Stage::kSign && (exact->stage != Stage::kPlain || leading->stage != Stage::kPlain)) {
      return nullptr;
    }
  }
  return leading;
}

}  // namespace

ExactIndex exact_result_of(const Wrap& wrap) {
  const program::Instruction& instruction = *wrap.place.instruction;
  const std::array<IndexSource, 3> sources = {{{wrap.sources[0]}, {wrap.sources[1]}, {wrap.sources[2]}}};
  const std::optional<S128> value =
      compute_exactly(instruction.site->operation, std::span(sources).first(instruction.source_count()), wrap);
  return {std::make_shared<Wrap>(wrap), value.value_or(0), value ? Stage::kPlain : Stage::kUnknown};
}

std::optional<ExactIndex> exact_result_of(const program::Instruction& instruction,
                                          std::span<const IndexSource> sources) {
  const isa::Operation& operation = instruction.site->operation;
  const auto as_it_is = [](const IndexSource& source) {
    return source.exact != nullptr ? std::optional(*source.exact) : std::nullopt;
  };
  if (isa::converts_address(instruction.kind, instruction.modes)) return as_it_is(sources[0]);
  if (instruction.kind != isa::Kind::kCompute || operation.op == Op::kSetp || operation.names_real())
    return std::nullopt;
  if (operation.op == Op::kSelp) return as_it_is(sources[sources[2].bits != 0 ? 0 : 1]);

  ExactIndex unknown{.stage = Stage::kUnknown};
  const ExactIndex* const leading = leading_source(sources);
  const bool is_plain = operation.type && ptx::size_of(*operation.type) >= 4 && instruction.result_count == 1 &&
                        sources.size() <= 3 &&
                        operation.modifiers.are_among({Modifier::kLo, Modifier::kHi, Modifier::kWide});
  if (leading == nullptr || !is_plain) return unknown;
  const bool is_narrow = instruction.operands[0].lane_bytes() == 4;
  if (operation.op == Op::kShr && is_narrow && sources[1].bits == 31) {
    const S128 when_negative = ptx::is_signed(*operation.type) ? -1 : 1;
    return ExactIndex{leading->wrap, leading->value < 0 ? when_negative : 0, Stage::kSign};
  }

  const bool divides = operation.op == Op::kDiv || operation.op == Op::kShr || operation.has(Modifier::kHi);
  const std::optional<S128> value = compute_exactly(operation, sources, *leading->wrap);
  if (!value || (divides && !may_divide(*leading, operation, sources))) return unknown;
  Stage stage = leading->stage;
  if (divides && (stage == Stage::kPlain || stage == Stage::kTopBits)) {
    const bool drops_low_bits = operation.op == Op::kShr && operation.type == ptx::Type::kU32 && sources[1].bits > 1;
    stage = drops_low_bits ? Stage::kTopBits : Stage::kDivided;
  }
  return ExactIndex{leading->wrap, *value, stage};
}

std::string Wrap::describe() const {
  const Op op = place.instruction->site->operation.op;
  const auto source = [&](unsigned index) {
    return signed_with_commas(program::index_value(sources[index], program::index_bias(is_signed())));
  };
  std::string_view symbol = op == Op::kAdd ? "+" : "*";
  if (op == Op::kSub) symbol = "-";
  if (op == Op::kShl) symbol = "<<";
  const auto exact = static_cast<std::int64_t>(exact_result_of(*this).value);
  return fmt::format("{} {} {}{} is {}, which wraps to {}", source(0), symbol, source(1),
                     op == Op::kMad ? " + " + source(2) : "", signed_with_commas(exact),
                     signed_with_commas(isa::extended(exact, 32, is_signed())));
}

}  // namespace margay::check

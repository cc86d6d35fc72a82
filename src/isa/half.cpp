// Arithmetic in half precision and bfloat16, alone and in pairs. Single precision has more than twice their digits, so
// a sum or a product can be rounded there first.
#include <array>

#include "isa/families.h"
#include "isa/float_formats.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

float add(float a, float b) {
  return a + b;
}

float sub(float a, float b) {
  return a - b;
}

float mul(float a, float b) {
  return a * b;
}

// Knuth's TwoSum
template <class T>
T error_of_sum(T a, T b) {
  const T sum = a + b;
  const T b_part = sum - a;
  return (a - (sum - b_part)) + (b - b_part);
}

[[gnu::always_inline]] inline float fma(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  return rounded_to_odd(product + c, error_of_sum<double>(product, c));
}

// The same, at half the cost: a product of halves is exact in single precision.
[[gnu::always_inline]] inline float fma_of_halves(float a, float b, float c) {
  const float sum = (a * b) + c;
  // As made_odd, which need not ask whether the sum is finite: if it is not, its error is a NaN.
  const float error = error_of_sum(a * b, c);
  const auto bits = std::bit_cast<U32>(sum);
  const U32 inexact = std::islessgreater(error, 0.0F) ? 1 : 0;
  const U32 too_far = inexact & ((bits ^ std::bit_cast<U32>(error)) >> 31);
  return std::bit_cast<float>((bits - too_far) | inexact);
}

float abs(float a) {
  return std::fabs(a);
}

float neg(float a) {
  return -a;
}

template <auto Operation, class Format, class... Sources>
[[gnu::always_inline]] inline U16 plain(Sources... sources) {
  return Format::narrow(Operation(Format::widen(sources)...));
}

template <auto Function, class... Sources>
[[gnu::always_inline]] inline U32 on_halves(Sources... sources) {
  return halves(Function(sources...), Function((sources >> 16)...));
}

struct Modifiers {
  bool ftz;
  bool sat;
  bool relu;
  bool oob;
};

// What a tensor copy fills in for an element that is out of bounds.
constexpr U16 kOutOfBounds = 0x7ff7;

template <auto Operation, class Format, class... Sources>
U16 modified(Sources... sources, Modifiers modifiers) {
  const std::array<U16, 3> operands = {static_cast<U16>(sources)...};
  const auto is_out_of_bounds = [](U16 bits) { return (bits & ~kSign16) == kOutOfBounds; };
  if (modifiers.oob && (is_out_of_bounds(operands[0]) || is_out_of_bounds(operands[1]))) return 0;
  float value = Operation(Format::widen(modifiers.ftz ? flushed16<Format>(sources) : sources)...);
  if (modifiers.sat) value = clamped_to_unit(value);
  if (modifiers.relu && value <= 0) value = 0;
  return modifiers.ftz ? kHalfFormat.encode(value, {.flush = true}) : Format::narrow(value);
}

template <auto Function, class ModesType, class... Sources>
U32 modified_halves(Sources... sources, ModesType modes) {
  return halves(Function(sources..., modes), Function((sources >> 16)..., modes));
}

template <bool IsMin, class Format>
U16 extreme16(U32 a, U32 b, ExtremeModes modes) {
  const auto read = [&](U16 bits) { return Format::widen(modes.ftz ? flushed16<Format>(bits) : bits); };
  return Format::narrow(modified_extreme<IsMin>(read(a), read(b), modes));
}

// make<Format>(packed), with the written type in every role.
template <class Make>
std::optional<Form> for_format(Spelling& spelling, bool ftz, Make make) {
  const std::optional<Type> type = spelling.take_type();
  std::optional<Form> form;
  if (type == Type::kF16 || type == Type::kF16x2) form = make.template operator()<Half>(type == Type::kF16x2);
  if ((type == Type::kBf16 || type == Type::kBf16x2) && !ftz) {
    form = make.template operator()<Bfloat16>(type == Type::kBf16x2);
  }
  if (!form) return std::nullopt;
  for (Role& role : form->roles) role.type = *type;
  return form;
}

// `Sources` are a U32 for each source.
template <auto OnHalves, auto OnBfloats, class... Sources>
std::optional<Form> decode_arithmetic(Spelling& spelling) {
  spelling.take("rn");
  const Modifiers modifiers{spelling.take("ftz"), spelling.take("sat"), spelling.take("relu"), spelling.take("oob")};
  return for_format(spelling, modifiers.ftz, [&]<class Format>(bool packed) {
    constexpr auto kOperation = std::is_same_v<Format, Half> ? OnHalves : OnBfloats;
    constexpr auto kPlain = plain<kOperation, Format, Sources...>;
    constexpr U16 (*kModified)(Sources..., Modifiers) = modified<kOperation, Format, Sources...>;
    constexpr U32 (*kModifiedPair)(Sources..., Modifiers) = modified_halves<kModified, Modifiers, Sources...>;
    if (std::bit_cast<Modes>(modifiers) != 0)
      return packed ? cold<kModifiedPair>(modifiers) : cold<kModified>(modifiers);
    return packed ? hot<on_halves<kPlain, Sources...>>() : hot<kPlain>();
  });
}

template <bool IsMin>
std::optional<Form> decode_extreme(Spelling& spelling) {
  const ExtremeModes modes = ExtremeModes::take(spelling);
  return for_format(spelling, modes.ftz, [&]<class Format>(bool packed) {
    constexpr U32 (*kPair)(U32, U32, ExtremeModes) = modified_halves<extreme16<IsMin, Format>, ExtremeModes, U32, U32>;
    return packed ? cold<kPair>(modes) : cold<extreme16<IsMin, Format>>(modes);
  });
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"add", decode_arithmetic<add, add, U32, U32>, {Op::kAdd}},
    {"sub", decode_arithmetic<sub, sub, U32, U32>, {Op::kSub}},
    {"mul", decode_arithmetic<mul, mul, U32, U32>, {Op::kMul}},
    {"fma", decode_arithmetic<fma_of_halves, fma, U32, U32, U32>, {Op::kFma}},
    {"abs", decode_arithmetic<abs, abs, U32>, {Op::kAbs}},
    {"neg", decode_arithmetic<neg, neg, U32>, {Op::kNeg}},
    {"min", decode_extreme<true>, {Op::kMin}},
    {"max", decode_extreme<false>, {Op::kMax}},
});

}  // namespace

std::span<const Opcode> half_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

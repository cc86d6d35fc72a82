// The .approx instructions: the special function unit, with the scaling that ptxas puts around it. Only tanh is not the
// hardware's, but merely within PTX's bounds.
#include "isa/approximate.h"

#include <array>

#include "isa/families.h"
#include "isa/float_formats.h"
#include "isa/lift.h"
#include "isa/special_function_unit.h"

namespace margay::isa {
namespace {

using ptx::Type;

// Brings any subnormal into the normal range.
constexpr float kBoost = 0x1p24F;

template <U32 (*Unit)(U32)>
[[gnu::always_inline]] inline float flushing(float a) {
  return std::bit_cast<float>(Unit(std::bit_cast<U32>(a)));
}

bool is_tiny(float a) {
  return std::fabs(a) < kLeastNormal;
}

// Keeps both a divisor and its reciprocal normal.
float scale_for_divisor(float b) {
  const float when_large = std::fabs(b) > 0x1p126F ? 0.25F : 1;
  return is_tiny(b) ? kBoost : when_large;
}

[[gnu::always_inline]] inline float rcp(float a) {
  const float scale = scale_for_divisor(a);
  return canonical(scale * flushing<sfu::reciprocal<>>(a * scale));
}

[[gnu::always_inline]] inline float sqrt(float a) {
  return canonical(flushing<sfu::root>(a * (is_tiny(a) ? kBoost : 1)) * (is_tiny(a) ? 0x1p-12F : 1));
}

[[gnu::always_inline]] inline float rsqrt(float a) {
  return canonical(flushing<sfu::reciprocal_root<>>(a * (is_tiny(a) ? kBoost : 1)) * (is_tiny(a) ? 0x1p12F : 1));
}

[[gnu::always_inline]] inline float ex2(float a) {
  const bool subnormal = a < -126;
  const float power = flushing<sfu::power_of_two>(a * (subnormal ? 0.5F : 1));
  return canonical(power * (subnormal ? power : 1));
}

[[gnu::always_inline]] inline float lg2(float a) {
  return canonical(flushing<sfu::logarithm>(a * (is_tiny(a) ? kBoost : 1)) - (is_tiny(a) ? 24.0F : 0.0F));
}

template <bool Cosine>
[[gnu::always_inline]] inline float sine(float a) {
  constexpr double kTurnsPerRadian = 0.15915494F;
  return flushing<sfu::sine<Cosine>>(truncated_to_single(a * kTurnsPerRadian));
}

// (e^2a - 1) / (e^2a + 1), in double precision. A short series gives the numerator for a / 32, and each step doubles
// that.
[[gnu::always_inline]] inline float tanh(float a) {
  constexpr float kRoundsToOne = 10;
  const double x = double{std::fabs(a) < kRoundsToOne ? std::fabs(a) : kRoundsToOne} / 16;
  const double tail = 1. / 120 + (x * (1. / 720 + (x * (1. / 5040 + (x * (1. / 40320 + (x * (1. / 362880))))))));
  const double series = x * (1 + (x * (1. / 2 + (x * (1. / 6 + (x * (1. / 24 + (x * tail))))))));
  const auto doubled = [](double numerator) { return numerator * (numerator + 2); };
  const double numerator = doubled(doubled(doubled(doubled(doubled(series)))));
  return std::isnan(a) ? quieted(a) : std::copysign(static_cast<float>(numerator / (numerator + 2)), a);
}

// div.approx does not scale the largest divisors, whose reciprocal vanishes.
template <bool Full, bool Ftz>
[[gnu::always_inline]] inline float div(float a, float b) {
  const bool scaled = is_tiny(b) ? !Ftz : Full;
  const float scale = scaled ? scale_for_divisor(b) : 1;
  const float reciprocal = flushing<sfu::reciprocal<>>(b * scale);
  if constexpr (!Ftz) return canonical(a * scale * reciprocal);
  const float dividend = flushed_result(a * scale, 2 * scale * a);
  return flushed_result(dividend * reciprocal, 2 * dividend * reciprocal);
}

template <U32 (*Unit)(U32)>
[[gnu::always_inline]] inline double on_upper_word(double a) {
  return std::bit_cast<double>(U64{Unit(std::bit_cast<U64>(a) >> 32)} << 32);
}

// The unit's estimate, and one step of refinement.
[[gnu::always_inline]] inline double rsqrt64(double a) {
  const bool subnormal = a < std::numeric_limits<double>::min();
  const double x = a * (subnormal ? 0x1p54 : 1);
  const double estimate = on_upper_word<sfu::reciprocal_root<20>>(x);
  const double error = std::fma(x, -(estimate * estimate), 1);
  const double refined = std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate) * (subnormal ? 0x1p27 : 1);
  const double not_nan = a < 0 ? -std::numeric_limits<double>::quiet_NaN() : estimate;
  const double special = std::isnan(a) ? quieted(a) : not_nan;
  return a > 0 && a < HUGE_VAL ? refined : special;
}

// The 16-bit forms truncate the unit's result.
U16 ex2_half(U16 a) {
  const float power = flushing<sfu::power_of_two>(Half::widen(a));
  return power >= 0x1p16F ? Half::kExponent : kHalfFormat.encode(power, {Rounding::kZero});
}

U16 ex2_bfloat16(U16 a) {
  return sfu::power_of_two(U32{a} << 16) >> 16;
}

template <class Format>
U16 tanh_narrow(U16 a) {
  return Format::narrow(tanh(Format::widen(a)));
}

template <auto Function>
U32 on_halves(U32 a) {
  return halves(Function(a), Function(a >> 16));
}

template <auto Function, auto WithFtz>
std::optional<Form> decode_single(Spelling& spelling) {
  if (!spelling.take("approx") || !spelling.take("f32")) return std::nullopt;
  return spelling.take("ftz") ? hot<WithFtz>() : hot<Function>();
}

std::optional<Form> decode_double(Spelling& spelling) {
  if (!spelling.take("approx") || !spelling.take("f64")) return std::nullopt;
  const bool is_rcp = spelling.opcode() == "rcp";
  if (!spelling.take("ftz")) return is_rcp ? std::nullopt : std::optional(hot<rsqrt64>());
  return is_rcp ? hot<on_upper_word<sfu::reciprocal<20>>>() : hot<on_upper_word<sfu::reciprocal_root<20>>>();
}

template <auto OnHalf, auto OnBfloat16>
std::optional<Form> decode_narrow(Spelling& spelling) {
  if (!spelling.take("approx")) return std::nullopt;
  if (spelling.take("f16")) return cold<OnHalf>();
  if (spelling.take("f16x2")) return cold<on_halves<OnHalf>>();
  if (spelling.opcode() == "ex2" && !spelling.take("ftz")) return std::nullopt;
  if (spelling.take("bf16")) return cold<OnBfloat16>();
  if (spelling.take("bf16x2")) return cold<on_halves<OnBfloat16>>();
  return std::nullopt;
}

std::optional<Form> decode_tanh(Spelling& spelling) {
  if (!spelling.take("approx") || !spelling.take("f32")) return std::nullopt;
  return hot<tanh>();
}

std::optional<Form> decode_div(Spelling& spelling) {
  if (spelling.take_type() != Type::kF32) return std::nullopt;
  const bool ftz = spelling.take("ftz");
  if (spelling.take("full")) return ftz ? hot<div<true, true>>() : hot<div<true, false>>();
  if (spelling.take("approx")) return ftz ? hot<div<false, true>>() : hot<div<false, false>>();
  return std::nullopt;
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"div", decode_div, {Op::kDiv, Cost::kSpecial}},
    {"rcp", decode_single<rcp, flushing<sfu::reciprocal<>>>, {Op::kRcp, Cost::kSpecial}},
    {"rcp", decode_double, {Op::kRcp, Cost::kSpecial}},
    {"sqrt", decode_single<sqrt, flushing<sfu::root>>, {Op::kSqrt, Cost::kSpecial}},
    {"rsqrt", decode_single<rsqrt, flushing<sfu::reciprocal_root<>>>, {Op::kRsqrt, Cost::kSpecial}},
    {"rsqrt", decode_double, {Op::kRsqrt, Cost::kSpecial}},
    {"sin", decode_single<sine<false>, sine<false>>, {.cost = Cost::kSpecial}},
    {"cos", decode_single<sine<true>, sine<true>>, {.cost = Cost::kSpecial}},
    {"lg2", decode_single<lg2, flushing<sfu::logarithm>>, {Op::kLg2, Cost::kSpecial}},
    {"ex2", decode_single<ex2, flushing<sfu::power_of_two>>, {Op::kEx2, Cost::kSpecial}},
    {"ex2", decode_narrow<ex2_half, ex2_bfloat16>, {Op::kEx2, Cost::kSpecial}},
    {"tanh", decode_tanh, {.cost = Cost::kSpecial}},
    {"tanh", decode_narrow<tanh_narrow<Half>, tanh_narrow<Bfloat16>>, {.cost = Cost::kSpecial}},
});

}  // namespace

std::span<const Opcode> approximate_opcodes() {
  return kOpcodes;
}

float approximate_sine(float radians) {
  return sine<false>(radians);
}

float approximate_cosine(float radians) {
  return sine<true>(radians);
}

}  // namespace margay::isa

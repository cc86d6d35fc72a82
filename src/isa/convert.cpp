// cvt. Conversion gives the meaning of every spelling; those that compilers emit in loops also have a SIMD form, which
// the unit tests hold against it.
#include <algorithm>
#include <array>

#include "isa/conversion.h"
#include "isa/families.h"
#include "isa/lift.h"
#include "isa/stochastic_rounding.h"

namespace margay::isa {
namespace {

using ptx::Type;

struct NumberName {
  std::string_view name;
  Number number;
  Type type;  // of the register
  bool packed = false;
};

constexpr auto kNumbers = std::to_array<NumberName>({
    {"u8", Number::kU8, Type::kU8},
    {"u16", Number::kU16, Type::kU16},
    {"u32", Number::kU32, Type::kU32},
    {"u64", Number::kU64, Type::kU64},
    {"s8", Number::kS8, Type::kS8},
    {"s16", Number::kS16, Type::kS16},
    {"s32", Number::kS32, Type::kS32},
    {"s64", Number::kS64, Type::kS64},
    {"f64", Number::kF64, Type::kF64},
    {"f32", Number::kF32, Type::kF32},
    {"tf32", Number::kTf32, Type::kB32},
    {"f16", Number::kF16, Type::kF16},
    {"bf16", Number::kBf16, Type::kBf16},
    {"f16x2", Number::kF16, Type::kF16x2, true},
    {"bf16x2", Number::kBf16, Type::kBf16x2, true},
    {"e5m2x2", Number::kE5m2, Type::kB16, true},
    {"e4m3x2", Number::kE4m3, Type::kB16, true},
    {"e3m2x2", Number::kE3m2, Type::kB16, true},
    {"e2m3x2", Number::kE2m3, Type::kB16, true},
    {"e2m1x2", Number::kE2m1, Type::kB8, true},
    {"ue8m0x2", Number::kUe8m0, Type::kB16, true},
});

const NumberName* take_number(Spelling& spelling) {
  for (const std::string_view modifier : spelling.left()) {
    const auto* found = std::ranges::find(kNumbers, modifier, &NumberName::name);
    if (found != kNumbers.end() && spelling.take(modifier)) return found;
  }
  return nullptr;
}

template <class To, class From>
To general(From a, Conversion convert) {
  return convert(a);
}

U32 from_two(U32 high, U32 low, Conversion convert) {
  return convert(low) | (convert(high) << width_of(convert.to));
}

U32 from_packed(U32 a, Conversion convert) {
  return from_two(a >> width_of(convert.from), a, convert);
}

template <class To, class From>
To cast(From a) {
  return static_cast<To>(a);
}

// Between integers of up to 32 bits: keeps the bits of the narrower type, and extends them as the Modes say.
struct Resize {
  U8 source_spare;  // bits above the type's
  bool source_signed;
  U8 result_spare;
  bool result_signed;
};

U32 resize(U32 a, Resize how) {
  const auto extend = [](U32 bits, unsigned spare, bool is_signed) {
    const U32 mask = ~U32{0} >> spare;
    const U32 sign = is_signed ? (mask / 2) + 1 : 0;
    return ((bits & mask) ^ sign) - sign;
  };
  return extend(extend(a, how.source_spare, how.source_signed), how.result_spare, how.result_signed);
}

template <class Integer, class Real, Rounding Mode>
Integer real_to_integer(Real a) {
  return to_integer<Integer>(to_integral<Mode>(a));
}

template <class Real, Rounding Mode>
Real integral(Real a) {
  return canonical(to_integral<Mode>(a));
}

// A NaN is told by its bits, since x86 compares halves one at a time.
float half_to_single(U16 a) {
  return (a & kNan16) > Half::kExponent ? std::bit_cast<float>(kNan32) : Half::widen(a);
}

template <class Format>
U32 narrow_two(float high, float low) {
  return halves(Format::narrow(low), Format::narrow(high));
}

// To nearest, with .satfinite.
template <const FloatFormat& Format>
[[gnu::always_inline]] inline U32 to_eight_bits(float a) {
  constexpr unsigned kLost = kSingleFormat.mantissa_bits - Format.mantissa_bits;
  constexpr U32 kRebias = static_cast<U32>(kSingleFormat.bias() - Format.bias()) << Format.mantissa_bits;
  constexpr U32 kLeastNormalBits = (kRebias + (1U << Format.mantissa_bits)) << kLost;
  // Its last place is the least subnormal, so adding it rounds.
  constexpr U32 kRounder = kLeastNormalBits + (kLost << kSingleFormat.mantissa_bits);
  const auto bits = std::bit_cast<U32>(std::fabs(a));
  const U32 normal = ((bits + (1U << (kLost - 1)) - 1 + ((bits >> kLost) & 1)) >> kLost) - kRebias;
  const U32 subnormal = std::bit_cast<U32>(std::fabs(a) + std::bit_cast<float>(kRounder)) - kRounder;
  const U32 magnitude = std::min(bits < kLeastNormalBits ? subnormal : normal, static_cast<U32>(Format.largest()));
  return std::isnan(a) ? static_cast<U32>(Format.nan()) : magnitude | (std::signbit(a) ? 0x80 : 0);
}

template <const FloatFormat& Format>
[[gnu::always_inline]] inline U32 two_to_eight_bits(float high, float low) {
  return to_eight_bits<Format>(low) | (to_eight_bits<Format>(high) << 8);
}

// Moved into a half's fields, the number is only short of the difference between the biases.
template <const FloatFormat& Format>
[[gnu::always_inline]] inline U16 eight_bits_to_half(U32 a) {
  constexpr float kScale = 1 << (kHalfFormat.bias() - Format.bias());
  const U32 magnitude = a & 0x7f;
  const U32 moved = ((a & 0x80) << 8) | (magnitude << (kHalfFormat.mantissa_bits - Format.mantissa_bits));
  return magnitude == Format.nan() ? kNan16 : Half::narrow(Half::widen(moved) * kScale);
}

template <const FloatFormat& Format>
[[gnu::always_inline]] inline U32 eight_bits_to_halves(U32 a) {
  return halves(eight_bits_to_half<Format>(a), eight_bits_to_half<Format>(a >> 8));
}

template <auto Function>
[[gnu::always_inline]] inline auto after_flushing(float a) {
  return Function(canonical(flushed(a)));
}

float narrow_and_flush(double a) {
  const auto narrow = static_cast<float>(a);
  return std::isnan(a) ? narrow : flushed_result(narrow, static_cast<float>(2 * a));
}

template <class Make>
std::optional<Form> for_rounding(Rounding rounding, Make make) {
  using enum Rounding;
  if (rounding == kDown) return make.template operator()<kDown>();
  if (rounding == kUp) return make.template operator()<kUp>();
  return rounding == kZero ? make.template operator()<kZero>() : make.template operator()<kNearest>();
}

std::optional<Form> between_integers(Type to, Type from) {
  if (ptx::size_of(to) == 8) {
    return for_type<U8, S8, U16, S16, U32, S32, U64, S64>(from, []<class T> { return hot<cast<U64, T>>(); });
  }
  if (ptx::size_of(from) == 8) {
    return for_type<U8, S8, U16, S16, U32, S32>(to, []<class T> { return hot<cast<T, U64>>(); });
  }
  const auto spare = [](Type type) { return static_cast<U8>(32 - (8 * ptx::size_of(type))); };
  return hot<resize>(Resize{spare(from), ptx::is_signed(from), spare(to), ptx::is_signed(to)});
}

template <class Real>
std::optional<Form> to_integral_value(Type to, Rounding rounding) {
  if (to == type_of<Real>()) return for_rounding(rounding, []<Rounding Mode> { return hot<integral<Real, Mode>>(); });
  if (to == Type::kS32) {
    return for_rounding(rounding, []<Rounding Mode> { return hot<real_to_integer<S32, Real, Mode>>(); });
  }
  if (rounding != Rounding::kZero) return std::nullopt;
  return for_type<U32, U64, S64>(to, []<class T> { return hot<real_to_integer<T, Real, Rounding::kZero>>(); });
}

std::optional<Form> to_nearest_real(Type to, Type from) {
  if (to == Type::kF32 && from == Type::kF16) return hot<half_to_single>();
  if (to == Type::kF32 && from == Type::kBf16) return hot<Bfloat16::widen>();
  if (to == Type::kF32 && from == Type::kF64) return hot<cast<float, double>>();
  if (to == Type::kF64 && from == Type::kF32) return hot<cast<double, float>>();
  if (from == Type::kF32) {
    if (to == Type::kF16) return hot<Half::narrow>();
    if (to == Type::kBf16) return hot<Bfloat16::narrow>();
    if (to == Type::kF16x2) return hot<narrow_two<Half>>();
    if (to == Type::kBf16x2) return hot<narrow_two<Bfloat16>>();
  }
  return for_type<float, double>(
      to, [&]<class Real> { return for_integer(from, []<class Integer> { return hot<cast<Real, Integer>>(); }); });
}

template <const FloatFormat& Format>
std::optional<Form> eight_bit_form(Conversion how, Type to) {
  if (how.rounding != Rounding::kNearest || how.integral || how.relu || how.sat || how.ftz) return std::nullopt;
  if (how.from == Number::kF32 && how.satfinite) return hot<two_to_eight_bits<Format>>();
  if (to == Type::kF16x2 && !how.satfinite) return hot<eight_bits_to_halves<Format>>();
  return std::nullopt;
}

// What --use_fast_math makes of casts, floorf, ceilf and __saturatef.
std::optional<Form> flushing_form(Conversion how, Type to, Type from) {
  using enum Rounding;
  if (how.satfinite || how.relu) return std::nullopt;
  if (how.integral) {
    if (how.sat || from != Type::kF32 || to != Type::kF32) return std::nullopt;
    if (how.rounding == kDown) return hot<after_flushing<integral<float, kDown>>>();
    return hot<after_flushing<integral<float, kUp>>>();
  }
  if (to == Type::kF32 && from == Type::kF32)
    return how.sat ? hot<after_flushing<clamped_to_unit<float>>>() : hot<after_flushing<cast<float, float>>>();
  if (how.sat || how.rounding != kNearest) return std::nullopt;
  if (to == Type::kF64 && from == Type::kF32) return hot<after_flushing<cast<double, float>>>();
  if (to == Type::kF32 && from == Type::kF64) return hot<narrow_and_flush>();
  return std::nullopt;
}

std::optional<Form> simd_form(Conversion how, Type to, Type from) {
  if (how.to == Number::kE4m3 || how.from == Number::kE4m3) return eight_bit_form<kE4m3Format>(how, to);
  if (how.to == Number::kE5m2 || how.from == Number::kE5m2) return eight_bit_form<kE5m2Format>(how, to);
  if (how.sat && to == Type::kF32 && from == Type::kF32 && !how.ftz && !how.integral) {
    return hot<clamped_to_unit<float>>();
  }
  // A subnormal rounds to an integer as zero does, unless the rounding is directed.
  const bool ftz_is_moot = how.integral && (how.rounding == Rounding::kNearest || how.rounding == Rounding::kZero);
  if (how.ftz && !ftz_is_moot) return flushing_form(how, to, from);
  if (how.sat || how.satfinite || how.relu) return std::nullopt;
  if (is_integer(how.to) && is_integer(how.from)) return between_integers(to, from);
  if (how.integral) {
    return for_type<float, double>(from, [&]<class Real> { return to_integral_value<Real>(to, how.rounding); });
  }
  return how.rounding == Rounding::kNearest ? to_nearest_real(to, from) : std::nullopt;
}

Form general_form(Conversion how, const NumberName& to, const NumberName& from) {
  if (to.packed) return from.packed ? cold<from_packed>(how) : cold<from_two>(how);
  const bool from_wide = width_of(how.from) == 64;
  if (width_of(how.to) == 64) return from_wide ? cold<general<U64, U64>>(how) : cold<general<U64, U32>>(how);
  return from_wide ? cold<general<U32, U64>>(how) : cold<general<U32, U32>>(how);
}

std::optional<Form> decode_cvt(Spelling& spelling) {
  using enum Rounding;
  const NumberName* to = take_number(spelling);
  const NumberName* from = take_number(spelling);
  if (from == nullptr || (from->packed && !to->packed) || from->number == Number::kTf32) return std::nullopt;
  if (to->packed && !from->packed && from->number != Number::kF32) return std::nullopt;
  if (to->number == Number::kUe8m0 && is_integer(from->number)) return std::nullopt;

  const std::optional<Rounding> to_integral =
      spelling.take_one_of<Rounding>({{"rni", kNearest}, {"rmi", kDown}, {"rpi", kUp}, {"rzi", kZero}});
  const std::optional<Rounding> to_real =
      to->number == Number::kTf32 && spelling.take("rna") ? kNearestAway : take_rounding(spelling);
  const Conversion how{.to = to->number,
                       .from = from->number,
                       .rounding = to_integral.value_or(to_real.value_or(kNearest)),
                       .integral = to_integral.has_value(),
                       .ftz = spelling.take("ftz"),
                       .sat = spelling.take("sat"),
                       .satfinite = spelling.take("satfinite"),
                       .relu = spelling.take("relu")};

  std::optional<Form> form = simd_form(how, to->type, from->type);
  if (!form) form = general_form(how, *to, *from);
  for (Role& role : form->roles) role.type = role.use == Role::Use::kResult ? to->type : from->type;
  if (is_integer(how.to) && is_integer(how.from) && !how.sat) form->flow = Flow::kCopy;
  return form;
}

struct alignas(Modes) PackModes {
  U8 width;
  bool is_signed;
};

U32 pack_onto(S32 a, S32 b, U32 c, PackModes modes) {
  const auto most = static_cast<S32>(low_bits(modes.width - (modes.is_signed ? 1 : 0)));
  const auto field = [&](S32 value) {
    return std::clamp(value, modes.is_signed ? -most - 1 : 0, most) & low_bits(modes.width);
  };
  return (((U64{c} << modes.width) | field(a)) << modes.width) | field(b);
}

U32 pack(S32 a, S32 b, PackModes modes) {
  return pack_onto(a, b, 0, modes);
}

std::optional<Form> decode_pack(Spelling& spelling) {
  if (!spelling.take("pack") || !spelling.take("sat") || !spelling.take("s32")) return std::nullopt;
  const std::optional<PackModes> modes = spelling.take_one_of<PackModes>({{"u16", {16, false}},
                                                                          {"s16", {16, true}},
                                                                          {"u8", {8, false}},
                                                                          {"s8", {8, true}},
                                                                          {"u4", {4, false}},
                                                                          {"s4", {4, true}},
                                                                          {"u2", {2, false}},
                                                                          {"s2", {2, true}}});
  if (!modes) return std::nullopt;
  return spelling.take("b32") ? cold<pack_onto>(*modes) : cold<pack>(*modes);
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"cvt", decode_cvt, {Op::kCvt, Cost::kConversion}},
    {"cvt", decode_pack, {Op::kCvt, Cost::kConversion}},
    {"cvt", decode_stochastic_cvt, {.cost = Cost::kConversion}},
});

}  // namespace

std::span<const Opcode> conversion_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

// Integer arithmetic.
#include <algorithm>
#include <array>

#include "isa/families.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

// Unsigned, and too wide to be promoted to int: arithmetic in it wraps.
template <class T>
using Wrapping = BySize<T, U32, U32, U64>;

template <class T>
T add(T a, T b) {
  return static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b);
}

template <class T>
T sub(T a, T b) {
  return static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b);
}

S32 add_sat(S32 a, S32 b) {
  return saturated<S32>(S64{a} + b);
}

S32 sub_sat(S32 a, S32 b) {
  return saturated<S32>(S64{a} - b);
}

template <class T>
T neg(T a) {
  return sub<T>(0, a);
}

template <class T>
T abs(T a) {
  return a < 0 ? neg(a) : a;
}

template <class T>
T min(T a, T b) {
  return std::min(a, b);
}

template <class T>
T max(T a, T b) {
  return std::max(a, b);
}

template <class T, T (*Function)(T, T)>
T relu(T a, T b) {
  return max<T>(Function(a, b), 0);
}

template <class T, T (*Function)(T, T)>
U32 on_halves(U32 a, U32 b) {
  return halves(Function(a, b), Function(a >> 16, b >> 16));
}

template <class T>
T sad(T a, T b, T c) {
  return add(c, a < b ? sub(b, a) : sub(a, b));
}

template <class T>
T mul_lo(T a, T b) {
  return static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b);
}

template <class T>
Doubled<T> mul_wide(T a, T b) {
  return static_cast<Doubled<T>>(a) * b;
}

template <class T>
T mul_hi(T a, T b) {
  return static_cast<T>(mul_wide(a, b) >> kBits<T>);
}

// Bits `Shift` and up of the 48-bit product.
template <class T, unsigned Shift>
T mul24(T a, T b) {
  return static_cast<T>((extended(a, 24, std::is_signed_v<T>) * extended(b, 24, std::is_signed_v<T>)) >> Shift);
}

template <auto Multiply, class T, class Sum = T>
Sum mad(T a, T b, Sum c) {
  return add<Sum>(Multiply(a, b), c);
}

template <auto Multiply>
S32 mad_sat(S32 a, S32 b, S32 c) {
  return add_sat(Multiply(a, b), c);
}

// There is no SIMD integer division. The reciprocal errs low by more than all roundings together can err high, so the
// first estimate is short by at most 2^17, and the second by at most 1.
[[gnu::always_inline]] inline U64 wide_quotient(U64 dividend, U64 divisor) {
  const double reciprocal = (1 - 0x1p-49) / static_cast<double>(divisor);
  const auto estimate = [=](U64 rest) { return static_cast<U64>(static_cast<double>(rest) * reciprocal); };
  const U64 first = estimate(dividend);
  const U64 rest = dividend - (first * divisor);
  const U64 second = estimate(rest);
  return first + second + (rest - (second * divisor) >= divisor ? 1 : 0);
}

// PTX leaves division by zero open. Hardware gives all ones for both quotient and remainder.
template <class T>
T div(T a, T b) {
  const auto magnitude = [](T value) { return static_cast<Unsigned<T>>(std::is_signed_v<T> ? abs(value) : value); };
  const Unsigned<T> divisor = std::max<Unsigned<T>>(magnitude(b), 1);
  Unsigned<T> quotient = 0;
  if constexpr (sizeof(T) <= 4) {
    quotient = static_cast<double>(magnitude(a)) / divisor;  // exact
  } else {
    quotient = wide_quotient(magnitude(a), divisor);
  }
  const T signed_quotient = std::cmp_less(a ^ b, 0) ? neg<T>(quotient) : quotient;
  return signed_quotient | (b == 0 ? static_cast<T>(-1) : 0);
}

template <class T>
T rem(T a, T b) {
  return sub(a, mul_lo(div(a, b), b)) | (b == 0 ? static_cast<T>(-1) : 0);
}

template <class A, class B>
U32 dp4a(U32 a, U32 b, U32 c) {
  const auto term = [&](unsigned shift) { return static_cast<A>(a >> shift) * static_cast<B>(b >> shift); };
  return c + term(0) + term(8) + term(16) + term(24);
}

struct alignas(Modes) Dp2aModes {
  bool a_signed;
  bool b_signed;
  bool high;
};

U32 dp2a(U32 a, U32 b, U32 c, Dp2aModes modes) {
  if (modes.high) b >>= 16;
  for (unsigned i = 0; i < 2; ++i) {
    c += extended(a >> (16 * i), 16, modes.a_signed) * extended(b >> (8 * i), 8, modes.b_signed);
  }
  return c;
}

std::optional<Form> decode_add(Spelling& spelling) {
  if (spelling.take("u16x2") || spelling.take("s16x2")) return cold<on_halves<U16, add<U16>>>();
  if (spelling.take("sat")) return spelling.take("s32") ? std::optional(cold<add_sat>()) : std::nullopt;
  return for_width(spelling.take_type(), []<class T> { return hot<add<T>>(); });
}

std::optional<Form> decode_sub(Spelling& spelling) {
  if (spelling.take("sat")) return spelling.take("s32") ? std::optional(cold<sub_sat>()) : std::nullopt;
  return for_width(spelling.take_type(), []<class T> { return hot<sub<T>>(); });
}

std::optional<Form> decode_mul(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (spelling.take("lo")) return for_width(type, []<class T> { return hot<mul_lo<T>>(); });
  if (spelling.take("wide")) return for_type<U16, S16, U32, S32>(type, []<class T> { return hot<mul_wide<T>>(); });
  if (!spelling.take("hi")) return std::nullopt;
  if (auto form = for_type<U32, S32>(type, []<class T> { return hot<mul_hi<T>>(); })) return form;
  return for_type<U16, S16, U64, S64>(type, []<class T> { return cold<mul_hi<T>>(); });
}

std::optional<Form> decode_mad(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (spelling.take("lo")) return for_width(type, []<class T> { return hot<mad<mul_lo<T>, T>>(); });
  if (spelling.take("wide")) {
    return for_type<U16, S16, U32, S32>(type, []<class T> { return hot<mad<mul_wide<T>, T, Doubled<T>>>(); });
  }
  if (!spelling.take("hi")) return std::nullopt;
  if (type == Type::kS32 && spelling.take("sat")) return cold<mad_sat<mul_hi<S32>>>();
  return for_integer(type, []<class T> { return cold<mad<mul_hi<T>, T>>(); });
}

std::optional<Form> decode_mul24(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (spelling.take("lo")) return for_type<U32, S32>(type, []<class T> { return hot<mul24<T, 0>>(); });
  if (!spelling.take("hi")) return std::nullopt;
  return for_type<U32, S32>(type, []<class T> { return cold<mul24<T, 16>>(); });
}

std::optional<Form> decode_mad24(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (spelling.take("lo")) return for_type<U32, S32>(type, []<class T> { return cold<mad<mul24<T, 0>, T>>(); });
  if (!spelling.take("hi")) return std::nullopt;
  if (type == Type::kS32 && spelling.take("sat")) return cold<mad_sat<mul24<S32, 16>>>();
  return for_type<U32, S32>(type, []<class T> { return cold<mad<mul24<T, 16>, T>>(); });
}

template <class T, bool IsMin>
constexpr auto kExtreme = IsMin ? min<T> : max<T>;

template <bool IsMin>
std::optional<Form> decode_extreme(Spelling& spelling) {
  if (spelling.take("relu")) {
    if (spelling.take("s16x2")) return cold<on_halves<S16, relu<S16, kExtreme<S16, IsMin>>>>();
    return spelling.take("s32") ? std::optional(cold<relu<S32, kExtreme<S32, IsMin>>>()) : std::nullopt;
  }
  if (spelling.take("u16x2")) return cold<on_halves<U16, kExtreme<U16, IsMin>>>();
  if (spelling.take("s16x2")) return cold<on_halves<S16, kExtreme<S16, IsMin>>>();
  return for_integer(spelling.take_type(), []<class T> { return hot<kExtreme<T, IsMin>>(); });
}

std::optional<Form> decode_div(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (auto form = for_type<U32, S32>(type, []<class T> { return hot<div<T>>(); })) return form;
  return for_type<U16, S16, U64, S64>(type, []<class T> { return cold<div<T>>(); });
}

std::optional<Form> decode_rem(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (auto form = for_type<U32, S32>(type, []<class T> { return hot<rem<T>>(); })) return form;
  return for_type<U16, S16, U64, S64>(type, []<class T> { return cold<rem<T>>(); });
}

std::optional<Form> decode_abs(Spelling& spelling) {
  return for_type<S16, S32, S64>(spelling.take_type(), []<class T> { return hot<abs<T>>(); });
}

std::optional<Form> decode_neg(Spelling& spelling) {
  return for_type<S16, S32, S64>(spelling.take_type(), []<class T> { return hot<neg<T>>(); });
}

std::optional<Form> decode_sad(Spelling& spelling) {
  return for_integer(spelling.take_type(), []<class T> { return cold<sad<T>>(); });
}

std::optional<Form> decode_dot_product(Spelling& spelling) {
  const auto take_sign = [&] { return spelling.take_one_of<bool>({{"s32", true}, {"u32", false}}); };
  const std::optional<bool> a_signed = take_sign();
  const std::optional<bool> b_signed = take_sign();
  if (!a_signed || !b_signed) return std::nullopt;
  if (spelling.opcode() == "dp4a") {
    if (*a_signed) return *b_signed ? hot<dp4a<S8, S8>>() : hot<dp4a<S8, U8>>();
    return *b_signed ? hot<dp4a<U8, S8>>() : hot<dp4a<U8, U8>>();
  }
  const std::optional<bool> high = spelling.take_one_of<bool>({{"hi", true}, {"lo", false}});
  if (!high) return std::nullopt;
  return cold<dp2a>(Dp2aModes{*a_signed, *b_signed, *high});
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"add", decode_add, {Op::kAdd}},
    {"sub", decode_sub, {Op::kSub}},
    {"mul", decode_mul, {Op::kMul, Cost::kMultiply}},
    {"mad", decode_mad, {Op::kMad, Cost::kMultiply}},
    {"mul24", decode_mul24},
    {"mad24", decode_mad24},
    {"div", decode_div, {Op::kDiv, Cost::kDivide}},
    {"rem", decode_rem, {Op::kRem, Cost::kDivide}},
    {"abs", decode_abs, {Op::kAbs}},
    {"neg", decode_neg, {Op::kNeg}},
    {"min", decode_extreme<true>, {Op::kMin}},
    {"max", decode_extreme<false>, {Op::kMax}},
    {"sad", decode_sad},
    {"dp4a", decode_dot_product},
    {"dp2a", decode_dot_product},
});

}  // namespace

std::span<const Opcode> integer_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

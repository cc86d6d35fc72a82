// Correctly rounded arithmetic in single and double precision. The host's arithmetic does the work, under the
// instruction's rounding mode.
#include <array>

#include "isa/families.h"
#include "isa/floats.h"
#include "isa/host_rounding.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

// Each operation has `apply`, and `doubled`, which gives twice its result: see flushed_result.
struct Add {
  static auto apply(auto a, auto b) { return a + b; }
  static float doubled(float a, float b) { return 2 * (a + b); }
};

struct Sub {
  static auto apply(auto a, auto b) { return a - b; }
  static float doubled(float a, float b) { return 2 * (a - b); }
};

struct Mul {
  static auto apply(auto a, auto b) { return a * b; }
  static float doubled(float a, float b) { return 2 * a * b; }
};

struct Fma {
  [[gnu::always_inline]] static auto apply(auto a, auto b, auto c) { return std::fma(a, b, c); }
  [[gnu::always_inline]] static float doubled(float a, float b, float c) { return std::fma(2 * a, b, 2 * c); }
};

struct Div {
  static auto apply(auto a, auto b) { return a / b; }
  static float doubled(float a, float b) { return 2 * a / b; }
};

struct Rcp {
  static auto apply(auto a) { return 1 / a; }
  static float doubled(float a) { return 2 / a; }
};

struct Sqrt {
  static auto apply(auto a) { return std::sqrt(a); }
  static float doubled(float /*a*/) { return 1; }  // a root is never tiny
};

template <class Operation, class T, class... Sources>
T plain(Sources... sources) {
  return canonical(Operation::apply(sources...));
}

template <class Operation, class... Sources>
float with_ftz(Sources... sources) {
  return flushed_result(Operation::apply(flushed(sources)...), Operation::doubled(flushed(sources)...));
}

template <auto Function, class... Sources>
float with_sat(Sources... sources) {
  return clamped_to_unit(Function(sources...));
}

// The Modes are the Rounding.
template <auto Function>
void directed(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  static const LaneFunction kFunction = hot_function<Function>();
  const HostRounding rounding(static_cast<Rounding>(modes));
  kFunction(registers, operands, active, modes);
}

template <auto Function>
Form rounded(Rounding rounding) {
  Form form = hot<Function>(static_cast<Modes>(rounding));
  if (rounding != Rounding::kNearest) form.function = directed<Function>;
  return form;
}

// .f32x2: the Modes are those of the scalar form, which runs on each half.
template <std::size_t SourceCount>
void on_pairs(LaneFunction scalar, std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  alignas(kRowAlignment) std::array<PerLane<U32>, 2> results{};
  for (unsigned half = 0; half < 2; ++half) {
    alignas(kRowAlignment) std::array<PerLane<U32>, 3> sources{};
    for (unsigned i = 0; i < SourceCount; ++i) {
      for (const unsigned lane : Lanes(active)) sources[i][lane] = operands[1 + i].get(registers, lane) >> (32 * half);
    }
    const auto row = [](const PerLane<U32>& values) { return Operand::at(values.data(), sizeof(U32)); };
    const std::array rows = {row(results[half]), row(sources[0]), row(sources[1]), row(sources[2])};
    scalar(nullptr, rows.data(), kAllLanes, modes);
  }
  for (const unsigned lane : Lanes(active)) {
    operands[0].set(registers, lane, results[0][lane] | (U64{results[1][lane]} << 32));
  }
}

template <auto Function, std::size_t SourceCount>
Form paired(Rounding rounding) {
  Form form = rounded<Function>(rounding);
  for (Role& role : form.roles) role.type = Type::kB64;
  form.function = [](std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
    on_pairs<SourceCount>(directed<Function>, registers, operands, active, modes);
  };
  return form;
}

template <class T, class>
using Repeat = T;

// `Sources` are a float for each source.
template <class Operation, class... Sources>
std::optional<Form> decode_arithmetic(Spelling& spelling) {
  constexpr bool kBasic = !std::is_same_v<Operation, Div> && sizeof...(Sources) > 1;  // has .sat and .f32x2
  constexpr auto kPlain = plain<Operation, float, Sources...>;
  constexpr auto kFtz = with_ftz<Operation, Sources...>;

  const Rounding rounding = take_rounding(spelling).value_or(Rounding::kNearest);
  if (spelling.take("f64")) {
    // ptxas accepts this, and keeps subnormal numbers all the same.
    if constexpr (std::is_same_v<Operation, Rcp>) spelling.take("ftz");
    return rounded<plain<Operation, double, Repeat<double, Sources>...>>(rounding);
  }
  const bool ftz = spelling.take("ftz");
  if constexpr (kBasic) {
    if (spelling.take("f32x2")) {
      return ftz ? paired<kFtz, sizeof...(Sources)>(rounding) : paired<kPlain, sizeof...(Sources)>(rounding);
    }
  }
  if (!spelling.take("f32")) return std::nullopt;
  if constexpr (kBasic) {
    if (spelling.take("sat")) {
      return ftz ? rounded<with_sat<kFtz, Sources...>>(rounding) : rounded<with_sat<kPlain, Sources...>>(rounding);
    }
  }
  return ftz ? rounded<kFtz>(rounding) : rounded<kPlain>(rounding);
}

// add, sub and fma with 16-bit operands and a single-precision addend
template <class Operation, class Format, bool Sat, class... Narrow>
float mixed(Narrow... narrow, float addend) {
  const float value = canonical(Operation::apply(Format::widen(narrow)..., addend));
  return Sat ? clamped_to_unit(value) : value;
}

template <class Operation, class... Narrow>
std::optional<Form> decode_mixed(Spelling& spelling) {
  using Function = float (*)(Narrow..., float);
  const Rounding rounding = take_rounding(spelling).value_or(Rounding::kNearest);
  const auto form = [&]<class Format>() {
    constexpr Function kPlain = mixed<Operation, Format, false, Narrow...>;
    constexpr Function kSat = mixed<Operation, Format, true, Narrow...>;
    return spelling.take("sat") ? rounded<kSat>(rounding) : rounded<kPlain>(rounding);
  };
  if (!spelling.take("f32")) return std::nullopt;
  if (spelling.take("f16")) return form.template operator()<Half>();
  if (spelling.take("bf16")) return form.template operator()<Bfloat16>();
  return std::nullopt;
}

template <class T, bool Ftz = false>
T abs(T a) {
  return std::isnan(a) ? quieted(a) : std::fabs(Ftz ? flushed(a) : a);
}

template <class T, bool Ftz = false>
T neg(T a) {
  return std::isnan(a) ? quieted(a) : -(Ftz ? flushed(a) : a);
}

template <class T>
T copysign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

template <bool IsMin>
float extreme_ftz(float a, float b) {
  return extreme<IsMin>(flushed(a), flushed(b));
}

template <bool IsMin>
float extreme_of_two(float a, float b, ExtremeModes modes) {
  return modified_extreme<IsMin>(modes.ftz ? flushed(a) : a, modes.ftz ? flushed(b) : b, modes);
}

template <bool IsMin>
float extreme_of_three(float a, float b, float c, ExtremeModes modes) {
  return extreme_of_two<IsMin>(extreme_of_two<IsMin>(a, b, modes), c, modes);
}

// Sets of the values of std::fpclassify.
struct Classes {
  U32 set;
};

template <class T>
bool testp(T a, Classes classes) {
  return ((classes.set >> std::fpclassify(a)) & 1) != 0;
}

std::optional<Form> decode_abs(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (type == Type::kF32 && spelling.take("ftz")) return hot<abs<float, true>>();
  return for_type<float, double>(type, []<class T> { return hot<abs<T>>(); });
}

std::optional<Form> decode_neg(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (type == Type::kF32 && spelling.take("ftz")) return hot<neg<float, true>>();
  return for_type<float, double>(type, []<class T> { return hot<neg<T>>(); });
}

std::optional<Form> decode_copysign(Spelling& spelling) {
  return for_type<float, double>(spelling.take_type(), []<class T> { return hot<copysign<T>>(); });
}

template <bool IsMin>
std::optional<Form> decode_extreme(Spelling& spelling) {
  if (spelling.take("f64")) return hot<extreme<IsMin, double>>();
  if (!spelling.take("f32")) return std::nullopt;
  const ExtremeModes modes = ExtremeModes::take(spelling);
  if (spelling.operands().size() == 4) return cold<extreme_of_three<IsMin>>(modes);
  if (modes.nan_wins || modes.abs || modes.xorsign) return cold<extreme_of_two<IsMin>>(modes);
  return modes.ftz ? hot<extreme_ftz<IsMin>>() : hot<extreme<IsMin, float>>();
}

std::optional<Form> decode_testp(Spelling& spelling) {
  constexpr U32 kNormal = (1U << FP_NORMAL) | (1U << FP_ZERO);  // PTX counts zero as normal
  constexpr U32 kFinite = kNormal | (1U << FP_SUBNORMAL);
  const std::optional<U32> set = spelling.take_one_of<U32>({{"finite", kFinite},
                                                            {"infinite", 1U << FP_INFINITE},
                                                            {"number", kFinite | (1U << FP_INFINITE)},
                                                            {"notanumber", 1U << FP_NAN},
                                                            {"normal", kNormal},
                                                            {"subnormal", 1U << FP_SUBNORMAL}});
  if (!set) return std::nullopt;
  return for_type<float, double>(spelling.take_type(), [&]<class T> { return cold<testp<T>>(*set); });
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"add", decode_arithmetic<Add, float, float>, {Op::kAdd}},
    {"sub", decode_arithmetic<Sub, float, float>, {Op::kSub}},
    {"mul", decode_arithmetic<Mul, float, float>, {Op::kMul}},
    {"fma", decode_arithmetic<Fma, float, float, float>, {Op::kFma}},
    {"mad", decode_arithmetic<Fma, float, float, float>, {Op::kFma}},
    {"div", decode_arithmetic<Div, float, float>, {Op::kDiv, Cost::kDivide}},
    {"rcp", decode_arithmetic<Rcp, float>, {Op::kRcp, Cost::kDivide}},
    {"sqrt", decode_arithmetic<Sqrt, float>, {Op::kSqrt, Cost::kDivide}},
    {"add", decode_mixed<Add, U16>, {Op::kAdd}},
    {"sub", decode_mixed<Sub, U16>, {Op::kSub}},
    {"fma", decode_mixed<Fma, U16, U16>, {Op::kFma}},
    {"abs", decode_abs, {Op::kAbs}},
    {"neg", decode_neg, {Op::kNeg}},
    {"copysign", decode_copysign},
    {"min", decode_extreme<true>, {Op::kMin}},
    {"max", decode_extreme<false>, {Op::kMax}},
    {"testp", decode_testp},
});

}  // namespace

std::span<const Opcode> floating_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

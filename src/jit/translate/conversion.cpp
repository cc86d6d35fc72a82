// cvt between integers and single and double precision, without saturation or flushing.
#include <cmath>

#include "jit/translate/linear.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::Modifier;
using ptx::Type;

bool is_integer(Type type) {
  return ptx::is_signed(type) || ptx::is_unsigned(type);
}
bool is_real(Type type) {
  return type == Type::kF32 || type == Type::kF64;
}
Scalar real_of(Type type) {
  return type == Type::kF32 ? Scalar::kF32 : Scalar::kF64;
}

Value between_integers(Emitter& emitter, Type to, Type from) {
  Value value = extend(emitter, emitter.source(0), from);
  if (ptx::size_of(to) == 8) return value.shape.wide ? value : widen(emitter, value, ptx::is_signed(from));
  if (value.shape.wide) value = narrow(emitter, value);
  return extend(emitter, value, to);
}

// As isa::to_integer.
ir::Value to_word(ir::Builder& ir, const ir::Value& real, bool is_signed) {
  const ir::Value least = ir::real(real.type, is_signed ? -0x1p31 : 0);
  const ir::Value beyond = ir::real(real.type, is_signed ? 0x1p31 : 0x1p32);
  const ir::Value above_least = ir.select(ir.compare("fcmp ogt", real, least), real, least);
  const ir::Value in_range = ir.cast(is_signed ? "fptosi" : "fptoui", above_least, Scalar::kI32);
  const ir::Value number =
      ir.select(ir.compare("fcmp oge", real, beyond), ir::like(in_range, is_signed ? INT32_MAX : UINT32_MAX), in_range);
  return ir.select(ir.compare("fcmp uno", real, real),
                   ir::like(number, real.type.scalar == Scalar::kF32 ? 0 : 0x80000000), number);
}

std::optional<Value> to_integral(Emitter& emitter, std::string_view rounding, Type to, Type from) {
  const bool to_real = to == Type::kF32 && from == Type::kF32;
  if (!to_real && to != Type::kS32 && to != Type::kU32) return std::nullopt;
  ir::Builder& ir = emitter.ir;
  const auto convert = [&](const Parts& x) {
    const ir::Value real = ir.cast("bitcast", x[0], real_of(from));
    const ir::Value integral = ir.intrinsic(rounding, real.type, {real});
    return to_real ? integral : to_word(ir, integral, to == Type::kS32);
  };
  return emitter.values.map_reals({emitter.source(0)}, convert, to_real ? Nans::kLoose : Nans::kAsTheyAre);
}

// LLVM's intrinsic for a rounding to an integral value, if that is the only modifier.
std::optional<std::string_view> integral_rounding(isa::ModifierSet modifiers) {
  if (modifiers == isa::ModifierSet{Modifier::kRni}) return "roundeven";
  if (modifiers == isa::ModifierSet{Modifier::kRmi}) return "floor";
  if (modifiers == isa::ModifierSet{Modifier::kRpi}) return "ceil";
  if (modifiers == isa::ModifierSet{Modifier::kRzi}) return "trunc";
  return std::nullopt;
}

}  // namespace

std::optional<Value> translate_conversion(Emitter& emitter, const isa::Operation& operation) {
  const std::optional<Type> to = operation.type;
  const std::optional<Type> from = operation.second_type;
  if (operation.op != isa::Op::kCvt || !to || !from) return std::nullopt;
  if (emitter.translation.plan.flushes && !is_integer(*from)) return std::nullopt;
  if (const std::optional<std::string_view> rounding = integral_rounding(operation.modifiers))
    return is_real(*from) ? to_integral(emitter, *rounding, *to, *from) : std::nullopt;
  if (!operation.modifiers.are_among({Modifier::kRn})) return std::nullopt;
  if (is_integer(*to) && is_integer(*from)) return between_integers(emitter, *to, *from);
  if (!is_real(*to) || to == from) return std::nullopt;
  ir::Builder& ir = emitter.ir;
  if (is_integer(*from)) {
    const auto convert = [&](const Parts& x) {
      return ir.cast(ptx::is_signed(*from) ? "sitofp" : "uitofp", x[0], real_of(*to));
    };
    return emitter.values.map({extend(emitter, emitter.source(0), *from)}, convert,
                              to == Type::kF32 ? Nans::kCanonical : Nans::kAsTheyAre);
  }
  if (!is_real(*from)) return std::nullopt;
  return emitter.values.map({emitter.source(0)}, [&](const Parts& x) {
    return ir.cast(to == Type::kF64 ? "fpext" : "fptrunc", ir.cast("bitcast", x[0], real_of(*from)), real_of(*to));
  });
}

}  // namespace margay::jit

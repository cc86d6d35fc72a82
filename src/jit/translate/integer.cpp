// The common forms of isa/integer.cpp. A 16-bit result may have any upper bits, since its readers ignore them.
#include "jit/translate/linear.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::Modifier;
using isa::Op;
using ptx::Type;

Value negate(Emitter& emitter, const Value& value) {
  return multiply(emitter, value, Values::constant(UINT64_MAX, value.shape.wide));
}

Value extended_source(Emitter& emitter, unsigned position, Type type) {
  return extend(emitter, emitter.source(position), type);
}

Value wide_product(Emitter& emitter, Type type) {
  const Value a = extended_source(emitter, 0, type);
  const Value b = extended_source(emitter, 1, type);
  if (ptx::size_of(type) == 2) return multiply(emitter, a, b);
  const Value wide_a = widen(emitter, a, ptx::is_signed(type));
  return multiply(emitter, wide_a, widen(emitter, b, ptx::is_signed(type)));
}

Value high_product(Emitter& emitter, bool is_signed) {
  ir::Builder& ir = emitter.ir;
  return emitter.values.map({emitter.source(0), emitter.source(1)}, [&](const Parts& x) {
    const ir::Value a = ir.resize(x[0], Scalar::kI64, is_signed);
    const ir::Value product = ir.binary("mul", a, ir.resize(x[1], Scalar::kI64, is_signed));
    return ir.cast("trunc", ir.binary("lshr", product, ir::like(product, 32)), Scalar::kI32);
  });
}

std::optional<Value> product(Emitter& emitter, const isa::Operation& operation, Type type) {
  if (operation.has(Modifier::kLo)) return multiply(emitter, emitter.source(0), emitter.source(1));
  if (operation.has(Modifier::kWide)) return wide_product(emitter, type);
  if (ptx::size_of(type) == 4 && operation.has(Modifier::kHi)) return high_product(emitter, ptx::is_signed(type));
  return std::nullopt;
}

Value extreme(Emitter& emitter, Op op, Type type) {
  const std::string name = std::string(ptx::is_signed(type) ? "s" : "u") + (op == Op::kMin ? "min" : "max");
  return emitter.values.map({extended_source(emitter, 0, type), extended_source(emitter, 1, type)},
                            [&](const Parts& x) { return emitter.ir.intrinsic(name, x[0].type, {x[0], x[1]}); });
}

// By a positive constant, which LLVM turns into a multiplication, or else of scalars only.
std::optional<Value> divide(Emitter& emitter, Op op, Type type) {
  if (ptx::size_of(type) < 4) return std::nullopt;
  const Value a = emitter.source(0);
  const Value b = emitter.source(1);
  const std::string operation = std::string(ptx::is_signed(type) ? "s" : "u") + (op == Op::kDiv ? "div" : "rem");
  const std::uint64_t divisor = b.literal().value_or(0);
  if (!ptx::is_signed(type) && std::has_single_bit(divisor)) {
    const std::uint64_t operand = op == Op::kDiv ? std::countr_zero(divisor) : divisor - 1;
    return bitwise(emitter, op == Op::kDiv ? "lshr" : "and", a, Values::constant(operand, a.shape.wide));
  }
  if (divisor == 0 || divisor > INT32_MAX) {
    if (!a.shape.is_uniform() || !b.shape.is_uniform()) return std::nullopt;
    emitter.leave_unless(
        emitter.ir.compare(ptx::is_signed(type) ? "icmp sgt" : "icmp ne", b.parts[0], ir::like(b.parts[0], 0)));
  }
  return apply(emitter, operation, a, b);
}

}  // namespace

std::optional<Value> translate_integer(Emitter& emitter, const isa::Operation& operation) {
  const Op op = operation.op;
  const std::optional<Type> type = operation.type;
  if (!type || !(ptx::is_signed(*type) || ptx::is_unsigned(*type))) return std::nullopt;
  if (!operation.modifiers.are_among({Modifier::kLo, Modifier::kHi, Modifier::kWide})) return std::nullopt;

  if (op == Op::kAdd) return add(emitter, emitter.source(0), emitter.source(1));
  if (op == Op::kNeg) return negate(emitter, emitter.source(0));
  if (op == Op::kSub) {
    const Value a = emitter.source(0);
    const Value b = emitter.source(1);
    return b.shape.is_linear() ? add(emitter, a, negate(emitter, b)) : apply(emitter, "sub", a, b);
  }
  if (op == Op::kMul) return product(emitter, operation, *type);
  if (op == Op::kMad) {
    const std::optional<Value> term = product(emitter, operation, *type);
    return term ? std::optional(add(emitter, *term, emitter.source(2))) : std::nullopt;
  }
  if (op == Op::kMin || op == Op::kMax) return extreme(emitter, op, *type);
  if (op == Op::kDiv || op == Op::kRem) return divide(emitter, op, *type);
  if (op != Op::kAbs) return std::nullopt;
  return emitter.values.map({extended_source(emitter, 0, *type)}, [&](const Parts& x) {
    return emitter.ir.intrinsic("abs", x[0].type, {x[0], ir::constant({Scalar::kBool}, 0)});
  });
}

}  // namespace margay::jit

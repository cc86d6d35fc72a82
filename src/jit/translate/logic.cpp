// The common forms of isa/logic.cpp, bit_fields.cpp and move.cpp.
#include "jit/translate/linear.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::Modifier;
using isa::Op;
using ptx::Type;

// Of a logical operation. A complement is an xor with all ones.
std::string_view llvm_name(Op op) {
  if (op == Op::kAnd) return "and";
  return op == Op::kOr ? "or" : "xor";
}

Value on_predicates(Emitter& emitter, std::string_view operation, const Value& a, const Value& b) {
  Values& values = emitter.values;
  if (a.shape.is_linear() && b.shape.is_linear()) {
    Value result = apply(emitter, operation, a, b);
    result.shape.boolean = result.shape.is_linear() && a.shape.boolean && b.shape.boolean;
    return result;
  }
  if (!a.is_vector() || !b.is_vector())
    return Values::mask(emitter.ir.binary(operation, values.bits(a), values.bits(b)));
  Parts parts = values.booleans(a);
  const Parts others = values.booleans(b);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = emitter.ir.binary(operation, parts[i], others[i]);
  return {Shape::mask(), parts};
}

Value shift(Emitter& emitter, std::string_view operation, const Value& value, const Value& count) {
  ir::Builder& ir = emitter.ir;
  const unsigned bits = value.shape.bits();
  if (const std::uint64_t known = count.literal().value_or(bits); known < bits) {
    if (operation == "shl")
      return multiply(emitter, value, Values::constant(std::uint64_t{1} << known, value.shape.wide));
    return bitwise(emitter, operation, value, Values::constant(known, value.shape.wide));
  }
  return emitter.values.map({value, count}, [&](const Parts& x) {
    const ir::Value by = ir.resize(x[1], x[0].type.scalar, false);
    if (operation == "ashr")
      return ir.binary(operation, x[0], ir.intrinsic("umin", by.type, {by, ir::like(by, bits - 1)}));
    return ir.select(ir.compare("icmp ult", by, ir::like(by, bits)), ir.binary(operation, x[0], by), ir::like(by, 0));
  });
}

std::optional<Value> funnel_shift(Emitter& emitter, const isa::Operation& operation) {
  const bool left = operation.has(Modifier::kL);
  if (!operation.has(Modifier::kWrap)) return std::nullopt;
  return emitter.values.map({emitter.source(0), emitter.source(1), emitter.source(2)}, [&](const Parts& x) {
    return emitter.ir.intrinsic(left ? "fshl" : "fshr", x[0].type, {x[1], x[0], x[2]});
  });
}

Value count_bits(Emitter& emitter, bool leading) {
  ir::Builder& ir = emitter.ir;
  return emitter.values.map({emitter.source(0)}, [&](const Parts& x) {
    const ir::Value count = leading ? ir.intrinsic("ctlz", x[0].type, {x[0], ir::constant({Scalar::kBool}, 0)})
                                    : ir.intrinsic("ctpop", x[0].type, {x[0]});
    return ir.resize(count, Scalar::kI32, false);
  });
}

// Of an unsigned word. With no bit set it gives all ones.
Value find_top_bit(Emitter& emitter, bool as_shift) {
  ir::Builder& ir = emitter.ir;
  return emitter.values.map({count_bits(emitter, true)}, [&](const Parts& x) {
    if (!as_shift) return ir.binary("sub", ir::like(x[0], 31), x[0]);
    return ir.select(ir.compare("icmp eq", x[0], ir::like(x[0], 32)), ir::like(x[0], UINT32_MAX), x[0]);
  });
}

// A bit field that is constant, not empty, and inside the register.
struct Field {
  unsigned position;
  std::uint64_t mask;  // before it is shifted into place
};

std::optional<Field> field_at(Emitter& emitter, unsigned source, unsigned bits) {
  const std::uint64_t position = emitter.source(source).literal().value_or(bits);
  const std::uint64_t length = emitter.source(source + 1).literal().value_or(0);
  if (position >= bits || length == 0 || position + length > bits) return std::nullopt;
  return Field{static_cast<unsigned>(position), UINT64_MAX >> (64 - length)};
}

std::optional<Value> extract_field(Emitter& emitter, Type type) {
  const Value value = emitter.source(0);
  const std::optional<Field> field = field_at(emitter, 1, value.shape.bits());
  if (!field || ptx::is_signed(type)) return std::nullopt;
  const Value lowered = bitwise(emitter, "lshr", value, Values::constant(field->position, value.shape.wide));
  return bitwise(emitter, "and", lowered, Values::constant(field->mask, value.shape.wide));
}

std::optional<Value> insert_field(Emitter& emitter) {
  const Value value = emitter.source(0);
  const bool wide = value.shape.wide;
  const std::optional<Field> field = field_at(emitter, 2, value.shape.bits());
  if (!field) return std::nullopt;
  const Value kept =
      bitwise(emitter, "and", emitter.source(1), Values::constant(~(field->mask << field->position), wide));
  const Value low = bitwise(emitter, "and", value, Values::constant(field->mask, wide));
  return add(emitter, kept, multiply(emitter, low, Values::constant(std::uint64_t{1} << field->position, wide)));
}

std::optional<Value> move(Emitter& emitter, Type type) {
  const program::Instruction& instruction = emitter.instruction();
  if (instruction.source_count() == 1) return emitter.source(0);
  if (instruction.source_count() != 2 || ptx::size_of(type) != 8) return std::nullopt;
  return emitter.values.map({emitter.source(0), emitter.source(1)}, [&](const Parts& x) {
    ir::Builder& ir = emitter.ir;
    const ir::Value high = ir.cast("zext", x[1], Scalar::kI64);
    return ir.binary("or", ir.binary("shl", high, ir::like(high, 32)), ir.cast("zext", x[0], Scalar::kI64));
  });
}

}  // namespace

std::optional<Value> translate_logic(Emitter& emitter, const isa::Operation& operation) {
  const Op op = operation.op;
  const std::optional<Type> type = operation.type;
  constexpr isa::ModifierSet kKnown = {Modifier::kL, Modifier::kR, Modifier::kWrap, Modifier::kShiftamt};
  if (!type || !operation.modifiers.are_among(kKnown)) return std::nullopt;

  if (op == Op::kMov) return move(emitter, *type);
  if (op == Op::kSelp) return emitter.values.select(emitter.source(2), emitter.source(0), emitter.source(1));
  if (op == Op::kAnd || op == Op::kOr || op == Op::kXor || op == Op::kNot) {
    const Value a = emitter.source(0);
    const Value b = op == Op::kNot ? Values::constant(UINT64_MAX, a.shape.wide) : emitter.source(1);
    return type == Type::kPred ? on_predicates(emitter, llvm_name(op), a, b) : bitwise(emitter, llvm_name(op), a, b);
  }
  if (op == Op::kShl) return shift(emitter, "shl", emitter.source(0), emitter.source(1));
  if (op == Op::kShr) {
    return shift(emitter, ptx::is_signed(*type) ? "ashr" : "lshr", extend(emitter, emitter.source(0), *type),
                 emitter.source(1));
  }
  if (op == Op::kShf) return funnel_shift(emitter, operation);
  if (op == Op::kPopc || op == Op::kClz) return count_bits(emitter, op == Op::kClz);
  if (op == Op::kBfind && type == Type::kU32) return find_top_bit(emitter, operation.has(Modifier::kShiftamt));
  if (op == Op::kBfe) return extract_field(emitter, *type);
  if (op == Op::kBfi) return insert_field(emitter);
  return std::nullopt;
}

}  // namespace margay::jit

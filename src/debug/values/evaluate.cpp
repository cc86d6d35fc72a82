#include <fmt/core.h>

#include <cmath>

#include "base/diagnostics.h"
#include "debug/values/value.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

constexpr unsigned kDeepestInheritance = 32;

const Type* find_type(std::string_view name, Context& context) {
  const Type* builtin = find_builtin_type(name);
  return builtin != nullptr ? builtin : context.find_type(name);
}

const Type& resolve(const TypeName& name, Context& context) {
  const Type* type = find_type(name.name, context);
  if (type == nullptr) throw Error(fmt::format("No type named \"{}\" in current context.", name.name));
  for (const std::uint64_t derivation : name.derivations) {
    type = derivation == TypeName::kPointer ? &pointer_to(*type) : &array_of(*type, derivation);
  }
  return *type;
}

Value truth(bool value) {
  static const Type& kBool = builtin_type("bool");
  return make_value(kBool, value ? 1 : 0);
}

Value convert(const Value& value, const Type& type, Context& context) {
  if (is_real(type)) return make_real(type, real_of(value, context));
  if (type.kind == Kind::kBool) return make_value(type, is_true(value, context) ? 1 : 0);
  if (type.is_integral() || type.kind == Kind::kPointer) return make_value(type, integer_of(value, context));
  if (type.size != value.type->size || type.kind != value.type->kind) throw Error("Invalid cast.");
  return {.type = &type, .bytes = bytes_of(value, context)};
}

Value dereference(const Value& pointer, Context& context) {
  const Type& type = *pointer.type;
  if (type.kind == Kind::kArray) return element_of(pointer, 0);
  if (type.is_integral()) return {.type = &builtin_type("int"), .address = Address(integer_of(pointer, context))};
  if (type.kind != Kind::kPointer || type.target->kind == Kind::kVoid) {
    throw Error("Attempt to take contents of a non-pointer value.");
  }
  return {.type = type.target, .address = Address(integer_of(pointer, context))};
}

Address address_of(const Value& value) {
  if (value.address) return *value.address;
  if (value.store) throw Error("Can't take the address of a value that is in a register.");
  throw Error("Attempt to take address of value not located in memory.");
}

std::optional<Value> find_member(const Value& whole, std::string_view name, Context& context, unsigned depth = 0) {
  if (whole.type->kind != Kind::kStruct || depth > kDeepestInheritance) return std::nullopt;
  for (const Member& member : whole.type->members()) {
    if (member.name == name) return member_of(whole, member, context);
  }
  for (const Member& member : whole.type->members()) {
    if (!member.name.empty()) continue;
    if (auto found = find_member(member_of(whole, member, context), name, context, depth + 1)) return found;
  }
  return std::nullopt;
}

Value evaluate_name(const std::string& name, Context& context) {
  if (std::optional<Value> value = context.find(name)) return std::move(*value);
  if (const std::optional<Value> self = context.find("this"); self && self->type->kind == Kind::kPointer) {
    Value object{.type = self->type->target, .missing = self->missing};
    if (self->missing.empty()) object = dereference(*self, context);
    if (std::optional<Value> member = find_member(object, name, context)) return std::move(*member);
  }
  throw Error(context.explain_absence(name));
}

Value evaluate_member(const Expression& expression, Context& context) {
  Value whole = evaluate(expression.operands[0], context);
  if (whole.type->kind == Kind::kPointer || whole.type->kind == Kind::kArray) whole = dereference(whole, context);
  if (whole.type->kind != Kind::kStruct) {
    throw Error("Attempt to extract a component of a value that is not a structure.");
  }
  if (std::optional<Value> member = find_member(whole, expression.text, context)) return std::move(*member);
  throw Error(fmt::format("There is no member named {}.", expression.text));
}

Value evaluate_index(const Expression& expression, Context& context) {
  const Value base = as_plain_array(evaluate(expression.operands[0], context), context);
  const Value index = evaluate(expression.operands[1], context);
  if (base.type->kind == Kind::kArray) return element_of(base, integer_of(index, context));
  if (base.type->kind != Kind::kPointer)
    throw Error(fmt::format("cannot subscript something of type `{}'", base.type->name));
  return dereference(apply(Operator::kAdd, base, index, context), context);
}

Value evaluate_unary(const Expression& expression, Context& context) {
  const Value operand = evaluate(expression.operands[0], context);
  const auto constant = [](std::int64_t number) { return make_value(integer_type(4, true), number); };
  switch (expression.op) {
    case Operator::kNegate:
      return apply(Operator::kMultiply, operand, constant(-1), context);
    case Operator::kComplement:
      return apply(Operator::kBitXor, operand, constant(-1), context);
    case Operator::kNot:
      return truth(!is_true(operand, context));
    case Operator::kDereference:
      return dereference(operand, context);
    case Operator::kAddressOf:
      return make_value(pointer_to(*operand.type), address_of(operand).value());
    case Operator::kIsNan:
      return truth(std::isnan(real_of(operand, context)));
    case Operator::kIsInfinite:
      return truth(std::isinf(real_of(operand, context)));
    case Operator::kAbsolute:
      return apply(Operator::kMultiply, operand, constant(std::signbit(real_of(operand, context)) ? -1 : 1), context);
    default:
      return apply(Operator::kAdd, operand, constant(0), context);
  }
}

Value evaluate_binary(const Expression& expression, Context& context) {
  const Value left = evaluate(expression.operands[0], context);
  const auto right = [&] { return evaluate(expression.operands[1], context); };
  if (expression.op == Operator::kAnd) return truth(is_true(left, context) && is_true(right(), context));
  if (expression.op == Operator::kOr) return truth(is_true(left, context) || is_true(right(), context));
  if (expression.op != Operator::kRepeat) return apply(expression.op, left, right(), context);
  if (!left.address) throw Error("Only values in memory can be extended with '@'.");
  const auto count = static_cast<std::int64_t>(integer_of(right(), context));
  if (count <= 0) throw Error("Invalid number of repetitions.");
  return {.type = &array_of(*left.type, count), .address = left.address};
}

Value assign(const Expression& expression, Context& context) {
  const Value target = evaluate(expression.operands[0], context);
  Value value = convert(evaluate(expression.operands[1], context), *target.type, context);
  if (target.address) {
    context.write(*target.address, value.bytes);
  } else if (target.store) {
    target.store(value.bytes);
  } else {
    throw Error("Left operand of assignment is not an lvalue.");
  }
  return value;
}

Value evaluate_literal(const Expression& expression, Context& context) {
  const Type& type = resolve(expression.type, context);
  if (type.size != expression.text.size()) throw Error("The stored value does not fit its type here.");
  return {.type = &type, .bytes = expression.text};
}

}  // namespace

Value evaluate(const Expression& expression, Context& context) {
  const std::vector<Expression>& operands = expression.operands;
  switch (expression.kind) {
    case Expression::Kind::kLiteral:
      return evaluate_literal(expression, context);
    case Expression::Kind::kName:
      return referent(evaluate_name(expression.text, context), context);
    case Expression::Kind::kUnary:
      return evaluate_unary(expression, context);
    case Expression::Kind::kBinary:
      return evaluate_binary(expression, context);
    case Expression::Kind::kConditional:
      return evaluate(operands[is_true(evaluate(operands[0], context), context) ? 1 : 2], context);
    case Expression::Kind::kAssignment:
      return assign(expression, context);
    case Expression::Kind::kMember:
      return referent(evaluate_member(expression, context), context);
    case Expression::Kind::kIndex:
      return evaluate_index(expression, context);
    case Expression::Kind::kCast:
      return convert(evaluate(operands[0], context), resolve(expression.type, context), context);
    case Expression::Kind::kSizeOf:
      return make_value(integer_type(8, false),
                        (operands.empty() ? resolve(expression.type, context) : type_of(operands[0], context)).size);
    case Expression::Kind::kType:
      break;
  }
  throw Error("Attempt to use a type name as an expression");
}

const Type& type_of(const Expression& expression, Context& context) {
  if (expression.kind == Expression::Kind::kType) return resolve(expression.type, context);
  if (expression.kind == Expression::Kind::kName) {
    if (const std::optional<Value> value = context.find(expression.text)) return *value->type;
    if (const Type* type = find_type(expression.text, context)) return *type;
  }
  return *evaluate(expression, context).type;
}

}  // namespace margay::debug

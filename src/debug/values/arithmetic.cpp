// C's binary operators, with its usual conversions.
#include <algorithm>

#include "base/diagnostics.h"
#include "debug/values/value.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

bool is_comparison(Operator op) {
  return op >= Operator::kLess && op <= Operator::kNotEqual;
}
bool points(const Value& value) {
  return value.type->kind == Kind::kPointer || value.type->kind == Kind::kArray;
}

template <class T>
Value compare(Operator op, T left, T right) {
  static const Type& kBool = builtin_type("bool");
  bool result = left != right;
  if (op == Operator::kLess) result = left < right;
  if (op == Operator::kGreater) result = left > right;
  if (op == Operator::kLessOrEqual) result = left <= right;
  if (op == Operator::kGreaterOrEqual) result = left >= right;
  if (op == Operator::kEqual) result = left == right;
  return make_value(kBool, result ? 1 : 0);
}

Value apply_to_pointers(Operator op, const Value& left, const Value& right, Context& context) {
  const std::uint64_t a = integer_of(left, context);
  const std::uint64_t b = integer_of(right, context);
  if (is_comparison(op)) return compare(op, a, b);
  const Type& element = *(points(left) ? left : right).type->target;
  const std::uint64_t size = std::clamp<std::uint64_t>(element.size, 1, INT64_MAX);
  if (op == Operator::kAdd && points(left) != points(right)) {
    return make_value(pointer_to(element), points(left) ? a + (b * size) : b + (a * size));
  }
  if (op != Operator::kSubtract || !points(left))
    throw Error("Argument to arithmetic operation not a number or boolean.");
  if (!points(right)) return make_value(pointer_to(element), a - (b * size));
  return make_value(integer_type(8, true), static_cast<std::int64_t>(a - b) / static_cast<std::int64_t>(size));
}

Value apply_to_reals(Operator op, const Value& left, const Value& right, Context& context) {
  const auto is_double = [](const Value& value) { return value.type->kind == Kind::kFloat && value.type->size > 4; };
  const Type& type = builtin_type(is_double(left) || is_double(right) ? "double" : "float");
  const double a = real_of(make_real(type, real_of(left, context)), context);
  const double b = real_of(make_real(type, real_of(right, context)), context);
  if (is_comparison(op)) return compare(op, a, b);
  if (op == Operator::kAdd) return make_real(type, a + b);
  if (op == Operator::kSubtract) return make_real(type, a - b);
  if (op == Operator::kMultiply) return make_real(type, a * b);
  if (op == Operator::kDivide) return make_real(type, a / b);
  throw Error("Integer-only operation on floating point number.");
}

std::uint64_t divide(Operator op, std::uint64_t a, std::uint64_t b, bool is_signed) {
  if (b == 0) throw Error("Division by zero");
  if (!is_signed) return op == Operator::kDivide ? a / b : a % b;
  if (b == UINT64_MAX) return op == Operator::kDivide ? 0 - a : 0;  // the least number divided by -1 would trap
  const auto dividend = static_cast<std::int64_t>(a);
  const auto divisor = static_cast<std::int64_t>(b);
  return op == Operator::kDivide ? dividend / divisor : dividend % divisor;
}

std::uint64_t compute(Operator op, std::uint64_t a, std::uint64_t b, bool is_signed) {
  switch (op) {
    case Operator::kAdd:
      return a + b;
    case Operator::kSubtract:
      return a - b;
    case Operator::kMultiply:
      return a * b;
    case Operator::kBitAnd:
      return a & b;
    case Operator::kBitOr:
      return a | b;
    case Operator::kBitXor:
      return a ^ b;
    case Operator::kShiftLeft:
      return b < 64 ? a << b : 0;
    case Operator::kShiftRight:
      if (is_signed) return static_cast<std::int64_t>(a) >> std::min<std::uint64_t>(b, 63);
      return b < 64 ? a >> b : 0;
    default:
      return divide(op, a, b, is_signed);
  }
}

const Type& promoted(const Type& type) {
  return integer_type(type.size, type.is_signed || type.size < 4);
}

}  // namespace

Value apply(Operator op, const Value& left, const Value& right, Context& context) {
  if (points(left) || points(right)) return apply_to_pointers(op, left, right, context);
  if (is_real(*left.type) || is_real(*right.type)) return apply_to_reals(op, left, right, context);

  const Type* type = &promoted(*left.type);
  const Type& other = promoted(*right.type);
  const bool shifts = op == Operator::kShiftLeft || op == Operator::kShiftRight;
  if (!shifts && (other.size > type->size || (other.size == type->size && !other.is_signed))) type = &other;
  const std::uint64_t mask = type->size == 4 && !type->is_signed ? UINT32_MAX : UINT64_MAX;
  const std::uint64_t a = integer_of(left, context) & mask;
  const std::uint64_t b = integer_of(right, context) & mask;
  if (!is_comparison(op)) return make_value(*type, compute(op, a, b, type->is_signed));
  return type->is_signed ? compare(op, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)) : compare(op, a, b);
}

}  // namespace margay::debug

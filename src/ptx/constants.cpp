#include "ptx/constants.h"

#include <array>
#include <bit>

namespace margay::ptx {
namespace {

// As in C. The longer spellings come first.
constexpr auto kOperators = std::to_array<Operator>({
    {"||", 0},
    {"&&", 1},
    {"==", 5},
    {"!=", 5},
    {"<=", 6},
    {">=", 6},
    {"<<", 7},
    {">>", 7},
    {"|", 2},
    {"^", 3},
    {"&", 4},
    {"<", 6},
    {">", 6},
    {"+", 8},
    {"-", 8},
    {"*", 9},
    {"/", 9},
    {"%", 9},
});

Operand truth(bool value) {
  return integer(value ? 1 : 0);
}

template <class T>
std::optional<Operand> compare(std::string_view op, T a, T b) {
  if (op == "==") return truth(a == b);
  if (op == "!=") return truth(a != b);
  if (op == "<") return truth(a < b);
  if (op == ">") return truth(a > b);
  if (op == "<=") return truth(a <= b);
  if (op == ">=") return truth(a >= b);
  return std::nullopt;
}

std::optional<Operand> on_doubles(std::string_view op, double a, double b) {
  const auto number = [](double value) {
    return Operand{.kind = Operand::Kind::kFloat64, .bits = std::bit_cast<std::uint64_t>(value)};
  };
  if (op == "+") return number(a + b);
  if (op == "-") return number(a - b);
  if (op == "*") return number(a * b);
  if (op == "/") return number(a / b);
  return compare(op, a, b);
}

std::optional<Operand> on_integers(std::string_view op, const Operand& left, const Operand& right) {
  const std::uint64_t a = left.bits;
  const std::uint64_t b = right.bits;
  const auto signed_a = static_cast<std::int64_t>(a);
  const auto signed_b = static_cast<std::int64_t>(b);
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  if (op == "||") return truth(a != 0 || b != 0);
  if (op == "&&") return truth(a != 0 && b != 0);
  if (op == "|") return integer(a | b, is_unsigned);
  if (op == "^") return integer(a ^ b, is_unsigned);
  if (op == "&") return integer(a & b, is_unsigned);
  if (op == "<<") return integer(a << (b % 64), left.is_unsigned);
  if (op == ">>") return left.is_unsigned ? integer(a >> (b % 64), true) : integer(signed_a >> (b % 64));
  if (op == "+") return integer(a + b, is_unsigned);
  if (op == "-") return integer(a - b, is_unsigned);
  if (op == "*") return integer(a * b, is_unsigned);
  if (op != "/" && op != "%") return is_unsigned ? compare(op, a, b) : compare(op, signed_a, signed_b);
  if (b == 0) return std::nullopt;
  // Unlike C's, the remainder is always that of unsigned numbers.
  if (op == "%") return integer(a % b, true);
  if (is_unsigned) return integer(a / b, true);
  return integer(signed_b == -1 ? 0 - a : static_cast<std::uint64_t>(signed_a / signed_b));
}

}  // namespace

std::optional<Operator> operator_at(std::string_view text) {
  for (const Operator& each : kOperators) {
    if (text.starts_with(each.text)) return each;
  }
  return std::nullopt;
}

std::optional<Operand> evaluate(std::string_view op, const Operand& left, const Operand& right) {
  if (left.kind != right.kind) return std::nullopt;
  if (left.kind == Operand::Kind::kInteger) return on_integers(op, left, right);
  if (left.kind != Operand::Kind::kFloat64) return std::nullopt;
  return on_doubles(op, std::bit_cast<double>(left.bits), std::bit_cast<double>(right.bits));
}

}  // namespace margay::ptx

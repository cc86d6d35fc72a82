#include "ptx/operands.h"

#include <bit>
#include <charconv>

#include "ptx/constants.h"

namespace margay::ptx {
namespace {

using Kind = Operand::Kind;

template <class T, class... Base>
T read_digits(const Lexer& lexer, std::string_view digits, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base...);
  if (error != std::errc() || end != digits.end()) lexer.fail("malformed number");
  return value;
}

Operand read_number(const Lexer& lexer) {
  std::string_view text = lexer.peek().text;
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ('a' - 'A')) : '\0';
  if (prefix == 'f' || prefix == 'd') {
    const Kind kind = prefix == 'f' ? Kind::kFloat32 : Kind::kFloat64;
    return {.kind = kind, .bits = read_digits<std::uint64_t>(lexer, text.substr(2), 16)};
  }
  const bool suffixed = text.ends_with('U');
  if (suffixed) text.remove_suffix(1);
  const auto in_base = [&](std::string_view digits, int base) {
    const auto bits = read_digits<std::uint64_t>(lexer, digits, base);
    return integer(bits, suffixed || bits > INT64_MAX);
  };
  if (prefix == 'x') return in_base(text.substr(2), 16);
  if (prefix == 'b') return in_base(text.substr(2), 2);
  if (text.find_first_of(".eE") != std::string_view::npos) {
    return {.kind = Kind::kFloat64, .bits = std::bit_cast<std::uint64_t>(read_digits<double>(lexer, text))};
  }
  return in_base(text, text.starts_with('0') ? 8 : 10);
}

Operand negate(Operand operand) {
  if (operand.kind == Kind::kInteger) operand.bits = 0 - operand.bits;
  if (operand.kind == Kind::kFloat32) operand.bits ^= std::uint64_t{1} << 31;
  if (operand.kind == Kind::kFloat64) operand.bits ^= std::uint64_t{1} << 63;
  operand.negated = operand.kind == Kind::kName;
  return operand;
}

Operand parse_enclosed(Lexer& lexer, Kind kind, std::string_view close, unsigned depth) {
  Operand enclosed{.kind = kind};
  while (!lexer.accept(close)) {
    if (!enclosed.elements.empty()) lexer.expect(",");
    enclosed.elements.push_back(parse_operand(lexer, depth + 1));
  }
  if (enclosed.elements.empty() && kind != Kind::kList) lexer.fail("expected an operand");
  return enclosed;
}

Operand parse_name(Lexer& lexer, unsigned depth) {
  const std::string_view name = lexer.expect(Token::Kind::kName, "an operand");
  if (name == "_") return {.kind = Kind::kSink};
  if (name == "WARP_SZ") return integer(32);
  Operand operand{.name = name};
  if (lexer.at(Token::Kind::kDirective) && lexer.adjacent()) operand.selector = lexer.take().text.substr(1);
  if (lexer.accept("[")) {
    operand.elements.push_back(parse_operand(lexer, depth + 1));
    lexer.expect("]");
  }
  return operand;
}

// "(4)" is a constant, unless it is a call's argument list, which lowering can tell.
bool unwrap_constant(Operand& operand) {
  while (operand.kind == Kind::kList && operand.elements.size() == 1 && operand.elements[0].kind != Kind::kName) {
    operand = Operand(operand.elements[0]);
  }
  return operand.kind == Kind::kInteger;
}

Operand parse_primary(Lexer& lexer, unsigned depth) {
  if (depth > kDeepestNesting) lexer.fail("operands are nested too deeply");
  if (lexer.at(Token::Kind::kNumber)) {
    Operand number = read_number(lexer);
    lexer.take();
    return number;
  }
  if (lexer.at(Token::Kind::kName)) return parse_name(lexer, depth);
  if (lexer.accept("{")) return parse_enclosed(lexer, Kind::kVector, "}", depth);
  if (lexer.accept("[")) return parse_enclosed(lexer, Kind::kAddress, "]", depth);
  if (lexer.accept("(")) {
    if (lexer.at(".u64") || lexer.at(".s64")) {
      const bool is_unsigned = lexer.take().text == ".u64";
      lexer.expect(")");
      const Operand value = parse_primary(lexer, depth + 1);
      if (value.kind != Kind::kInteger) lexer.fail("only an integer can be cast");
      return integer(value.bits, is_unsigned);
    }
    Operand list = parse_enclosed(lexer, Kind::kList, ")", depth);
    unwrap_constant(list);
    return list;
  }
  if (lexer.accept("+")) return parse_primary(lexer, depth + 1);
  if (lexer.accept("-")) return negate(parse_primary(lexer, depth + 1));
  const bool complement = lexer.accept("~");
  if (!complement && !lexer.accept("!")) lexer.fail("expected an operand");
  Operand operand = parse_primary(lexer, depth + 1);
  if (operand.kind == Kind::kInteger)
    return complement ? integer(~operand.bits, true) : integer(operand.bits == 0 ? 1 : 0);
  operand.inverted = true;
  return operand;
}

std::optional<Operator> next_operator(const Lexer& lexer) {
  // A lone % is read as a name.
  return lexer.at(Token::Kind::kPunctuation) || lexer.at("%") ? operator_at(lexer.rest()) : std::nullopt;
}

Operand parse_binary(Lexer& lexer, unsigned loosest, unsigned depth) {
  Operand left = parse_primary(lexer, depth);
  for (auto op = next_operator(lexer); op && op->level >= loosest; op = next_operator(lexer)) {
    for (std::size_t i = 0; i < op->text.size(); ++i) lexer.take();
    Operand right = parse_binary(lexer, op->level + 1, depth + 1);
    if (op->text == "|" && left.kind != Kind::kInteger && left.kind != Kind::kPair) {
      left = {.kind = Kind::kPair, .elements = {std::move(left), std::move(right)}};
    } else if (left.kind == Kind::kName && right.kind == Kind::kInteger && (op->text == "+" || op->text == "-")) {
      left.bits += op->text == "+" ? right.bits : 0 - right.bits;
    } else if (std::optional<Operand> value = evaluate(op->text, left, right)) {
      left = std::move(*value);
    } else {
      const bool integers = left.kind == Kind::kInteger && right.kind == Kind::kInteger;
      lexer.fail(integers ? "division by zero" : "expected a constant of the same type");
    }
  }
  return left;
}

}  // namespace

Operand parse_operand(Lexer& lexer, unsigned depth) {
  Operand condition = parse_binary(lexer, 0, depth);
  if (condition.kind != Kind::kInteger || !lexer.accept("?")) return condition;
  Operand if_true = parse_operand(lexer, depth + 1);
  lexer.expect(":");
  Operand if_false = parse_operand(lexer, depth + 1);
  return condition.bits != 0 ? if_true : if_false;
}

std::uint64_t parse_integer(Lexer& lexer) {
  const Operand operand = parse_operand(lexer);
  if (operand.kind != Kind::kInteger) lexer.fail("expected an integer");
  return operand.bits;
}

std::uint64_t parse_integer_literal(Lexer& lexer) {
  if (!lexer.at(Token::Kind::kNumber)) lexer.fail("expected an integer");
  const Operand number = read_number(lexer);
  if (number.kind != Kind::kInteger) lexer.fail("expected an integer");
  lexer.take();
  return number.bits;
}

std::uint64_t literal_bits(const Operand& literal, Type type) {
  if (type == Type::kPred) return literal.bits != 0 ? ~std::uint64_t{0} : 0;
  const bool wide = size_of(type) == sizeof(double);
  auto value = std::bit_cast<double>(literal.bits);
  if (literal.kind == Kind::kInteger) {
    if (type != Type::kF32 && type != Type::kF64) return literal.bits;
    value = static_cast<double>(static_cast<std::int64_t>(literal.bits));
  } else if (literal.kind == Kind::kFloat32) {
    if (!wide) return literal.bits;
    value = std::bit_cast<float>(static_cast<std::uint32_t>(literal.bits));
  }
  return wide ? std::bit_cast<std::uint64_t>(value) : std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

}  // namespace margay::ptx

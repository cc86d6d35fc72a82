#include "debug/values/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "base/diagnostics.h"

namespace margay::debug {
namespace {

// Bounds the depth of the tree, and so the stack that parsing and evaluating it take.
constexpr unsigned kMostOperands = 400;

struct Spelling {
  std::string_view text;
  Operator op;
  unsigned precedence;
};

// Longer spellings come before their prefixes.
constexpr std::array<Spelling, 21> kBinary = {{
    {"||", Operator::kOr, 1},        {"&&", Operator::kAnd, 2},         {"==", Operator::kEqual, 6},
    {"!=", Operator::kNotEqual, 6},  {"<=", Operator::kLessOrEqual, 7}, {">=", Operator::kGreaterOrEqual, 7},
    {"<<", Operator::kShiftLeft, 8}, {">>", Operator::kShiftRight, 8},  {"|", Operator::kBitOr, 3},
    {"^", Operator::kBitXor, 4},     {"&", Operator::kBitAnd, 5},       {"<", Operator::kLess, 7},
    {">", Operator::kGreater, 7},    {"@", Operator::kRepeat, 9},       {"+", Operator::kAdd, 10},
    {"-", Operator::kSubtract, 10},  {"*", Operator::kMultiply, 11},    {"/", Operator::kDivide, 11},
    {"%", Operator::kRemainder, 11}, {"or ", Operator::kOr, 1},         {"and ", Operator::kAnd, 2},
}};
constexpr std::array<Spelling, 6> kUnary = {{
    {"-", Operator::kNegate},
    {"+", Operator::kPlus},
    {"!", Operator::kNot},
    {"~", Operator::kComplement},
    {"*", Operator::kDereference},
    {"&", Operator::kAddressOf},
}};
constexpr std::array<Spelling, 6> kFunctions = {{
    {"isnan", Operator::kIsNan},
    {"__hisnan", Operator::kIsNan},
    {"isinf", Operator::kIsInfinite},
    {"__hisinf", Operator::kIsInfinite},
    {"fabs", Operator::kAbsolute},
    {"fabsf", Operator::kAbsolute},
}};
// Each with the type that it gives.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kConversions = {{
    {"int", "int"},
    {"float", "float"},
    {"double", "double"},
    {"__half2float", "float"},
    {"__bfloat162float", "float"},
    {"__float2half", "__half"},
    {"__float2bfloat16", "__nv_bfloat16"},
}};

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

template <class T>
Expression literal(std::string type, T value) {
  return {.text = std::string(reinterpret_cast<const char*>(&value), sizeof value), .type = {std::move(type)}};
}

template <class... Operands>
Expression node(Expression head, Operands... operands) {
  (head.operands.push_back(std::move(operands)), ...);
  return head;
}

// The one spelling of "long unsigned int" and its like.
std::string builtin_name(const std::vector<std::string_view>& words) {
  const auto count = [&](std::string_view word) { return std::ranges::count(words, word); };
  for (const char* name : {"void", "bool", "float", "double"}) {
    if (count(name) > 0) return name;
  }
  std::string name = "int";
  if (count("char") > 0) name = "char";
  if (count("short") > 0) name = "short";
  if (count("long") > 0) name = count("long") > 1 ? "long long" : "long";
  return count("unsigned") > 0 ? "unsigned " + name : name;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Expression whole() {
    if (peek() == '\0') throw Error("Argument required (expression to compute).");
    if (std::optional<TypeName> type = sure_type('\0'))
      return {.kind = Expression::Kind::kType, .type = std::move(*type)};
    Expression expression = assignment();
    skip_blanks();
    if (!rest_.empty()) fail();
    return expression;
  }

 private:
  [[noreturn]] void fail() const { throw Error(fmt::format("A syntax error in expression, near `{}'.", rest_)); }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  char peek() {
    skip_blanks();
    return rest_.empty() ? '\0' : rest_.front();
  }
  bool accept(std::string_view text) {
    skip_blanks();
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  void expect(std::string_view text) {
    if (!accept(text)) fail();
  }
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view next_word() {
    skip_blanks();
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_word_character)};
  }
  void count_operand() {
    if (++operands_ > kMostOperands) throw Error("The expression is too long.");
  }

  // Qualified, or in quotes. Empty if there is none.
  std::string name() {
    if (peek() == '\'' && rest_.find('\'', 1) != std::string_view::npos) {
      const std::string_view quoted = take(rest_.find('\'', 1) + 1);
      return std::string(quoted.substr(1, quoted.size() - 2));
    }
    std::string text = accept("::") ? "::" : "";
    while (!next_word().empty() && !is_digit(peek())) {
      text += take(next_word().size());
      if (!accept("::")) break;
      text += "::";
    }
    return text;
  }

  void skip_qualifiers(bool& seen) {
    while (is_one_of(next_word(), {"const", "volatile", "struct", "class", "union", "enum"})) {
      take(next_word().size());
      seen = true;
    }
  }

  // `sure` is set if it can be nothing but a type.
  TypeName type_name(bool& sure) {
    TypeName type;
    std::vector<std::string_view> words;
    skip_qualifiers(sure);
    while (is_one_of(next_word(),
                     {"unsigned", "signed", "char", "short", "int", "long", "float", "double", "bool", "void"})) {
      words.push_back(take(next_word().size()));
      sure = true;
    }
    type.name = words.empty() ? name() : builtin_name(words);
    for (skip_qualifiers(sure); accept("*"); skip_qualifiers(sure)) {
      type.derivations.push_back(TypeName::kPointer);
      sure = true;
      count_operand();
    }
    return type;
  }

  // A type that `end` follows, if there surely is one.
  std::optional<TypeName> sure_type(char end) {
    const std::string_view start = rest_;
    bool sure = false;
    TypeName type = type_name(sure);
    if (sure && !type.name.empty() && peek() == end) return type;
    rest_ = start;
    return std::nullopt;
  }

  std::optional<TypeName> cast() {
    const std::string_view start = rest_;
    if (accept("(")) {
      bool sure = false;
      TypeName type = type_name(sure);
      if (!type.name.empty() && accept(")") && (sure || is_word_character(peek()) || peek() == '(')) return type;
    }
    rest_ = start;
    return std::nullopt;
  }

  Expression assignment() {
    Expression left = conditional();
    if (accept("=")) return node({.kind = Expression::Kind::kAssignment}, std::move(left), assignment());
    const Spelling* compound = next_binary();
    if (compound == nullptr) return left;
    take(compound->text.size() + 1);
    Expression value = node({.kind = Expression::Kind::kBinary, .op = compound->op}, left, assignment());
    return node({.kind = Expression::Kind::kAssignment}, std::move(left), std::move(value));
  }

  Expression conditional() {
    Expression condition = binary(1);
    if (!accept("?")) return condition;
    Expression chosen = assignment();
    expect(":");
    return node({.kind = Expression::Kind::kConditional}, std::move(condition), std::move(chosen), conditional());
  }

  const Spelling* next_binary() {
    skip_blanks();
    const auto* found =
        std::ranges::find_if(kBinary, [&](const Spelling& each) { return rest_.starts_with(each.text); });
    return found != kBinary.end() ? found : nullptr;
  }

  Expression binary(unsigned least_precedence) {
    Expression left = unary();
    for (const Spelling* next = next_binary(); next != nullptr && next->precedence >= least_precedence;
         next = next_binary()) {
      if (rest_.substr(next->text.size()).starts_with('=')) break;
      take(next->text.size());
      left = node({.kind = Expression::Kind::kBinary, .op = next->op}, std::move(left), binary(next->precedence + 1));
    }
    return left;
  }

  Expression unary() {
    count_operand();
    for (const Spelling& each : kUnary) {
      if (accept(each.text)) return node({.kind = Expression::Kind::kUnary, .op = each.op}, unary());
    }
    if (next_word() == "sizeof") {
      take(next_word().size());
      if (std::optional<TypeName> type = cast()) return {.kind = Expression::Kind::kSizeOf, .type = std::move(*type)};
      return node({.kind = Expression::Kind::kSizeOf}, unary());
    }
    if (std::optional<TypeName> type = cast())
      return node({.kind = Expression::Kind::kCast, .type = std::move(*type)}, unary());
    return postfix(primary());
  }

  Expression postfix(Expression operand) {
    for (;; count_operand()) {
      if (accept("[")) {
        // Python writes a[i, j].
        do {
          operand = node({.kind = Expression::Kind::kIndex}, std::move(operand), assignment());
        } while (accept(","));
        expect("]");
      } else if (accept(".") || accept("->")) {
        operand = node({.kind = Expression::Kind::kMember, .text = name()}, std::move(operand));
        if (operand.text.empty()) fail();
      } else if (peek() == '(') {
        throw Error("The debugger cannot call functions.");
      } else {
        return operand;
      }
    }
  }

  Expression primary() {
    if (accept("(")) {
      Expression inner = assignment();
      expect(")");
      return inner;
    }
    if (accept("$value(")) return stored_value();
    if (is_digit(peek()) || (rest_.size() > 1 && rest_[0] == '.' && is_digit(rest_[1]))) return number();
    if (std::optional<Expression> value = character()) return std::move(*value);
    const std::string word = (accept("%") ? "$" : "") + name();
    if (word.empty()) fail();
    if (std::optional<Expression> head = call_of(word)) return node(std::move(*head), primary());
    if (word == "true" || word == "false") return literal("bool", word == "true");
    if (word == "nullptr" || word == "NULL") return literal("long", std::int64_t{0});
    return {.kind = Expression::Kind::kName, .text = word};
  }

  // What is applied to the parentheses that follow.
  std::optional<Expression> call_of(std::string_view word) {
    if (is_one_of(word, {"static_cast", "reinterpret_cast", "const_cast"})) {
      expect("<");
      bool sure = false;
      Expression head{.kind = Expression::Kind::kCast, .type = type_name(sure)};
      expect(">");
      if (peek() != '(') fail();
      return head;
    }
    if (peek() != '(') return std::nullopt;
    for (const Spelling& each : kFunctions) {
      if (each.text == word) return Expression{.kind = Expression::Kind::kUnary, .op = each.op};
    }
    for (const auto& [function, type] : kConversions) {
      if (function == word) return Expression{.kind = Expression::Kind::kCast, .type = {std::string(type)}};
    }
    return std::nullopt;
  }

  std::optional<Expression> character() {
    if (rest_.size() >= 3 && rest_[0] == '\'' && rest_[2] == '\'') return literal("char", take(3)[1]);
    if (rest_.size() < 4 || !rest_.starts_with("'\\") || rest_[3] != '\'') return std::nullopt;
    constexpr std::string_view kEscaped("\n\t\r\0", 4);
    const char letter = take(4)[2];
    const std::size_t index = std::string_view("ntr0").find(letter);
    return literal("char", index != std::string_view::npos ? kEscaped[index] : letter);
  }

  Expression number() {
    const std::string_view start = rest_;
    const bool prefixed = accept("0x") || accept("0X") || accept("0b");
    int base = start.front() == '0' ? 8 : 10;
    if (prefixed) base = start[1] == 'b' ? 2 : 16;
    const std::size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    const bool real = !prefixed && rest_.find_first_of(".eE") == digits;

    std::uint64_t whole = 0;
    double fraction = 0;
    const auto [end, error] = real ? std::from_chars(rest_.begin(), rest_.end(), fraction)
                                   : std::from_chars(rest_.begin(), rest_.end(), whole, base);
    take(end - rest_.begin());
    const std::string_view suffix = take(std::ranges::find_if_not(rest_, is_word_character) - rest_.begin());
    if (error != std::errc() || suffix.find_first_not_of(real ? "fF" : "uUlL") != std::string_view::npos) {
      throw Error(fmt::format("Invalid number \"{}\".", start.substr(0, start.size() - rest_.size())));
    }
    if (real) return suffix.empty() ? literal("double", fraction) : literal("float", static_cast<float>(fraction));
    const bool is_unsigned = suffix.find_first_of("uU") != std::string_view::npos;
    const bool wide = suffix.find_first_of("lL") != std::string_view::npos ||
                      whole > (is_unsigned || base != 10 ? UINT32_MAX : INT32_MAX);
    if (wide) return literal(is_unsigned || whole > INT64_MAX ? "unsigned long" : "long", whole);
    return literal(is_unsigned || whole > INT32_MAX ? "unsigned int" : "int", static_cast<std::uint32_t>(whole));
  }

  // $value('int'*[4], "HEX")
  Expression stored_value() {
    Expression value{.type = {name()}};
    for (; !accept(","); count_operand()) {
      std::uint64_t derivation = TypeName::kPointer;
      if (!accept("*")) {
        expect("[");
        take(std::from_chars(rest_.begin(), rest_.end(), derivation).ptr - rest_.begin());
        expect("]");
      }
      value.type.derivations.push_back(derivation);
    }
    expect("\"");
    while (!accept("\"")) {
      const std::string_view digits = take(2);
      std::uint8_t byte = 0;
      if (digits.size() < 2 || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) fail();
      value.text += static_cast<char>(byte);
    }
    expect(")");
    return value;
  }

  std::string_view rest_;
  unsigned operands_ = 0;
};

}  // namespace

Expression parse_expression(std::string_view text) {
  return Parser(text).whole();
}

}  // namespace margay::debug

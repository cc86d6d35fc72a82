#include "ptx/variables.h"

#include <algorithm>
#include <bit>
#include <span>

#include "ptx/operands.h"

namespace margay::ptx {
namespace {

// Far above any real module, and small enough that no product of them overflows.
constexpr std::uint64_t kMostElements = std::uint64_t{1} << 40;
constexpr std::uint64_t kMostRegisters = 1 << 24;
constexpr std::uint64_t kWidestAlignment = 1 << 24;

// Everything before the name.
Variable parse_attributes(Lexer& lexer) {
  if (!at_variable(lexer)) lexer.fail("expected a state space");
  Variable variable{.space = space_named(lexer.take().text.substr(1)).value_or(Space::kGlobal)};
  bool of_pointee = false;
  while (lexer.at(Token::Kind::kDirective)) {
    const std::string_view word = lexer.peek().text.substr(1);
    const Lexer before = lexer;
    lexer.take();
    if (const std::optional<Type> type = type_named(word)) {
      variable.type = *type;
    } else if (word == "align") {
      const std::uint64_t alignment = parse_integer_literal(lexer);
      if (!std::has_single_bit(alignment) || alignment > kWidestAlignment) lexer.fail("bad alignment");
      if (!of_pointee) variable.alignment = static_cast<std::uint32_t>(alignment);
    } else if (word == "v2" || word == "v4") {
      variable.vector_width = word == "v2" ? 2 : 4;
    } else if (word == "attribute" && lexer.accept("(") && lexer.accept(".managed") && lexer.accept(")")) {
      variable.managed = true;
    } else if (word == "ptr") {
      of_pointee = true;
    } else if (!of_pointee || !space_named(word)) {
      lexer = before;
      variable.unsupported = skip_unknown(lexer);
    }
  }
  variable.alignment = std::max(variable.alignment, variable.vector_width * size_of(variable.type));
  return variable;
}

InitialValue parse_initial_value(Lexer& lexer, unsigned depth) {
  if (depth > kDeepestNesting) lexer.fail("an initialiser is nested too deeply");
  InitialValue initial{.value = parse_operand(lexer)};
  if (lexer.accept("(")) {
    const Operand outer = initial.value;
    initial = parse_initial_value(lexer, depth + 1);
    lexer.expect(")");
    if (outer.kind == Operand::Kind::kInteger) {
      initial.byte_mask = outer.bits;
    } else if (outer.name == "generic") {
      initial.generic = true;
    } else {
      lexer.fail("expected generic() or a byte mask");
    }
    if (lexer.at("+") || lexer.at("-")) initial.value.bits += parse_integer(lexer);
  }
  if (initial.value.kind > Operand::Kind::kFloat64 || !initial.value.elements.empty())
    lexer.fail("expected a constant or an address");
  return initial;
}

// `strides` has the number of scalars in one item of each level of braces. Gives the index after the last item.
std::uint64_t parse_initializer(Lexer& lexer, Variable& variable, std::span<const std::uint64_t> strides,
                                std::uint64_t index) {
  if (strides.empty() || !lexer.accept("{")) {
    variable.initializer.push_back(parse_initial_value(lexer, 0));
    variable.initializer.back().index = index;
    return index + 1;
  }
  while (!lexer.accept("}")) {
    const std::uint64_t step = lexer.at("{") ? strides.front() : 1;
    parse_initializer(lexer, variable, strides.subspan(1), index);
    index += step;
    if (index > kMostElements) lexer.fail("an initialiser is too long");
    if (!lexer.at("}")) lexer.expect(",");
  }
  return index;
}

Variable parse_declarator(Lexer& lexer, Variable variable) {
  variable.name = lexer.expect(Token::Kind::kName, "a name");
  if (lexer.accept("<")) {
    const std::uint64_t count = parse_integer_literal(lexer);
    if (count > kMostRegisters) lexer.fail("too many registers");
    variable.registers = static_cast<std::uint32_t>(count);
    lexer.expect(">");
  }
  std::vector<std::uint64_t> strides;
  while (lexer.accept("[")) {
    const std::uint64_t extent = lexer.at("]") ? 0 : parse_integer(lexer);
    lexer.expect("]");
    for (std::uint64_t& stride : strides) stride *= extent;
    strides.push_back(variable.vector_width);
    const bool overflowed = __builtin_mul_overflow(variable.elements, extent, &variable.elements);
    if (overflowed || variable.elements > kMostElements || strides.size() > kDeepestNesting) {
      lexer.fail("an array is too large");
    }
  }
  if (!lexer.accept("=")) return variable;
  if (!variable.unsupported.empty() && lexer.at("{")) {
    lexer.take_braced();
    return variable;
  }
  if (variable.vector_width > 1) strides.push_back(1);
  const std::uint64_t scalars = parse_initializer(lexer, variable, strides, 0);
  if (variable.elements == 0) variable.elements = (scalars + variable.vector_width - 1) / variable.vector_width;
  for (const InitialValue& initial : variable.initializer) {
    if (initial.index >= variable.elements * variable.vector_width) lexer.fail("an initialiser is too long");
  }
  return variable;
}

}  // namespace

std::string_view skip_unknown(Lexer& lexer) {
  const std::string_view name = lexer.take().text;
  for (unsigned depth = lexer.accept("(") ? 1 : 0; depth > 0;) {
    if (lexer.at(Token::Kind::kEnd)) lexer.fail("expected ')'");
    const std::string_view text = lexer.take().text;
    if (text == "(") ++depth;
    if (text == ")") --depth;
  }
  return name;
}

bool at_variable(const Lexer& lexer) {
  return lexer.at(Token::Kind::kDirective) && space_named(lexer.peek().text.substr(1));
}

std::vector<Variable> parse_variables(Lexer& lexer, Linkage linkage) {
  Variable common = parse_attributes(lexer);
  common.linkage = linkage;
  std::vector<Variable> variables;
  variables.push_back(parse_declarator(lexer, common));
  while (lexer.accept(",")) variables.push_back(parse_declarator(lexer, common));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  lexer.expect("(");
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    parameters.push_back(parse_declarator(lexer, parse_attributes(lexer)));
  }
  return parameters;
}

}  // namespace margay::ptx

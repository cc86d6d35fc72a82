// The grammar of a function's body.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ptx/operands.h"
#include "ptx/parser.h"
#include "ptx/variables.h"

namespace margay::ptx {
namespace {

// Far more than any switch has cases.
constexpr std::uint64_t kMostBranchTargets = 1 << 16;

class BodyParser {
 public:
  BodyParser(const Module& module, const Function& function)
      : module_(module), lexer_(module.text, function.body.value_or(std::string_view(module.text).substr(0, 0))) {
    note_unsupported(function.unsupported);
    for (const auto* list : {&function.results, &function.parameters}) {
      for (const Variable& variable : *list) note_variable(variable);
    }
  }

  Body parse() && {
    while (!lexer_.at(Token::Kind::kEnd)) parse_statement();
    if (!unsupported_.empty()) {
      body_.statements.emplace(body_.statements.begin(), Instruction{.opcode = unsupported_, .text = unsupported_});
    }
    return std::move(body_);
  }

 private:
  using Position = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;

  void parse_statement() {
    note_inline_asm();
    if (lexer_.accept("{")) {
      body_.statements.emplace_back(OpenScope{});
    } else if (lexer_.accept("}")) {
      body_.statements.emplace_back(CloseScope{});
    } else if (lexer_.accept(".loc")) {
      parse_location();
    } else if (lexer_.accept(".pragma")) {
      skip_statement();
    } else if (at_variable(lexer_)) {
      for (Variable& variable : parse_variables(lexer_, Linkage::kInternal)) {
        note_variable(variable);
        if (variable.unsupported.empty()) body_.statements.emplace_back(std::move(variable));
      }
    } else if (lexer_.at(Token::Kind::kDirective)) {
      skip_unknown_directive();
    } else if (!lexer_.accept(";")) {
      parse_instruction_or_label();
    }
  }

  void note_unsupported(std::string_view directive) {
    if (unsupported_.empty()) unsupported_ = directive;
  }

  void note_variable(const Variable& variable) {
    note_unsupported(variable.unsupported);
    if (variable.space != Space::kReg) strides_[variable.name] = stride_of(variable);
  }

  // It ends at a semicolon or, like .loc, with its line.
  void skip_unknown_directive() {
    note_unsupported(skip_unknown(lexer_));
    while (!lexer_.at(Token::Kind::kEnd) && !lexer_.on_new_line() && !lexer_.accept(";")) lexer_.take();
  }

  static std::uint32_t stride_of(const Variable& array) { return array.vector_width * size_of(array.type); }

  // The index of a[i] counts elements.
  void scale_subscript(Operand& operand) const {
    if (operand.kind == Operand::Kind::kAddress) scale_subscript(operand.elements.front());
    if (operand.kind != Operand::Kind::kName || operand.elements.empty()) return;
    if (const auto inner = strides_.find(operand.name); inner != strides_.end()) {
      operand.stride = inner->second;
    } else {
      const auto outer = std::ranges::find(module_.variables, operand.name, &Variable::name);
      if (outer == module_.variables.end()) lexer_.fail(fmt::format("'{}' is not an array", operand.name));
      operand.stride = stride_of(*outer);
    }
    Operand& index = operand.elements.front();
    operand.bits += std::exchange(index.bits, 0) * operand.stride;
    if (index.kind == Operand::Kind::kInteger) operand.elements.clear();
  }

  void skip_statement() {
    while (!lexer_.accept(";")) {
      if (lexer_.take().kind == Token::Kind::kEnd) lexer_.fail("expected ';'");
    }
  }

  Position parse_position() {
    const auto number = [&] { return static_cast<std::uint32_t>(parse_integer_literal(lexer_)); };
    return Position{number(), number(), number()};
  }

  // Compilers mark an asm statement with comments.
  void note_inline_asm() {
    if (lexer_.last_end() == nullptr) return;
    const std::string_view comments(lexer_.last_end(), lexer_.rest().data());
    const std::size_t mark = comments.rfind(" inline asm");
    if (mark == std::string_view::npos) return;
    in_inline_asm_ = comments.substr(0, mark).ends_with("begin");
    asm_position_.reset();
  }

  // Recent LLVM counts the lines of an asm statement's text on from the statement's line, as if they were in the
  // source.
  bool only_counts_asm_lines(Position position) {
    if (!in_inline_asm_) return false;
    if (!asm_position_) asm_position_ = position;
    const auto [file, line, column] = *asm_position_;
    return position != *asm_position_ && std::get<0>(position) == file && std::get<2>(position) == column &&
           std::get<1>(position) > line;
  }

  // inlined_at names a position, whose own caller is that of the latest .loc there.
  void parse_location() {
    const Position position = parse_position();
    Location location = location_at(position);
    while (lexer_.accept(",")) {
      if (lexer_.accept("function_name")) {
        const Operand label =
            lexer_.accept(".debug_str") ? Operand{.bits = parse_integer(lexer_)} : parse_operand(lexer_);
        location.function_label = label.name;
        location.function_offset = label.bits;
      } else {
        lexer_.expect("inlined_at");
        const Position caller = parse_position();
        location.inlined_at = latest_.contains(caller) ? latest_[caller] : add(caller, location_at(caller));
      }
    }
    if (!only_counts_asm_lines(position)) current_ = add(position, location);
  }

  static Location location_at(Position position) {
    const auto [file, line, column] = position;
    return {.file = file, .line = line, .column = column};
  }

  std::uint32_t add(Position position, const Location& location) {
    body_.locations.push_back(location);
    return latest_[position] = static_cast<std::uint32_t>(body_.locations.size() - 1);
  }

  void parse_instruction_or_label() {
    Instruction instruction{.location = current_};
    const char* const start = lexer_.peek().text.begin();
    if (lexer_.accept("@")) {
      const bool inverted = lexer_.accept("!");
      instruction.guard = Operand{.inverted = inverted, .name = lexer_.expect(Token::Kind::kName, "a predicate")};
    }
    instruction.opcode = lexer_.expect(Token::Kind::kName, "an instruction");
    if (!instruction.guard && lexer_.accept(":")) {
      parse_labelled(instruction.opcode);
      return;
    }
    while (lexer_.at(Token::Kind::kDirective)) instruction.modifiers.push_back(lexer_.take().text.substr(1));
    while (!lexer_.accept(";")) {
      if (!instruction.operands.empty()) lexer_.expect(",");
      scale_subscript(instruction.operands.emplace_back(parse_operand(lexer_)));
    }
    instruction.text = {start, lexer_.last_end()};
    body_.statements.emplace_back(std::move(instruction));
  }

  void parse_labelled(std::string_view name) {
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      body_.prototypes.push_back(name);
      skip_statement();
    } else if (lexer_.accept(".branchtargets")) {
      BranchTargets targets{.name = name};
      for (bool more = true; more; more = lexer_.accept(",")) parse_targets(targets.labels);
      lexer_.expect(";");
      body_.statements.emplace_back(std::move(targets));
    } else {
      body_.statements.emplace_back(Label{name});
    }
  }

  // A label, or N<3> for N0, N1 and N2.
  void parse_targets(std::vector<std::string>& labels) {
    const std::string_view name = lexer_.expect(Token::Kind::kName, "a label");
    if (!lexer_.accept("<")) {
      labels.emplace_back(name);
      return;
    }
    const std::uint64_t count = parse_integer_literal(lexer_);
    if (count > kMostBranchTargets || labels.size() > kMostBranchTargets) lexer_.fail("too many branch targets");
    lexer_.expect(">");
    for (std::uint64_t number = 0; number < count; ++number) labels.push_back(fmt::format("{}{}", name, number));
  }

  const Module& module_;
  Lexer lexer_;
  Body body_;
  std::string_view unsupported_;
  std::unordered_map<std::string_view, std::uint32_t> strides_;  // of the variables declared so far
  std::optional<std::uint32_t> current_;
  std::map<Position, std::uint32_t> latest_;
  bool in_inline_asm_ = false;
  std::optional<Position> asm_position_;  // the first in the asm statement at hand
};

}  // namespace

Body parse_body(const Module& module, const Function& function) {
  return BodyParser(module, function).parse();
}

}  // namespace margay::ptx

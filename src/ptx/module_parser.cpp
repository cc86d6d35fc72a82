// The grammar of a module's top level.
#include <algorithm>
#include <charconv>

#include "ptx/operands.h"
#include "ptx/parser.h"
#include "ptx/variables.h"

namespace margay::ptx {
namespace {

// The digits that `text` begins with, or 0.
unsigned leading_number(std::string_view text) {
  unsigned number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

bool is_octal(char c) {
  return c >= '0' && c <= '7';
}

// nvcc writes the bytes of a path that are not printable ASCII as octal escapes.
std::string unquote(std::string_view quoted) {
  std::string text;
  std::string_view rest = quoted.substr(1, quoted.size() - 2);
  while (!rest.empty()) {
    std::size_t length = rest.starts_with('\\') && rest.size() > 1 ? 2 : 1;
    char c = rest[length - 1];
    if (length == 2 && rest.size() >= 4 && std::ranges::all_of(rest.substr(1, 3), is_octal)) {
      c = static_cast<char>(((rest[1] - '0') << 6) | ((rest[2] - '0') << 3) | (rest[3] - '0'));
      length = 4;
    }
    text += c;
    rest.remove_prefix(length);
  }
  return text;
}

std::uint32_t parse_count(Lexer& lexer) {
  return static_cast<std::uint32_t>(parse_integer_literal(lexer));
}

Dim3 parse_dimensions(Lexer& lexer) {
  Dim3 shape{.x = parse_count(lexer)};
  if (lexer.accept(",")) shape.y = parse_count(lexer);
  if (lexer.accept(",")) shape.z = parse_count(lexer);
  return shape;
}

void skip_to_semicolon(Lexer& lexer) {
  while (!lexer.at(";") && !lexer.at(Token::Kind::kEnd)) lexer.take();
  lexer.expect(";");
}

void parse_function_directive(Lexer& lexer, Function& function) {
  if (lexer.accept(".maxntid")) {
    function.max_threads = parse_dimensions(lexer);
  } else if (lexer.accept(".reqntid")) {
    function.required_block = parse_dimensions(lexer);
  } else if (lexer.accept(".reqnctapercluster")) {
    function.required_cluster = parse_dimensions(lexer);
  } else if (lexer.accept(".explicitcluster")) {
    function.explicit_cluster = true;
  } else if (lexer.accept(".minnctapersm")) {
    function.min_blocks = parse_count(lexer);
  } else if (lexer.accept(".maxnreg")) {
    function.max_registers = parse_count(lexer);
  } else if (lexer.accept(".blocksareclusters")) {
    function.blocks_are_clusters = true;
  } else if (lexer.accept(".maxclusterrank")) {
    function.max_cluster_blocks = parse_count(lexer);
  } else if (lexer.accept(".maxnctapersm") || lexer.accept(".abi_preserve") || lexer.accept(".abi_preserve_control")) {
    parse_count(lexer);
  } else if (lexer.accept(".pragma")) {
    skip_to_semicolon(lexer);
  } else if (!lexer.accept(".noreturn")) {
    function.unsupported = skip_unknown(lexer);
    while (!lexer.at(Token::Kind::kDirective) && !lexer.at(Token::Kind::kEnd) && !lexer.at("{") && !lexer.at(";")) {
      lexer.take();
    }
  }
}

Function parse_function(Lexer& lexer, Linkage linkage) {
  Function function{.linkage = linkage, .is_kernel = lexer.take().text == ".entry"};
  while (lexer.at(Token::Kind::kDirective)) function.unsupported = skip_unknown(lexer);
  if (lexer.at("(")) function.results = parse_parameters(lexer);
  function.name = lexer.expect(Token::Kind::kName, "a function's name");
  if (lexer.at("(")) function.parameters = parse_parameters(lexer);
  while (lexer.at(Token::Kind::kDirective)) parse_function_directive(lexer, function);
  if (!lexer.accept(";")) function.body = lexer.take_braced();
  return function;
}

Linkage parse_linkage(Lexer& lexer) {
  if (lexer.accept(".visible")) return Linkage::kVisible;
  if (lexer.accept(".weak") || lexer.accept(".common")) return Linkage::kWeak;
  return lexer.accept(".extern") ? Linkage::kExtern : Linkage::kInternal;
}

void parse_header(Lexer& lexer, Module& module) {
  lexer.expect(".version");
  const std::string_view version = lexer.expect(Token::Kind::kNumber, "a version");
  module.version = (10 * leading_number(version)) + leading_number(version.substr(version.find('.') + 1));
  lexer.expect(".target");
  for (bool more = true; more; more = lexer.accept(",")) {
    const std::string_view target = lexer.expect(Token::Kind::kName, "a target");
    if (target.starts_with("sm_") || target.starts_with("compute_")) {
      module.target = leading_number(target.substr(target.find('_') + 1));
      if (target.ends_with('a') || target.ends_with('f')) module.target_suffix = target.back();
    }
    module.debug = module.debug || target == "debug";
  }
}

void parse_declaration(Lexer& lexer, Module& module) {
  const Linkage linkage = parse_linkage(lexer);
  if (lexer.at(".entry") || lexer.at(".func")) {
    module.functions.push_back(parse_function(lexer, linkage));
    return;
  }
  if (!at_variable(lexer)) lexer.fail("expected a function or a variable");
  for (Variable& variable : parse_variables(lexer, linkage)) module.variables.push_back(std::move(variable));
}

void parse_top_level(Lexer& lexer, Module& module) {
  if (lexer.accept(".address_size")) {
    if (!lexer.accept("64")) lexer.fail("only 64-bit addresses are supported");
  } else if (lexer.accept(".file")) {
    const std::uint32_t number = parse_count(lexer);
    module.files[number] = unquote(lexer.expect(Token::Kind::kString, "a path"));
    while (lexer.accept(",")) parse_count(lexer);
  } else if (lexer.accept(".section")) {
    const std::string_view name = lexer.take().text;
    module.sections.emplace(name, lexer.take_braced());
  } else if (lexer.accept(".alias")) {
    const std::string_view alias = lexer.expect(Token::Kind::kName, "a name");
    lexer.expect(",");
    module.aliases[alias] = lexer.expect(Token::Kind::kName, "a name");
    lexer.expect(";");
  } else if (lexer.accept(".pragma")) {
    skip_to_semicolon(lexer);
  } else {
    parse_declaration(lexer, module);
  }
}

}  // namespace

std::shared_ptr<const Module> parse_module(std::string text) {
  auto module = std::make_shared<Module>();
  module->text = std::move(text);
  std::string_view content = module->text;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (content.starts_with(kByteOrderMark)) content.remove_prefix(kByteOrderMark.size());
  Lexer lexer(module->text, content);
  parse_header(lexer, *module);
  while (!lexer.at(Token::Kind::kEnd)) parse_top_level(lexer, *module);
  return module;
}

std::map<std::string_view, std::string> parse_debug_strings(const Module& module) {
  std::map<std::string_view, std::string> strings;
  for (const auto& [name, section] : module.sections) {
    if (name != ".debug_str") continue;
    Lexer lexer(module.text, section);
    std::string* current = nullptr;
    while (!lexer.at(Token::Kind::kEnd)) {
      if (current != nullptr && lexer.at(Token::Kind::kNumber)) {
        current->push_back(static_cast<char>(parse_integer_literal(lexer)));
      } else if (const Token token = lexer.take(); token.kind == Token::Kind::kName) {
        current = &strings[token.text];
      }
    }
  }
  return strings;
}

}  // namespace margay::ptx

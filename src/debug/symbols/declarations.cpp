#include "debug/symbols/declarations.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <map>
#include <vector>

#include "base/mutex.h"
#include "base/text.h"

namespace margay::debug {
namespace {

using Texts = std::vector<std::string_view>;
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_identifier_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

std::string_view last_identifier(std::string_view text) {
  text = trimmed(text);
  return {std::find_if_not(text.rbegin(), text.rend(), is_identifier_character).base(), text.end()};
}

std::size_t find_word(std::string_view text, std::string_view word, std::size_t from = 0) {
  for (std::size_t at = text.find(word, from); at != kNowhere; at = text.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    const bool begins = at == 0 || !is_identifier_character(text[at - 1]);
    if (begins && (end == text.size() || !is_identifier_character(text[end]))) return at;
  }
  return kNowhere;
}

// Lines stay where they are.
std::string without_comments(std::string_view source) {
  std::string text(source);
  for (std::size_t at = text.find('/'); at != kNowhere; at = text.find('/', at + 1)) {
    const bool is_block = text.compare(at, 2, "/*") == 0;
    if (!is_block && text.compare(at, 2, "//") != 0) continue;
    const std::size_t end = is_block ? text.find("*/", at + 2) : text.find('\n', at);
    const std::size_t last = end == kNowhere ? text.size() : end + (is_block ? 2 : 0);
    for (std::size_t i = at; i < last; ++i) text[i] = text[i] == '\n' ? '\n' : ' ';
  }
  return text;
}

// Takes "<a, b<c, d>>" off the front of `text`, and gives "a" and "b<c, d>".
Texts take_angled_list(std::string_view& text) {
  Texts items;
  int depth = 0;
  for (std::size_t i = 0, start = 1; i < text.size(); ++i) {
    if (text[i] == '<' || text[i] == '(') ++depth;
    if (text[i] == '>' || text[i] == ')') --depth;
    if (depth > 1 || (depth == 1 && text[i] != ',')) continue;
    items.push_back(trimmed(text.substr(start, i - start)));
    start = i + 1;
    if (depth > 0) continue;
    text.remove_prefix(i + 1);
    return items;
  }
  text = {};
  return {};
}

// The parameters of the last template in `before` that declares `owner`, or defines a member of it.
Texts parameters_of(std::string_view before, std::string_view owner) {
  Texts found;
  for (std::size_t at = find_word(before, "template"); at != kNowhere; at = find_word(before, "template", at + 1)) {
    std::string_view rest = trimmed(before.substr(at + std::string_view("template").size()));
    if (!rest.starts_with('<')) continue;
    Texts parameters = take_angled_list(rest);
    const std::string_view head = rest.substr(0, rest.find_first_of("{;"));
    const std::size_t named = find_word(head, owner);
    if (named == kNowhere) continue;
    const std::string_view keyword = last_identifier(head.substr(0, named));
    std::string_view after = trimmed(head.substr(named + owner.size()));
    const bool is_class = keyword == "struct" || keyword == "class";
    if (is_class && after.starts_with('<')) {
      found.clear();  // a specialisation has parameters of its own
    } else if (is_class || after.starts_with('(')) {
      found = std::move(parameters);
    } else if (after.starts_with('<') && take_angled_list(after).size() == parameters.size()) {
      if (after.starts_with("::")) found = std::move(parameters);
    }
  }
  return found;
}

std::string template_argument(std::string_view before, std::string_view function, std::string_view name) {
  std::string argument;
  for (std::size_t open = function.find('<'); open != kNowhere; open = function.find('<')) {
    const std::string_view owner = last_identifier(function.substr(0, open));
    function.remove_prefix(open);
    const Texts arguments = take_angled_list(function);
    const Texts parameters = owner.empty() ? Texts() : parameters_of(before, owner);
    for (std::size_t i = 0; i < std::min(parameters.size(), arguments.size()); ++i) {
      if (parameters[i].find("...") != kNowhere) break;
      if (last_identifier(parameters[i].substr(0, parameters[i].find('='))) == name) argument = arguments[i];
    }
  }
  return argument;
}

// The value that one line gives `name`, which stands at `at` in it. Empty if the line only uses it, and nothing if it
// may declare it in some other way.
std::optional<std::string> value_on_line(std::string_view line, std::size_t at, std::string_view name) {
  const std::string_view lead = trimmed(line.substr(0, at));
  const std::string_view rest = line.substr(at + name.size());
  if (lead.starts_with('#')) {
    const std::string_view directive = trimmed(lead.substr(1));
    if (directive == "define" && !rest.starts_with('(')) return fmt::format("({})", trimmed(rest));
    return directive.starts_with("define ") ? std::optional("") : std::nullopt;
  }
  const std::string_view assigned = trimmed(rest);
  if (!assigned.starts_with('=') || assigned.starts_with("==")) return "";
  const std::string_view statement = trimmed(lead.substr(lead.find_last_of(";{") + 1));
  // A const in a function belongs to that function, and need not be a constant.
  const bool is_outermost = line.starts_with("const ") || line.starts_with("static const ");
  if (find_word(statement, "constexpr") == kNowhere && !is_outermost) return std::nullopt;
  std::string type(statement.substr(0, statement.find('=')));
  if (statement.ends_with(',')) type.resize(trimmed(type).size() - last_identifier(type).size());
  for (const std::string_view word : {"static", "inline", "constexpr", "const", "auto", "__device__"}) {
    if (const std::size_t found = find_word(type, word); found != kNowhere) type.erase(found, word.size());
  }
  const std::string_view value = assigned.substr(1, assigned.find_first_of(",;") - 1);
  return trimmed(type).empty() ? fmt::format("({})", value) : fmt::format("({}) ({})", trimmed(type), value);
}

std::string constant_named(std::string_view text, std::string_view name) {
  std::string found;
  for (std::size_t at = find_word(text, name); at != kNowhere; at = find_word(text, name, at + 1)) {
    const std::size_t start = text.rfind('\n', at) + 1;
    const std::optional<std::string> value =
        value_on_line(text.substr(start, text.find('\n', at) - start), at - start, name);
    if (!value || (!value->empty() && !found.empty())) return {};
    if (found.empty()) found = *value;
  }
  return found;
}

}  // namespace

std::string declared_in(std::string_view source, const SourceLine& place, std::string_view name) {
  if (name.empty() || !std::ranges::all_of(name, is_identifier_character)) return {};
  const std::string text = without_comments(source);
  std::size_t end = 0;
  for (unsigned line = 0; line < place.line && end < text.size(); ++line)
    end = std::min(text.find('\n', end), text.size()) + 1;
  const std::string argument = template_argument(std::string_view(text).substr(0, end), place.function, name);
  return argument.empty() ? constant_named(text, name) : argument;
}

std::string declared_as(const SourceLine& place, std::string_view name) {
  // A condition asks in every lane.
  struct Answers {
    Mutex mutex;
    std::map<std::tuple<std::string, std::string, std::string>, std::string> known MARGAY_GUARDED_BY(mutex);
  };
  static auto* const answers = new Answers;  // never destroyed: kernels may run during exit
  const Lock lock(answers->mutex);
  const auto [found, added] = answers->known.try_emplace({place.file, place.function, std::string(name)});
  if (added) {
    std::string source;
    std::getline(std::ifstream(place.file), source, '\0');
    found->second = declared_in(source, place, name);
  }
  return found->second;
}

}  // namespace margay::debug

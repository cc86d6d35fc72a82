#include "base/text.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

namespace margay {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// Scans backwards from `end` for `wanted` outside all brackets.
std::size_t rfind_outside_brackets(std::string_view text, std::size_t end, char wanted) {
  int depth = 0;
  for (std::size_t i = end; i-- > 0;) {
    const char c = text[i];
    if (c == ')' || c == '>' || c == '}') ++depth;
    if (c == '(' || c == '<' || c == '{') --depth;
    if (depth == 0 && c == wanted) return i;
  }
  return std::string_view::npos;
}

// With -rdc=true nvcc gives a static function the name __nv_static_N_ + N characters + _ + its mangled name.
std::string_view without_static_prefix(std::string_view symbol) {
  constexpr std::string_view kPrefix = "__nv_static_";
  if (!symbol.starts_with(kPrefix)) return symbol;
  const std::size_t mangled = symbol.find("__Z", kPrefix.size());
  return mangled == std::string_view::npos ? symbol : symbol.substr(mangled + 1);
}

}  // namespace

std::string with_commas(std::uint64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return with_commas(number) + " " + std::string(noun) + (number == 1 ? "" : "s");
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

std::string printable(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  std::erase(text, '\r');
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  return text;
}

std::string demangle(std::string_view symbol) {
  std::string name(without_static_prefix(symbol));
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                         &std::free);
  return text ? std::string(text.get()) : name;
}

std::string plain_name(std::string_view symbol) {
  std::string name = demangle(symbol);
  // Numba's tags run to a hundred characters, and no tag is part of the name as it was written.
  for (std::size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;) {
    name.erase(tag, std::min(name.find(']', tag), name.size() - 1) + 1 - tag);
  }
  if (name.starts_with("__main__::")) name.erase(0, name.find(':') + 2);
  const std::size_t close = name.rfind(')');
  if (close == std::string::npos || name.compare(close, 3, ")::") == 0) return name;
  const std::size_t open = rfind_outside_brackets(name, close + 1, '(');
  if (open == std::string::npos) return name;
  name.erase(open);
  // Only the name of a template instance begins with a return type.
  if (!name.ends_with('>')) return name;
  return name.substr(rfind_outside_brackets(name, name.size(), ' ') + 1);
}

std::string nearest_name(std::string_view word, std::span<const std::string> candidates) {
  const auto nearest =
      std::ranges::min_element(candidates, {}, [&](const std::string& name) { return edit_distance(word, name); });
  return nearest == candidates.end() ? std::string() : *nearest;
}

}  // namespace margay

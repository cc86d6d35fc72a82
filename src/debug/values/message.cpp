// The formats of printf and dprintf.
#include <fmt/core.h>
#include <fmt/printf.h>

#include "base/diagnostics.h"
#include "base/text.h"
#include "debug/values/format.h"

namespace margay::debug {
namespace {

constexpr std::string_view kRealConversions = "eEfFgG";

// Four digits are more than any line needs, and ten would fill the memory.
bool has_long_number(std::string_view conversion) {
  unsigned digits = 0;
  for (const char c : conversion) {
    digits = c >= '0' && c <= '9' ? digits + 1 : 0;
    if (digits == 4) return true;
  }
  return false;
}

std::string converted(const std::string& conversion, std::string_view expression, const Show& show) {
  const char letter = conversion.back();
  if (letter == 's') {
    const std::string value = show(expression, 's');
    const std::size_t quote = value.find('"');
    const bool is_string = quote != std::string::npos && value.ends_with('"') && quote + 1 < value.size();
    return fmt::sprintf(conversion, is_string ? value.substr(quote + 1, value.size() - quote - 2) : value);
  }
  const bool is_real = kRealConversions.find(letter) != std::string_view::npos;
  std::string value = show(expression, is_real ? 'f' : 'd');
  if (value.starts_with('<') || value.starts_with('{')) return value;  // it is missing, or no number
  if (is_real) return fmt::sprintf(conversion, std::strtod(value.c_str(), nullptr));
  const auto number = static_cast<std::int64_t>(std::strtoull(value.c_str(), nullptr, 10));
  return letter == 'p' ? fmt::format("{:#x}", number) : fmt::sprintf(conversion, number);
}

}  // namespace

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    char c = text[escaped ? ++i : i];
    if (escaped && c == 'n') c = '\n';
    if (escaped && c == 't') c = '\t';
    if (escaped || c != '"') plain += c;
  }
  return plain;
}

std::string format_message(std::string_view text, const Show& show) {
  const std::size_t end = text.rfind('"');
  if (!text.starts_with('"') || end == 0) throw Error("Bad format string: write \"FORMAT\", EXPR, ...");
  std::string_view pattern = text.substr(1, end - 1);
  std::string_view arguments = trimmed(text.substr(end + 1));
  std::string message;
  for (std::size_t percent = pattern.find('%'); percent != std::string_view::npos; percent = pattern.find('%')) {
    message += unescaped(pattern.substr(0, percent));
    const std::size_t letter = pattern.find_first_not_of("0123456789-+ #.lhz", percent + 1);
    if (letter == std::string_view::npos) throw Error("Incomplete format specifier at end of format string");
    const std::string conversion(pattern.substr(percent, letter - percent + 1));
    pattern.remove_prefix(letter + 1);
    if (has_long_number(conversion)) throw Error(fmt::format("The width or precision of {} is too large.", conversion));
    if (conversion == "%%") {
      message += '%';
      continue;
    }
    if (!arguments.starts_with(',')) throw Error("Bad format string: it has more conversions than there are values.");
    const std::string_view argument = arguments.substr(1, arguments.find(',', 1) - 1);
    arguments.remove_prefix(argument.size() + 1);
    try {
      message += converted(conversion, trimmed(argument), show);
    } catch (const fmt::format_error&) {
      throw Error(fmt::format("Unrecognized format specifier '{}' in printf", conversion));
    }
  }
  return message + unescaped(pattern);
}

}  // namespace margay::debug

#include "profile/report/terminal.h"

#include <fmt/core.h>

#include <sstream>
#include <utility>

namespace margay::profile {
namespace {

constexpr std::size_t kPageWidth = 100;
constexpr std::string_view kEllipsis = "...";

}  // namespace

std::string cut_to(std::string text, std::size_t width) {
  if (text.size() > width) text.replace(width - kEllipsis.size(), std::string::npos, kEllipsis);
  return text;
}

std::string end_of(std::string text, std::size_t width) {
  if (text.size() > width) text.replace(0, text.size() - width + kEllipsis.size(), kEllipsis);
  return text;
}

std::string wrapped(const std::string& text, std::string_view indent) {
  std::string lines;
  std::string line;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (!line.empty() && indent.size() + line.size() + word.size() >= kPageWidth) {
      lines += fmt::format("{}{}\n", indent, std::exchange(line, ""));
    }
    line += (line.empty() ? "" : " ") + word;
  }
  return fmt::format("{}{}{}\n", lines, indent, line);
}

}  // namespace margay::profile

#include "check/statements.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace margay::check {

program::SourceFrame at_start_of_asm(program::SourceFrame frame) {
  std::error_code unreadable;
  if (frame.line == 0 || !std::filesystem::is_regular_file(frame.file, unreadable)) return frame;
  std::ifstream source(frame.file);
  program::SourceFrame start = frame;
  bool is_open = false;
  std::string text;
  for (unsigned line = 1; line < frame.line && std::getline(source, text); ++line) {
    const std::size_t indent = std::min(text.find_first_not_of(" \t"), text.size());
    const std::string_view code = std::string_view(text).substr(indent);
    if (code == "asm" || code.starts_with("asm ") || code.starts_with("asm(") || code.starts_with("__asm__")) {
      is_open = true;
      start.line = line;
      start.column = indent + 1;
    }
    if (code.find(");") != std::string_view::npos || code.starts_with(';') || code.starts_with('}')) is_open = false;
  }
  return is_open ? start : frame;
}

}  // namespace margay::check

#include "check/statements.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace margay::check {
namespace {

bool begins_asm(std::string_view code) {
  return code == "asm" || code.starts_with("asm ") || code.starts_with("asm(") || code.starts_with("__asm__");
}

// Follows the parentheses of a statement through one line. Returns whether they close there.
bool closes(std::string_view code, unsigned& depth) {
  bool in_string = false;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (code[at] == '\\') ++at;
    } else if (code.substr(at).starts_with("//")) {
      break;
    } else if (code[at] == '(') {
      ++depth;
    } else if (code[at] == ';' || (code[at] == ')' && --depth == 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace

program::SourceFrame at_start_of_asm(program::SourceFrame frame) {
  std::error_code unreadable;
  if (frame.line == 0 || !std::filesystem::is_regular_file(frame.file, unreadable)) return frame;
  std::ifstream source(frame.file);
  program::SourceFrame start = frame;
  bool is_open = false;
  unsigned depth = 0;
  std::string text;
  for (unsigned line = 1; line < frame.line && std::getline(source, text); ++line) {
    const std::size_t indent = std::min(text.find_first_not_of(" \t"), text.size());
    const std::string_view code = std::string_view(text).substr(indent);
    if (begins_asm(code)) {
      is_open = true;
      depth = 0;
      start.line = line;
      start.column = indent + 1;
    }
    is_open = is_open && !closes(code, depth);
  }
  return is_open ? start : frame;
}

}  // namespace margay::check

// One line of what gdb's machine interface prints.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "session/json.h"

namespace margay::cli {

struct GdbRecord {
  char kind = 0;     // ^ for a command's result, * for a stop, ~ for the console's text, & for the log; and others
  std::string text;  // "done", "error", "stopped"; or the console's
  // Tuples are objects and lists arrays, without the names that gdb gives to the items of some. The rest are strings.
  session::Json fields = session::Json::object();

  // Throws Error.
  static GdbRecord parse(std::string_view line);
};

// As one argument of a command.
std::string gdb_quoted(std::string_view text);

}  // namespace margay::cli

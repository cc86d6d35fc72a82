// Values as gdb prints them.
#pragma once

#include "debug/values/value.h"

namespace margay::debug {

struct Style {
  char letter = 0;            // of print/x and its like
  bool scalars_only = false;  // "..." for a struct or array, as in a backtrace
  bool names_pointer_type = false;
};

// What is missing or unreadable is shown as such, in angle brackets.
std::string format(const Value& value, Context& context, Style style = {});

// The `x` command. `letters` are those after the slash. Moves `address` past what it shows. Throws Error.
std::string examine(Address& address, std::string_view letters, Context& context);

// With C's \n, \t and \" read, and without quotes.
std::string unescaped(std::string_view text);

// What printf and dprintf print for `"FORMAT", EXPR...`. `show` gives a value as print would with that letter.
// Throws Error.
using Show = std::function<std::string(std::string_view expression, char letter)>;
std::string format_message(std::string_view text, const Show& show);

}  // namespace margay::debug

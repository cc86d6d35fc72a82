// Wording shared by every message. Nothing here depends on the program's locale.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace margay {

// "4,096"
std::string with_commas(std::uint64_t number);

// "1 byte", "4,096 bytes"
std::string counted(std::uint64_t number, std::string_view noun);

template <class Words>
std::string joined(const Words& words, std::string_view separator) {
  std::string text;
  for (std::string_view before; const auto& word : words) text.append(std::exchange(before, separator)).append(word);
  return text;
}

// Without the blanks at either end.
std::string_view trimmed(std::string_view text);

// What follows the last slash.
std::string_view base_name(std::string_view path);

// In single quotes, which bash, zsh and fish all end and resume in the same way.
std::string shell_quoted(std::string_view text);

// Names and source lines come from the program, and must not steer the terminal.
std::string printable(std::string text);

// "void tree::split<int>(int*)"; a name that is not mangled is returned as it is.
std::string demangle(std::string_view symbol);

// "tree::split<int>": the demangled name without its return type and parameters.
std::string plain_name(std::string_view symbol);

// The candidate that `word` most resembles, or nothing when there are no candidates.
std::string nearest_name(std::string_view word, std::span<const std::string> candidates);

}  // namespace margay

// A place in the source as the user names it: "tree.cu:31", "refine", or "*" for the start of every kernel.
// It is matched against the text of modules, so it needs no running program.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ptx/syntax.h"

namespace margay::debug {

struct SourceLine {
  std::string file;
  unsigned line = 0;
  std::string function;
};

// "tree.cu"
// "refine at tree.cu:31", or "refine" without line information.
std::string to_string(const SourceLine& place);

struct LineSpec {
  static constexpr std::string_view kEveryKernel = "*";

  std::string file;
  unsigned line = 0;
  std::string function;

  // Throws Error.
  static LineSpec parse(std::string_view text);

  bool names_file(std::string_view path) const;
  bool names_function(const ptx::Function& candidate) const;
  // The first line with code at or after `line`. A line that is in no function is moved no more than a little.
  std::optional<SourceLine> find_line(const ptx::Module& module) const;
  // The first line of the body of a function that is not inlined.
  std::optional<SourceLine> find_function(const ptx::Module& module) const;
};

}  // namespace margay::debug

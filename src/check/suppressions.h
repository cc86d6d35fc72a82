// Findings that the user has accepted. The format is in docs/checking.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "session/json.h"

namespace margay::check {

inline constexpr std::string_view kSuppressionsHeading =
    "# Findings for `margay check --suppressions FILE` to leave out.\nversion 1\n";

struct Suppression {
  enum class Subject : std::uint8_t { kFile, kFunction, kKernel };

  std::string kind;  // or "*"
  Subject subject = Subject::kFile;
  std::string pattern;
  unsigned line = 0;   // of a file; 0 for any
  std::string origin;  // "known.supp:3: leak function:main"
};

// Throws Error, naming `source` and the line.
std::vector<Suppression> parse_suppressions(std::string_view text, std::string_view source);

// These take a finding as it is in a result file.
bool matches(const Suppression& suppression, const session::Json& finding);
// Entries for exactly these findings.
std::string suppressions_for(const session::Json& findings);

// '*' stands for any text, and every other character for itself.
bool matches_pattern(std::string_view pattern, std::string_view text);
// Likewise, but a function's namespaces and template arguments may be left out, and its return type and parameters
// are ignored.
bool matches_name(std::string_view pattern, std::string_view name);

}  // namespace margay::check

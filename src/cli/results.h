// Stored results (docs/results.md), read back and joined.
#pragma once

#include <span>
#include <string_view>

#include "session/json.h"

namespace margay::cli {

// Throws Error, naming `source`, unless the text is a result of run or check in a schema that this margay knows.
session::Json parse_result(std::string_view text, std::string_view source);

// One result with every finding, note, caveat and error of them all. Findings of one kind at the same places become
// one, with the sum of their counts and the first one's message and seed.
session::Json join_results(std::span<const session::Json> results);

}  // namespace margay::cli

// Findings as text for people: a sentence, the source with a caret, how the thread got there, and a hint.
#pragma once

#include <string>

#include "session/json.h"

namespace margay::cli {

// Whether standard error is a terminal that wants colour.
bool wants_colour();

// "out-of-bounds at tree.cu:31 in refine: a write of ..."
std::string one_line(const session::Json& finding);

// `result` has "findings", and may have "notes" and the other fields of docs/results.md. Ends with a summary line.
std::string render_report(const session::Json& result, bool colour);

}  // namespace margay::cli

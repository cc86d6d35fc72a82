// Findings as text for people: a sentence, the source with a caret, how the thread got there, and a hint.
#pragma once

#include <string>

#include "session/json.h"

namespace margay::cli {

// Whether standard error is a terminal that wants colour.
bool wants_colour();

// `result` has "findings", and may have "notes", "caveats", "suppressed" and "complete". Ends with a summary line.
std::string render_report(const session::Json& result, bool colour);

}  // namespace margay::cli

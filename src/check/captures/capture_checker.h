// Calls that spoil a stream capture, and work that escapes one.
//
// Work escapes if the capturing thread gives it to a stream outside the capture, and it shares bytes with the graph
// that one of the two writes. It then runs once, and no launch of the graph repeats it. What the graph touches is
// learnt when it first runs. Work that may be meant to run once, such as the upload of a table that the graph only
// reads, is a note.
#pragma once

#include "check/checkers.h"

namespace margay::check {

std::unique_ptr<sched::Tool> make_capture_checker(const Context& context);

}  // namespace margay::check

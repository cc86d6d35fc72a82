// What the checkers in a process hand to the margay command, and how the command puts it together.
#pragma once

#include "session/json.h"

namespace margay::session {
struct Records;
}

namespace margay::check {

// The name of both the section of options and the section of records. A record is one of
//   {"id", "count", "finding", "note"}, {"id", "count"} for more hits, {"id", "instead"} for a better wording,
//   {"suppressed"}, {"excused": identity}, {"topic", "caveat"}, {"used_suppression"} with an entry's index among those
//   of all the files, or under --kernel {"kernel"} for each that was launched.
inline constexpr const char* kSection = "check";

// Equal for the same bug, in any process.
std::string identity_of(const session::Json& finding);

// {"findings", "notes", "caveats", "suppressed", "excused"} for all the processes of a run.
session::Json collect(const session::Records& records, int program_status);

}  // namespace margay::check

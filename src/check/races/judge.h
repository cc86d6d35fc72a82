// Which unordered accesses are bugs. The memory model forbids more than hardware punishes, and libraries lean on the
// difference, so some are only notes unless the user asks for --strict-races.
#pragma once

#include "check/races/race.h"

namespace margay::check::races {

enum class Verdict : std::uint8_t {
  kAllowed,
  kUnknown,  // they may be ordered in a way that we cannot see
  kExcused,  // a note, but a library's own business
  kNote,
  kBug,
};

Verdict judge(const Race& race, bool strict);

// Whether the scope of `access`'s strong access includes the other's thread.
bool reaches(const RacingAccess& access, const RacingAccess& other);

}  // namespace margay::check::races

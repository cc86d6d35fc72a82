// Compiled code keeps registers in a form of its own, and on leaving puts back only those that will be read again. A
// tool that shows registers attaches this to a Frame, to learn which of them it can trust. A Tier then never leaves
// that frame packed.
#pragma once

namespace margay::exec {

struct TierUse {
  bool is_running = false;  // no row can be trusted
  bool has_run = false;     // only the live rows can
};

}  // namespace margay::exec

// Arguments and results pass through local memory, where no other thread sees them and no access can be out of bounds.
// A Tier therefore announces those accesses only for a warp for which an observer has asked.
#pragma once

#include "exec/warp.h"

namespace margay::exec {

// An attachment of a Warp. It may change when the warp starts, or while it is traced.
struct CallSlots {
  bool watched = false;
};

inline bool accesses_call_slot(const program::Code& code, const program::Instruction& access) {
  const std::int64_t end = access.displacement + access.memory.bytes();
  const bool own = access.displacement >= 0 && end <= code.parameter_bytes;
  return access.frame_relative && (own || (access.displacement >= code.callee_offset && end <= code.frame_bytes));
}

}  // namespace margay::exec

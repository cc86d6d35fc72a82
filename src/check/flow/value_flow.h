// Follows the value that one instruction gives to the instructions that may use it.
//
// The walk goes forwards along every path, through registers and through the arguments and results of calls, so a build
// with -G gives the same answers. It does not go through memory: a store is a use like any other.
#pragma once

#include <functional>

#include "check/flow/thread_values.h"

namespace margay::check::flow {

struct Use {
  static constexpr unsigned kGuard = UINT32_MAX;

  program::CodePlace place;
  unsigned source = 0;         // which of the instruction's, or kGuard
  bool is_direct = true;       // the value itself, and not something computed from it
  bool past_landmark = false;  // see Walk

  const program::Instruction& instruction() const { return *place.instruction; }
  // Whether it does more than compute another value.
  bool has_effect() const;
};

struct Walk {
  program::CodePlace producer;
  // Uses say whether the path to them has come through here. By default that is the producer's own next run.
  program::CodePlace landmark = producer;
  // If given, only the paths that one of these lanes can take are followed.
  ThreadValues* thread = nullptr;
  LaneMask lanes = kAllLanes;
};

// Whether `wanted` holds for any use. Nothing if the value spreads too far to follow.
std::optional<bool> any_use(const Walk& walk, const std::function<bool(const Use&)>& wanted);

}  // namespace margay::check::flow

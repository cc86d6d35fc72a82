// What a checker has to say. Places are kept raw and cheap; the reporter turns them into names and lines.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "exec/launch.h"

namespace margay::exec {
class Warp;
}

namespace margay::sched {
class Operation;
}

namespace margay::check {

enum class Kind : std::uint8_t {
  kOutOfBounds,
  kUseAfterFree,
  kMisalignedAccess,
  kHostPointer,
  kDevicePointerOnHost,
  kInvalidFree,
  kLeak,
  kUninitializedRead,
  kEscapedPointer,
  kStackOverflow,
  kLaunchFailed,
  kUncheckedError,
  kDataRace,
  kBarrierDivergence,
  kInvalidWarpMask,
  kInvalidGridSync,
  kDeadlock,
  kAssertion,
  kIndexOverflow,
  kWrongDevice,
  kCallAfterShutdown,
  kEscapedCapture,
  kRestrictViolation,
  kOverlappingCopy,
  kArgumentMismatch,
  kInvalidCancel,
  kNanProduced,
  kOrderDependentResult,
};

// "out-of-bounds"
std::string_view to_string(Kind kind);
std::vector<std::string> kind_names();

// A thread of the device at an instruction, or a thread of the host at a call.
struct Place {
  program::CodePlace code;
  std::shared_ptr<const exec::Origin> origin;
  Dim3 block;
  Dim3 thread;
  hostcode::Stack host_stack;

  static Place of(const exec::Warp& warp, const program::Instruction& instruction, unsigned lane);
  // The call that asked for an operation. Use it only while that is being submitted.
  static Place of(const sched::Operation& operation);
  static Place of_host();
  // Whoever is making the API call at hand.
  static Place of_caller();

  bool on_device() const { return code.instruction != nullptr; }
  bool known() const { return on_device() || !host_stack.empty(); }
};

struct Location {
  std::string role;  // for programs: "write", "allocation", "origin"
  Place place;
  std::string label;  // for people, beside the caret: "writes element 1,024"
};

struct Finding {
  Kind kind = Kind::kOutOfBounds;
  bool note = false;     // advice, which leaves the exit status alone
  bool excused = false;  // a library's own business, which is counted, and shown as a note only on request
  std::string message;   // one plain sentence, without a full stop
  std::vector<Location> locations;
  // How many of the first locations make it this finding rather than another. The rest are background.
  unsigned identifying = 1;
  // The grid whose launch path is shown; if null, that of the first location.
  std::shared_ptr<const exec::Origin> launch;
  std::vector<std::string> details;
  std::string hint;
  // Of two findings with the same kind and lines, the one with more of this is shown.
  unsigned precedence = 0;
  // The same for findings that one edit is likely to mend: "within a warp of scan, after its start".
  std::string group;

  const exec::Origin* shown_launch() const {
    return launch || locations.empty() ? launch.get() : locations[0].place.origin.get();
  }
};

}  // namespace margay::check

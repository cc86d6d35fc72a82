// The second tier: functions that run long are compiled to machine code, and the interpreter keeps all that is rare.
//
// The interpreter starts at once and never waits. A function that has run for a while is translated to LLVM IR and
// looked up in the cache on disk; if it runs on, a helper process compiles it in the background. Nothing a program can
// see depends on the tier: results, faults, events for tools and seeded schedules are the same.
#pragma once

#include <optional>
#include <string>

#include "exec/tier.h"

namespace margay::jit {

struct Options {
  std::string compiler;      // the path of margay-jit
  std::string cache_folder;  // empty: none
  std::string library_path;  // LD_LIBRARY_PATH, by which the helper may have to find LLVM
  // For tests: compile each function before it first runs, and fail if that cannot be done.
  bool eager = false;
  bool verbose = false;             // remark on each function that is compiled or found in the cache
  bool reports_flow = false;        // to each warp's exec::FlowObserver
  bool keeps_local_states = false;  // see exec/local_states.h
};

// The compiler that lies beside this library, the user's cache, and the words of MARGAY_JIT.
// Nothing if that says "off". Throws Error on a word that it does not know.
std::optional<Options> options_from_environment();

// Empty if margay was built without LLVM, or the CPU level is the portable one.
exec::TierMaker tier_maker(Options options);

}  // namespace margay::jit

// What it takes to enter a compiled function and to leave it.
//
// Compiled code runs all the groups of one frame, block by block in the interpreter's order, with a mask for the lanes
// that wait at each block. Every register lives in its row, packed as its shape says. So the code can be entered at
// any basic block if the rows fit their shapes, and can be left at any instruction by unpacking them.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "exec/observer.h"
#include "jit/arguments.h"
#include "jit/flow.h"
#include "jit/shape.h"

namespace margay::jit {

// What code is compiled for, besides its function.
struct Target {
  Layout layout = Layout::kWholeWarps;
  bool observed = false;            // accesses are announced
  bool reports_flow = false;        // so are basic blocks and jumps
  bool keeps_local_states = false;  // in place of announcing local accesses
  bool tagged = false;              // generic addresses of shared and local memory carry their owner's number
  bool names_block = false;         // as program::SharedLayout has it
  bool exact_budget = false;        // every instruction is counted as the interpreter counts it
  bool avx512 = false;
  program::Watches watches = 0;

  bool may_run_in_step() const { return !observed && !tagged && !exact_budget; }
};

struct ShapedRow {
  RowId row;
  Shape shape;
};

struct Entry {
  bool reached = false;
  // The later blocks at which other lanes may be waiting while this one runs.
  std::set<BlockId> frontier;
  // The rows that this block or its frontier needs.
  std::vector<ShapedRow> rows;
  // The rest, which no lane that compiled code has brought here has written.
  RowSet undefined;
  std::uint32_t barrier = 0;  // its Exit, if one comes just before this block
};

struct Exit {
  enum class Reason : std::uint8_t {
    kHandOver,    // the interpreter carries this instruction out
    kUnexpected,  // likewise, because something that compiled code relies on does not hold
    kWrongGuess,  // likewise, because an argument is not as Plan::arguments has it
    kMiss,        // likewise, because the access is not in the allocation that `slot` remembers
    kAfterward,   // the instruction before has changed the groups, failed, or switched tracing on
    kInCall,      // a callee has left its own compiled code, or has none
    kEnd,         // the running lanes exit
    kBarrier,     // the rows are already as the next block wants them
  };
  bool is_barrier() const { return reason == Reason::kBarrier; }

  Reason reason = Reason::kHandOver;
  bool returns = false;  // the instruction is a return, by all the running lanes
  std::uint32_t instruction = 0;
  BlockId block = 0;
  std::uint32_t slot = 0;
  std::vector<ShapedRow> rows;  // those that are not plain
};

// A load or store whose address is linear.
struct RegularAccess {
  RegularAccess(std::uint32_t index, const program::Instruction& access, const Shape& address, unsigned segments);

  // Of the whole warp, once the bases are known.
  template <unsigned Bases>
  exec::Pattern pattern_at(const PerLane<std::uint64_t>& places, std::uint64_t bytes) const {
    const std::uint64_t step = pattern == exec::Pattern::kContiguous ? bytes : 0;
    for (unsigned segment = 1; segment < Bases; ++segment) {
      const unsigned lane = segment * kWarpSize / Bases;
      if (places[lane] != places[0] + (lane * step)) return exec::Pattern::kScattered;
    }
    return pattern;
  }

  std::uint32_t instruction;
  unsigned bases;
  Offsets offsets{};  // with the displacement
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  exec::Pattern pattern = exec::Pattern::kScattered;  // of the lanes that share a base
  LaneMask adjoining = 0;                             // as in exec::Access
  std::optional<std::uint32_t> slot;                  // of the translation cache, if the code tests that first
};

struct Plan {
  Plan(const program::Code& source, Target compiled_for)
      : code(source), target(compiled_for), flow(source), shapes(target.layout) {}

  const program::Code& code;
  Target target;
  Flow flow;
  Shapes shapes;
  ArgumentGuess arguments;
  std::vector<Entry> entries;  // for each basic block
  std::vector<Exit> exits;
  std::vector<RegularAccess> accesses;
  // Whether a warp may wait at a barrier or be started by a handler. If not, the queued warps can share their
  // registers.
  bool outlives_turn = false;
  // By compiled code: it is a device function that needs no row at its start.
  bool may_be_called = false;
  // Whether the code runs with the processor set to flush subnormals; see translate/subnormals.h.
  bool flushes = false;
};

}  // namespace margay::jit

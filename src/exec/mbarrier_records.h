// What a cluster knows of its mbarriers beyond their 8 bytes: how many phases each has had, and which lines fed the
// last two. It explains hangs, and serves the checkers and the debugger.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/dim3.h"
#include "isa/asynchronous.h"
#include "program/source.h"

namespace margay::exec {

class Block;
class Warp;

struct MbarrierRecord {
  struct Amounts {
    std::uint64_t arrivals = 0;
    std::uint64_t expected_bytes = 0;
    std::uint64_t copied_bytes = 0;
  };
  // What one instruction has given to a phase, and the first thread that ran it.
  struct Supply {
    program::CodePlace place;
    Dim3 block;
    Dim3 thread;
    Amounts amounts;

    bool is_commit() const { return place.instruction->kind == isa::Kind::kTensorMemory; }
  };

  Block* owner = nullptr;
  std::uint32_t offset = 0;
  bool live = false;  // set up, and not invalidated since
  Supply set_up_by;
  std::uint64_t phase = 0;  // the one under way, from 0
  std::vector<Supply> supplies;
  std::vector<Supply> last_supplies;  // of the phase before
  // Copies complete in the order of their issue. Those that are covered completed in a phase that has ended.
  std::uint32_t copies_issued = 0;
  std::uint32_t copies_done = 0;
  std::uint32_t copies_covered = 0;

  isa::Mbarrier& state() const;
  void set_up(const Warp& warp, const program::Instruction& instruction, unsigned lane, std::uint64_t arrivals);
  void note(const Warp& warp, const program::Instruction& instruction, unsigned lane, const Amounts& amounts);
  // As those of isa::Mbarrier.
  void add_bytes(std::int64_t count);
  bool arrive(std::uint64_t count);

  // "mbarrier full[1]"
  std::string name() const;
  // "whose phase 2 lacks 1 of 129 arrivals and 4,096 bytes"
  std::string describe_state() const;

 private:
  void count_phase(std::uint64_t parity_before);
};

class Mbarriers {
 public:
  // A record that is not live if it has never been set up. It lasts as long as the cluster.
  MbarrierRecord& at(Block& owner, std::uint32_t offset);
  void clear() { records_.clear(); }
  // Those of one block that are live, by address.
  std::vector<const MbarrierRecord*> of(const Block& owner) const;

 private:
  std::map<std::pair<const Block*, std::uint32_t>, MbarrierRecord> records_;
};

struct MbarrierEvent {
  enum What : std::uint8_t {
    kSetUp,
    kInvalidated,
    kUpdated,   // by an arrival, expect_tx or complete_tx
    kPromised,  // a copy will complete on it
    kPassed,    // a test
    kFailed,
  };
  What what;
  const program::Instruction& instruction;
  unsigned lane;  // of a test, the first that has this outcome
  const MbarrierRecord& mbarrier;
};

// "tile+128", or "at byte 4,096 of dynamic shared memory". With `element_bytes`, "full[1]".
std::string name_shared_place(const Block& block, std::uint32_t offset, unsigned element_bytes = 0);

}  // namespace margay::exec

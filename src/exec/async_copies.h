// The asynchronous copies that a cluster has in flight.
//
// A copy is checked and announced to the observers when it is issued, but its bytes move as late as PTX allows: when a
// wait needs them, or when a block ends. So a program that forgets to wait reads stale bytes, as it may on a GPU.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "exec/mbarrier_records.h"
#include "exec/warp.h"

namespace margay::exec {

// What a tensor copy or a masked one moves, in place of its lane's piece.
struct TensorRuns {
  struct Run {
    std::byte* to;
    const std::byte* from;  // null for a fill
    std::uint32_t bytes;
  };
  std::vector<Run> runs;
  std::vector<const memory::Allocation*> allocations;
  std::vector<std::shared_ptr<const void>> storage;  // of those
  std::uint16_t fill = 0;
  bool rounds_to_tf32 = false;
  bool packs_six_bit_values = false;  // each run is then made from 16 bytes
  isa::Combine combine = nullptr;
  unsigned element_bytes = 0;
};

// What one instruction copies for some lanes of a warp.
struct AsyncCopy {
  struct Piece {
    std::byte* to;
    const std::byte* from;
    std::uint32_t group;  // how many the lane had committed before
  };

  program::CodePlace place;
  const Block* block = nullptr;
  unsigned warp = 0;
  LaneMask lanes = 0;  // whose bytes have not moved yet
  std::uint32_t bytes = 0;
  std::uint32_t source_bytes = 0;  // the rest are zeros
  std::uint64_t serial = 0;
  std::shared_ptr<const void> keep_alive;  // the bytes that are not in shared memory
  std::shared_ptr<const TensorRuns> tensor;
  PerLane<Piece> pieces;
};

class AsyncCopies {
 public:
  // Groups: cp.async has one sequence for each thread, and the bulk copies another.
  void add_to_group(const Warp& warp, bool bulk, AsyncCopy copy);
  void commit(const Warp& warp, bool bulk, LaneMask lanes);
  void wait(const Warp& warp, bool bulk, LaneMask lanes, std::uint32_t groups_left_pending);

  // `mbarrier` learns of the bytes of a one-lane copy, or gets an arrival once the lanes' cp.async so far are done.
  void complete_on(MbarrierRecord& mbarrier, AsyncCopy copy);
  void arrive_on(MbarrierRecord& mbarrier, const Warp& warp, LaneMask lanes);
  // Completes the oldest operation that reports to `mbarrier`. False if there is none.
  bool advance(const MbarrierRecord& mbarrier);

  void complete_all();

  // For debuggers. The mbarrier is null for a copy in a group.
  std::vector<std::pair<const AsyncCopy*, const MbarrierRecord*>> in_flight() const;

  // For race checkers: a copy in flight that writes bytes of `access`, or reads bytes that it writes. Of a tensor copy
  // only what it reads in global memory counts.
  struct Conflict {
    unsigned access_lane;
    bool copy_writes;
    program::CodePlace place;
    const Block* block;
    unsigned thread_rank;
  };
  std::optional<Conflict> conflict_with(const Access& access) const;

 private:
  struct Sequence {
    PerLane<std::uint32_t> committed{};
    std::deque<AsyncCopy> copies;
  };
  struct Report {
    MbarrierRecord* mbarrier;
    std::unique_ptr<AsyncCopy> copy;  // null for an arrival, which has the rest
    Sequence* sequence = nullptr;
    LaneMask lanes = 0;
    std::uint64_t serial = 0;
  };

  Sequence& sequence_of(const Warp& warp, bool bulk);
  static void complete(Report& report);

  std::vector<std::unique_ptr<Sequence>> sequences_;
  std::deque<Report> reports_;
  std::uint64_t serial_ = 0;
};

}  // namespace margay::exec

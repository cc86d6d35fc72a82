// A thread block: its shared memory, its barriers, and its warps, which it runs in turn.
#pragma once

#include <array>
#include <optional>

#include "exec/generic_address.h"
#include "exec/subscriptions.h"
#include "exec/tensor_memory.h"
#include "exec/warp.h"

namespace margay::exec {

class Cluster;

inline constexpr unsigned kMostThreads = 1024;
// Those that a program names, and after them one for each warpgroup.
inline constexpr unsigned kNamedBarriers = 16;
inline constexpr unsigned kBarriers = kNamedBarriers + 8;
// Cards hand out shared memory in multiples of this, and do not notice an overrun into the rest.
inline constexpr unsigned kSharedGranule = 128;

// A bit for each of a warpgroup's four warps.
constexpr std::uint32_t warps_of_group(unsigned warpgroup) {
  return 0xfU << (4 * warpgroup);
}

// Why a run returned. Of a cluster's blocks, the greatest counts.
enum class Stop : std::uint8_t {
  kEnded,
  kDeadlocked,  // every thread waits at a barrier or for its warp, and none can come
  kStuck,       // only a thread of another block, or the host, can help
  kYielded,     // threads wait, but might also go on by themselves
  kOutOfBudget,
  kFailed,
};

struct BlockFailure {
  Fault fault;
  program::CodePlace place;
  Dim3 thread;
  bool reported = false;  // by a tool
};

class Block {
 public:
  void start(Cluster& cluster, Launch& launch, Environment& environment, Dim3 index, unsigned rank_in_cluster);
  // `budget` counts the instructions that are not plain arithmetic.
  Stop run(std::int32_t& budget);
  void abandon();

  Cluster& cluster() const { return *cluster_; }
  Launch& launch() const { return *launch_; }
  Environment& environment() const { return *environment_; }
  Dim3 index() const { return index_; }
  std::uint64_t rank() const { return launch_->shape().grid.rank_of(index_); }
  unsigned rank_in_cluster() const { return rank_in_cluster_; }
  unsigned threads() const { return threads_; }
  unsigned warp_count() const { return (threads_ + kWarpSize - 1) / kWarpSize; }
  // A bit for each warp that has not ended.
  std::uint32_t live_warps() const { return live_warps_; }
  bool ended() const { return live_warps_ == 0; }
  // Null before the warp starts and after it ends.
  Warp* warp(unsigned index) const { return warps_[index].get(); }
  Warp& start_warp(unsigned index, std::unique_ptr<Warp> warp);
  // Whether it is as start() left it, but for the bytes of shared memory.
  bool is_fresh() const { return fresh_; }
  // Makes a fresh block another of the same grid.
  void renumber(Dim3 index) { index_ = index; }
  LaneMask first_lanes(unsigned index) const { return lowest_lanes(threads_ - (index * kWarpSize)); }
  // Its tag in generic addresses of shared memory; zero if tags are off.
  std::uint64_t tag() const { return tag_; }

  std::byte* shared_memory() const { return shared_.data(); }
  std::uint32_t shared_bytes() const { return shared_bytes_; }
  // What the addresses of its own shared variables count from.
  std::uint32_t shared_origin() const {
    return launch_->kernel().shared.names_block ? in_block(0, rank_in_cluster_) : 0;
  }

  // Counts what other blocks could have noticed.
  std::uint64_t progress() const { return progress_; }
  std::uint64_t polls() const { return polls_; }

  // All live lanes of `warp` are at barrier `number`. `expected` is 0 for the whole block.
  struct Arrival {
    unsigned number;
    unsigned expected;
    bool waits;
    unsigned lanes;  // for a reduction: how many vote, and how many of them say true
    unsigned true_lanes;
  };
  void arrive(const Warp& warp, const Arrival& arrival);
  // Some of this warp's groups may have become runnable.
  void wake(const Warp& warp) { runnable_warps_ |= lane_bit(warp.index()); }

  // Tier::run_in_step has moved warps on, and all the lanes of those in `exited` have reached the end of the kernel.
  void end_step(std::uint32_t exited);

  void fail(BlockFailure failure) {
    if (!failure_) failure_ = std::move(failure);
  }
  const std::optional<BlockFailure>& failure() const { return failure_; }

  TensorMemory tensor_memory;
  // The device runtime's state of this block, such as its implicit stream. Dropped when the block ends.
  std::shared_ptr<void> runtime_state;
  Attachments attachments;
  Subscriptions subscriptions;

 private:
  struct Barrier {
    unsigned arrivals = 0;
    unsigned expected = 0;
    std::uint32_t arrived_warps = 0;
    std::uint32_t waiting_warps = 0;
    unsigned lanes = 0;
    unsigned true_lanes = 0;
  };

  WarpPolicy::Turn next_turn(std::int32_t budget);
  void run_turn(unsigned index, std::int32_t& budget);
  void end_warp(unsigned index);
  void note_ended(std::uint32_t warps);
  void fail_for_leak();
  void complete_if_met(unsigned number);
  Stop why_waiting() const;

  Cluster* cluster_ = nullptr;
  Launch* launch_ = nullptr;
  Environment* environment_ = nullptr;
  Dim3 index_;
  unsigned rank_in_cluster_ = 0;
  unsigned threads_ = 0;
  std::uint64_t tag_ = 0;
  bool fresh_ = false;

  std::array<std::unique_ptr<Warp>, kMostThreads / kWarpSize> warps_;
  std::uint32_t live_warps_ = 0;
  std::uint32_t runnable_warps_ = 0;
  std::uint32_t retried_warps_ = 0;
  unsigned last_warp_ = 0;
  std::uint64_t progress_ = 0;
  std::uint64_t polls_ = 0;

  std::array<Barrier, kBarriers> barriers_;
  std::uint32_t barriers_in_use_ = 0;
  Buffer shared_;
  std::uint32_t shared_bytes_ = 0;
  std::optional<BlockFailure> failure_;
};

}  // namespace margay::exec

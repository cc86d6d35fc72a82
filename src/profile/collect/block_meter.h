// Counts what one block does, and keeps a clock for each of its warps: the cycles that the warp would have taken with
// the multiprocessor to itself. Barriers bring the clocks together.
#pragma once

#include "exec/block.h"
#include "profile/collect/caches.h"
#include "profile/collect/ledger.h"
#include "profile/collect/load.h"

namespace margay::profile {

// What the blocks of one worker share.
struct WorkerState {
  std::map<std::pair<const program::Kernel*, const program::Code*>, Page*> pages;
  L1Cache l1;
  double l2_miss_rate = 0;  // of late
};

class BlockMeter {
 public:
  void start(exec::Block& block, Ledger& ledger, L2Cache& l2);

  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) {
    const std::size_t index = index_of(warp, instruction);
    const MeterEntry& step = steps_[index];
    if (step.counted) count(warp, step, tallies_[index]);
    if (step.event != MeterEntry::Event::kNone) on_event(warp, step.event, tallies_[index], active);
  }
  void on_access(exec::Warp& warp, const exec::Access& access);
  void on_barrier(std::uint32_t arrived, std::uint32_t released);

  double clock_us(const exec::Warp& warp) const;
  // Hands over the block's load; the meter is then spent.
  void add_to(GridLoad& grid);

  // CDP1: the node that the block's later launches come after.
  std::uint32_t last_wait = kNone;

 private:
  std::size_t index_of(const exec::Warp& warp, const program::Instruction& instruction) {
    if (warp.frame().code != code_ || &warp.environment() != environment_) turn_page(warp);
    return code_->index_of(instruction);
  }

  void count(const exec::Warp& warp, const MeterEntry& step, Tally& tally) {
    const LaneMask mask = warp.running().lanes;
    const unsigned lanes = mask == kAllLanes ? kWarpSize : std::popcount(mask);
    tally.counts[kWarpInstructions] += 1;
    tally.counts[kThreadInstructions] += lanes;
    clocks_[warp.index()] += step.cycles;
    load_.instructions += step.instructions;
    load_.issue_slots += step.issue_slots;
    load_.slow_slots += step.slow_slots;
    load_.serial_cycles += step.serial_cycles * lanes;
  }

  void turn_page(const exec::Warp& warp);
  void on_event(const exec::Warp& warp, MeterEntry::Event event, Tally& tally, LaneMask active);
  void on_async_access(const exec::Access& access, Tally& tally);
  // These return the cycles until the value arrives.
  double on_shared_access(const exec::Access& access, Tally& tally);
  double on_global_access(const exec::Access& access, Tally& tally);
  double on_grid_barrier_access(const exec::Warp& warp, const exec::Access& access, Tally& tally);
  double queue_atomics(const exec::Access& access);
  void pass_l2(std::uint64_t segment, double dram_cost, const exec::Access& access);

  const program::Code* code_ = nullptr;
  const exec::Environment* environment_ = nullptr;
  const MeterEntry* steps_ = nullptr;
  Tally* tallies_ = nullptr;
  Load load_;
  std::array<double, exec::kMostThreads / kWarpSize> clocks_ = {};

  WorkerState* worker_ = nullptr;
  Ledger* ledger_ = nullptr;
  L2Cache* l2_ = nullptr;
  const card::Card* card_ = nullptr;
  const memory::Allocation* workspace_ = nullptr;
  std::uint64_t serial_number_ = 0;
};

}  // namespace margay::profile

// Counts what one block does, a stretch at a time, and keeps a clock for each of its warps. Barriers bring the clocks
// together.
#pragma once

#include "exec/block.h"
#include "exec/flow_observer.h"
#include "profile/collect/access_meter.h"
#include "profile/collect/ledger.h"
#include "profile/collect/warp_clock.h"

namespace margay::profile {

class BlockMeter final : public exec::FlowObserver {
 public:
  void start(exec::Block& block, Ledger& ledger, L2Cache& l2);

  void on_reach(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes) override;
  void on_retry(exec::Warp& warp) override { warps_[warp.index()].retries = true; }
  void on_jump(exec::Warp& warp, const program::Instruction& branch, LaneMask lanes, LaneMask taken) override;
  void on_access(exec::Warp& warp, const exec::Access& access);
  void on_product(exec::Warp& warp, const exec::TensorEvent& event);
  void on_barrier(std::uint32_t arrived, std::uint32_t released);

  double clock_us(const exec::Warp& warp) const;
  // Hands over the block's load; the meter is then spent.
  void add_to(GridLoad& grid);

  // CDP1: the node that the block's later launches come after.
  std::uint32_t last_wait = kNone;

 private:
  struct Parting {
    LaneMask lanes;  // that were together before
    const Page* page;
    std::uint32_t branch;
  };

  struct WarpState {
    WarpClock clock;
    LaneMask all_lanes = 0;
    bool retries = false;
    Parting last_stretch = {};
    double idle_share = 0;          // of that stretch, if reordering the threads could fill it
    std::vector<Parting> partings;  // that have yet to meet again, the latest last
  };

  std::size_t index_of(const exec::Warp& warp, const program::Instruction& instruction) {
    if (warp.frame().code != code_ || &warp.environment() != environment_) turn_page(warp);
    return code_->index_of(instruction);
  }

  void turn_page(const exec::Warp& warp);
  void note_divergence(const exec::Warp& warp, WarpState& state, const Stretch& stretch, LaneMask lanes);
  void note_heap_call(WarpState& state, unsigned lanes);

  const program::Code* code_ = nullptr;
  const exec::Environment* environment_ = nullptr;
  Page* page_ = nullptr;
  const program::Code* earlier_code_ = nullptr;
  Page* earlier_page_ = nullptr;
  Load load_;
  AccessMeter accesses_;
  std::vector<WarpState> warps_;

  Ledger* ledger_ = nullptr;
  const card::Card* card_ = nullptr;
};

}  // namespace margay::profile

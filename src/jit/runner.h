// One worker's way into compiled code and out of it.
#pragma once

#include "exec/handlers/handlers.h"
#include "jit/compiler.h"
#include "jit/packing.h"

namespace margay::jit {

class Runner final : public exec::Tier {
 public:
  Runner(std::shared_ptr<Compiler> compiler, exec::Environment& environment);

  bool prepare(exec::Block& block) override;
  std::optional<unsigned> run_in_step(exec::Block& block, std::int32_t& budget) override;
  exec::After run_group(exec::Warp& warp, std::int32_t& budget) override;

 private:
  static constexpr unsigned kMostWarps = exec::kMostThreads / kWarpSize;

  void lay_out(Dim3 block);
  // Sets `variant_`, and gives its code if it has any.
  MachineFunction choose(const program::Function& function);
  exec::After interpret_and_warm(exec::Warp& warp, std::int32_t& budget);

  bool gather_groups(exec::Warp& warp, BlockId block);
  void merge_groups(exec::Warp& warp);
  void split_groups(exec::Warp& warp, const Exit& exit);

  exec::After enter(exec::Warp& warp, MachineFunction run, BlockId block, LaneMask lanes, std::int32_t& budget);
  exec::After leave(exec::Warp& warp, const Exit& exit, std::int32_t& budget);
  exec::After handle(exec::Warp& warp, const Exit& exit) const;
  bool refill(exec::Warp& warp, const Exit& exit) const;
  static void count_activity(exec::Warp& warp, std::uint32_t bits) {
    warp.activity.effects += bits & kStored;
    warp.activity.polls += bits & kPolled;
    warp.activity.signals += bits & kSignalled;
  }

  // Names a warp that is neither at the start of the kernel nor just past a barrier in it, if there is one.
  std::optional<unsigned> queue_warps(exec::Block& block);
  WarpContext* drop_exited(exec::Block& block, WarpContext* end);
  exec::Warp& fall_out(const WarpContext& member);
  unsigned break_step(exec::Block& block, const Exit& exit, std::int32_t& budget);

  const std::shared_ptr<Compiler> compiler_;
  exec::Environment& environment_;
  Target target_;
  const program::Function* function_ = nullptr;
  Variant* variant_ = nullptr;
  std::int32_t heat_ = 0;
  std::array<Triple, kMostWarps> first_threads_{};
  std::array<WarpContext, kMostWarps> queue_;
  std::array<std::unique_ptr<exec::Warp>, kMostWarps> spare_warps_;
  WarpContext alone_;
  std::vector<WaitingLanes> groups_;
  Context context_;
};

}  // namespace margay::jit

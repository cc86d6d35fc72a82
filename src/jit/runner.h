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

  // For compiled code. Returns whether all of `active` have come back; if not, the code must leave.
  bool call(const program::Instruction& instruction, LaneMask active, Address uniform_target);
  bool has_deferred_frames() const { return frames_ < depth_; }
  // Gives the warp a frame for each call that compiled code is in.
  void make_deferred_frames(exec::Warp& warp);

 private:
  static constexpr unsigned kMostWarps = exec::kMostThreads / kWarpSize;

  // Deeper recursion begins again from the interpreter. Each level takes some hundred bytes of the host's stack, and
  // 16 KB.
  static constexpr unsigned kMostNestedCalls = 64;

  // A call that compiled code is in.
  struct NestedCall {
    const program::Instruction* instruction = nullptr;
    const program::Function* callee = nullptr;
    LaneMask lanes = 0;
    exec::Buffer registers;  // the callee's, until it has a frame
    exec::Group callers;     // from then on, the group that made the call
  };

  // What the interpreter must be told of a call that compiled code could not finish.
  struct OpenCall {
    LaneMask returned = 0;
    LaneMask entered = 0;  // if any, the rest says where they are
    exec::Group group;
    Variant* variant = nullptr;
    const Exit* exit = nullptr;  // null: before the callee's first instruction
    LaneMask exit_lanes = 0;
  };

  LaneMask* waiting_at_depth(unsigned depth);
  bool run_callee(const program::Instruction& instruction, const program::Function& callee, LaneMask lanes);
  bool may_defer_frame(const program::Code& callee, std::uint32_t local_base, std::uint32_t stack_bytes) const;
  // For the outermost call that has none. Returns false if the stack overflows.
  bool make_frame(exec::Warp& warp);
  exec::After leave_call(exec::Warp& warp, const Exit& exit, std::int32_t& budget, unsigned depth);

  void lay_out(Dim3 block);
  // Sets `variant_`, and gives its code if it has any.
  MachineFunction choose(const program::Function& function, const exec::Warp* in_it = nullptr);
  static exec::After step(exec::Warp& warp, std::int32_t& budget, std::int32_t most);
  exec::After interpret_and_warm(exec::Warp& warp, std::int32_t& budget);

  bool gather_groups(exec::Warp& warp, BlockId block);
  void merge_groups(exec::Warp& warp);
  // Leaves it to the caller to select among them.
  void split_groups(exec::Warp& warp, const Exit& exit);

  exec::After enter(exec::Warp& warp, MachineFunction run, BlockId block, LaneMask lanes, std::int32_t& budget);
  std::uint32_t run_code(MachineFunction run);
  exec::After leave(exec::Warp& warp, const Exit& exit, std::int32_t& budget, unsigned depth = 0);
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
  Address kernel_;  // of the last block: a plan may lie where a freed one did, but no two functions have one address
  const program::Function* function_ = nullptr;
  Variant* variant_ = nullptr;
  std::int32_t heat_ = 0;
  std::array<Triple, kMostWarps> first_threads_{};
  std::array<WarpContext, kMostWarps> queue_;
  std::array<std::unique_ptr<exec::Warp>, kMostWarps> spare_warps_;
  WarpContext alone_;
  std::vector<WaitingLanes> groups_;
  std::array<std::vector<LaneMask>, kMostNestedCalls + 1> waiting_;  // for each depth of compiled calls
  std::array<NestedCall, kMostNestedCalls> nested_calls_;
  unsigned depth_ = 0;
  unsigned frames_ = 0;               // how many of the nested calls have one
  std::vector<OpenCall> open_calls_;  // the outermost is last
  Context context_;
};

}  // namespace margay::jit

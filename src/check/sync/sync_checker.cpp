#include "check/sync/sync_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "check/flow/control_flow.h"
#include "check/sync/loop_passes.h"
#include "check/sync/mbarrier_hangs.h"
#include "check/sync/tensor_hangs.h"
#include "exec/waits.h"
#include "isa/barriers.h"

namespace margay::check {
namespace {

using exec::FaultKind;
using exec::FaultResponse;
using exec::Warp;
using program::CodePlace;
using program::Instruction;

// The rest are usually waiting for these.
constexpr std::size_t kMostWaitersShown = 4;

// The first thread to reach the block's whole-block barrier since it last completed.
struct FirstArrival {
  CodePlace place;
  Dim3 thread;
  LoopPasses::Counts passes;
};

// A worker's own copy of LoopPasses::counts_in, which takes a lock.
struct KnownFunctions {
  std::map<const program::Function*, bool> count_passes;
  const program::Function* last_without = nullptr;  // the latest found not to count them
};

// PTX lets a barrier that is not .aligned meet from anywhere, but cooperative groups promise __syncthreads.
bool must_converge(CodePlace place) {
  return isa::BarrierModes::from(place.instruction->modes).aligned ||
         std::ranges::any_of(program::source_frames(place), [](const program::SourceFrame& frame) {
           return frame.owner() == hostcode::Owner::kCooperativeGroups;
         });
}

bool same_in_source(CodePlace a, CodePlace b) {
  const auto position = [](const program::SourceFrame& frame) {
    return std::tuple(frame.file, frame.line, frame.column);
  };
  const std::vector<program::SourceFrame> frames = program::source_frames(a);
  return !frames.front().file.empty() && std::ranges::equal(frames, program::source_frames(b), {}, position, position);
}

// Unrolling or unswitching a loop copies its barriers, and threads with different trip counts then meet at different
// copies. Anywhere else, two instructions are two barriers, even if a macro has put them on one line.
bool may_be_copies(CodePlace a, CodePlace b) {
  if (!same_in_source(a, b)) return false;
  while (a.caller != b.caller && a.caller != nullptr && b.caller != nullptr) {
    a = *a.caller;
    b = *b.caller;
  }
  const program::Code& code = flow::code_of(*a.instruction);
  if (&code != &flow::code_of(*b.instruction)) return true;
  const auto [first, second] = std::minmax({code.index_of(*a.instruction), code.index_of(*b.instruction)});
  const program::Loop* const loop = flow::innermost_loop(code, first);
  return loop != flow::innermost_loop(code, second) ||
         (loop != nullptr && flow::reachable_forwards(code, first)[second]);
}

class SyncChecker final : public sched::Tool {
 public:
  explicit SyncChecker(const Context& context) : reporter_(context.reporter) {}

  void on_block_start(exec::Block& block) override {
    block.attachments.find_or_attach<FirstArrival>() = {};
    block.attachments.find_or_attach<KnownFunctions>();
  }

  void on_warp_start(Warp& warp) override {
    LoopPasses::on_warp_start(warp);
    on_call(warp, warp.frame(), warp.live());
  }

  void on_call(Warp& warp, exec::Frame& frame, LaneMask lanes) override {
    KnownFunctions& functions = *warp.block().attachments.find<KnownFunctions>();
    if (functions.last_without == frame.function) return;
    const auto [known, is_new] = functions.count_passes.try_emplace(frame.function);
    if (is_new) known->second = loop_passes_.counts_in(*frame.function);
    if (known->second) return count_passes(warp, frame, lanes);
    functions.last_without = frame.function;
  }

  void on_instruction(Warp& warp, const Instruction& instruction, LaneMask active) override {
    if (instruction.kind == isa::Kind::kLatch) LoopPasses::on_latch(warp, instruction, active);
  }

  void on_barrier_complete(exec::Block& block, unsigned number, std::uint32_t /*arrived*/,
                           std::uint32_t /*released*/) override {
    if (number == 0) block.attachments.find<FirstArrival>()->place = {};
  }

  // Named and counted barriers are made for meeting from different places.
  void on_barrier_arrive(Warp& warp, const Instruction& barrier, LaneMask lanes, unsigned number) override {
    if (number != 0 || isa::BarrierModes::from(barrier.modes).counted) return;
    FirstArrival& first = *warp.block().attachments.find<FirstArrival>();
    const CodePlace here = warp.place_of(barrier);
    if (first.place.instruction == nullptr)
      first = {here, warp.thread_index(first_lane(lanes)), LoopPasses::of(warp, barrier, first_lane(lanes))};
    if (first.place == here && !first.passes.empty()) check_passes(warp, barrier, lanes, first);
    if (first.place == here || !diverge(first.place, here, !first.passes.empty())) return;
    const auto [low, high] = std::minmax(first.place, here);
    reporter_.report({Kind::kBarrierDivergence, low, high}, lane_count(lanes), [&] {
      const Place late = Place::of(warp, barrier, first_lane(lanes));
      return Finding{.kind = Kind::kBarrierDivergence,
                     .message = same_in_source(first.place, here)
                                    ? "the threads of one block wait at different __syncthreads of one line: in two "
                                      "arms of a macro, or in different iterations of a loop"
                                    : "the threads of one block wait at different __syncthreads",
                     .locations = {{"barrier", {first.place, late.origin, late.block, first.thread}, "waits here"},
                                   {"barrier", late, "waits here instead"}},
                     .identifying = 2,
                     .hint = "every live thread of the block must reach the same barrier: move it out of the branch"};
    });
  }

  void on_collective_arrive(Warp& warp, const Instruction& collective, LaneMask lanes, LaneMask members) override {
    const LaneMask outsiders = lanes & ~members;
    if (outsiders == 0) return;
    reporter_.report({Kind::kInvalidWarpMask, warp.place_of(collective)}, lane_count(outsiders), [&] {
      const unsigned lane = first_lane(outsiders);
      return Finding{.kind = Kind::kInvalidWarpMask,
                     .message = fmt::format("lane {} is not in the mask {:#010x} that it passes", lane, members),
                     .locations = {{"call", Place::of(warp, collective, lane),
                                    fmt::format("lanes {:#010x} call with this mask", lanes)}},
                     .hint = "the mask must name every lane that makes the call; each group of a warp needs its own"};
    });
  }

  FaultResponse on_fault(Warp& warp, const exec::Fault& fault) override {
    if (is_memory_fault(fault.kind)) return FaultResponse::kUnreported;
    const bool grid_sync = fault.kind == FaultKind::kGridSyncWithoutWorkspace;
    Finding finding{
        .kind = grid_sync ? Kind::kInvalidGridSync : Kind::kAssertion,
        .message = fault.message,
        .locations = {{"call", Place::of(warp, *fault.instruction, fault.lane), "stops the kernel here"}},
        .details = {fmt::format("the host gets {} from its next synchronisation, and from every call after it",
                                error_name(fault.status))}};
    finding.hint = fault.remedy;
    if (grid_sync)
      finding.hint = "launch the kernel with cudaLaunchCooperativeKernel; a child grid cannot be cooperative";
    // Code that checks its launches traps when one is refused, and that has been explained.
    finding.note = fault.kind == FaultKind::kTrap && reporter_.has_found(Kind::kLaunchFailed);
    const bool shown = reporter_.report({finding.kind, finding.locations[0].place.code}, 1, [&] { return finding; });
    return shown ? FaultResponse::kReported : FaultResponse::kUnreported;
  }

  bool on_deadlock(std::span<exec::Cluster* const> stuck) override {
    const std::vector<exec::Standing> standings = exec::survey(stuck);
    std::uint64_t threads = 0;
    Finding finding{.kind = Kind::kDeadlock, .hint = deadlock_hint(standings.front())};
    for (const exec::Standing& standing : standings) {
      threads += standing.threads;
      const Location location{"wait",
                              {standing.place, standing.origin, standing.first_block, standing.first_thread},
                              fmt::format("{} in {}: {}", counted(standing.threads, "thread"),
                                          counted(standing.blocks, "block"), standing.reason)};
      if (finding.locations.size() < kMostWaitersShown) finding.locations.push_back(location);
      if (standing.wait == exec::Wait::kWarp) report_absent_lanes(location);
    }
    finding.message = fmt::format("{} can never go on", counted(threads, "thread"));
    explain_mbarrier_hangs(standings, finding);
    if (const std::optional<std::string> hint = hint_for_tensor_memory(standings)) finding.hint = *hint;
    describe_absent_blocks(stuck, finding);
    return reporter_.report({Kind::kDeadlock}, threads, [&] { return finding; });
  }

 private:
  void count_passes(Warp& warp, const exec::Frame& frame, LaneMask lanes) {
    loop_passes_.on_enter(warp, frame, lanes);
    warp.trace(*this, true);
  }

  void check_passes(Warp& warp, const Instruction& barrier, LaneMask lanes, const FirstArrival& first) {
    for (const unsigned lane : Lanes(lanes)) {
      const LoopPasses::Counts passes = LoopPasses::of(warp, barrier, lane);
      const auto [theirs, ours] = std::ranges::mismatch(first.passes, passes);
      if (theirs == first.passes.end() || ours == passes.end()) continue;
      if (!must_converge(first.place)) return;
      const auto label = [](std::uint32_t completed) {
        return fmt::format("waits here in iteration {}", completed + 1);
      };
      const std::array labels{label(*theirs), label(*ours)};
      reporter_.report({Kind::kBarrierDivergence, first.place, first.place}, lane_count(lanes), [&] {
        const Place late = Place::of(warp, barrier, lane);
        return Finding{.kind = Kind::kBarrierDivergence,
                       .message = "the threads of one block meet at a __syncthreads in different iterations of a loop",
                       .locations = {{"barrier", {first.place, late.origin, late.block, first.thread}, labels[0]},
                                     {"barrier", late, labels[1]}},
                       .identifying = 2,
                       .hint =
                           "every live thread must reach the barrier in every iteration: turn a continue into an if "
                           "around the work"};
      });
      return;
    }
  }

  // Where a thread can skip a barrier and go round again, copies of it belong to different iterations.
  bool diverge(CodePlace a, CodePlace b, bool may_be_skipped) {
    const Lock lock(mutex_);
    const auto [entry, added] = verdicts_.try_emplace({a, b});
    if (added) entry->second = must_converge(a) && must_converge(b) && (may_be_skipped || !may_be_copies(a, b));
    return entry->second;
  }

  static std::string deadlock_hint(const exec::Standing& first) {
    if (first.place.instruction->kind == isa::Kind::kBarrier &&
        isa::BarrierModes::from(first.place.instruction->modes).op == isa::BarrierOp::kWarpgroup)
      return "all 128 threads of a warpgroup must run the same wgmma instructions: branch on threadIdx.x / 128";
    if (!is_retried(first.wait)) return "every thread that a barrier or a mask names must reach it, or exit";
    if (first.origin->shape.cooperative)
      return "every block must reach grid.sync(), so none may return before it; and a lock must be released on every "
             "path";
    return "release a lock on every path; and a block cannot wait for one that has not started unless the launch is "
           "cooperative";
  }

  static void describe_absent_blocks(std::span<exec::Cluster* const> stuck, Finding& finding) {
    std::map<exec::GridId, std::pair<const sched::Grid*, std::uint64_t>> resident;
    for (const exec::Cluster* cluster : stuck) {
      auto& [grid, clusters] = resident[cluster->launch().origin->id];
      grid = &sched::Grid::of(cluster->launch());
      ++clusters;
    }
    for (const auto& [id, entry] : resident) {
      const auto [grid, clusters] = entry;
      if (clusters == grid->cluster_count() || finding.details.size() == kMostWaitersShown) continue;
      const std::uint64_t size = grid->shape().cluster.value_or(Dim3{}).volume();
      finding.details.push_back(fmt::format(
          "{} of the {} of {} are stuck{}", with_commas(clusters * size), counted(grid->shape().grid.volume(), "block"),
          plain_name(grid->kernel().function.name()),
          clusters == grid->most_resident() ? ", which is all that the card holds, so the rest cannot start" : ""));
    }
  }

  void report_absent_lanes(const Location& location) {
    if (awaits_warp_for_tensor_memory(*location.place.code.instruction)) return;
    reporter_.report({Kind::kInvalidWarpMask, location.place.code}, 1, [&] {
      return Finding{.kind = Kind::kInvalidWarpMask,
                     .message = "the mask names lanes that never make the call",
                     .locations = {location},
                     .hint = "inside a branch, pass the mask that __ballot_sync gives for its condition"};
    });
  }

  Reporter& reporter_;
  LoopPasses loop_passes_;
  Mutex mutex_;
  std::map<std::pair<CodePlace, CodePlace>, bool> verdicts_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_sync_checker(const Context& context) {
  return std::make_unique<SyncChecker>(context);
}

}  // namespace margay::check

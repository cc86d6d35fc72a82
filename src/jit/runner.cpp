#include "jit/runner.h"

#include "base/cpu_level.h"
#include "base/invariant.h"
#include "exec/call_slots.h"
#include "exec/flow_observer.h"
#include "exec/generic_address.h"
#include "exec/interpreter.h"
#include "exec/tier_use.h"
#include "jit/announcements.h"
#include "jit/callbacks.h"
#include "jit/subnormal_mode.h"

namespace margay::jit {
namespace {

using exec::After;
using exec::Frame;
using exec::Warp;
using Reason = Exit::Reason;

// Heat is shared by the workers, so each reports it in lumps, to whichever function happens to be running.
constexpr std::int32_t kHeatLump = 2048;
// After a surprise the interpreter goes on for this long, so that code that is surprised at every turn is not much
// slower than the interpreter alone.
constexpr std::int32_t kStepsAfterSurprise = 32;

}  // namespace

After Runner::step(Warp& warp, std::int32_t& budget, std::int32_t most) {
  std::int32_t share = std::min(budget, most);
  budget -= share;
  const After after = exec::interpret_group(warp, share);
  budget += share;
  return after;
}

Runner::Runner(std::shared_ptr<Compiler> compiler, exec::Environment& environment)
    : compiler_(std::move(compiler)),
      environment_(environment),
      target_{.observed = environment.observed(),
              .reports_flow = compiler_->options().reports_flow,
              .keeps_local_states = compiler_->options().keeps_local_states,
              .tagged = environment.space.exact(),
              .exact_budget = environment.warp_policy != nullptr,
              .avx512 = cpu_level() == CpuLevel::kAvx512} {
  install_callbacks(context_);
  install_announcements(context_);
  context_.runner = this;
  context_.translations = environment.translations.slots();
}

bool Runner::prepare(exec::Block& block) {
  const exec::Launch& launch = block.launch();
  const card::LaunchShape& shape = launch.shape();
  if (triple(shape.block) != context_.ntid) lay_out(shape.block);
  const Address kernel = launch.kernel().function.address();
  if (std::exchange(kernel_, kernel) != kernel) context_.queued_for = nullptr;
  target_.watches = launch.watches;
  target_.names_block = launch.kernel().shared.names_block;
  context_.block = &block;
  context_.parameters = launch.parameters.data();
  context_.shared = block.shared_memory();
  context_.shared_bytes = block.shared_bytes();
  context_.shared_window = exec::window_of(ptx::Space::kShared, block.tag());
  context_.shared_origin = block.shared_origin();
  context_.ctaid = triple(block.index());
  context_.nctaid = triple(shape.grid);
  context_.waiting = waiting_at_depth(0);
  function_ = nullptr;
  return choose(launch.kernel().function) != nullptr && target_.may_run_in_step() &&
         environment_.polled_words == nullptr;
}

void Runner::lay_out(Dim3 block) {
  context_.ntid = triple(block);
  context_.queued_for = nullptr;
  target_.layout = layout_of(block);
  for (std::uint64_t warp = 0; warp * kWarpSize < block.volume(); ++warp)
    first_threads_[warp] = triple(block.position_of(warp * kWarpSize));
}

MachineFunction Runner::choose(const program::Function& function, const Warp* in_it) {
  if (std::exchange(function_, &function) != &function) {
    variant_ = &Variant::of(function, target_);
    if (compiler_->options().eager) compiler_->warm(function, target_, 0, in_it);
  }
  return variant_->run.load(std::memory_order_acquire);
}

After Runner::run_group(Warp& warp, std::int32_t& budget) {
  Frame& frame = warp.frame();
  const MachineFunction run = choose(*frame.function, &warp);
  if (run == nullptr) return interpret_and_warm(warp, budget);
  const Plan& plan = *variant_->plan;
  // Only the interpreter tells the scheduler which words are polled.
  const bool traced = !warp.tracers().empty() || environment_.polled_words != nullptr;
  const LaneMask lanes = warp.running().lanes;
  if (const auto* barrier = static_cast<const Exit*>(std::exchange(frame.packed, nullptr))) {
    if (!traced) return enter(warp, run, barrier->block + 1, lanes, budget);
    unpack(plan, *barrier, warp.registers());
  }
  if (traced) return exec::interpret_group(warp, budget);

  const std::uint32_t index = frame.code->index_of(*warp.running().next);
  if (index == 0 && lanes == frame.lanes && plan.entries[0].rows.empty()) return enter(warp, run, 0, lanes, budget);
  const BlockId block = plan.flow.block_of(index);
  if (plan.flow.blocks()[block].begin != index) return step(warp, budget, 1);
  if (!gather_groups(warp, block) || !pack(plan, groups_, warp.registers()))
    return step(warp, budget, kStepsAfterSurprise);
  merge_groups(warp);
  return enter(warp, run, block, lanes, budget);
}

After Runner::interpret_and_warm(Warp& warp, std::int32_t& budget) {
  const std::int32_t before = budget;
  if (heat_ >= kHeatLump) compiler_->warm(*function_, target_, std::exchange(heat_, 0), &warp);
  const After after = exec::interpret_group(warp, budget);
  if (warp.tracers().empty()) heat_ += before - budget;
  return after;
}

// Whether all lanes of the frame are runnable, in it, and where the block expects them.
bool Runner::gather_groups(Warp& warp, BlockId block) {
  const Plan& plan = *variant_->plan;
  const Entry& entry = plan.entries[block];
  const Frame& frame = warp.frame();
  groups_.assign(1, {block, warp.running().lanes});
  LaneMask found = warp.running().lanes;
  warp.for_each_group([&](const exec::Group& group) {
    if (group.frame != &frame || group.wait != exec::Wait::kNone || &group == &warp.running()) return;
    const std::uint32_t index = frame.code->index_of(*group.next);
    const BlockId waits_at = plan.flow.block_of(index);
    if (plan.flow.blocks()[waits_at].begin != index || !entry.frontier.contains(waits_at)) return;
    if (plan.flow.live_in(waits_at).meets(entry.undefined)) return;
    groups_.push_back({waits_at, group.lanes});
    found |= group.lanes;
  });
  return entry.reached && found == frame.lanes;
}

// In compiled code the lanes of the frame pass for one group.
void Runner::merge_groups(Warp& warp) {
  if (groups_.size() == 1) return;
  for (const WaitingLanes& group : std::span(groups_).subspan(1)) context_.waiting[group.block] |= group.lanes;
  const Frame* const frame = &warp.frame();
  warp.for_each_group([&](exec::Group& group) {
    if (group.frame == frame) group.lanes = &group == &warp.running() ? frame->lanes : 0;
  });
  warp.select();
}

void Runner::split_groups(Warp& warp, const Exit& exit) {
  const Plan& plan = *variant_->plan;
  for (const BlockId block : plan.entries[exit.block].frontier) {
    const LaneMask lanes = std::exchange(context_.waiting[block], 0);
    if (lanes != 0) warp.split(lanes).next = context_.instructions + plan.flow.blocks()[block].begin;
  }
}

After Runner::enter(Warp& warp, MachineFunction run, BlockId block, LaneMask lanes, std::int32_t& budget) {
  invariant(lanes != 0 && variant_->plan->entries[block].reached, "lanes enter only a block that was compiled");
  const Frame& frame = warp.frame();
  alone_ = {.registers = warp.registers(),
            .tid = first_threads_[warp.index()],
            .index = warp.index(),
            .live = warp.live(),
            .lanes = lanes,
            .block = block};
  alone_.find_local_memory(warp);
  context_.warp = &alone_;
  context_.stack_bytes = frame.recursion_bytes;
  context_.local_base = frame.local_base;
  context_.instructions = frame.code->instructions.data();
  context_.plan = variant_->plan.get();
  context_.budget = budget;
  context_.traced = false;
  context_.unjudged_passes = warp.activity.polls == 0 && warp.activity.clock_reads == 0 ? kUnjudgedPasses : 0;
  if (target_.observed) {
    const auto* const slots = warp.attachments.find<exec::CallSlots>();
    context_.call_slots_are_watched = slots != nullptr && slots->watched;
    context_.local_states = warp.attachments.find<exec::LocalStates>();
  }
  if (target_.reports_flow) context_.flow_observer = warp.attachments.find<exec::FlowObserver>();
  context_.local_window = exec::window_of(ptx::Space::kLocal, warp.local_tag());
  auto* const use = frame.attachments.find<exec::TierUse>();
  if (use != nullptr) *use = {.is_running = true, .has_run = true};
  const Exit& exit = variant_->plan->exits[run_code(run)];
  if (use != nullptr) use->is_running = false;
  budget = context_.budget;
  const After after = leave(warp, exit, budget);
  context_.waiting = waiting_at_depth(0);
  return after;
}

std::uint32_t Runner::run_code(MachineFunction run) {
  const SubnormalMode mode(false, context_.plan->flushes);
  return run(&context_);
}

After Runner::leave(Warp& warp, const Exit& exit, std::int32_t& budget, unsigned depth) {
  count_activity(warp, std::exchange(context_.activity, 0));
  if (exit.reason == Reason::kInCall) return leave_call(warp, exit, budget, depth);
  const bool whole = context_.lanes == warp.running().lanes;
  const bool failed = warp.block().failure().has_value();
  // Lanes that are outside the frame could join it while it is packed.
  const bool stays_packed =
      exit.is_barrier() && context_.lanes == warp.live() && warp.frame().attachments.find<exec::TierUse>() == nullptr;
  if ((stays_packed || exit.reason == Reason::kEnd) && whole && !failed) {
    if (exit.is_barrier()) warp.frame().packed = &exit;
    --budget;
    const After after = handle(warp, exit);
    // Were the last to arrive to run on to the next barrier, the warps would never be in step again.
    return exit.is_barrier() && target_.may_run_in_step() && warp.frame().caller == nullptr ? After::kEndTurn : after;
  }
  if (context_.flow_observer != nullptr && exit.instruction == variant_->plan->flow.blocks()[exit.block].begin)
    context_.flow_observer->on_retry(warp);
  warp.running().next = context_.instructions + exit.instruction;
  if (!exit.rows.empty()) unpack(*variant_->plan, exit, warp.registers());
  if (!whole) {
    split_groups(warp, exit);
    warp.select();
  }
  if (failed) return After::kFail;
  if (exit.reason == Reason::kAfterward || budget <= 0) return After::kSelect;
  if (exit.reason == Reason::kWrongGuess) {
    variant_->has_guessed_wrong = true;
    function_ = nullptr;
  }
  const bool learnt = exit.reason == Reason::kMiss && refill(warp, exit);
  const bool surprised = exit.reason == Reason::kUnexpected || (exit.reason == Reason::kMiss && !learnt);
  return step(warp, budget, surprised ? kStepsAfterSurprise : 1);
}

// For an instruction that has no guard and needs no register.
After Runner::handle(Warp& warp, const Exit& exit) const {
  const program::Instruction& instruction = context_.instructions[exit.instruction];
  warp.running().next = &instruction + 1;
  return exec::handler_of(instruction)(warp, instruction, warp.running().lanes);
}

// Points the slot at the allocation of the first active lane's address. Returns whether that is news.
bool Runner::refill(Warp& warp, const Exit& exit) const {
  const program::Instruction& access = context_.instructions[exit.instruction];
  if (warp.running().next != &access) return false;
  LaneMask active = context_.lanes;
  if (is_guarded(access)) {
    const LaneMask guard = isa::true_lanes(reinterpret_cast<const std::uint32_t*>(warp.registers() + access.guard));
    active &= access.guard_inverted ? ~guard : guard;
  }
  if (active == 0) return false;
  const std::uint64_t address = access.source(0).get(warp.registers(), first_lane(active)) + access.displacement;
  return environment_.translations.point_slot(exit.slot, address);
}

}  // namespace margay::jit

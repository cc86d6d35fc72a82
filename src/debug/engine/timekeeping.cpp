// The events by which time is told, the checkpoints between them, and which warps are traced from one to the next.
#include <algorithm>

#include "debug/engine/debugger.h"
#include "exec/tier_use.h"
#include "sched/worker.h"

namespace margay::debug {
namespace {

// A step back replays from a checkpoint twice. This many traced instructions take a fraction of a second.
constexpr std::uint64_t kWorkBetweenCheckpoints = 1 << 22;
// What a turn counts as: about the instructions that a full one has to announce.
constexpr std::uint64_t kWorkOfTurn = 256;

}  // namespace

void Debugger::on_block_start(exec::Block& block) {
  worker_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  environment_ = &block.environment();
  if (environment_->warp_policy != this) policy_ = std::exchange(environment_->warp_policy, this);
}

exec::WarpPolicy::Turn Debugger::choose(const exec::Block& block, std::uint32_t runnable_warps) {
  warp_ = nullptr;
  end_event();
  work_since_checkpoint_ += kWorkOfTurn;
  attend_if_due();
  const Turn turn = policy_->choose(block, runnable_warps);
  begin_event((block.rank() << 32) + runnable_warps + turn.warp);
  stopped_in_instruction_ = false;
  announcing_ = nullptr;
  warp_ = block.warp(turn.warp);
  if (warp_ != nullptr) set_traced(*warp_, needs_tracing(*warp_));
  return turn;
}

void Debugger::on_warp_start(exec::Warp& warp) {
  warp_ = &warp;
  warp.frame().attachments.find_or_attach<exec::TierUse>() = {};
  if (search_) search_->on_warp_start(warp);
  set_traced(warp, needs_tracing(warp));
}

void Debugger::on_call(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) {
  if (frame.lanes == lanes) frame.attachments.find_or_attach<exec::TierUse>() = {};
  if (search_) search_->on_call(warp, frame, lanes);
  begin_event(lanes);
  set_traced(warp, needs_tracing(warp));
}

void Debugger::on_return(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) {
  begin_event(lanes);
  set_traced(warp, needs_tracing(warp, frame.caller));
}

// A copy that has no more work ends without another event, so this one ends at once.
void Debugger::on_block_end(exec::Block& block) {
  warp_ = nullptr;
  begin_event(block.rank());
  end_event();
}

// Waits while a host thread is stopped, takes up what it left, and begins a new era if one is due.
void Debugger::attend_if_due() {
  const bool is_due = warp_ == nullptr && work_since_checkpoint_ >= kWorkBetweenCheckpoints;
  if (is_copy_ || (!is_due && !attention_.load(std::memory_order_relaxed))) return;
  const Lock lock(stopped_);
  attention_ = false;
  if (posted_) adopt(*std::exchange(posted_, std::nullopt));
  const bool host_acted = host_acted_.exchange(false);
  if (host_acted) watchpoints_.note_outside_writer("the host, or a copy that it asked for");
  if (!host_acted && !is_due) return;
  work_since_checkpoint_ = 0;
  if (settings_.history_bytes == 0 || detached_) return;
  sched::Scheduler& scheduler = static_cast<sched::Worker*>(environment_)->scheduler();
  std::optional<ReplayTask> task = history_.begin_era(scheduler, device_, now_, !host_acted, freed_bytes_.exchange(0));
  if (task) begin_task(std::move(*task));
}

void Debugger::end_event() {
  now_.tick = now_.tick.end_of_event();
  if (is_copy_) end_if_due();
}

void Debugger::begin_event(std::uint64_t detail) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  end_event();
  now_ = {{now_.tick.event + 1, 0}, (now_.trail * kOddMultiplier) + detail};
  latest_event_.store(now_.tick.event, std::memory_order_relaxed);
  latest_trail_.store(now_.trail, std::memory_order_relaxed);
  if (is_copy_) end_if_due();
}

void Debugger::begin_stopping_event(exec::Warp* warp, const program::Instruction* instruction) {
  begin_event(0);
  if (warp != nullptr) {
    warp_ = warp;
    instruction_ = instruction;
    if (warp->running().next == instruction) announcing_ = instruction;
  }
  if (orders_.verb == Verb::kSeek && now_.tick == orders_.until)
    halt(orders_.stop.value_or(Stop{}), warp != nullptr ? Phase::kInsideInstruction : Phase::kBetweenWarps);
  if (warp_ != nullptr && needs_tracing(*warp_)) set_traced(*warp_, true);
}

bool Debugger::needs_tracing(exec::Warp& warp, const exec::Frame* returning_to) {
  if (!watchpoints_.empty() || flags_.interrupted.load(std::memory_order_relaxed)) return true;
  const Stepping& step = orders_.step;
  if (step.motion != Motion::kContinue && (step.thread_exited || lane_of(warp, step.thread))) return true;
  if (is_copy_) {
    if (now_.tick.event == orders_.until.event || (search_ && search_->traces(warp))) return true;
    // So that all the variables of the block that it is to stop in can be seen.
    const std::optional<ThreadId> sought = orders_.stop ? orders_.stop->thread : std::nullopt;
    const ThreadId own = id_of(warp, 0);
    if (orders_.verb == Verb::kSeek && (!sought || (sought->grid == own.grid && sought->block == own.block)))
      return true;
  }
  bool has_marks = returning_to != nullptr && breakpoints_.has_marks(*returning_to->function);
  warp.for_each_group(
      [&](const exec::Group& group) { has_marks = has_marks || breakpoints_.has_marks(*group.frame->function); });
  return has_marks;
}

// The order of the tracers must not change while they are being told of an instruction.
void Debugger::set_traced(exec::Warp& warp, bool traced) {
  const exec::Observer* const self = this;
  if (traced != (std::ranges::count(warp.tracers(), self) > 0)) warp.trace(*this, traced);
}

}  // namespace margay::debug

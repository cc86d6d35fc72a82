#include "check/races/detector.h"

#include "exec/caller.h"
#include "sched/threads.h"

namespace margay::check::races {
namespace {

using sched::WorkKind;

// Enough for the copies and kernels of most tests.
constexpr std::chrono::milliseconds kHeadStart{500};

bool is_large_upload(const sched::Action& action) {
  if (action.flow != sched::Action::Flow::kCopy) return false;
  const sched::Effect& source = action.effects[0];
  const memory::AllocationPtr& destination = action.effects[1].region.allocation;
  return !source.region.allocation && destination && !is_host_visible(destination->kind) &&
         source.extent.bytes() > WorkState::kLargestPromptCopy;
}

WorkStatePtr make_state(sched::Work& work) {
  if (work.kind() == WorkKind::kGrid) {
    const auto& grid = static_cast<sched::Grid&>(work);
    auto state = std::make_shared<WorkState>(WorkState::Kind::kGrid, grid.shape().grid.volume());
    state->origin = grid.origin;
    state->is_tail = grid.origin->stream == exec::StreamKind::kTail;
    for (const sched::WorkPtr& earlier : grid.may_overlap) state->overlapped.push_back(state_of(*earlier).first);
    return state;
  }
  if (work.kind() != WorkKind::kOperation) return std::make_shared<WorkState>(WorkState::Kind::kOther, 1);
  const sched::Operation& operation = sched::Operation::of(work);
  auto state = std::make_shared<WorkState>(WorkState::Kind::kOperation, 1);
  state->call = operation.action.call;
  state->place = std::make_unique<Place>(Place::of(operation));
  if (operation.returns_once_staged) state->staged_bytes = operation.action.effects.front().extent.bytes();
  state->is_large_upload = is_large_upload(operation.action);
  return state;
}

bool may_touch_memory(const sched::Work& work) {
  return work.parent() == nullptr && work.kind() != WorkKind::kMarker && work.kind() != WorkKind::kHostFunction;
}

}  // namespace

Detector::Detector(const Options& options, std::unique_ptr<RaceSink> sink) : WarpEvents(options, std::move(sink)) {
  if (!options.watches_host) return;
  detector().host_watch = std::make_unique<HostWatch>(
      [this](const HostWatch::Touch& touch) { on_host_touch(touch); },
      [this](std::string_view topic, const std::string& text) { detector().sink->on_caveat(topic, text); });
}

void Detector::on_allocate(const memory::AllocationPtr& allocation) {
  allocation->attachments.attach(std::make_shared<GlobalHistory>(allocation->size));
  if (detector().host_watch) detector().host_watch->add(allocation);
}

void Detector::on_release(const memory::AllocationPtr& allocation) {
  if (detector().host_watch) detector().host_watch->remove(*allocation);
  if (allocation->size == 0) return;
  if (allocation->kind == memory::Kind::kHeap && exec::Caller::current().on_device()) {
    check_device_free(*allocation, history_of(*allocation));
  }
}

void Detector::on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) {
  const WorkStatePtr state = make_state(work);
  if (!work.in_graph) state->annotations = work.annotations;
  work.attachments.attach(state);
  for (const sched::WorkPtr& predecessor : after) {
    if (predecessor) state->predecessors.push_back(state_of(*predecessor).shared_from_this());
  }
  const exec::Caller& caller = exec::Caller::current();
  // A tail launch follows all of its parent, and so needs nothing from the thread.
  if (caller.on_device() && !state->is_tail && state->kind != WorkState::Kind::kOther) {
    BlockOrder& order = order_of(*caller.warp);
    state->base = order.snapshot(caller.warp->index(), lane_bit(caller.lane));
    order.publish();
  }
  detector().timeline.submit(state, !caller.on_device());
  if (caller.on_device() || !detector().host_watch || detector().host_watch->is_idle()) return;
  detector().host_watch->prepare();
  if (!claim_host_memory(work, *state) || sched::on_own_thread()) return;
  // Registered memory is watched only while no work runs. Work that is slow, or waits for the host, delays it once.
  const Lock lock(mutex_);
  if (const sched::WorkPtr earlier = awaited_.lock(); earlier && !earlier->is_complete()) return;
  awaited_ = work.weak_from_this();
  work.head_start = kHeadStart;
}

bool Detector::claim_host_memory(sched::Work& work, const WorkState& state) {
  HostWatch& watch = *detector().host_watch;
  if (work.kind() == WorkKind::kGrid) return watch.claim_reachable(static_cast<sched::Grid&>(work).parameters, state);
  if (work.kind() != WorkKind::kOperation) return false;
  bool claims_registered = false;
  for (const sched::Effect& effect : sched::Operation::of(work).action.effects) {
    if (effect.use == sched::Use::kFree || !effect.fits() || !is_host_visible(effect.region.allocation->kind)) continue;
    if (watch.claim(*effect.region.allocation, effect.start(), effect.span(), effect.writes(), state))
      claims_registered = true;
  }
  return claims_registered;
}

void Detector::on_start(sched::Work& work) {
  WorkState& state = state_of(work);
  detector().timeline.start(state, work.parent() != nullptr ? &state_of(*work.parent()) : nullptr);
  if (detector().host_watch && may_touch_memory(work)) detector().host_watch->on_work_start();
  if (work.kind() == WorkKind::kHostFunction) {
    // It may tell any of the program's threads that its stream has come this far.
    detector().order_before_host(state.base);
    const Lock lock(mutex_);
    ++running_host_functions_;
    host_sites_.clear();
  }
}

void Detector::on_complete(sched::Work& work) {
  WorkState& state = state_of(work);
  detector().timeline.complete(state);
  if (state.root == &state) detector().account_for_losses();
  if (detector().host_watch && may_touch_memory(work)) detector().host_watch->on_work_end();
  if (work.kind() != WorkKind::kHostFunction) return;
  const Lock lock(mutex_);
  --running_host_functions_;
  host_sites_.clear();
}

void Detector::on_host_synchronize(sched::Work& work) {
  WorkState& state = state_of(work);
  if (state.first < detector().timeline.floor()) return;
  // The first wait for a staged copy is its own call's, and that waits only for the stream's earlier work.
  const bool only_staged = state.staged_bytes != 0 && state.returned_before == 0;
  if (only_staged) state.returned_before = detector().timeline.next_serial();
  if (!only_staged) detector().timeline.note_upload_arrived(state.latest_upload);
  detector().order_before_host(only_staged ? state.base : state.completion());
}

void Detector::on_process_exit() {
  detector().account_for_losses();
}

template <class Check>
void Detector::check_access(const WorkState& state, bool writes, const memory::Allocation& allocation,
                            Race::Circumstance circumstance, Check check) {
  Record stamp{};
  stamp.block = state.first;
  stamp.mode = Mode(writes ? Mode::kWrites : 0);
  WorkCache work_cache(detector().timeline);
  std::vector<Conflict> conflicts;
  check(stamp, Accessor({state, work_cache, detector().budget}, nullptr, conflicts));
  const RacingAccess later{.work = state.shared_from_this(), .mode = stamp.mode, .block = state.first};
  for (const Conflict& conflict : conflicts) {
    const std::optional<RacingAccess> earlier = detector().access_of(conflict.earlier, conflict.earlier_lane);
    if (earlier)
      detector().sink->on_race({*earlier, later, circumstance, &allocation, nullptr, conflict.offset},
                               detector().sites);
  }
}

void Detector::on_operation(sched::Operation& operation) {
  for (const sched::Effect& effect : operation.action.effects) {
    if (effect.fits() && effect.region.allocation->kind != memory::Kind::kInternal)
      check_effect(state_of(operation), effect);
  }
}

void Detector::check_effect(const WorkState& state, const sched::Effect& effect) {
  const memory::Allocation& allocation = *effect.region.allocation;
  GlobalHistory& history = history_of(allocation);
  const bool frees = effect.use == sched::Use::kFree;
  const auto check = [&](const Record& stamp, const Accessor& accessor) {
    effect.for_each_range([&](std::uint64_t start, std::uint64_t length) {
      if (frees) {
        history.check_range(stamp, Footprint::range(start, length), accessor);
      } else {
        history.access_range(stamp, Footprint::range(start, length), accessor);
      }
    });
  };
  check_access(state, frees || effect.writes(), allocation,
               frees ? Race::Circumstance::kFree : Race::Circumstance::kNone, check);
}

void Detector::on_host_touch(const HostWatch::Touch& touch) {
  Lock lock(mutex_);
  const std::uint64_t version = detector().timeline.host_version();
  if (std::exchange(host_version_, version) != version) host_sites_.clear();
  // What a host function does precedes the rest of its stream, which was submitted before; it is checked and forgotten.
  const bool remembered = running_host_functions_ == 0;
  WorkStatePtr& known = host_sites_[touch.site];
  if (!known || touch.site == 0) known = detector().timeline.host_access(Place::of_host(), remembered);
  WorkStatePtr state = known;
  // An interpreter runs all its lines with the same machine instructions, so only the stack tells them apart.
  if (const hostcode::Stack first = state->place->host_stack; first.is_interpreted()) {
    if (const Place here = Place::of_host(); here.host_stack != first) {
      WorkStatePtr& of_line = host_sites_[here.host_stack.hash()];
      if (!of_line) of_line = detector().timeline.host_access(here, remembered);
      state = of_line;
    }
  }
  lock.unlock();
  GlobalHistory& history = history_of(touch.allocation);
  const Footprint bytes = Footprint::range(touch.offset, touch.length);
  check_access(*state, touch.writes, touch.allocation, Race::Circumstance::kNone,
               [&](const Record& stamp, const Accessor& accessor) {
                 if (remembered) {
                   history.access_range(stamp, bytes, accessor);
                 } else {
                   history.check_range(stamp, bytes, accessor);
                 }
               });
}

}  // namespace margay::check::races

// The events of WarpEvents that touch memory.
#include "check/races/block_state.h"
#include "check/races/warp_events.h"
#include "exec/async_copies.h"
#include "exec/caller.h"
#include "exec/cluster.h"

namespace margay::check::races {
namespace {

using exec::AccessKind;

Mode mode_of(const exec::Access& access, const BlockOrder& order, const AccessSite& site) {
  const unsigned writes = access.kind != AccessKind::kRead ? Mode::kWrites : 0;
  if (access.order == isa::Order::kWeak) return {writes, site.path};
  if (access.order == isa::Order::kVolatile) return Mode(writes | Mode::kVolatile, isa::Scope::kSys);
  const unsigned flags = writes | Mode::kAtomic | (site.result_is_used ? Mode::kObserves : 0);
  // A scope that includes all who can reach the memory is as good as the widest.
  const bool reaches_all = access.owner != nullptr && (order.cluster() == 0 || access.scope >= isa::Scope::kCluster);
  return Mode(flags, reaches_all ? isa::Scope::kSys : access.scope);
}

Record stamp_of(const exec::Warp& warp, const BlockOrder& order, std::uint32_t site, Mode mode) {
  Record stamp{};
  stamp.block = order.serial();
  stamp.warp = warp.index();
  stamp.epoch = order.epoch();
  stamp.site = site;
  stamp.mode = mode;
  return stamp;
}

// What a strong access shows about its site and its block.
void note_habits(const exec::Warp& warp, const exec::Access& access, Mode mode, const AccessSite& site,
                 BlockState& block) {
  const program::Instruction& instruction = *access.instruction;
  const unsigned lane = first_lane(access.lanes);
  if (mode.is_strong_read()) {
    block.has_read_flags = true;
    if (site.traits().polls) block.polled_words.add(access);
  } else if (mode.has(Mode::kVolatile)) {
    if (block.updated_words.has(access.at(lane))) set_once(site.frees_lock);
  } else if (mode.has(Mode::kObserves)) {
    block.updated_words.add(access);
    const bool swaps =
        instruction.memory.atomic == isa::AtomicOp::kCas || instruction.memory.atomic == isa::AtomicOp::kExch;
    if (!swaps && instruction.source(1).get(warp.registers(), lane) != 0) set_once(site.accumulates);
    if (!site.accumulates && site.traits().polls) block.polled_words.add(access);
  }
}

bool repeats_constant_read(const exec::Access& access, const BlockState& block) {
  const memory::Allocation* const allocation = access.allocation;
  if (allocation == nullptr || !allocation->read_only || allocation->kind != memory::Kind::kConstantVariable)
    return false;
  GlobalHistory& history = history_of(*allocation);
  return history.repeats_constant_read(block.worker->log_of(history), block.order.work(), access);
}

SharedHistory& shared_history_of(const exec::Warp& warp, const exec::Access& access, BlockState& block) {
  return (access.owner == &warp.block() ? block : BlockState::of(*access.owner)).shared;
}

// Whether the access needs no check for now. It has then gone to a backlog, unless others stand for it, in which case
// `make_stamp` is not even called.
template <class MakeStamp>
bool put_off(const exec::Warp& warp, const exec::Access& access, BlockState& block, MakeStamp make_stamp) {
  if (access.owner == nullptr && access.allocation->kind == memory::Kind::kInternal) return true;
  block.order.note_access(warp.index());
  const Footprint footprint = Footprint::of(access);
  if (access.owner != nullptr) return shared_history_of(warp, access, block).defer(make_stamp(), footprint);
  WorkState& work = block.order.work();
  set_once(work.may_have_records);
  if (access.kind != AccessKind::kRead || access.order != isa::Order::kWeak) return false;
  GlobalHistory& history = history_of(*access.allocation);
  GlobalHistory::WorkerLog& log = block.worker->log_of(history);
  if (log.skips_sealed_reads && log.sealed_reads.subsume(work, footprint)) return true;
  return history.defer_read(log, work, make_stamp(), footprint);
}

}  // namespace

// Most accesses are reads that end in put_off, so all of that path is in one function, and nothing else is.
[[gnu::flatten]] void WarpEvents::on_access(exec::Warp& warp, const exec::Access& access) {
  if (access.owner == nullptr && access.allocation == nullptr) return access.dismiss();
  BlockState& block = BlockState::of(warp.block());
  block.worker->storer.end_store();
  if (repeats_constant_read(access, block)) return;
  if (access.order != isa::Order::kWeak || block.has_triggered || !block.locks.empty() ||
      warp.block().cluster().async_copies) {
    return access_with_care(warp, access, block);
  }
  const auto make_stamp = [&] {
    const SiteCache::Entry& site = block.worker->sites.find(warp, *access.instruction);
    return stamp_of(warp, block.order, site.id, Mode(access.kind != AccessKind::kRead ? Mode::kWrites : 0, site.path));
  };
  if (!put_off(warp, access, block, make_stamp)) check_now(warp, access, block, make_stamp());
}

[[gnu::noinline]] void WarpEvents::access_with_care(exec::Warp& warp, const exec::Access& access, BlockState& block) {
  const SiteCache::Entry& site = block.worker->sites.find(warp, *access.instruction);
  const Record stamp = stamp_of(warp, block.order, site.id, mode_of(access, block.order, *site.site));
  if (warp.block().cluster().async_copies) check_copies_in_flight(warp, access, stamp);
  if (block.has_triggered) set_once(site.site->runs_after_trigger);
  if (stamp.mode.strong()) {
    access_strongly(warp, access, block, stamp, *site.site);
    return;
  }
  if (!block.locks.empty()) block.locks.on_plain_access(block.order, access, stamp);
  access_memory(warp, access, block, stamp);
}

void WarpEvents::access_memory(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp) {
  if (!put_off(warp, access, block, [&] { return stamp; })) check_now(warp, access, block, stamp);
}

[[gnu::noinline]] void WarpEvents::check_now(exec::Warp& warp, const exec::Access& access, BlockState& block,
                                             const Record& stamp) {
  WorkerState& worker = *block.worker;
  const WorkState& work = block.order.work();
  const Footprint footprint = Footprint::of(access);
  const Accessor accessor({work, worker.work_cache, detector_.budget}, &block.order, worker.conflicts);
  if (access.owner != nullptr) {
    shared_history_of(warp, access, block).access(stamp, footprint, accessor);
  } else {
    const memory::Allocation& allocation = *access.allocation;
    GlobalHistory& history = history_of(allocation);
    GlobalHistory::WorkerLog& log = worker.log_of(history);
    const bool first_use = log.reading_root != work.root->first && log.writing_root != work.root->first;
    if (first_use && detector_.host_watch && is_host_visible(allocation.kind)) {
      detector_.host_watch->claim(allocation, 0, allocation.size, true, *work.root);
    }
    if (stamp.mode.writes()) worker.storer.begin_store();
    history.access(log, stamp, footprint, accessor);
  }
  if (!worker.conflicts.empty()) report_conflicts(warp, access, block, stamp);
}

void WarpEvents::access_strongly(exec::Warp& warp, const exec::Access& access, BlockState& block, const Record& stamp,
                                 const AccessSite& site) {
  BlockOrder& order = block.order;
  note_habits(warp, access, stamp.mode, site, block);
  const bool may_take_lock = stamp.mode.has(Mode::kObserves) &&
                             access.instruction->memory.atomic != isa::AtomicOp::kAdd && HeldLocks::may_take_one(site);
  if (may_take_lock || (stamp.mode.writes() && !block.locks.empty()))
    follow_locks(warp, access, block, stamp, may_take_lock ? &site : nullptr);
  Releases& releases =
      access.owner != nullptr ? BlockState::of(*access.owner).shared.releases : history_of(*access.allocation).releases;
  const bool signals_host =
      access.allocation != nullptr && is_host_visible(access.allocation->kind) && access.scope == isa::Scope::kSys;
  if (signals_host && (!stamp.mode.writes() || stamp.mode.has(Mode::kObserves))) order.work().root->polls_host = true;
  if (signals_host && stamp.mode.writes()) set_once(order.work().signals_host);
  releases.acquire(order, warp.index(), access, stamp.mode);
  access_memory(warp, access, block, stamp);
  const VectorClock released = releases.release(order, warp.index(), access, stamp.mode);
  // We cannot see when the host reads the flag, so it is taken to have done so at once.
  if (signals_host && !released.empty()) detector_.order_before_host(released);
}

// A copy is recorded as an ordinary access when it is issued, which leaves only this to check.
[[gnu::noinline]] void WarpEvents::check_copies_in_flight(exec::Warp& warp, const exec::Access& access,
                                                          const Record& stamp) {
  const auto copy = warp.block().cluster().async_copies->conflict_with(access);
  const std::optional<RacingAccess> later = copy ? detector_.access_of(stamp, copy->access_lane) : std::nullopt;
  if (!later) return;
  const RacingAccess earlier{later->work, Mode(copy->copy_writes ? Mode::kWrites : 0),
                             &detector_.sites.intern(copy->place), BlockState::of(*copy->block).order.serial(),
                             copy->thread_rank};
  detector_.sink->on_race({earlier, *later, Race::Circumstance::kCopyInFlight, access.allocation, &warp.launch(),
                           access.offsets[copy->access_lane]},
                          detector_.sites);
}

void WarpEvents::check_device_free(const memory::Allocation& allocation, GlobalHistory& history) {
  const exec::Caller& caller = exec::Caller::current();
  BlockState& block = BlockState::of(caller.warp->block());
  WorkerState& worker = *block.worker;
  const Record stamp =
      stamp_of(*caller.warp, block.order, detector_.sites.intern(caller.place()).id, Mode(Mode::kWrites));
  history.check_range(
      stamp, {.lanes = lane_bit(caller.lane), .width = allocation.size},
      Accessor({block.order.work(), worker.work_cache, detector_.budget}, &block.order, worker.conflicts));
  for (const Conflict& conflict : std::exchange(worker.conflicts, {})) {
    const std::optional<RacingAccess> user = detector_.access_of(conflict.earlier, conflict.earlier_lane);
    const std::optional<RacingAccess> freer = detector_.access_of(stamp, caller.lane);
    if (!user || !freer) continue;
    detector_.sink->on_race({*user, *freer, Race::Circumstance::kFree, &allocation, nullptr, conflict.offset},
                            detector_.sites);
  }
}

}  // namespace margay::check::races

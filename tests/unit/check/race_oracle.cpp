#include "check/race_oracle.h"

#include "exec/block.h"
#include "exec/caller.h"
#include "isa/barriers.h"

namespace margay::check::testing {

void RaceOracle::join(Clock& into, const Clock& from) {
  if (into.size() < from.size()) into.resize(from.size());
  unsigned* const times = into.data();
  const unsigned* const others = from.data();
  for (std::size_t i = from.size(); i-- > 0;) {
    if (others[i] > times[i]) times[i] = others[i];
  }
}

void RaceOracle::join(Thread& into, const Thread& from) {
  join(into.known, from.known);
  for (const Scope scope : {kBlock, kDevice}) {
    join(into.fenced[scope], from.fenced[scope]);
    join(into.observed[scope], from.observed[scope]);
  }
}

RaceOracle::Thread* RaceOracle::thread_of(const exec::Block& block, unsigned warp, unsigned lane) {
  const unsigned rank = (warp * kWarpSize) + lane;
  if (rank >= block.threads()) return nullptr;
  return &node_of(sched::Grid::of(block.launch())).threads[(block.rank() * block.threads()) + rank];
}

void RaceOracle::gather_threads(Node& node) {
  join(node.done, node.start);
  for (const Thread& thread : node.threads) join(node.done, thread.known);
}

void RaceOracle::on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) {
  const std::lock_guard lock(mutex_);
  Node& node = node_of(work);
  node.after.assign(after.begin(), after.end());
  const exec::Caller& caller = exec::Caller::current();
  if (!caller.on_device()) {
    node.start = host_;
    return;
  }
  Thread& launcher = *thread_of(caller.warp->block(), caller.warp->index(), caller.lane);
  node.start = launcher.known;
  tick(launcher);
}

void RaceOracle::on_start(sched::Work& work) {
  const std::lock_guard lock(mutex_);
  Node& node = node_of(work);
  for (const sched::WorkPtr& predecessor : std::exchange(node.after, {})) {
    if (predecessor) join(node.start, node_of(*predecessor).done);
  }
  card::LaunchShape shape;
  if (work.kind() == sched::WorkKind::kGrid) {
    const auto& grid = static_cast<sched::Grid&>(work);
    shape = grid.shape();
    if (grid.origin->stream == exec::StreamKind::kTail) {
      gather_threads(node_of(*work.parent()));
      join(node.start, node_of(*work.parent()).done);
    }
  }
  for (std::uint64_t rank = 0; rank < shape.grid.volume() * shape.block.volume(); ++rank) {
    const std::size_t id = threads_++;
    Thread& thread = node.threads.emplace_back(Thread{id, id - (rank % shape.block.volume()), node.start});
    thread.known.resize(threads_);
    tick(thread);
  }
}

void RaceOracle::on_complete(sched::Work& work) {
  const std::lock_guard lock(mutex_);
  gather_threads(node_of(work));
  if (work.parent() != nullptr) join(node_of(*work.parent()).done, node_of(work).done);
}

void RaceOracle::on_host_synchronize(sched::Work& work) {
  const std::lock_guard lock(mutex_);
  join(host_, node_of(work).done);
}

void RaceOracle::touch(const Thread& thread, std::size_t memory, std::uint64_t offset, Past access) {
  access.thread = thread.id;
  access.block = thread.block;
  access.time = thread.known[thread.id];
  if (racy_.contains({memory != 0, offset})) return;
  std::vector<Past>& history = history_[{memory, offset}];
  for (const Past& past : history) {
    const bool ordered = past.thread < thread.known.size() && past.time <= thread.known[past.thread];
    const bool in_scope = past.block == access.block || (past.scope == kDevice && access.scope == kDevice);
    if (!ordered && (past.writes || access.writes) && !(past.atomic && access.atomic && in_scope)) {
      racy_.insert({memory != 0, offset});
    }
  }
  history.push_back(access);
}

void RaceOracle::on_operation(sched::Operation& operation) {
  const std::lock_guard lock(mutex_);
  const Thread& thread = node_of(operation).threads.front();
  for (const sched::Effect& effect : operation.action.effects) {
    for (std::uint64_t i = 0; i < effect.extent.width; ++i)
      touch(thread, 0, effect.start() + i, {.writes = effect.writes()});
  }
}

void RaceOracle::pass_through_flag(Thread& thread, const exec::Access& access, unsigned lane) {
  const bool wide = access.scope >= isa::Scope::kGpu;
  Flag& flag = flags_[access.offsets[lane]];
  if (access.kind != exec::AccessKind::kWrite) {
    const bool acquires = isa::acquires(access.order);
    join(acquires ? thread.known : thread.observed[kBlock], flag.for_block[thread.block]);
    if (wide) join(acquires ? thread.known : thread.observed[kDevice], flag.for_device);
  }
  if (access.kind == exec::AccessKind::kRead) return;
  if (access.kind == exec::AccessKind::kWrite && flag.releasing_thread != thread.id) flag = {};
  const bool releases = isa::releases(access.order);
  join(flag.for_block[thread.block], releases ? thread.known : thread.fenced[kBlock]);
  if (wide) join(flag.for_device, releases ? thread.known : thread.fenced[kDevice]);
  if (!releases) return;
  flag.releasing_thread = thread.id;
  tick(thread);
}

void RaceOracle::on_access(exec::Warp& warp, const exec::Access& access) {
  const std::lock_guard lock(mutex_);
  const bool strong = access.order != isa::Order::kWeak;
  for (const unsigned lane : Lanes(access.lanes)) {
    Thread& thread = *thread_of(warp.block(), warp.index(), lane);
    if (access.owner == nullptr && access.allocation != data_) {
      if (strong) pass_through_flag(thread, access, lane);
      continue;
    }
    const Past past{.writes = access.kind != exec::AccessKind::kRead,
                    .atomic = strong,
                    .scope = access.scope >= isa::Scope::kGpu ? kDevice : kBlock};
    const std::uint64_t start = access.owner != nullptr ? warp.launch().kernel().shared.placements.front().offset : 0;
    for (unsigned i = 0; i < access.bytes; ++i) {
      touch(thread, access.owner != nullptr ? thread.block : 0, access.offsets[lane] - start + i, past);
    }
  }
}

void RaceOracle::on_fence(exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) {
  const std::lock_guard lock(mutex_);
  const bool wide = fence.memory.scope >= isa::Scope::kGpu;
  for (const unsigned lane : Lanes(lanes)) {
    Thread& thread = *thread_of(warp.block(), warp.index(), lane);
    join(thread.known, thread.observed[kBlock]);
    if (wide) join(thread.known, thread.observed[kDevice]);
    thread.fenced[kBlock] = thread.known;
    if (wide) thread.fenced[kDevice] = thread.known;
    tick(thread);
  }
}

void RaceOracle::meet(const std::vector<Thread*>& threads, Thread brought) {
  for (const Thread* thread : threads) {
    if (thread != nullptr) join(brought, *thread);
  }
  for (Thread* thread : threads) {
    if (thread == nullptr) continue;
    join(*thread, brought);
    tick(*thread);
  }
}

void RaceOracle::on_collective(exec::Warp& warp, const program::Instruction& /*collective*/, LaneMask lanes,
                               std::byte* registers, const isa::Operand* operands) {
  const std::lock_guard lock(mutex_);
  std::vector<Thread*> members;
  for (const unsigned lane : Lanes(operands[0].get(registers, first_lane(lanes)))) {
    members.push_back(thread_of(warp.block(), warp.index(), lane));
  }
  meet(members, {});
}

void RaceOracle::on_barrier_arrive(exec::Warp& warp, const program::Instruction& barrier, LaneMask /*lanes*/,
                                   unsigned number) {
  const std::lock_guard lock(mutex_);
  if (isa::BarrierModes::from(barrier.modes).op != isa::BarrierOp::kArrive) return;
  for (const unsigned lane : Lanes(kAllLanes)) {
    Thread* const thread = thread_of(warp.block(), warp.index(), lane);
    if (thread == nullptr) continue;
    join(brought_to_barriers_[{thread->block, number}], *thread);
    tick(*thread);
  }
}

// The programs use barrier 0 for the whole block, where threads that have exited count as having come.
void RaceOracle::on_barrier_complete(exec::Block& block, unsigned number, std::uint32_t /*arrived*/,
                                     std::uint32_t released) {
  const std::lock_guard lock(mutex_);
  std::vector<Thread*> members;
  for (const unsigned warp : Lanes(number == 0 ? lowest_lanes(block.warp_count()) : released)) {
    for (const unsigned lane : Lanes(kAllLanes)) members.push_back(thread_of(block, warp, lane));
  }
  meet(members, std::exchange(brought_to_barriers_[{thread_of(block, 0, 0)->block, number}], {}));
}

}  // namespace margay::check::testing

#include "check/pipelines/groups.h"

#include "isa/matrix/warpgroup.h"

namespace margay::check::pipelines {

// The warps of a warpgroup share a queue: a product that is complete for one has read its operands for all.
Groups::Sequence& Groups::sequence_of(WarpId warp, unsigned lane) {
  Sequence& sequence = sequences_[{warp, lane}];
  if (sequence.queue != Queue::kNone) return sequence;
  const unsigned in_group = lane == kProducts ? log_.order.index_of(warp) % isa::matrix::kWarpgroupWarps : 0;
  const auto leader = static_cast<WarpId>(static_cast<unsigned>(warp) - in_group);
  sequence.queue = leader == warp ? log_.order.add_queue() : sequence_of(leader, lane).queue;
  return sequence;
}

// A thread's bulk groups count from its first copy, so those that never copy cost nothing.
template <class Visit>
void Groups::for_each_sequence(WarpId warp, LaneMask lanes, bool of_products, Visit visit) {
  if (of_products) return visit(sequence_of(warp, kProducts));
  const auto end = sequences_.lower_bound({warp, kProducts});
  for (auto each = sequences_.lower_bound({warp, 0}); each != end; ++each) {
    if (has_lane(lanes, each->first.second)) visit(each->second);
  }
}

void Groups::enqueue(Mark& operation, bool is_product) {
  Sequence& sequence = sequence_of(operation.warp, is_product ? kProducts : operation.lane);
  operation.queue = sequence.queue;
  operation.time = sequence.committed + 1;
  sequence.last = operation;
}

void Groups::commit(WarpId warp, LaneMask lanes, bool of_products) {
  for_each_sequence(warp, lanes, of_products, [](Sequence& sequence) { ++sequence.committed; });
}

void Groups::wait(WarpId warp, LaneMask lanes, bool of_products, Time left_pending) {
  for_each_sequence(warp, lanes, of_products, [&](const Sequence& sequence) {
    log_.order.complete(warp, sequence.queue, sequence.committed - std::min(sequence.committed, left_pending));
  });
}

bool Groups::is_committed(const Mark& operation, bool is_product) const {
  return sequences_.at({operation.warp, is_product ? kProducts : operation.lane}).committed >= operation.time;
}

std::vector<Mark> Groups::unfinished_stores(const exec::Block& block, const Clock& known) const {
  std::vector<Mark> stores;
  for (const auto& [key, sequence] : sequences_) {
    if (key.second == kProducts || log_.order.block_of(key.first) != block.rank_in_cluster()) continue;
    if (known.at(static_cast<std::size_t>(sequence.queue)) < sequence.last.time) stores.push_back(sequence.last);
  }
  return stores;
}

}  // namespace margay::check::pipelines

#include "check/pipelines/tensor_history.h"

#include "isa/tcgen05/product.h"

namespace margay::check::pipelines {
namespace {

// The pairs that the PTX manual lists as running in the order of their issue.
bool form_pipeline(const TensorUse& earlier, const TensorUse& later) {
  using enum isa::tcgen05::Op;
  if (later.op == kProduct) return earlier.op == kProduct ? earlier.shape == later.shape : is_committed(earlier.op);
  if (later.op == kCopy) return earlier.op == kShift && later.shape.is_4x256;
  return later.op == kShift && earlier.op == kProduct;
}

// Calls found(cause) for what is wrong between two uses of a cell, of which one writes.
template <class Found>
void judge_uses(const TensorUse& earlier, const TensorUse& later, const Order& order, const TensorOrder& operations,
                Found found) {
  using enum isa::tcgen05::Op;
  if (earlier.op == kFree) return found(TensorHazard::kFreed);
  const WarpId warp = later.mark.warp;
  const bool same_warp = earlier.mark.warp == warp;
  if (same_warp && is_committed(earlier.op) && is_committed(later.op)) return;
  const bool pipelined = form_pipeline(earlier, later);
  const auto is_done = [&](const Clock& clock) {
    return clock.at(static_cast<std::size_t>(earlier.mark.queue)) >= earlier.mark.time;
  };
  const auto is_ordered = [&](const Clock& clock) {
    return is_done(clock) || (pipelined && clock.has_seen(earlier.mark.warp, earlier.issued));
  };
  if (!is_ordered(order.clock_of(warp))) {
    const bool harmless = earlier.op == kLoad ? operations.has_arrived(warp, earlier)
                                              : same_warp && earlier.op == kStore && later.op == kStore;
    if (!harmless) return found(TensorHazard::kInFlight);
    if (later.op != kFree) found(TensorHazard::kUnwaited);
    return;
  }
  if (later.op == kFree || (same_warp && !is_committed(earlier.op))) return;
  // A commit is a fence too.
  const bool committed = is_committed(earlier.op) && is_done(order.clock_of(warp));
  if (!committed && !operations.is_fenced_before_sync(warp, earlier)) found(TensorHazard::kNoFenceBeforeSync);
  if (!is_ordered(operations.known_at_fence(warp))) found(TensorHazard::kNoFenceAfterSync);
}

bool is_same_use(const TensorUse& a, const TensorUse& b) {
  return a.mark.site == b.mark.site && a.mark.queue == b.mark.queue && a.mark.time == b.mark.time &&
         a.issued == b.issued && a.shape == b.shape;
}

}  // namespace

template <class Visit>
void TensorHistory::for_each_cell(std::span<const isa::tcgen05::Area> areas, Visit visit) {
  using isa::tcgen05::kColumns;
  using isa::tcgen05::kStripLanes;
  for (const isa::tcgen05::Area& area : areas) {
    for (std::size_t strip = area.first.lane / kStripLanes; strip * kStripLanes < area.end_lane(); ++strip) {
      for (unsigned column = area.first.column; column < area.end_column(); ++column)
        visit(cells_[(strip * kColumns) + column], column);
    }
  }
}

std::vector<TensorHazard> TensorHistory::use(const exec::TensorEvent& event, const TensorUse& later, const Order& order,
                                             const TensorOrder& operations) {
  cells_.resize(isa::tcgen05::kCells / isa::tcgen05::kStripLanes);
  if (later.op == isa::tcgen05::Op::kAllocate) {
    for_each_cell(event.writes, [](Cell& cell, unsigned /*column*/) { cell = {}; });
    return {};
  }
  std::vector<TensorHazard> hazards;
  // Neighbouring cells mostly have the same history.
  Cell judged;
  const auto judge = [&](const TensorUse& earlier, TensorUse& last, bool earlier_writes, bool writes, unsigned column) {
    if (!earlier.mark || is_same_use(earlier, last)) return;
    last = earlier;
    judge_uses(earlier, later, order, operations, [&](TensorHazard::Cause cause) {
      const auto same = [&](const TensorHazard& known) {
        return known.cause == cause && known.earlier.mark.site == earlier.mark.site;
      };
      if (std::ranges::none_of(hazards, same))
        hazards.push_back({cause, earlier, later, earlier_writes, writes, column});
    });
  };
  for_each_cell(event.reads, [&](Cell& cell, unsigned column) {
    judge(cell.write, judged.write, true, false, column);
    const auto slot =
        std::ranges::find(cell.reads, later.mark.queue, [](const TensorUse& read) { return read.mark.queue; });
    (slot != cell.reads.end() ? *slot : cell.reads.emplace_back()) = later;
  });
  for_each_cell(event.writes, [&](Cell& cell, unsigned column) {
    judge(cell.write, judged.write, true, true, column);
    if (judged.reads.size() < cell.reads.size()) judged.reads.resize(cell.reads.size());
    for (unsigned slot = 0; slot < cell.reads.size(); ++slot)
      judge(cell.reads[slot], judged.reads[slot], false, true, column);
    cell.write = later;
    cell.reads.clear();
  });
  return hazards;
}

}  // namespace margay::check::pipelines

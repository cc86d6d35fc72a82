#include "check/races/shadow.h"

namespace margay::check::races {

Shadow::Shadow(std::uint64_t bytes)
    : count_((bytes + kCellBytes - 1) / kCellBytes), cells_(count_, Pages::kHuge), layers_(count_) {}

Shadow::~Shadow() {
  for (std::uint64_t cell = 0; has_overflows_ && cell < count_; ++cell) {
    if (cells_[cell].has_overflow()) cells_[cell].clear();
  }
}

// For writing, which spares a second trip to another core's cache. To a processor without that it is no instruction.
[[gnu::target("prfchw")]] void Shadow::prefetch(const Footprint& scattered) const {
  const WordRecord* const words = has_rows_.load(std::memory_order_relaxed) ? layers_.row(0, 0).data() : nullptr;
  for (const unsigned lane : Lanes(exec::run_starts(scattered.lanes, scattered.adjoining))) {
    __builtin_prefetch(&cells_[scattered.offsets[lane] / kCellBytes], 1);
    if (words != nullptr) __builtin_prefetch(words + (scattered.offsets[lane] / kWordBytes), 1);
  }
}

template <class Visit>
void Shadow::for_each_cell(const Record& stamp, const Footprint& footprint, Visit visit) {
  const bool is_scattered = footprint.pattern == exec::Pattern::kScattered;
  if (is_scattered) prefetch(footprint);
  split(stamp, footprint, [&](std::uint64_t number, const Record& piece) {
    ShadowCell& cell = cells_[number];
    // Taking a lock stalls until its cache line comes, and the next warp most likely wants one of the next cells.
    if (!is_scattered) __builtin_prefetch(&cell + 4, 1);
    const Lock lock(cell.lock);
    visit(cell, piece, CellPlace{layers_, number});
    if (cell.has_overflow()) set_once(has_overflows_);
    if (cell.has_rows()) set_once(has_rows_);
  });
}

void Shadow::access(const Record& stamp, const Footprint& footprint, const Accessor& accessor) {
  for_each_cell(stamp, footprint,
                [&](ShadowCell& cell, const Record& piece, CellPlace place) { cell.access(piece, accessor, place); });
}

void Shadow::check(const Record& stamp, const Footprint& footprint, const Accessor& accessor) {
  for_each_cell(stamp, footprint, [&](const ShadowCell& cell, const Record& piece, CellPlace place) {
    cell.check(piece, accessor, place);
  });
}

void Shadow::remember(const Record& stamp, const Footprint& footprint, const HistoryContext& context) {
  for_each_cell(stamp, footprint,
                [&](ShadowCell& cell, const Record& piece, CellPlace place) { cell.remember(piece, context, place); });
}

}  // namespace margay::check::races

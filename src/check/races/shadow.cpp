#include "check/races/shadow.h"

#include <sys/mman.h>

#include <new>

namespace margay::check::races {
namespace {

// As for the allocations themselves: below this a mapping costs more than clearing heap memory.
constexpr std::uint64_t kFewestMappedCells = (64 << 10) / sizeof(ShadowCell);
constexpr std::uint64_t kHugePageBytes = 2 << 20;

}  // namespace

Shadow::Shadow(std::uint64_t bytes) : count_((bytes + kCellBytes - 1) / kCellBytes) {
  if (count_ < kFewestMappedCells) {
    cells_ = new ShadowCell[count_]();
    return;
  }
  const std::uint64_t size = count_ * sizeof(ShadowCell);
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  if (size >= kHugePageBytes) madvise(start, size, MADV_HUGEPAGE);
  cells_ = static_cast<ShadowCell*>(start);
}

Shadow::~Shadow() {
  if (count_ < kFewestMappedCells) {
    delete[] cells_;
    return;
  }
  for (std::uint64_t cell = 0; has_overflows_ && cell < count_; ++cell) {
    if (cells_[cell].has_overflow()) cells_[cell].clear();
  }
  munmap(cells_, count_ * sizeof(ShadowCell));
}

template <class Visit>
void Shadow::for_each_cell(const Record& stamp, const Footprint& footprint, Visit visit) {
  if (footprint.pattern == exec::Pattern::kScattered) {
    for (const unsigned lane : Lanes(footprint.lanes))
      __builtin_prefetch(&cells_[footprint.offsets[lane] / kCellBytes], 1);
  }
  split(stamp, footprint, [&](std::uint64_t number, const Record& piece) {
    ShadowCell& cell = cells_[number];
    // Taking a lock stalls until its cache line comes, and the next warp most likely wants one of the next cells.
    __builtin_prefetch(&cell + 4, 1);
    const Lock lock(cell.lock);
    visit(cell, piece, number * kCellBytes);
    if (cell.has_overflow() && !has_overflows_.load(std::memory_order_relaxed)) has_overflows_ = true;
  });
}

void Shadow::access(const Record& stamp, const Footprint& footprint, const Accessor& accessor) {
  for_each_cell(stamp, footprint, [&](ShadowCell& cell, const Record& piece, std::uint64_t start) {
    cell.access(piece, accessor, start);
  });
}

void Shadow::check(const Record& stamp, const Footprint& footprint, const Accessor& accessor) {
  for_each_cell(stamp, footprint, [&](const ShadowCell& cell, const Record& piece, std::uint64_t start) {
    cell.check(piece, accessor, start);
  });
}

void Shadow::remember(const Record& stamp, const Footprint& footprint, const HistoryContext& context) {
  for_each_cell(stamp, footprint,
                [&](ShadowCell& cell, const Record& piece, std::uint64_t) { cell.remember(piece, context); });
}

}  // namespace margay::check::races

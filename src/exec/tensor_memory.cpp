#include "exec/tensor_memory.h"

#include <fmt/core.h>

#include <algorithm>

namespace margay::exec {

void TensorMemory::start() {
  allocations_.clear();
  freed_.clear();
  relinquished_at.reset();
  request.reset();
  uncommitted.reset();
}

unsigned TensorMemory::columns_held() const {
  unsigned held = 0;
  for (const Allocation& allocation : allocations_) held += allocation.columns;
  return held;
}

const TensorMemory::Allocation* TensorMemory::allocation_at(unsigned column) const {
  const auto found = std::ranges::find_if(allocations_, [&](const Allocation& each) { return each.holds(column); });
  return found != allocations_.end() ? &*found : nullptr;
}

const TensorMemory::Allocation* TensorMemory::freed_at(unsigned column) const {
  const auto found =
      std::find_if(freed_.rbegin(), freed_.rend(), [&](const Allocation& each) { return each.holds(column); });
  return found != freed_.rend() ? &*found : nullptr;
}

std::optional<unsigned> TensorMemory::find_room(unsigned columns, bool from_top) const {
  const unsigned last = isa::tcgen05::kColumns - columns;
  for (unsigned step = 0; step <= last; step += isa::tcgen05::kFewestColumns) {
    const unsigned first = from_top ? last - step : step;
    const auto overlaps = [&](const Allocation& each) {
      return each.first_column < first + columns && first < each.end_column();
    };
    if (std::ranges::none_of(allocations_, overlaps)) return first;
  }
  return std::nullopt;
}

void TensorMemory::allocate(const Allocation& allocation) {
  cells_.reserve(isa::tcgen05::kCells * sizeof(std::uint32_t));
  allocations_.insert(std::ranges::upper_bound(allocations_, allocation.first_column, {}, &Allocation::first_column),
                      allocation);
}

void TensorMemory::free(const Allocation& range) {
  std::vector<Allocation> left;
  for (const Allocation& each : allocations_) {
    const auto keep = [&](unsigned first, unsigned end) {
      if (first < end) left.push_back({first, end - first, each.place, each.thread});
    };
    keep(each.first_column, std::min(each.end_column(), range.first_column));
    keep(std::max(each.first_column, range.end_column()), each.end_column());
  }
  allocations_ = std::move(left);
  std::erase_if(freed_, [&](const Allocation& each) { return each.first_column == range.first_column; });
  freed_.push_back(range);
}

std::string name_columns(unsigned first, unsigned count) {
  return count == 1 ? fmt::format("column {}", first) : fmt::format("columns {} to {}", first, first + count - 1);
}

}  // namespace margay::exec

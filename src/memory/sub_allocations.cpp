#include "memory/sub_allocations.h"

#include <algorithm>

#include "memory/address_space.h"
#include "memory/permissions.h"

namespace margay::memory {
namespace {

SpanPtr make_span(std::shared_ptr<const Pool> pool, std::optional<SubAllocation> block = std::nullopt) {
  return std::make_shared<const Span>(Span{std::move(pool), std::move(block)});
}

SubAllocation freed_here(SubAllocation block) {
  block.freed = hostcode::Stack::capture();
  block.leftovers = nullptr;
  return block;
}

}  // namespace

void SubAllocations::add_pool(Pool pool) {
  const Address begin = pool.address;
  const Address end = begin + pool.size;
  const Lock lock(mutex_);
  in_use_ = true;
  const PoolLayout::Range* const holder = layout_.find(begin);
  if (holder != nullptr && holder->value->live_block() != nullptr && holder->end >= end) pool.outer = holder->value;
  const bool nested = pool.outer != nullptr;
  const PoolLayout before = layout_;
  layout_.assign(begin, end, make_span(std::make_shared<const Pool>(std::move(pool))));
  if (nested) return;
  before.for_each(begin, end, [&](const PoolLayout::Range& kept) {
    mutex_.assert_held();
    if (kept.value->block) layout_.assign(kept.begin, kept.end, kept.value);
  });
}

void SubAllocations::free_all(Address address, std::uint64_t size) {
  const Lock lock(mutex_);
  end_blocks(address, address + size);
  empty_blocks_.erase(empty_blocks_.lower_bound(address), empty_blocks_.lower_bound(address + size));
}

void SubAllocations::remove_pool(Address address, std::uint64_t size) {
  const Lock lock(mutex_);
  const PoolLayout::Range* const first = layout_.find(address);
  const Pool* const pool = first != nullptr ? first->value->pool.get() : nullptr;
  // If an outer block has been freed it took this pool with it, and the range is the outer pool's.
  if (pool != nullptr && pool->outer && pool->address == address && pool->size == size) {
    layout_.assign(address, address + size, pool->outer);
  } else if (pool == nullptr || (pool->address >= address && pool->address + pool->size <= address + size)) {
    layout_.erase(address, address + size);
  }
}

void SubAllocations::erase(Address address, std::uint64_t size) {
  const Lock lock(mutex_);
  layout_.erase(address, address + size);
}

bool SubAllocations::allocate(SubAllocation block) {
  block.made = hostcode::Stack::capture();
  const Address begin = block.address;
  const Address end = block.end();
  space_.permissions().forget(begin, block.size);
  const Lock lock(mutex_);
  if (block.size == 0) {
    if (begin) empty_blocks_.insert(begin);
    return true;
  }
  const PoolLayout::Range* const holder = layout_.find(begin);
  if (holder == nullptr) return false;
  std::shared_ptr<const Pool> pool = holder->value->pool;
  block.serial = ++blocks_made_;
  block.leftovers = take_over(begin, end);
  // Else a later touch of the outer block would unset what this one holds.
  if (pool->outer && pool->outer->block->leftovers) pool->outer->block->leftovers->keep();
  layout_.assign(begin, end, make_span(std::move(pool), std::move(block)));
  return true;
}

void SubAllocations::free(Address address) {
  Lock lock(mutex_);
  if (empty_blocks_.extract(address)) return;
  if (const SpanPtr span = block_starting_at(address)) {
    layout_.assign(address, span->block->end(), make_span(span->pool, freed_here(*span->block)));
    return;
  }
  const PoolLayout::Range* const range = layout_.find(address);
  if (range == nullptr) return;
  const SpanPtr span = range->value;
  lock.unlock();
  for (Observer* observer : space_.observers()) observer->on_bad_pool_free(address, *span);
}

bool SubAllocations::resize(Address address, std::uint64_t size) {
  const Lock lock(mutex_);
  const SpanPtr span = block_starting_at(address);
  if (!span) return false;
  SubAllocation block = *span->block;
  if (block.leftovers) block.leftovers->keep();
  if (size < block.size) layout_.assign(address + size, block.end(), make_span(span->pool, freed_here(block)));
  if (size > block.size) block.leftovers = take_over(block.end(), address + size);
  if (size == 0) empty_blocks_.insert(address);
  block.size = size;
  layout_.assign(address, address + size, make_span(span->pool, std::move(block)));
  return true;
}

bool SubAllocations::rename(Address address, std::string name) {
  const Lock lock(mutex_);
  const SpanPtr span = block_starting_at(address);
  if (!span) return false;
  SubAllocation block = *span->block;
  block.name = std::move(name);
  change(span, std::move(block));
  return true;
}

void SubAllocations::mark_initialized(Address address, std::uint64_t size) {
  layout().for_each(address, address + size, [](const PoolLayout::Range& range) {
    const SubAllocation* const block = range.value->live_block();
    if (block != nullptr && block->leftovers) block->leftovers->keep();
  });
  const AllocationPtr allocation = space_.find(address);
  if (!allocation || !allocation->contains(address, size)) return;
  for (Observer* observer : space_.observers())
    observer->on_marked_initialized(*allocation, address - allocation->address, size);
}

PoolLayout SubAllocations::layout() const {
  const Lock lock(mutex_);
  return layout_;
}

SpanPtr SubAllocations::block_starting_at(Address address) const {
  const PoolLayout::Range* const range = layout_.find(address);
  for (SpanPtr span = range != nullptr ? range->value : nullptr; span; span = span->pool->outer) {
    if (span->live_block() != nullptr && span->block->address == address) return span;
  }
  return nullptr;
}

void SubAllocations::change(const SpanPtr& span, SubAllocation block) {
  const SpanPtr changed = make_span(span->pool, std::move(block));
  layout_.for_each(span->block->address, span->block->end(), [&](const PoolLayout::Range& range) {
    mutex_.assert_held();
    if (range.value == span) layout_.assign(range.begin, range.end, changed);
  });
}

void SubAllocations::end_blocks(Address begin, Address end) {
  layout_.for_each(begin, end, [&](const PoolLayout::Range& range) {
    mutex_.assert_held();
    if (const SubAllocation* block = range.value->live_block()) change(range.value, freed_here(*block));
  });
}

std::shared_ptr<Leftovers> SubAllocations::take_over(Address begin, Address end) {
  end_blocks(begin, end);
  std::shared_ptr<Leftovers> leftovers;
  layout_.for_each(begin, end, [&](const PoolLayout::Range& range) {
    if (!range.value->block) return;
    if (!leftovers) leftovers = std::make_shared<Leftovers>();
    leftovers->ranges.emplace_back(std::max(range.begin, begin), std::min(range.end, end));
  });
  return leftovers;
}

}  // namespace margay::memory

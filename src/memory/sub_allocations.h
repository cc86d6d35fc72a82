// Blocks that the program's own allocator hands out of a pool: NVTX's memory API, margay_pool.h and frameworks feed
// them.
//
// A pool frees a block as soon as the last work on it is submitted, and relies on stream order for the rest. So work is
// judged by the layout as it stood at its submission, however late it runs. Only checkers look; the bytes stay where
// they are, and an access outside a block still reaches them, as on a GPU. Safe to call from any thread.
#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "hostcode/stack.h"
#include "memory/range_map.h"

namespace margay::memory {

class AddressSpace;
struct Span;
using SpanPtr = std::shared_ptr<const Span>;

struct Pool {
  Address address;
  std::uint64_t size = 0;
  // Whether every pointer into it was derived from one block's, as a tensor's is. If not, the program may also add
  // offsets to the pool's own address.
  bool blocks_only = false;
  SpanPtr outer;  // the block of another pool that holds this one, if any; add_pool sets it
};

// The parts of a block that still hold an earlier block's data. They count as unset from the moment when work first
// touches the block, which is the first moment when the earlier block's work must have ended.
struct Leftovers {
  std::vector<std::pair<Address, Address>> ranges;
  std::once_flag settled;

  // Their contents are to count as they are.
  void keep() {
    std::call_once(settled, [] {});
  }
};

struct SubAllocation {
  Address address;
  std::uint64_t size = 0;
  std::optional<std::uintptr_t> stream;  // the handle of the one that it was allocated for, if that is known
  std::string name;

  // SubAllocations sets these.
  std::uint64_t serial = 0;
  hostcode::Stack made;
  std::optional<hostcode::Stack> freed;
  std::shared_ptr<Leftovers> leftovers;  // null if there are none

  Address end() const { return address + size; }
  bool contains(Address start, std::uint64_t length) const {
    return start - address <= size && length <= size - (start - address);
  }
};

// Part of a pool: a live block, what remains of a freed one, or bytes that were never handed out.
struct Span {
  std::shared_ptr<const Pool> pool;
  std::optional<SubAllocation> block;

  const SubAllocation* live_block() const { return block && !block->freed ? &*block : nullptr; }
};

using PoolLayout = RangeMap<SpanPtr>;

class SubAllocations {
 public:
  explicit SubAllocations(AddressSpace& space) : space_(space) {}

  // From now on only its blocks may be accessed. It may lie in a live block of another pool, or extend a pool that is
  // there. It ends with the allocation that holds it.
  void add_pool(Pool pool);
  // Frees all the blocks in a range.
  void free_all(Address address, std::uint64_t size);
  // Undoes add_pool.
  void remove_pool(Address address, std::uint64_t size);
  // Forgets all the pools in a range.
  void erase(Address address, std::uint64_t size);

  // Frees any live block that it overlaps. False if it starts in no pool.
  bool allocate(SubAllocation block);
  // Observers hear of an address that is in a pool but starts no live block.
  void free(Address address);
  // These do nothing, and return false, unless a live block starts at `address`.
  bool resize(Address address, std::uint64_t size);
  bool rename(Address address, std::string name);

  // Something that margay cannot see has written the range, which need not be in a pool.
  void mark_initialized(Address address, std::uint64_t size);

  PoolLayout layout() const;
  // Takes no lock.
  bool in_use() const { return in_use_.load(std::memory_order_relaxed); }

 private:
  SpanPtr block_starting_at(Address address) const MARGAY_REQUIRES(mutex_);
  void end_blocks(Address begin, Address end) MARGAY_REQUIRES(mutex_);
  // Ends the live blocks in the range, and lists the parts of it that were ever handed out.
  std::shared_ptr<Leftovers> take_over(Address begin, Address end) MARGAY_REQUIRES(mutex_);
  // Gives what `span` has of the layout to `block`.
  void change(const SpanPtr& span, SubAllocation block) MARGAY_REQUIRES(mutex_);

  AddressSpace& space_;
  std::atomic<bool> in_use_ = false;
  mutable Mutex mutex_;
  PoolLayout layout_ MARGAY_GUARDED_BY(mutex_);
  std::multiset<Address> empty_blocks_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t blocks_made_ MARGAY_GUARDED_BY(mutex_) = 0;
};

}  // namespace margay::memory

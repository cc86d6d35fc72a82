// One worker's memory of which allocation each instruction touched last. It takes no lock when it hits, and keeps
// the allocations that it names alive, so a concurrent free cannot unmap bytes under a running warp.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "memory/address_space.h"

namespace margay::memory {

class TranslationCache {
 public:
  struct Entry {
    std::uint64_t address = 0;
    std::uint64_t reach = 0;
    std::byte* bytes = nullptr;
    Allocation* allocation = nullptr;
    std::uint64_t writable_reach = 0;

    bool covers(std::uint64_t start, std::uint64_t length) const {
      return start - address < reach && length <= reach - (start - address);
    }
  };

  explicit TranslationCache(const AddressSpace& space) : space_(space) {}

  // The entry whose allocation covers the range, or null. `hint` tells instructions apart.
  const Entry* find(std::size_t hint, std::uint64_t start, std::uint64_t length) {
    const Entry& entry = entries_[hint % kEntries];
    return entry.covers(start, length) ? &entry : refill(hint % kEntries, start, length);
  }

  // The allocation that covers the range, if it is a small block of this device's heap that find() has met. This is
  // quicker where each lane has an object of its own.
  const Allocation* find_small(std::uint64_t start, std::uint64_t length) const {
    const Allocation* const small = small_.empty() ? nullptr : small_[place_of_small(start)].get();
    if (small == nullptr || small->kind != Kind::kHeap || small->released || small->device != device_) return nullptr;
    const std::uint64_t offset = start - small->address.value();
    return offset < small->reach && length <= small->reach - offset ? small : nullptr;
  }

  // Compiled code reads entries of its own, by number.
  static constexpr std::size_t kSlots = 128;
  const Entry* slots() const { return &entries_[kEntries]; }
  // Makes a slot name the allocation at `address`. Returns whether there is one, and the slot did not name it before.
  bool point_slot(std::size_t slot, std::uint64_t address) {
    return !slots()[slot].covers(address, 1) && refill(kEntries + slot, address, 1) != nullptr;
  }

  // From now on, finds only what the kernels of `device` may use. In an exact address space it finds all, so that a
  // checker can report the access and let it happen.
  void serve(int device) {
    if (std::exchange(device_, device) != device) forget_released();
  }

  // Forgets released allocations. Called wherever a free could have been ordered before the next access.
  void refresh() {
    if (space_.generation() != generation_) forget_released();
  }

 private:
  // More than the global accesses in a typical inner loop.
  static constexpr std::size_t kEntries = 64;

  // A prime, since allocations are evenly spaced. With the limit on their size, at most 32 MB are kept alive.
  static constexpr std::size_t kSmallAllocations = 8191;
  static constexpr std::uint64_t kSmallBytes = 4096;

  static std::size_t place_of_small(std::uint64_t address) { return address / kSmallBytes % kSmallAllocations; }
  const Entry* refill(std::size_t index, std::uint64_t start, std::uint64_t length);
  void keep_small(AllocationPtr& place, AllocationPtr allocation);
  void forget_released();
  bool may_use(const Allocation& allocation) const;

  const AddressSpace& space_;
  std::uint64_t generation_ = 0;
  int device_ = 0;
  std::array<Entry, kEntries + kSlots> entries_;
  std::array<AllocationPtr, kEntries + kSlots> owners_;  // null for an entry that `small_` keeps alive
  // By address, for an instruction that goes from one object on the heap to the next.
  std::vector<AllocationPtr> small_;
};

}  // namespace margay::memory

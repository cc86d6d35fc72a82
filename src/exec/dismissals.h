// One worker's memory of which observers have no use for an instruction's further accesses to one object. What most
// checkers ask of an access has the same answer for the whole launch, and a call that does nothing costs as much as a
// check.
#pragma once

#include <array>
#include <atomic>

#include "exec/launch.h"
#include "exec/observer.h"

namespace margay::exec {

class Dismissals {
 public:
  // The accesses that are taken to be alike.
  struct Key {
    // `object` tells apart the allocations and the variables that one instruction may reach.
    static Key of(const Access& access, std::uint64_t object, GridId grid) {
      return {reinterpret_cast<std::uintptr_t>(access.instruction) + static_cast<unsigned>(access.kind), object, grid,
              revocations_.load(std::memory_order_acquire)};
    }
    bool operator==(const Key&) const = default;

    std::uintptr_t instruction_and_kind = 0;
    std::uint64_t object = 0;
    GridId grid{};
    std::uint32_t revocations = 0;
  };

  // A bit for each observer.
  [[gnu::always_inline]] std::uint32_t of(const Key& key) const {
    const Entry& entry = entries_[slot_of(key)];
    return entry.key == key ? entry.observers : 0;
  }

  [[gnu::noinline]] void add(const Key& key, std::uint32_t observers) {
    entries_[slot_of(key)] = {key, of(key) | observers};
  }

  // For an observer whose reason no longer holds. All of them then see all accesses again, on every worker.
  static void revoke_all() { revocations_.fetch_add(1, std::memory_order_release); }

 private:
  struct Entry {
    Key key;
    std::uint32_t observers = 0;
  };

  // Many times the pairs of an access and its object in most inner loops.
  static constexpr std::size_t kEntries = 4096;
  // A prime, since allocations are evenly spaced.
  static constexpr std::uint64_t kSpread = 0x9e3779b1;

  static std::size_t slot_of(const Key& key) {
    return ((key.instruction_and_kind / sizeof(program::Instruction)) + ((key.object * kSpread) >> 32)) % kEntries;
  }

  alignas(64) static inline std::atomic<std::uint32_t> revocations_ = 0;
  std::array<Entry, kEntries> entries_;
};

}  // namespace margay::exec

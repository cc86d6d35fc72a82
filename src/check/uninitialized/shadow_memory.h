// Which bytes of one range of memory are defined.
//
// A byte of state for each byte, in pages that stay untouched until needed, and a count that lets a range with nothing
// undefined be passed over at once. Workers may use different bytes at the same time.
#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/lanes.h"
#include "base/mutex.h"
#include "check/uninitialized/taint.h"
#include "exec/local_states.h"

namespace margay::check {

class ShadowMemory {
 public:
  ShadowMemory() = default;
  // Calls `on_first_undefined` whenever set() makes all_defined() false.
  explicit ShadowMemory(void (*on_first_undefined)()) : on_first_undefined_(on_first_undefined) {}

  // Makes all of `size` bytes defined, or unset.
  void reset(std::uint64_t size, bool defined);
  // In place of reset: keeps its states in `bytes`, which start as zeros and which other shadows may share.
  void borrow(std::byte* bytes, std::uint64_t size);
  // Keeps what it knows. The new bytes are defined.
  void grow(std::uint64_t size);

  std::uint64_t size() const { return size_; }
  bool all_defined() const { return undefined_.load(std::memory_order_acquire) <= 0; }
  bool may_hold_taints() const { return !all_defined() && taints_.load(std::memory_order_acquire) != nullptr; }

  bool is_defined(std::uint64_t offset, std::uint64_t length) const {
    return all_defined() || are_defined(offset, length);
  }
  Taint at(std::uint64_t offset) const;
  // One for each origin of the computed values that the range holds.
  std::vector<Taint> computed_values(std::uint64_t offset, std::uint64_t length) const;

  // Returns how many bytes were undefined, for count_defined: counting once for a whole warp spares the cache line.
  std::uint64_t define_uncounted(std::uint64_t offset, std::uint64_t length);
  void count_defined(std::uint64_t bytes) {
    if (bytes > 0) undefined_.fetch_sub(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
  }
  void define(std::uint64_t offset, std::uint64_t length);
  // For `length` bytes within one word of local memory, in each of `lanes`. `offset` is lane 0's.
  bool is_defined_in_lanes(std::uint64_t offset, unsigned length, LaneMask lanes) const;
  void define_in_lanes(std::uint64_t offset, unsigned length, LaneMask lanes);
  // Of a shadow that was reset to no bytes and has grown, for exec::LocalStates. Whoever defines bytes through this
  // leaves the count too high, which costs only time.
  std::uint8_t* states() const { return states_; }

  void set(std::uint64_t offset, std::uint64_t length, Taint taint);

 private:
  enum State : std::uint8_t { kUnset = 0, kDefined = exec::LocalStates::kSet, kTainted = 2 };
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  bool are_defined(std::uint64_t offset, std::uint64_t length) const;
  void materialize();
  Taint* taints();

  void (*on_first_undefined_)() = nullptr;
  std::uint64_t size_ = 0;
  std::uint64_t capacity_ = 0;
  std::atomic<std::int64_t> undefined_ = 0;
  // False while everything is defined and `states_` has not been told.
  std::atomic<bool> materialized_ = false;
  std::uint8_t* states_ = nullptr;
  std::unique_ptr<std::uint8_t, Free> state_storage_;  // null if the states are borrowed
  std::unique_ptr<Taint, Free> taint_storage_;
  std::atomic<Taint*> taints_ = nullptr;
  Mutex mutex_;  // for making the two arrays while workers run
};

}  // namespace margay::check

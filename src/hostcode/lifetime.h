// Learns when a range of the host's own memory stops being the program's.
//
// On the heap, or in a mapping, that is when free, realloc or munmap takes it. Their calls are intercepted from the
// first Lifetime on, so a program that needs none pays nothing. On the stack it is when the function that owns the
// range has returned, which only that thread can tell, by looking.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/address.h"
#include "hostcode/activations.h"
#include "hostcode/stack.h"

namespace margay::hostcode {

class Lifetime {
 public:
  enum class End : std::uint8_t { kNotYet, kFreed, kUnmapped, kReturned };

  Lifetime(Address start, std::uint64_t size);
  ~Lifetime();
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  // False if its end would go unnoticed, as with an allocator that does not tell the sizes of its blocks.
  bool is_watched() const { return is_watched_; }
  // On the heap or in a mapping. Cheap.
  End release() const { return release_.load(std::memory_order_acquire); }
  // The same, or else kReturned.
  End end() const;
  // Once it has been released, the call that did it.
  Stack released_at() const { return released_at_; }

 private:
  friend class Releases;

  Address start_;
  std::uint64_t size_;
  bool is_watched_ = true;
  std::optional<Activation> owner_;
  std::uintptr_t outermost_ = 0;  // tells the owner's stack from those of other threads and coroutines
  std::atomic<End> release_ = End::kNotYet;
  Stack released_at_;
};

}  // namespace margay::hostcode

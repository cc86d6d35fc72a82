// Where a sector would be found. Both caches are rough: they exist to tell data that is reused from data that is not.
// They see guest addresses, and L2 sees a grid's blocks in the order of their ranks, so that runs agree.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "card/card.h"

namespace margay::profile {

inline constexpr std::uint64_t kSpread = 0x9e3779b97f4a7c15;

// Holds what one block has loaded. Each worker has one, which its blocks share without seeing each other's lines.
class L1Cache {
 public:
  // Returns those of the line's sectors that were not there; they are now. `block` is any number that no other has.
  unsigned load(std::uint64_t line, unsigned sectors, std::uint64_t block) {
    const std::uint64_t rotation = ((line >> kSlotBits) * kSpread) >> (64 - kSlotBits);
    const std::uint64_t tag = (line + (block * kSpread)) << kSectorBits;
    std::uint64_t& slot = slots_[(line + rotation) % slots_.size()];
    if ((slot ^ tag) >> kSectorBits != 0) slot = tag;
    const unsigned missing = sectors & ~slot;
    slot |= sectors;
    return missing;
  }

 private:
  // Twice an H100's lines, since a line here has only one place to go.
  static constexpr unsigned kSlotBits = 12;
  static constexpr unsigned kSectorBits = 4;

  std::array<std::uint64_t, 1 << kSlotBits> slots_ = {};
};

struct L2Transaction {
  std::uint64_t segment : 60;  // of 64 bytes
  bool reads : 1;              // so does a write of part of a sector
  bool writes : 1;
  bool is_random : 1;
};

struct DramTraffic {
  double transactions = 0;
  double at_random = 0;  // of those
};

// Follows a sample of the segments, in a cache that is smaller by as much. Any thread may use it.
class L2Cache {
 public:
  static constexpr unsigned kSampling = 32;

  // Before the first grid runs. Later calls change nothing.
  void set_size(std::uint64_t bytes);

  static bool is_sampled(std::uint64_t segment) { return (segment * kSpread) >> 59 == 0; }

  // Adds what they would ask of DRAM if the cache had begun empty.
  void pass(std::span<const L2Transaction> sampled, DramTraffic& traffic);
  // How much of that is real. A program whose data all fits finds it there, left by the copies that wrote it.
  double cold_share() const;
  // Memory that has been freed no longer crowds out the rest.
  void forget(std::uint64_t bytes);
  // The share of its accesses that miss, for a program that goes over so many bytes again and again.
  double miss_share(double bytes) const;

 private:
  static constexpr unsigned kWays = 8;

  struct Way {
    std::uint64_t segment : 63 = 0;
    bool is_dirty : 1 = false;
  };

  double bytes_ = 0;
  mutable Mutex mutex_;
  std::vector<std::array<Way, kWays>> sets_ MARGAY_GUARDED_BY(mutex_);  // newest first
  std::uint64_t fills_ MARGAY_GUARDED_BY(mutex_) = 0;
};

}  // namespace margay::profile

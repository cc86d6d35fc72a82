// Numbers the places in the code, so that a record names one in three bytes, and knows what kind of place each is.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <mutex>

#include "base/lazy.h"
#include "exec/warp.h"

namespace margay::check::races {

// What takes a look at the source frames or the loops, and so is worked out only when it is needed.
struct SiteTraits {
  bool in_library = false;         // in CUB, Thrust, libcu++ or cooperative groups, and not merely in an intrinsic
  bool in_library_kernel = false;  // the kernel is CUB's or Thrust's, though the place may be a functor of the user's
  program::SourceFrame user_frame;
  bool has_lines = false;
  bool polls = false;  // in a loop that waits for another thread
};

struct AccessSite {
  std::uint32_t id = 0;
  program::CodePlace place;
  bool result_is_used = false;  // of an atomic

  const SiteTraits& traits() const;

  Lazy<SiteTraits> lazy_traits;
};

class AccessSites {
 public:
  // Never has the id 0, which is for accesses that no instruction made.
  const AccessSite& intern(program::CodePlace place);
  const AccessSite& at(std::uint32_t id) const;

 private:
  mutable std::mutex mutex_;
  std::deque<AccessSite> sites_;
  std::map<program::CodePlace, const AccessSite*> by_place_;
};

// One worker's.
class SiteCache {
 public:
  struct Entry {
    program::CodePlace place;
    std::uint32_t id = 0;
    const AccessSite* site = nullptr;
  };

  explicit SiteCache(AccessSites& sites) : sites_(sites) {}

  const Entry& find(const exec::Warp& warp, const program::Instruction& instruction) {
    const exec::Frame& frame = warp.frame();
    const auto place = frame.caller == nullptr ? program::CodePlace{&instruction} : frame.place_of(instruction);
    const std::uintptr_t hash = (reinterpret_cast<std::uintptr_t>(&instruction) / sizeof instruction) +
                                (reinterpret_cast<std::uintptr_t>(place.caller) / sizeof place);
    Entry& entry = entries_[hash % entries_.size()];
    if (entry.place != place) [[unlikely]] {
      const AccessSite& site = sites_.intern(place);
      entry = {place, site.id, &site};
    }
    return entry;
  }

 private:
  // More than the instructions of most unrolled loops.
  static constexpr std::size_t kEntries = 4096;

  AccessSites& sites_;
  std::array<Entry, kEntries> entries_;
};

}  // namespace margay::check::races

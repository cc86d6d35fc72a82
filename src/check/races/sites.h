// Numbers the places in the code, so that a record names one in three bytes, and knows what kind of place each is.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>

#include "base/lazy.h"
#include "base/mutex.h"
#include "check/races/record.h"
#include "exec/warp.h"

namespace margay::check::races {

// What takes a look at the source frames or the loops, and so is worked out only when it is needed.
struct SiteTraits {
  bool in_library = false;         // in CUB, Thrust, libcu++ or cooperative groups, and not merely in an intrinsic
  bool in_library_kernel = false;  // the kernel is CUB's or Thrust's, though the place may be a functor of the user's
  bool has_user_frame = false;
  bool has_lines = false;
  bool polls = false;
};

class AccessSite {
 public:
  std::uint32_t id = 0;
  program::CodePlace place;
  Mode::Path path = Mode::Path::kOrdinary;
  bool result_is_used = false;  // of an atomic

  // What it has been seen to do.
  mutable std::atomic<bool> frees_lock = false;          // a volatile store to a word that its block took atomically
  mutable std::atomic<bool> accumulates = false;         // an atomic that does more than look or swap
  mutable std::atomic<bool> runs_after_trigger = false;  // once its block has let dependent grids start

  mutable std::atomic<bool> gets_words_back = false;  // a word that it changed has had its old value again
  mutable std::atomic<std::uint32_t> words_kept = 0;  // that it changed, and that were still so when the block ended

  const SiteTraits& traits() const {
    return traits_.get([this] { return find_traits(); });
  }
  // These remember the answers of value_uses.h.
  bool is_guess_for_swap() const;
  LaneMask lanes_using(Dim3 block_shape, unsigned warp) const;
  bool feeds(const AccessSite& collective) const;
  bool is_reused_after(const AccessSite& store) const;

 private:
  std::unique_ptr<SiteTraits> find_traits() const;

  Lazy<SiteTraits> traits_;
  Lazy<bool> is_guess_;
  mutable Mutex mutex_;
  mutable std::map<std::array<unsigned, 4>, LaneMask> lanes_using_ MARGAY_GUARDED_BY(mutex_);
  mutable std::map<std::uint32_t, bool> by_other_site_ MARGAY_GUARDED_BY(mutex_);
};

class AccessSites {
 public:
  // Never has the id 0, which is for accesses that no instruction made.
  const AccessSite& intern(program::CodePlace place);
  const AccessSite& at(std::uint32_t id) const;

 private:
  mutable Mutex mutex_;
  std::deque<AccessSite> sites_ MARGAY_GUARDED_BY(mutex_);
  std::map<program::CodePlace, const AccessSite*> by_place_ MARGAY_GUARDED_BY(mutex_);
};

// One worker's.
class SiteCache {
 public:
  struct Entry {
    program::CodePlace place;
    std::uint32_t id = 0;
    Mode::Path path = Mode::Path::kOrdinary;
    const AccessSite* site = nullptr;
  };

  explicit SiteCache(AccessSites& sites) : sites_(sites) {}

  const Entry& find(const exec::Warp& warp, const program::Instruction& instruction) {
    const exec::Frame& frame = warp.frame();
    const auto place = frame.caller == nullptr ? program::CodePlace{&instruction} : frame.place_of(instruction);
    const std::uintptr_t hash = (reinterpret_cast<std::uintptr_t>(&instruction) / sizeof instruction) +
                                (reinterpret_cast<std::uintptr_t>(place.caller) / sizeof place * kCallerSpread);
    Entry& entry = entries_[hash % entries_.size()];
    if (entry.place != place) [[unlikely]] {
      const AccessSite& site = sites_.intern(place);
      entry = {place, site.id, site.path, &site};
    }
    return entry;
  }

 private:
  // More than the instructions of most unrolled loops.
  static constexpr std::size_t kEntries = 4096;
  // Longer than most functions that are called from many places.
  static constexpr std::size_t kCallerSpread = 211;

  AccessSites& sites_;
  std::array<Entry, kEntries> entries_;
};

}  // namespace margay::check::races

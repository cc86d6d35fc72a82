// Checks a lock's holders in the order in which they did not come.
//
// A holder that lacks the fence after taking a lock harms nobody while it comes first, nor one that lacks the fence
// before freeing it while it comes last. So when a thread frees a lock, its accesses are compared with the previous
// holder's as if the two had changed places.
//
// A lock is known by what is done to it: a polling atomic changes the word, and the same thread later puts the old
// value back. Two holders could have changed places if both found the same value, and the second had not heard of the
// first. An atomic that has changed thousands of words for good, as in a hash table, is taken to be no lock's.
#pragma once

#include <unordered_map>

#include "base/mutex.h"
#include "check/races/accessor.h"
#include "check/races/sites.h"
#include "exec/warp.h"

namespace margay::check::races {

// One thread's time with a lock.
struct CriticalSection {
  struct Touch {
    Record stamp;  // `lanes` has its one lane
    const std::byte* bytes = nullptr;
    std::uint32_t width = 0;
    Address allocation;  // null for shared memory
    std::uint64_t offset = 0;
    // How far the fences before and after it reach, within the section.
    std::optional<Reach> acquired;
    std::optional<Reach> released;
  };

  const std::byte* lock = nullptr;
  std::uint64_t free_value = 0;
  Record stamp{};  // of the atomic that took it
  Serial cluster = 0;
  const AccessSite* site = nullptr;
  std::optional<Reach> acquired;
  bool could_have_come_first = false;
  std::vector<Touch> touches;
};

// The latest complete section of each lock.
class LockHistory {
 public:
  std::optional<CriticalSection> latest(const std::byte* lock) const;
  void keep(CriticalSection section, Serial floor);

 private:
  mutable Mutex mutex_;
  std::unordered_map<const std::byte*, CriticalSection> latest_ MARGAY_GUARDED_BY(mutex_);
  Serial newest_ MARGAY_GUARDED_BY(mutex_) = 0;
};

// The sections that one block's threads are in.
class HeldLocks {
 public:
  // The previous holder's access, and the present one's.
  using Clash = std::pair<CriticalSection::Touch, CriticalSection::Touch>;

  bool empty() const { return held_.empty(); }
  // When the block has ended.
  void abandon();
  static bool may_take_one(const AccessSite& atomic);

  void on_plain_access(const BlockOrder& order, const exec::Access& access, const Record& stamp);
  void on_fence(const BlockOrder& order, unsigned warp, LaneMask lanes, const isa::MemoryForm& fence);
  // Before it acquires or releases anything. `taker` is its site, if it is an atomic that may be taking a lock.
  std::vector<Clash> on_strong_write(const exec::Warp& warp, const exec::Access& access, const Record& stamp,
                                     const AccessSite* taker, const BlockOrder& order, const Accessor& accessor,
                                     LockHistory& history);

 private:
  // Calls `visit(section, lanes)` for each section that some of the lanes act in.
  template <class Visit>
  void for_each_section(const BlockOrder& order, unsigned warp, LaneMask lanes, Visit visit);

  std::unordered_map<unsigned, CriticalSection> held_;  // by thread
};

}  // namespace margay::check::races

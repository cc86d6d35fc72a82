// What one grid has written to global memory, for the rules that reach across clusters: an ordinary write needs a proxy
// fence before a bulk copy reads it, a changed tensor map needs a release and an acquire before it is used, and a bulk
// store needs a full wait before anything uses its bytes.
//
// There is no order between clusters here. A fence or a wait counts if it has run by the time of the use, in the
// cluster where it belongs, so what is reported is missing under any schedule.
#pragma once

#include <atomic>
#include <map>
#include <unordered_map>

#include "base/mutex.h"
#include "check/reporter.h"
#include "exec/cluster.h"

namespace margay::check::pipelines {

class GlobalWrites {
 public:
  explicit GlobalWrites(Reporter& reporter) : reporter_(reporter) {}

  void on_access(const exec::Warp& warp, const exec::Access& access);
  void on_proxy_fence(const exec::Warp& warp, const program::Instruction& fence, LaneMask lanes);
  void commit(const exec::Warp& warp, LaneMask lanes);
  // Not for wait_group.read.
  void wait(const exec::Warp& warp, LaneMask lanes, std::uint64_t left_pending);

 private:
  // Counts the grid's fences.
  using Tick = std::uint64_t;

  struct Fences {
    Tick async = 0;
    Tick map_release = 0;
    std::map<std::uint64_t, Tick> map_acquires;  // by address
  };
  struct Stores {
    std::uint64_t committed = 0;
    std::uint64_t complete = 0;
  };
  // The last writer of some of 128 bytes.
  struct Write {
    isa::Bits128 bytes = 0;
    program::CodePlace place;
    std::uint64_t block = 0;
    std::uint32_t thread = 0;
    bool reduces = false;
    const Fences* fences = nullptr;  // of an ordinary write's cluster
    const Stores* stores = nullptr;  // of a bulk store's thread
    std::uint64_t time = 0;          // a Tick, or the store's group
  };

  void judge(const exec::Warp& warp, const exec::Access& access, unsigned lane, std::uint64_t address,
             const Write& write) MARGAY_REQUIRES(mutex_);
  void remember(const exec::Warp& warp, const exec::Access& access, unsigned lane, std::uint64_t line,
                isa::Bits128 bytes) MARGAY_REQUIRES(mutex_);
  template <class Visit>
  void for_each_storer(const exec::Warp& warp, LaneMask lanes, Visit visit);

  Reporter& reporter_;
  std::atomic<bool> has_stores_ = false;
  Mutex mutex_;
  Tick tick_ MARGAY_GUARDED_BY(mutex_) = 0;
  std::map<std::uint64_t, Fences> fences_ MARGAY_GUARDED_BY(mutex_);                        // by cluster
  std::map<std::pair<std::uint64_t, unsigned>, Stores> storers_ MARGAY_GUARDED_BY(mutex_);  // by block and thread
  std::unordered_map<std::uint64_t, Write> lines_ MARGAY_GUARDED_BY(mutex_);
  bool overflowed_ MARGAY_GUARDED_BY(mutex_) = false;
};

}  // namespace margay::check::pipelines

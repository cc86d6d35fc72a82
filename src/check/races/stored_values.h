// Tells whether two racing stores write the same bytes.
//
// The earlier store's bytes are in memory, unless it is another lane of the same instruction, or another worker has
// announced it and not yet made it. So each worker shows when it is between the two.
#pragma once

#include <list>

#include "base/mutex.h"
#include "check/races/accessor.h"
#include "exec/warp.h"

namespace margay::check::races {

class StoredValues {
 public:
  class alignas(64) Storer {
   public:
    void begin_store() { state_.store(++stores_, std::memory_order_relaxed); }
    // Any later event of the worker shows that the bytes have moved.
    void end_store() { state_.store(kIdle, std::memory_order_release); }

   private:
    friend class StoredValues;
    static constexpr std::uint64_t kIdle = 0;
    static constexpr std::uint64_t kComparing = 1;

    std::atomic<std::uint64_t> state_ = kIdle;
    std::uint64_t stores_ = kComparing;
  };

  Storer& add_storer();

  // True also if it cannot tell. If they differ, `conflict` is moved to a lane and byte where they do.
  bool are_same(Storer& own, const exec::Warp& warp, const exec::Access& access, const Record& stamp,
                Conflict& conflict);

 private:
  bool await_others(const Storer& own);

  Mutex mutex_;
  std::list<Storer> storers_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::check::races

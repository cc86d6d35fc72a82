// A one-byte lock for sections far shorter than it takes to wake a thread. Zeroed memory is an unlocked one.
#pragma once

#include <atomic>
#include <thread>

#include "base/mutex.h"

namespace margay {

class MARGAY_THREAD_SAFETY(capability("mutex")) SpinLock {
 public:
  void lock() MARGAY_THREAD_SAFETY(acquire_capability()) MARGAY_UNCHECKED_LOCKING {
    while (held_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() MARGAY_THREAD_SAFETY(release_capability()) MARGAY_UNCHECKED_LOCKING {
    held_.store(false, std::memory_order_release);
  }

 private:
  // Longer than most sections, unless the holder has lost its core.
  static constexpr int kSpinsBeforeYield = 200;

  [[gnu::noinline]] void wait() const {
    for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
      if (spins < kSpinsBeforeYield) {
        __builtin_ia32_pause();
      } else {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> held_ = false;
};

// For a flag that many workers set: writing it each time would pass its cache line between them.
inline void set_once(std::atomic<bool>& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag = true;
}

}  // namespace margay

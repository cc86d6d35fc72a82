// Locks that Clang checks. Say with MARGAY_GUARDED_BY what a mutex guards, and with MARGAY_REQUIRES which functions are
// called with it held; any other use is then a compile error.
//
// Clang takes a lambda for a function of its own. Give one that runs under the lock MARGAY_REQUIRES if it is called
// directly, and else begin it with `mutex.assert_held()`.
#pragma once

#include <mutex>
#include <shared_mutex>

#ifdef __clang__
#define MARGAY_THREAD_SAFETY(...) __attribute__((__VA_ARGS__))
#else
#define MARGAY_THREAD_SAFETY(...)
#endif
#define MARGAY_GUARDED_BY(mutex) MARGAY_THREAD_SAFETY(guarded_by(mutex))
#define MARGAY_REQUIRES(mutex) MARGAY_THREAD_SAFETY(requires_capability(mutex))
#define MARGAY_REQUIRES_SHARED(mutex) MARGAY_THREAD_SAFETY(requires_shared_capability(mutex))
// For a function whose locking is beyond the analysis. Say why beside it.
#define MARGAY_UNCHECKED_LOCKING MARGAY_THREAD_SAFETY(no_thread_safety_analysis)

namespace margay {

template <class Plain>
class MARGAY_THREAD_SAFETY(capability("mutex")) Checked {
 public:
  void lock() MARGAY_THREAD_SAFETY(acquire_capability()) { plain_.lock(); }
  void unlock() MARGAY_THREAD_SAFETY(release_capability()) { plain_.unlock(); }
  bool try_lock() MARGAY_THREAD_SAFETY(try_acquire_capability(true)) { return plain_.try_lock(); }
  void lock_shared() MARGAY_THREAD_SAFETY(acquire_shared_capability()) { plain_.lock_shared(); }
  void unlock_shared() MARGAY_THREAD_SAFETY(release_shared_capability()) { plain_.unlock_shared(); }
  // Tells the analysis what it cannot see.
  void assert_held() const MARGAY_THREAD_SAFETY(assert_capability()) {}

 private:
  Plain plain_;
};

// For a lock that is held for far less time than a trip through the kernel takes.
class SpinsBeforeSleep {
 public:
  void lock() {
    for (int spins = 0; spins < kSpins; ++spins) {
      if (mutex_.try_lock()) return;
      __builtin_ia32_pause();
    }
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  // A few microseconds.
  static constexpr int kSpins = 200;

  std::mutex mutex_;
};

using Mutex = Checked<std::mutex>;
using SpinningMutex = Checked<SpinsBeforeSleep>;
using RecursiveMutex = Checked<std::recursive_mutex>;
using SharedMutex = Checked<std::shared_mutex>;

// Holds a mutex until it dies or lets go. std::condition_variable_any can wait on it.
template <class AnyMutex>
class MARGAY_THREAD_SAFETY(scoped_lockable) Lock {
 public:
  explicit Lock(AnyMutex& mutex) MARGAY_THREAD_SAFETY(acquire_capability(mutex)) : held_(mutex) {}
  ~Lock() MARGAY_THREAD_SAFETY(release_capability()) = default;

  void lock() MARGAY_THREAD_SAFETY(acquire_capability()) { held_.lock(); }
  void unlock() MARGAY_THREAD_SAFETY(release_capability()) { held_.unlock(); }

 private:
  std::unique_lock<AnyMutex> held_;
};

class MARGAY_THREAD_SAFETY(scoped_lockable) SharedLock {
 public:
  explicit SharedLock(SharedMutex& mutex) MARGAY_THREAD_SAFETY(acquire_shared_capability(mutex)) : held_(mutex) {}
  ~SharedLock() MARGAY_THREAD_SAFETY(release_capability()) = default;

 private:
  std::shared_lock<SharedMutex> held_;
};

}  // namespace margay

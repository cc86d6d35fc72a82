// A value that is made on first use, by whichever thread gets there. Unlike std::call_once it may throw, and costs
// one load afterwards.
#pragma once

#include <atomic>
#include <memory>

#include "base/mutex.h"

namespace margay {

template <class T>
class Lazy {
 public:
  // `make` returns a std::unique_ptr<T>.
  template <class Make>
  T& get(Make make) const {
    T* const ready = ready_.load(std::memory_order_acquire);
    return ready != nullptr ? *ready : make_once(make);
  }

 private:
  template <class Make>
  [[gnu::noinline]] T& make_once(Make make) const {
    const Lock lock(mutex_);
    if (!value_) value_ = make();
    ready_.store(value_.get(), std::memory_order_release);
    return *value_;
  }

  mutable std::atomic<T*> ready_ = nullptr;
  mutable Mutex mutex_;
  mutable std::unique_ptr<T> value_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay

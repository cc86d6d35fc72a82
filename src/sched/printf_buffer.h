// What kernels have printed. As on a GPU it reaches standard output when the host next synchronises or launches, and
// when it overflows the oldest text is lost.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <string>

#include "base/mutex.h"

namespace margay::sched {

class PrintfBuffer {
 public:
  void append(std::string text, std::uint64_t capacity);
  // Writes it to the program's stdout stream. Cheap when there is nothing.
  void flush();

 private:
  Mutex mutex_;
  std::deque<std::string> records_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t bytes_ MARGAY_GUARDED_BY(mutex_) = 0;
  bool overflowed_ MARGAY_GUARDED_BY(mutex_) = false;
  std::atomic<bool> empty_ = true;
};

}  // namespace margay::sched

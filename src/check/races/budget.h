// Bounds the history that is not a fixed multiple of the memory that it describes.
#pragma once

#include <atomic>
#include <cstdint>

namespace margay::check::races {

class Budget {
 public:
  explicit Budget(std::uint64_t bytes) : limit_(static_cast<std::int64_t>(bytes)) {}

  void charge(std::int64_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }
  bool exhausted() const { return used_.load(std::memory_order_relaxed) > limit_; }
  std::uint64_t limit() const { return limit_; }

  std::atomic<std::uint64_t> dropped_readers = 0;
  std::atomic<std::uint64_t> dropped_grids = 0;

 private:
  std::int64_t limit_;
  std::atomic<std::int64_t> used_ = 0;
};

}  // namespace margay::check::races

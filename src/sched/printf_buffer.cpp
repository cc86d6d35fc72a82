#include "sched/printf_buffer.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/diagnostics.h"

namespace margay::sched {
namespace {

// A GPU stores the arguments rather than the text, so text is charged only up to about what they would take.
constexpr std::uint64_t kSmallestRecord = 32;

std::uint64_t charge_for(const std::string& text) {
  return std::max(kSmallestRecord, text.size() / 2);
}

}  // namespace

void PrintfBuffer::append(std::string text, std::uint64_t capacity) {
  const Lock lock(mutex_);
  bytes_ += charge_for(text);
  records_.push_back(std::move(text));
  while (bytes_ > capacity && records_.size() > 1) {
    bytes_ -= charge_for(records_.front());
    records_.pop_front();
    overflowed_ = true;
  }
  empty_ = false;
}

void PrintfBuffer::flush() {
  if (empty_) return;
  // Held while writing, so that two host threads cannot reorder the text.
  const Lock lock(mutex_);
  if (std::exchange(overflowed_, false)) {
    remark_once(
        "kernels printed more than the printf buffer holds, so the oldest text was lost, as on a GPU: raise it with "
        "cudaDeviceSetLimit(cudaLimitPrintfFifoSize, ...)");
  }
  for (const std::string& text : records_) (void)std::fwrite(text.data(), 1, text.size(), stdout);
  (void)std::fflush(stdout);
  records_.clear();
  bytes_ = 0;
  empty_ = true;
}

}  // namespace margay::sched

// Where undefined values come from, and the findings that say so.
#pragma once

#include <deque>

#include "check/checkers.h"
#include "check/uninitialized/taint.h"
#include "exec/tensor_memory.h"

namespace margay::check {

class Origins {
 public:
  explicit Origins(Reporter& reporter) : reporter_(reporter) {}

  // For the first load of unset bytes. Defined, if that is excused as a library's.
  Taint of_load(exec::Warp& warp, const exec::Access& access, unsigned lane);
  // The same in tensor memory. It counts as computed, since tensor memory has no padding that a program might copy.
  Taint of_tensor_memory(exec::Warp& warp, const exec::TensorEvent& event, isa::tcgen05::Cell cell);
  // For an operation that reads unset bytes, the first of them at `offset` in their allocation.
  Taint of_argument(const sched::Operation& operation, const sched::Effect& effect, std::uint64_t offset);
  // For a register of `frame` that nothing has set, and which `use` may read.
  Taint of_register(exec::Warp& warp, const exec::Frame& frame, const program::Instruction& use, unsigned lane);
  // For an input that a library call has overwritten.
  Taint of_destroyed(const sched::Operation& operation, const sched::Effect& effect);
  // For a shuffle that reads `source`, which is not among `members`.
  Taint of_shuffle(exec::Warp& warp, const program::Instruction& shuffle, unsigned lane, unsigned source,
                   LaneMask members);
  // For the block's index in the response to a try_cancel that fails.
  Taint of_failed_cancel(exec::Warp& warp, const program::Instruction& request, unsigned lane);

  // `use` completes "a value ...": "decides a branch".
  void report(Taint taint, const std::function<Place()>& place, std::string_view use, std::uint64_t count);
  // For a computed value that nothing has used by `when`. It is excused unless a kernel first read the unset bytes.
  void report_unused(Taint taint, const Place& place, std::string_view when);

 private:
  const Finding& origin_of(Taint taint);
  std::optional<Finding> unless_excused(Key key, Finding finding);
  Taint remember(const Key& key, const std::function<std::optional<Finding>()>& make);

  Reporter& reporter_;
  Mutex mutex_;
  std::map<Key, Taint> known_ MARGAY_GUARDED_BY(mutex_);
  std::deque<Finding> findings_ MARGAY_GUARDED_BY(mutex_);  // by Taint::origin(), each still without its use
};

}  // namespace margay::check

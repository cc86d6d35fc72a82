#include "sched/operation.h"

#include "base/invariant.h"

namespace margay::sched {

std::uint64_t Region::span(const Extent& extent) const {
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return 0;
  std::uint64_t slices = 0;
  std::uint64_t rows = 0;
  std::uint64_t total = 0;
  const bool overflows = __builtin_mul_overflow(extent.depth - 1, slice_pitch, &slices) ||
                         __builtin_mul_overflow(extent.height - 1, pitch, &rows) ||
                         __builtin_add_overflow(slices, rows, &total) ||
                         __builtin_add_overflow(total, extent.width, &total);
  return overflows ? UINT64_MAX : total;
}

Operation& Operation::of(Work& work) {
  invariant(work.kind() == WorkKind::kOperation, "only an operation is taken for one");
  return static_cast<Operation&>(work);
}

void Operation::run_parts() {
  for (std::uint64_t part = parts_begun_++; part < parts_; part = parts_begun_++) {
    action.body(action, part);
    ++parts_ended_;
  }
}

void Operation::let_go() {
  action = {.call = action.call};
}

}  // namespace margay::sched

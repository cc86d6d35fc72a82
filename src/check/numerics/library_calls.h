// NaNs and infinities that a library call makes. Its insides are unseen, so what it read is compared with what it
// wrote.
#pragma once

#include <atomic>

#include "check/reporter.h"
#include "isa/non_finite.h"
#include "sched/operation.h"

namespace margay::check {

// Each allocation has one. An infinity that has been reported is no cause for another finding when it becomes a NaN.
struct ReportedInfinities {
  // Their type, or kB8 if there are none.
  std::atomic<ptx::Type> type = ptx::Type::kB8;

  static ReportedInfinities& of(const memory::Allocation& allocation) {
    return *allocation.attachments.find<ReportedInfinities>();
  }
};

void note_inputs(sched::Operation& operation);
// Returns whether it made a NaN or an infinity.
bool check_outputs(sched::Operation& operation, Reporter& reporter);

}  // namespace margay::check

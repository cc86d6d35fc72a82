// The way back from a lifted function to the scalar one that it was made from, for the compiler, which inlines that.
#pragma once

#include <span>
#include <typeinfo>

#include "isa/form.h"

namespace margay::isa {

struct ScalarResult {
  const std::type_info* one_lane;  // the lifting::OneLane that computes it
  bool is_predicate;
};

// Empty unless `function` came from hot() or cold().
std::span<const ScalarResult> scalar_results(LaneFunction function);
void note_scalar_results(LaneFunction function, std::span<const ScalarResult> results);

}  // namespace margay::isa

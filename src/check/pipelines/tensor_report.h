// Puts what is wrong with a use of tensor memory into words, and works out which instruction is missing.
#pragma once

#include "check/pipelines/mbarrier_rules.h"
#include "check/pipelines/tensor_history.h"

namespace margay::check::pipelines {

void report_tensor_hazard(const TensorHazard& hazard, const ClusterLog& log, const MbarrierRules& mbarriers,
                          const TensorOrder& operations);

// The hint for when `later` needs a product, a copy or a shift to be done.
std::string ask_for_commit(const Mark& operation, const Mark& later, const ClusterLog& log,
                           const TensorOrder& operations);

// That all of a warp runs what needs all of it, and that it loads and stores only its own lanes.
void check_warp_and_lanes(const exec::Warp& warp, const exec::TensorEvent& event, const Mark& mark,
                          const ClusterLog& log);

}  // namespace margay::check::pipelines

// Puts a hazard in shared memory into words, and works out which instruction is missing.
#pragma once

#include "check/pipelines/groups.h"
#include "check/pipelines/mbarrier_rules.h"
#include "check/pipelines/tensor_order.h"
#include "check/pipelines/tile_history.h"

namespace margay::check::pipelines {

Finding explain_hazard(const Hazard& hazard, const ClusterLog& log, const MbarrierRules& mbarriers,
                       const Groups& groups, const TensorOrder& operations);

}  // namespace margay::check::pipelines

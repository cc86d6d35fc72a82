// Makes what an earlier block left in a pool's block unset, just before work first touches the block.
#pragma once

#include "exec/observer.h"
#include "sched/operation.h"

namespace margay::check {

// Of global memory.
void unset_leftovers(const memory::Annotations& annotations, const exec::Access& access);
void unset_leftovers(const memory::Annotations& annotations, const sched::Effect& effect);

}  // namespace margay::check

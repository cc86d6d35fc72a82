// Where NaNs and infinities come from, and sums whose bits depend on the schedule. It is on only with --numerics, since
// neither need be a bug.
#pragma once

#include "check/checkers.h"

namespace margay::check {

// A NaN that is made from numbers, or an infinity from finite numbers, is followed through registers and through local
// and shared memory. It is reported where it was made, and only if it reaches global memory: correct code often drops
// one. What a kernel merely loads or takes from a constant is not followed, so a mask of -inf is silent, and so is each
// kernel that passes a NaN on.
std::unique_ptr<sched::Tool> make_nan_checker(const Context& context);

// Floating-point atomic additions are logged, and added up again in other orders that the GPU could have chosen. Only a
// real difference is reported, so sums that are exact, or whose order barriers or flags fix, are silent.
std::unique_ptr<sched::Tool> make_sum_order_checker(const Context& context);

}  // namespace margay::check

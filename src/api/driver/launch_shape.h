// The driver's structures for a launch and for a kernel node spell their shape alike.
#pragma once

#include "card/launch_rules.h"

namespace margay::api {

template <class Parameters>
card::LaunchShape shape_of(const Parameters& launch) {
  return {.grid = {launch.gridDimX, launch.gridDimY, launch.gridDimZ},
          .block = {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
          .dynamic_shared = launch.sharedMemBytes};
}

}  // namespace margay::api

// The instructions that change tensor maps. Tensor copies are among the asynchronous ones.
#pragma once

#include <bit>

#include "isa/tensor/map.h"

namespace margay::isa::tensor {

// The Modes of Kind::kTensorMap. To replace, the sources are the map, perhaps a dimension, and the value. To publish,
// which is tensormap.cp_fenceproxy, they are the map in global memory and its draft in shared memory.
struct alignas(Modes) MapModes {
  bool publishes = false;
  Field field = Field::kAddress;
  U16 unused = 0;

  static MapModes from(Modes modes) { return std::bit_cast<MapModes>(modes); }
};

}  // namespace margay::isa::tensor

#include "isa/families.h"

namespace margay::isa {

std::span<const Family> families() {
  static const Family kFamilies[] = {
      {"Integer arithmetic", integer_opcodes()},
      {"Extended precision", carry_opcodes()},
      {"Logic and shifts", logic_opcodes()},
      {"Bit fields", bit_field_opcodes()},
      {"Floating point", floating_opcodes()},
      {"Half precision and bfloat16", half_opcodes()},
      {"Approximate", approximate_opcodes()},
      {"Comparison", comparison_opcodes()},
      {"Moves and selection", move_opcodes()},
      {"Conversion", conversion_opcodes()},
      {"Video", video_opcodes()},
      {"Warp", warp_opcodes()},
      {"Matrix products", mma_opcodes()},
      {"Matrix loads and stores", matrix_memory_opcodes()},
      {"Atomics", atomic_opcodes()},
      {"Memory", memory_opcodes()},
      {"Asynchronous copies and mbarrier", asynchronous_opcodes()},
      {"Tensor copies and maps", tensor_opcodes()},
      {"Warpgroup products", warpgroup_opcodes()},
      {"Tensor memory", tensor_memory_opcodes()},
      {"Textures and surfaces", texture_opcodes()},
      {"Control", control_opcodes()},
      {"Barriers", barrier_opcodes()},
  };
  return kFamilies;
}

}  // namespace margay::isa

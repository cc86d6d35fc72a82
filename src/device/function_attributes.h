// The questions that programs ask of a kernel before they launch it, and what they may set.
#pragma once

#include "device/library.h"

namespace margay::device {

// Numbered as CUfunction_attribute and cudaFuncAttribute.
enum class FunctionAttribute : int {
  kMaxThreadsPerBlock,
  kSharedBytes,
  kConstantBytes,
  kLocalBytes,
  kRegisters,
  kPtxVersion,
  kBinaryVersion,
  kCacheModeCa,
  kMaxDynamicShared,
  kSharedCarveout,
  kClusterMustBeSet,
  kClusterWidth,
  kClusterHeight,
  kClusterDepth,
  kNonPortableCluster,
  kClusterPolicy,
};

int attribute_of(const Function& function, FunctionAttribute attribute);
void set_attribute(Function& function, FunctionAttribute attribute, int value);

// Says once when the answer hangs on an estimate of the kernel's registers.
int active_blocks(const Function& function, int threads, std::uint64_t dynamic_shared);

}  // namespace margay::device

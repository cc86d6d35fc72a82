#include "device/function_attributes.h"

#include <fmt/core.h>

#include <array>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/call.h"

namespace margay::device {
namespace {

constexpr int kFullCarveout = 100;
constexpr int kLastClusterPolicy = 2;

void set_cluster_extent(Function& function, std::uint32_t Dim3::* axis, int value) {
  require(value >= 0, "a cluster's extent cannot be negative");
  require(!function.kernel.function.syntax().required_cluster,
          "the kernel's cluster size was fixed when it was compiled", Status::kNotPermitted);
  function.cluster_wanted.*axis = value;
  const bool complete = function.cluster_wanted.volume() != 0;
  function.kernel.needs.required_cluster = complete ? std::optional(function.cluster_wanted) : std::nullopt;
}

void set_max_dynamic_shared(Function& function, int value) {
  card::KernelNeeds& needs = function.kernel.needs;
  const card::Card& card = function.device().card();
  require(value >= 0, "a size of shared memory cannot be negative");
  if (static_cast<std::uint64_t>(value) + needs.static_shared > card.shared_per_block_optin) {
    fail(Status::kInvalidValue,
         fmt::format("{} of dynamic and {} of static shared memory exceed the {} that a block on the {} can have",
                     counted(value, "byte"), with_commas(needs.static_shared), with_commas(card.shared_per_block_optin),
                     card.short_name),
         "ask cudaDevAttrMaxSharedMemoryPerBlockOptin");
  }
  needs.max_dynamic_shared = value;
}

}  // namespace

int attribute_of(const Function& function, FunctionAttribute attribute) {
  const card::KernelNeeds& needs = function.kernel.needs;
  const card::Card& card = function.device().card();
  const Dim3 cluster = needs.required_cluster.value_or(function.cluster_wanted);
  switch (attribute) {
    case FunctionAttribute::kMaxThreadsPerBlock:
      return card::max_threads_per_block(card, needs);
    case FunctionAttribute::kSharedBytes:
      return needs.static_shared;
    case FunctionAttribute::kConstantBytes:
      return needs.constant_bytes;
    case FunctionAttribute::kLocalBytes:
      return function.kernel.needs.local_bytes;
    case FunctionAttribute::kRegisters:
      return needs.registers;
    case FunctionAttribute::kPtxVersion:
      return needs.ptx_target;
    case FunctionAttribute::kBinaryVersion:
      return card.capability;
    case FunctionAttribute::kCacheModeCa:
      return 0;
    case FunctionAttribute::kMaxDynamicShared:
      return card::max_dynamic_shared(card, needs);
    case FunctionAttribute::kSharedCarveout:
      return needs.shared_carveout;
    case FunctionAttribute::kClusterMustBeSet:
      return needs.explicit_cluster ? 1 : 0;
    case FunctionAttribute::kClusterWidth:
      return cluster.x;
    case FunctionAttribute::kClusterHeight:
      return cluster.y;
    case FunctionAttribute::kClusterDepth:
      return cluster.z;
    case FunctionAttribute::kNonPortableCluster:
      return needs.non_portable_cluster ? 1 : 0;
    case FunctionAttribute::kClusterPolicy:
      return function.cluster_policy;
  }
  fail(Status::kInvalidValue, fmt::format("{} is not a function attribute", static_cast<int>(attribute)));
}

void set_attribute(Function& function, FunctionAttribute attribute, int value) {
  switch (attribute) {
    case FunctionAttribute::kMaxDynamicShared:
      set_max_dynamic_shared(function, value);
      return;
    case FunctionAttribute::kSharedCarveout:
      require(value >= -1 && value <= kFullCarveout, "the carve-out is a percentage, or -1 for the default");
      function.kernel.needs.shared_carveout = value;
      return;
    case FunctionAttribute::kClusterWidth:
      set_cluster_extent(function, &Dim3::x, value);
      return;
    case FunctionAttribute::kClusterHeight:
      set_cluster_extent(function, &Dim3::y, value);
      return;
    case FunctionAttribute::kClusterDepth:
      set_cluster_extent(function, &Dim3::z, value);
      return;
    case FunctionAttribute::kNonPortableCluster:
      function.kernel.needs.non_portable_cluster = value != 0;
      return;
    case FunctionAttribute::kClusterPolicy:
      require(value >= 0 && value <= kLastClusterPolicy, "that is not a cluster scheduling policy");
      function.cluster_policy = value;
      return;
    default:
      fail(Status::kInvalidValue, fmt::format("function attribute {} cannot be set", static_cast<int>(attribute)));
  }
}

int active_blocks(const Function& function, int threads, std::uint64_t dynamic_shared) {
  require(threads > 0, "a block needs at least one thread");
  const card::Card& card = function.device().card();
  card::KernelNeeds needs = function.kernel.needs;
  // By cudaFuncCache. The kernel's carve-out comes before its preference, and that before the device's.
  constexpr std::array kCarveouts = {-1, kFullCarveout, 0, kFullCarveout / 2};
  const int preference = function.cache_config != 0 ? function.cache_config : function.module.context.cache_config;
  if (needs.shared_carveout < 0) needs.shared_carveout = kCarveouts.at(preference);
  const unsigned blocks = card::blocks_per_multiprocessor(card, needs, threads, dynamic_shared);
  if (needs.registers_estimated) {
    const unsigned estimate = std::exchange(needs.registers, 1);
    if (card::blocks_per_multiprocessor(card, needs, threads, dynamic_shared) != blocks) {
      remark_once(fmt::format("the occupancy of `{}` is an estimate, at {} registers a thread: its code has no cubin",
                              plain_name(function.name), estimate));
    }
  }
  return static_cast<int>(blocks);
}

}  // namespace margay::device

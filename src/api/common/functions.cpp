// Questions about kernels: occupancy, names and parameters.
#include <driver_types.h>

#include "api/lists.h"
#include "device/function_attributes.h"
#include "device/launch.h"
#include "device/registration.h"

namespace margay::api {
namespace {

const device::Function& function_of(const void* kernel) {
  return function_in(device::current_context(), kernel);
}

void active_blocks_with_flags(int* blocks, const void* kernel, int threads, std::size_t shared, unsigned flags) {
  require(flags <= cudaOccupancyDisableCachingOverride, "the flags are unknown");
  need(blocks) = active_blocks(function_of(kernel), threads, shared);
}

void active_blocks_without_flags(int* blocks, const void* kernel, int threads, std::size_t shared) {
  active_blocks_with_flags(blocks, kernel, threads, shared, cudaOccupancyDefault);
}

void available_dynamic_shared(std::size_t* shared, const void* kernel, int blocks, int threads) {
  const device::Function& function = function_of(kernel);
  require(blocks > 0 && active_blocks(function, threads, 0) >= blocks, "so many blocks do not fit in a multiprocessor");
  const card::Card& card = function.device().card();
  const card::KernelNeeds& needs = function.kernel.needs;
  // As on an H100, what the system reserves in each block is not taken off.
  const unsigned share = card.shared_per_multiprocessor / blocks / card.shared_granularity * card.shared_granularity;
  need(shared) = std::min(share - std::min(share, needs.static_shared), card::max_dynamic_shared(card, needs));
}

void set_cache_config(const void* kernel, int config) {
  device::Function& function = device::function_named(kernel);
  require(config >= cudaFuncCachePreferNone && config <= cudaFuncCachePreferEqual, "that is not a cache configuration");
  function.cache_config = config;
}

void set_bank_size(const void* kernel, int config) {
  device::function_named(kernel);
  require(config >= 0 && config <= 2, "that is not a shared memory configuration");
}

void get_name(const char** name, const void* kernel) {
  require(kernel != nullptr, "the kernel is null");
  const device::Kernel* const unloaded = device::find_kernel(kernel);
  need(name) = unloaded != nullptr ? unloaded->name.c_str() : device::function_named(kernel).name.c_str();
}

void get_parameter(const void* kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  const auto& parameters = device::function_named(kernel).kernel.parameters;
  require(index < parameters.size(), "the kernel has fewer parameters");
  need(offset) = parameters[index].offset;
  give(size, parameters[index].size);
}

}  // namespace

void list_functions(Table& table) {
  table.add<active_blocks_without_flags, "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
            "cuOccupancyMaxActiveBlocksPerMultiprocessor">();
  table.add<active_blocks_with_flags, "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
            "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags">();
  table.add<available_dynamic_shared, "cudaOccupancyAvailableDynamicSMemPerBlock",
            "cuOccupancyAvailableDynamicSMemPerBlock">();
  table.add<set_cache_config, "cudaFuncSetCacheConfig", "cuFuncSetCacheConfig">();
  table.add<set_bank_size, "cudaFuncSetSharedMemConfig", "cuFuncSetSharedMemConfig">();
  table.add<get_name, "cudaFuncGetName", "cuFuncGetName", "cuKernelGetName">();
  table.add<get_parameter, "cudaFuncGetParamInfo", "cuFuncGetParamInfo", "cuKernelGetParamInfo">();
}

}  // namespace margay::api

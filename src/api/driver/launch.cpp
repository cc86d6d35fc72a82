// Launches and function attributes.
#include <cuda.h>

#include "api/common/attributes.h"
#include "api/driver/launch_shape.h"
#include "api/lists.h"
#include "device/function_attributes.h"
#include "device/registration.h"

namespace margay::api {
namespace {

using device::Function;
using device::FunctionAttribute;

LaunchConfiguration configuration_of(const CUlaunchConfig* config) {
  static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
  return {shape_of(need(config)),
          config->hStream,
          {reinterpret_cast<const cudaLaunchAttribute*>(config->attrs), config->numAttrs}};
}

void launch(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
            unsigned block_z, unsigned shared, CUstream stream, void** arguments, void** extra) {
  const card::LaunchShape shape = {
      .grid = {grid_x, grid_y, grid_z}, .block = {block_x, block_y, block_z}, .dynamic_shared = shared};
  launch_kernel({shape, stream}, function, {arguments, extra});
}

void launch_cooperative(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments) {
  const card::LaunchShape shape = {.grid = {grid_x, grid_y, grid_z},
                                   .block = {block_x, block_y, block_z},
                                   .dynamic_shared = shared,
                                   .cooperative = true};
  launch_kernel({shape, stream}, function, {arguments});
}

void launch_configured(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  launch_kernel(configuration_of(config), function, {arguments, extra});
}

Function& function_of(CUfunction handle) {
  return device::function_named(handle);
}

void get_function_attribute(int* value, FunctionAttribute attribute, CUfunction function) {
  need(value) = attribute_of(function_of(function), attribute);
}

void set_function_attribute(CUfunction function, FunctionAttribute attribute, int value) {
  set_attribute(function_of(function), attribute, value);
}

Function& function_on(CUdevice ordinal, CUkernel kernel) {
  device::Device& device = device::device_at(ordinal);
  const auto& stack = device::this_thread().contexts;
  const bool current = !stack.empty() && &stack.back()->device == &device && stack.back()->active();
  return device::function_of(*device::lookup<device::Kernel>(kernel),
                             current ? *stack.back() : primary_context(device));
}

void get_kernel_attribute(int* value, FunctionAttribute attribute, CUkernel kernel, CUdevice device) {
  need(value) = attribute_of(function_on(device, kernel), attribute);
}

void set_kernel_attribute(FunctionAttribute attribute, int value, CUkernel kernel, CUdevice device) {
  set_attribute(function_on(device, kernel), attribute, value);
  device::lookup<device::Kernel>(kernel)->attributes[{device, static_cast<int>(attribute)}] = value;
}

void set_kernel_cache_config(CUkernel kernel, CUfunc_cache config, CUdevice device) {
  Function& function = function_on(device, kernel);
  require(config <= CU_FUNC_CACHE_PREFER_EQUAL, "that is not a cache configuration");
  function.cache_config = config;
}

void get_module(CUmodule* module, CUfunction function) {
  need(module) = function_of(function).module.handle();
}

void is_loaded(CUfunctionLoadingState* state, CUfunction function) {
  function_of(function);
  need(state) = CU_FUNCTION_LOADING_STATE_LOADED;
}

void load(CUfunction function) {
  function_of(function);
}

// The largest block that reaches the highest occupancy.
void suggest_block(int* least_grid, int* block, CUfunction handle, CUoccupancyB2DSize shared_for, std::size_t shared,
                   int limit) {
  const Function& function = function_in(device::current_context(), handle);
  require(limit >= 0, "the limit is negative");
  const int most = attribute_of(function, FunctionAttribute::kMaxThreadsPerBlock);
  limit = limit == 0 ? most : std::min(limit, most);
  int best_blocks = 0;
  int best_threads = 0;
  for (int aligned = round_up(limit, kWarpSize); aligned > 0; aligned -= kWarpSize) {
    const int threads = std::min(aligned, limit);
    if (shared_for != nullptr) {
      const device::Unlocked unlocked;
      shared = shared_for(threads);
    }
    const int blocks = active_blocks(function, threads, shared);
    if (blocks * threads <= best_blocks * best_threads) continue;
    best_blocks = blocks;
    best_threads = threads;
  }
  need(least_grid) = best_blocks * static_cast<int>(function.device().card().multiprocessors);
  need(block) = best_threads;
}

void get_active_clusters(int* clusters, CUfunction function, const CUlaunchConfig* config) {
  need(clusters) = active_clusters(configuration_of(config), function);
}

void get_largest_cluster(int* blocks, CUfunction function, const CUlaunchConfig* config) {
  need(blocks) = largest_cluster(configuration_of(config), function);
}

// PyCUDA calls this before cuLaunchKernel. The shape is only for cuLaunchGrid and its kin, which are refused.
void set_block_shape(CUfunction function, int x, int y, int z) {
  device::function_named(function);
  require(x > 0 && y > 0 && z > 0, "a dimension of the block is not positive");
}

}  // namespace

void list_driver_launch(Table& table) {
  table.add<launch, "cuLaunchKernel">();
  table.add<launch_cooperative, "cuLaunchCooperativeKernel">();
  table.add<launch_configured, "cuLaunchKernelEx">();
  table.add<set_block_shape, "cuFuncSetBlockShape">();
  table.add<get_function_attribute, "cuFuncGetAttribute">();
  table.add<set_function_attribute, "cuFuncSetAttribute">();
  table.add<get_kernel_attribute, "cuKernelGetAttribute">();
  table.add<set_kernel_attribute, "cuKernelSetAttribute">();
  table.add<set_kernel_cache_config, "cuKernelSetCacheConfig">();
  table.add<get_module, "cuFuncGetModule">();
  table.add<is_loaded, "cuFuncIsLoaded">();
  table.add<load, "cuFuncLoad">();
  table.add<suggest_block, "cuOccupancyMaxPotentialBlockSize", "cuOccupancyMaxPotentialBlockSizeWithFlags">();
  table.add<get_active_clusters, "cuOccupancyMaxActiveClusters">();
  table.add<get_largest_cluster, "cuOccupancyMaxPotentialClusterSize">();
}

}  // namespace margay::api

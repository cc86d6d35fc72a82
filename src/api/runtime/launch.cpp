// Launches and function attributes.
#include "api/common/attributes.h"
#include "api/lists.h"
#include "device/function_attributes.h"
#include "device/registration.h"

namespace margay::api {
namespace {

using device::FunctionAttribute;

void push_configuration(dim3 grid, dim3 block, std::size_t shared, void* stream) {
  device::this_thread().configurations.push_back({to_dim3(grid), to_dim3(block), shared, stream});
}

void pop_configuration(dim3* grid, dim3* block, std::size_t* shared, void** stream) {
  auto& stack = device::this_thread().configurations;
  require(!stack.empty(), "a kernel was called as a function, without <<<...>>>", Status::kMissingConfiguration);
  const auto top = stack.back();
  stack.pop_back();
  *grid = {top.grid.x, top.grid.y, top.grid.z};
  *block = {top.block.x, top.block.y, top.block.z};
  *shared = top.shared;
  *stream = top.stream;
}

LaunchConfiguration configuration_of(const cudaLaunchConfig_t* given) {
  const cudaLaunchConfig_t& config = need(given);
  return {.shape = {.grid = to_dim3(config.gridDim),
                    .block = to_dim3(config.blockDim),
                    .dynamic_shared = config.dynamicSmemBytes},
          .stream = config.stream,
          .attributes = {config.attrs, config.numAttrs}};
}

bool fits(Dim3 size, Dim3 limit) {
  return size.volume() != 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

// CUDA 12 has its own code for a shape that no kernel could have.
template <Cudart Version>
void launch_as(const LaunchConfiguration& configuration, const void* kernel, void** arguments) {
  try {
    launch_kernel(configuration, kernel, {arguments});
  } catch (device::CallFailure& failed) {
    if (Version == Cudart::k12 && failed.call.kind == sched::FailureKind::kLaunch &&
        failed.call.failure.status == Status::kInvalidValue) {
      const card::Card& card = device::current_context().device.card();
      const card::LaunchShape& shape = configuration.shape;
      if (!fits(shape.grid, card.max_grid) || !fits(shape.block, card.max_block) ||
          shape.block.volume() > card.threads_per_block) {
        failed.call.failure.status = Status::kInvalidConfiguration;
      }
    }
    throw;
  }
}

template <Cudart Version, bool Cooperative>
void launch(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared, cudaStream_t stream) {
  const card::LaunchShape shape = {
      .grid = to_dim3(grid), .block = to_dim3(block), .dynamic_shared = shared, .cooperative = Cooperative};
  launch_as<Version>({shape, stream}, kernel, arguments);
}

template <Cudart Version>
void launch_configured(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  launch_as<Version>(configuration_of(config), kernel, arguments);
}

void get_attributes(cudaFuncAttributes* attributes, const void* kernel) {
  const device::Function& function = function_in(device::current_context(), kernel);
  const auto read = [&](FunctionAttribute attribute) { return attribute_of(function, attribute); };
  cudaFuncAttributes& result = need(attributes);
  result.sharedSizeBytes = read(FunctionAttribute::kSharedBytes);
  result.constSizeBytes = read(FunctionAttribute::kConstantBytes);
  result.localSizeBytes = read(FunctionAttribute::kLocalBytes);
  result.maxThreadsPerBlock = read(FunctionAttribute::kMaxThreadsPerBlock);
  result.numRegs = read(FunctionAttribute::kRegisters);
  result.ptxVersion = read(FunctionAttribute::kPtxVersion);
  result.binaryVersion = read(FunctionAttribute::kBinaryVersion);
  result.cacheModeCA = read(FunctionAttribute::kCacheModeCa);
  result.maxDynamicSharedSizeBytes = read(FunctionAttribute::kMaxDynamicShared);
  result.preferredShmemCarveout = read(FunctionAttribute::kSharedCarveout);
  result.clusterDimMustBeSet = read(FunctionAttribute::kClusterMustBeSet);
  result.requiredClusterWidth = read(FunctionAttribute::kClusterWidth);
  result.requiredClusterHeight = read(FunctionAttribute::kClusterHeight);
  result.requiredClusterDepth = read(FunctionAttribute::kClusterDepth);
  result.clusterSchedulingPolicyPreference = read(FunctionAttribute::kClusterPolicy);
  result.nonPortableClusterSizeAllowed = read(FunctionAttribute::kNonPortableCluster);
}

// The runtime sets it again after a reset.
void set_attribute_in(device::Context& context, const void* named, FunctionAttribute attribute, int value) {
  set_attribute(function_in(context, named), attribute, value);
  if (device::Kernel* const kernel = device::find_kernel(named)) {
    kernel->attributes[{context.device.ordinal(), static_cast<int>(attribute)}] = value;
  }
}

void set_function_attribute(const void* kernel, FunctionAttribute attribute, int value) {
  set_attribute_in(device::current_context(), kernel, attribute, value);
}

void set_attribute_for_device(const void* kernel, FunctionAttribute attribute, int value, int ordinal) {
  set_attribute_in(device::runtime_context(ordinal), kernel, attribute, value);
}

void get_active_clusters(int* clusters, const void* kernel, const cudaLaunchConfig_t* config) {
  need(clusters) = active_clusters(configuration_of(config), kernel);
}

void get_largest_cluster(int* blocks, const void* kernel, const cudaLaunchConfig_t* config) {
  need(blocks) = largest_cluster(configuration_of(config), kernel);
}

template <Cudart Version>
void add_launches(Table& table) {
  table.add<launch<Version, false>, "cudaLaunchKernel", "__cudaLaunchKernel">(Version);
  table.add<launch<Version, true>, "cudaLaunchCooperativeKernel">(Version);
  table.add<launch_configured<Version>, "cudaLaunchKernelExC">(Version);
}

}  // namespace

void list_runtime_launch(Table& table) {
  add_launches<Cudart::k12>(table);
  add_launches<Cudart::k13>(table);
  table.add<push_configuration, "__cudaPushCallConfiguration">();
  table.add<pop_configuration, "__cudaPopCallConfiguration">();
  table.add<get_attributes, "cudaFuncGetAttributes">();
  table.add<set_function_attribute, "cudaFuncSetAttribute">();
  table.add<set_attribute_for_device, "cudaKernelSetAttributeForDevice">();
  table.add<get_active_clusters, "cudaOccupancyMaxActiveClusters">();
  table.add<get_largest_cluster, "cudaOccupancyMaxPotentialClusterSize">();
}

}  // namespace margay::api

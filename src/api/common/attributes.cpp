#include "api/common/attributes.h"

#include <bit>
#include <cstring>

#include "api/table.h"
#include "device/capture.h"
#include "device/function_attributes.h"
#include "device/registration.h"

namespace margay::api {
namespace {

// An H100 reports no more, however small the blocks.
constexpr std::uint64_t kClusteredBlocksPerMultiprocessor = 8;

// The event that a launch attribute asks to have recorded. It fires when the kernel ends, the latest that CUDA allows.
cudaEvent_t event_of(const cudaLaunchAttribute& attribute) {
  if (attribute.id == cudaLaunchAttributeProgrammaticEvent) return attribute.val.programmaticEvent.event;
  if (attribute.id == cudaLaunchAttributeLaunchCompletionEvent) return attribute.val.launchCompletionEvent.event;
  return nullptr;
}

}  // namespace

void keep_attribute(device::Attributes& attributes, cudaLaunchAttributeID id, const cudaLaunchAttributeValue& value) {
  require(id >= cudaLaunchAttributeIgnore && id <= cudaLaunchAttributeNvlinkUtilCentricScheduling,
          "there is no such launch attribute");
  if (id == cudaLaunchAttributeDeviceUpdatableKernelNode && value.deviceUpdatableKernelNode.deviceUpdatable != 0) {
    device::unsupported("a device-updatable kernel node");
  }
  attributes[id] = std::bit_cast<device::AttributeValue>(value);
}

cudaLaunchAttributeValue kept_attribute(const device::Attributes& attributes, cudaLaunchAttributeID id) {
  const auto found = attributes.find(id);
  if (found != attributes.end()) return std::bit_cast<cudaLaunchAttributeValue>(found->second);
  cudaLaunchAttributeValue value = {};
  // Measured: a policy that has not been set reads as -1, which is none of the enumerators.
  if (id == cudaLaunchAttributeSynchronizationPolicy) std::memset(&value.syncPolicy, -1, sizeof value.syncPolicy);
  if (id == cudaLaunchAttributeMemSyncDomainMap) value.memSyncDomainMap.remote = 1;
  return value;
}

bool apply_attribute(card::LaunchShape& shape, cudaLaunchAttributeID id, const cudaLaunchAttributeValue& value) {
  if (id == cudaLaunchAttributeCooperative) {
    shape.cooperative = value.cooperative != 0;
  } else if (id == cudaLaunchAttributeClusterDimension) {
    const Dim3 cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    shape.cluster = cluster == Dim3{0, 0, 0} ? std::nullopt : std::optional(cluster);
  } else {
    return false;
  }
  return true;
}

card::LaunchShape LaunchConfiguration::shape_with_attributes() const {
  require(attributes.empty() || attributes.data() != nullptr, "the list of attributes is null");
  card::LaunchShape result = shape;
  for (const cudaLaunchAttribute& attribute : attributes) apply_attribute(result, attribute.id, attribute.val);
  return result;
}

void launch_kernel(const LaunchConfiguration& configuration, const void* kernel, device::Arguments arguments) {
  const device::StreamPtr stream = device::stream_of(configuration.stream);
  // A CUkernel belongs to no context, and a CUfunction to its own.
  const bool by_stream = device::Call::current().api() == device::Api::kDriver;
  device::Context& context = by_stream ? stream->context : device::current_context();
  card::LaunchShape shape = configuration.shape_with_attributes();
  if (stream->capture) {
    const device::Function& function = function_in(context, kernel);
    spoil_if_fails(*stream->capture, [&] { check_shape(function, shape); });
  }
  device::KernelLaunch described = describe_launch(context, kernel, shape, arguments);
  std::vector<device::EventPtr> events;
  for (const cudaLaunchAttribute& attribute : configuration.attributes) {
    keep_attribute(described.attributes, attribute.id, attribute.val);
    if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization) {
      described.programmatic = attribute.val.programmaticStreamSerializationAllowed != 0;
    }
    if (cudaEvent_t event = event_of(attribute)) events.push_back(device::lookup<device::Event>(event));
  }
  launch(*stream, std::move(described));
  for (const device::EventPtr& event : events) record_event(*stream, event, false);
}

int active_clusters(const LaunchConfiguration& configuration, const void* kernel) {
  const device::Function& function = function_in(device::current_context(), kernel);
  card::LaunchShape shape = configuration.shape_with_attributes();
  if (!shape.cluster) shape.cluster = function.kernel.needs.required_cluster;
  if (!shape.cluster) shape.cluster = Dim3{};
  const card::Card& card = function.device().card();
  const std::optional<Failure> failure = card::refusal(card, function.kernel.needs, shape, card::Launcher::kHost);
  if (failure && failure->status == Status::kInvalidClusterSize)
    fail(failure->status, failure->reason, failure->remedy);
  require(shape.block.volume() != 0, "the block is empty");
  const std::uint64_t blocks = std::min(card::resident_blocks(card, function.kernel.needs, shape),
                                        kClusteredBlocksPerMultiprocessor * card.multiprocessors);
  return static_cast<int>(blocks / shape.cluster->volume());
}

int largest_cluster(const LaunchConfiguration& configuration, const void* kernel) {
  const device::Function& function = function_in(device::current_context(), kernel);
  const card::KernelNeeds& needs = function.kernel.needs;
  const card::Card& card = function.device().card();
  const card::LaunchShape& shape = configuration.shape;
  if (!card.clusters) return 0;
  if (shape.block.volume() != 0 && active_blocks(function, shape.block.volume(), shape.dynamic_shared) == 0) return 0;
  if (needs.required_cluster) return static_cast<int>(needs.required_cluster->volume());
  return needs.non_portable_cluster ? card.blocks_per_cluster_non_portable : card.blocks_per_cluster;
}

}  // namespace margay::api

// Kernel and memcpy nodes.
#include "api/common/graph_nodes.h"

#include <cuda.h>

#include "api/driver/copies.h"
#include "api/driver/launch_shape.h"
#include "api/lists.h"
#include "device/launch.h"

namespace margay::api {
namespace {

using device::Function;

device::KernelLaunch describe_kernel(const CUDA_KERNEL_NODE_PARAMS* parameters) {
  const CUDA_KERNEL_NODE_PARAMS& node = need(parameters);
  const bool by_kernel = node.func == nullptr;
  device::Context& context =
      by_kernel && node.ctx != nullptr ? device::context_of(node.ctx) : device::current_context();
  const void* const named = by_kernel ? static_cast<const void*>(node.kern) : node.func;
  return describe_launch(context, named, shape_of(node), {node.kernelParams, node.extra});
}

void get_kernel_node(cudaGraphNode_t node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  const auto& described = operation_of<device::KernelLaunch>(node);
  const Function& function = *described.function;
  const card::LaunchShape& shape = described.shape;
  need(parameters) = {.func = function.handle(),
                      .gridDimX = shape.grid.x,
                      .gridDimY = shape.grid.y,
                      .gridDimZ = shape.grid.z,
                      .blockDimX = shape.block.x,
                      .blockDimY = shape.block.y,
                      .blockDimZ = shape.block.z,
                      .sharedMemBytes = static_cast<unsigned>(shape.dynamic_shared),
                      .kernelParams = lend_arguments(node),
                      .kern = function.module.library.kernel(function.name).handle(),
                      .ctx = function.module.context.handle()};
}

void get_copy_node(cudaGraphNode_t node, CUDA_MEMCPY3D* parameters) {
  const device::Copy& copy = copy_of(node);
  const sched::Region& from = *copy.source;
  const sched::Region& to = copy.destination;
  const auto type_of = [](const sched::Region& region) {
    return device::is_host(region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  };
  const auto rows_of = [](const sched::Region& region) {
    return region.pitch != 0 ? region.slice_pitch / region.pitch : 0;
  };
  need(parameters) = {.srcMemoryType = type_of(from),
                      .srcHost = from.address.as_pointer(),
                      .srcDevice = from.address.value(),
                      .srcPitch = from.pitch,
                      .srcHeight = rows_of(from),
                      .dstMemoryType = type_of(to),
                      .dstHost = to.address.as_pointer(),
                      .dstDevice = to.address.value(),
                      .dstPitch = to.pitch,
                      .dstHeight = rows_of(to),
                      .WidthInBytes = copy.extent.width,
                      .Height = copy.extent.height,
                      .Depth = copy.extent.depth};
}

device::Operation describe_own(const cudaGraphNodeParams& parameters) {
  const auto& node = reinterpret_cast<const CUgraphNodeParams&>(parameters);
  if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) return describe_driver_3d(&node.memcpy.copyParams);
  return describe_kernel(reinterpret_cast<const CUDA_KERNEL_NODE_PARAMS*>(&node.kernel));
}

}  // namespace

void list_driver_graph_nodes(Table& table) {
  table.add<kAddNode<describe_kernel>, "cuGraphAddKernelNode_v2">();
  table.add<kSetNode<describe_kernel>, "cuGraphKernelNodeSetParams_v2">();
  table.add<kSetExecutableNode<describe_kernel>, "cuGraphExecKernelNodeSetParams_v2">();
  table.add<get_kernel_node, "cuGraphKernelNodeGetParams_v2">();
  table.add<kAddNode<describe_driver_3d>, "cuGraphAddMemcpyNode">();
  table.add<kSetNode<describe_driver_3d>, "cuGraphMemcpyNodeSetParams">();
  table.add<kSetExecutableNode<describe_driver_3d>, "cuGraphExecMemcpyNodeSetParams">();
  table.add<get_copy_node, "cuGraphMemcpyNodeGetParams">();

  using Any = AnyNodeCalls<describe_own>;
  table.add<Any::add, "cuGraphAddNode">();
  table.add<Any::add_with_data, "cuGraphAddNode_v2">();
  table.add<Any::set, "cuGraphNodeSetParams">();
  table.add<Any::set_executable, "cuGraphExecNodeSetParams">();
}

}  // namespace margay::api

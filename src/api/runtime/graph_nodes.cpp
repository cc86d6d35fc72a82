// Kernel and memcpy nodes.
#include "api/common/graph_nodes.h"

#include "api/common/attributes.h"
#include "api/lists.h"
#include "api/runtime/copies.h"

namespace margay::api {
namespace {

device::KernelLaunch describe_kernel(const cudaKernelNodeParams* parameters) {
  const cudaKernelNodeParams& node = need(parameters);
  const card::LaunchShape shape = {
      .grid = to_dim3(node.gridDim), .block = to_dim3(node.blockDim), .dynamic_shared = node.sharedMemBytes};
  return describe_launch(device::current_context(), node.func, shape, {node.kernelParams, node.extra});
}

void get_kernel_node(cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  const auto& launch = operation_of<device::KernelLaunch>(node);
  const card::LaunchShape& shape = launch.shape;
  // Programs compare it with their own functions, though <<<...>>> launches by a handle.
  const auto kernel = device::find<device::Kernel>(launch.named_as);
  const void* const function = kernel && kernel->host_function != nullptr ? kernel->host_function : launch.named_as;
  need(parameters) = {.func = const_cast<void*>(function),
                      .gridDim = {shape.grid.x, shape.grid.y, shape.grid.z},
                      .blockDim = {shape.block.x, shape.block.y, shape.block.z},
                      .sharedMemBytes = static_cast<unsigned>(shape.dynamic_shared),
                      .kernelParams = lend_arguments(node)};
}

cudaPitchedPtr pitched_pointer(const sched::Region& region, const sched::Extent& extent) {
  return {region.address.as_pointer(), region.pitch, extent.width,
          region.pitch != 0 ? region.slice_pitch / region.pitch : 0};
}

void get_copy(cudaGraphNode_t node, cudaMemcpy3DParms* parameters) {
  const device::Copy& copy = copy_of(node);
  const bool to_host = device::is_host(copy.destination);
  const cudaMemcpyKind from_host = to_host ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
  const cudaMemcpyKind from_device = to_host ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
  need(parameters) = {.srcPtr = pitched_pointer(*copy.source, copy.extent),
                      .dstPtr = pitched_pointer(copy.destination, copy.extent),
                      .extent = {copy.extent.width, copy.extent.height, copy.extent.depth},
                      .kind = device::is_host(*copy.source) ? from_host : from_device};
}

device::Operation describe_own(const cudaGraphNodeParams& node) {
  if (node.type == cudaGraphNodeTypeMemcpy) return describe_3d(&node.memcpy.copyParams);
  return describe_kernel(reinterpret_cast<const cudaKernelNodeParams*>(&node.kernel));
}

}  // namespace

void list_runtime_graph_nodes(Table& table) {
  table.add<kAddNode<describe_kernel>, "cudaGraphAddKernelNode">();
  table.add<kSetNode<describe_kernel>, "cudaGraphKernelNodeSetParams">();
  table.add<kSetExecutableNode<describe_kernel>, "cudaGraphExecKernelNodeSetParams">();
  table.add<get_kernel_node, "cudaGraphKernelNodeGetParams">();
  table.add<kAddNode<describe_3d>, "cudaGraphAddMemcpyNode">();
  table.add<kSetNode<describe_3d>, "cudaGraphMemcpyNodeSetParams">();
  table.add<kSetExecutableNode<describe_3d>, "cudaGraphExecMemcpyNodeSetParams">();
  table.add<get_copy, "cudaGraphMemcpyNodeGetParams">();
  table.add<kAddNode<describe_1d>, "cudaGraphAddMemcpyNode1D">();
  table.add<kSetNode<describe_1d>, "cudaGraphMemcpyNodeSetParams1D">();
  table.add<kSetExecutableNode<describe_1d>, "cudaGraphExecMemcpyNodeSetParams1D">();
  table.add<kAddNode<describe_to_symbol>, "cudaGraphAddMemcpyNodeToSymbol">();
  table.add<kSetNode<describe_to_symbol>, "cudaGraphMemcpyNodeSetParamsToSymbol">();
  table.add<kSetExecutableNode<describe_to_symbol>, "cudaGraphExecMemcpyNodeSetParamsToSymbol">();
  table.add<kAddNode<describe_from_symbol>, "cudaGraphAddMemcpyNodeFromSymbol">();
  table.add<kSetNode<describe_from_symbol>, "cudaGraphMemcpyNodeSetParamsFromSymbol">();
  table.add<kSetExecutableNode<describe_from_symbol>, "cudaGraphExecMemcpyNodeSetParamsFromSymbol">();

  using Any = AnyNodeCalls<describe_own>;
  table.add<Any::add_with_data, "cudaGraphAddNode">(Cudart::k13);
  table.add<Any::add, "cudaGraphAddNode">(Cudart::k12);
  table.add<Any::add_with_data, "cudaGraphAddNode_v2">();
  table.add<Any::set, "cudaGraphNodeSetParams">();
  table.add<Any::set_executable, "cudaGraphExecNodeSetParams">();
}

}  // namespace margay::api

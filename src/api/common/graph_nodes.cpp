// Adding, reading and changing the nodes whose parameters are the same in both APIs.
#include "api/common/graph_nodes.h"

#include <bit>

#include "api/common/attributes.h"
#include "api/lists.h"
#include "device/allocations.h"
#include "device/copy.h"
#include "device/graph_memory.h"

namespace margay::api {
namespace {

using device::Graph;
using device::lookup;
using device::Node;
using device::Operation;

device::Empty describe_empty() {
  return {};
}

device::Copy describe_memset(const cudaMemsetParams* parameters) {
  const cudaMemsetParams& fill = need(parameters);
  require(fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4,
          "an element must have 1, 2 or 4 bytes");
  return describe_fill(device::Place{Address::of(fill.dst), device::Side::kDevice, fill.pitch},
                       {fill.value, fill.elementSize},
                       {device::size_product(fill.width, fill.elementSize), fill.height});
}

void get_memset(cudaGraphNode_t node, cudaMemsetParams* parameters) {
  const auto& fill = operation_of<device::Copy>(node);
  require(!fill.source, "the node is of another type");
  need(parameters) = {.dst = fill.destination.address.as_pointer(),
                      .pitch = fill.destination.pitch,
                      .value = fill.fill.value,
                      .elementSize = fill.fill.value_bytes,
                      .width = fill.extent.width / fill.fill.value_bytes,
                      .height = fill.extent.height};
}

device::HostCall describe_host(const cudaHostNodeParams* parameters) {
  require(need(parameters).fn != nullptr, "the host function is null");
  return {parameters->fn, parameters->userData};
}

void get_host(cudaGraphNode_t node, cudaHostNodeParams* parameters) {
  const auto& call = operation_of<device::HostCall>(node);
  need(parameters) = {call.function, call.data};
}

template <class RecordOrWait>
RecordOrWait describe_event(cudaEvent_t event) {
  return {lookup<device::Event>(event)};
}

template <class RecordOrWait>
void get_event(cudaGraphNode_t node, cudaEvent_t* event) {
  need(event) = operation_of<RecordOrWait>(node).event->handle();
}

template <class Parameters>
device::MemoryAllocation describe_allocation(Parameters& node) {
  const cudaMemPoolProps& pool = node.poolProps;
  require(pool.allocType == cudaMemAllocationTypePinned && pool.location.type == cudaMemLocationTypeDevice,
          "the node must allocate pinned memory on a device");
  require(node.accessDescs != nullptr || node.accessDescCount == 0, "the list of accesses is null");
  std::uint64_t peers = 0;
  for (const cudaMemAccessDesc& access : std::span(node.accessDescs, node.accessDescCount)) {
    if (access.flags != cudaMemAccessFlagsProtNone)
      peers |= memory::device_bit(device::device_at(access.location.id).ordinal());
  }
  device::MemoryAllocation allocation =
      describe_graph_allocation(device::device_at(pool.location.id), node.bytesize, peers);
  node.dptr = allocation.memory->allocation->address.as_pointer();
  return allocation;
}

device::MemoryAllocation describe_allocation_node(cudaMemAllocNodeParams* parameters) {
  return describe_allocation(need(parameters));
}

void get_allocation(cudaGraphNode_t node, cudaMemAllocNodeParams* parameters) {
  const memory::Allocation& allocation = *operation_of<device::MemoryAllocation>(node).memory->allocation;
  need(parameters) = {.poolProps = {.allocType = cudaMemAllocationTypePinned,
                                    .location = {cudaMemLocationTypeDevice, allocation.device}},
                      .bytesize = allocation.size,
                      .dptr = allocation.address.as_pointer()};
}

device::MemoryFree describe_free(void* address) {
  return device::describe_graph_free(Address::of(address));
}

void get_free(cudaGraphNode_t node, void** address) {
  need(address) = operation_of<device::MemoryFree>(node).address.as_pointer();
}

device::GraphPtr child_from(cudaGraph_t child, cudaGraphChildGraphNodeOwnership ownership) {
  device::GraphPtr graph = lookup<Graph>(child);
  if (ownership != cudaGraphChildGraphOwnershipMove) return graph->clone();
  require(!graph->is_body, "the graph belongs to a node already");
  return graph;
}

void add_child(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies dependencies, const device::GraphPtr& child) {
  require(lookup<Graph>(graph) != child, "a graph cannot hold itself");
  add_body(add_node(node, graph, dependencies, device::ChildGraph{}), child);
}

void add_cloned_child(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, std::size_t count,
                      cudaGraph_t child) {
  add_child(node, graph, {after, count}, child_from(child, cudaGraphChildGraphOwnershipClone));
}

void get_child(cudaGraphNode_t node, cudaGraph_t* graph) {
  operation_of<device::ChildGraph>(node);
  need(graph) = lookup<Node>(node)->bodies.front()->handle();
}

void set_child(cudaGraphNode_t handle, const cudaChildGraphNodeParams& child) {
  operation_of<device::ChildGraph>(handle);
  Node& node = *lookup<Node>(handle);
  device::GraphPtr fresh = child_from(child.graph, child.ownership);
  std::exchange(node.bodies, {}).front()->destroy();
  add_body(node, std::move(fresh));
}

void set_executable_child(cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraph_t child) {
  lookup<device::Executable>(executable)->set_child(*lookup<Node>(node), *lookup<Graph>(child));
}

void create_condition(cudaGraphConditionalHandle* handle, cudaGraph_t graph, unsigned value, unsigned flags) {
  require(flags <= cudaGraphCondAssignDefault, "the flags are unknown");
  const auto launch_value = flags == cudaGraphCondAssignDefault ? std::optional(value) : std::nullopt;
  need(handle) =
      device::create_condition(*lookup<Graph>(graph), device::current_context().device, launch_value).value();
}

void create_condition_in(cudaGraphConditionalHandle* handle, cudaGraph_t graph, const void* context, unsigned value,
                         unsigned flags) {
  device::context_of(context);
  create_condition(handle, graph, value, flags);
}

void add_conditional(cudaGraphNode_t* handle, cudaGraph_t graph, Dependencies dependencies,
                     cudaConditionalNodeParams& parameters) {
  const std::array<unsigned, 3> most_bodies = {2, 1, UINT16_MAX};
  const auto type = static_cast<std::size_t>(parameters.type);
  require(type < most_bodies.size() && parameters.size >= 1 && parameters.size <= most_bodies.at(type),
          "the type is unknown, or cannot have that many bodies");
  const device::Conditional conditional = {static_cast<device::Conditional::Kind>(type),
                                           device::claim_condition(Address(parameters.handle))};
  Node& node = add_node(handle, graph, dependencies, conditional);
  for (unsigned body = 0; body < parameters.size; ++body) node.lent.push_back(add_body(node)->handle());
  parameters.phGraph_out = reinterpret_cast<cudaGraph_t*>(node.lent.data());
}

Operation describe_any(cudaGraphNodeParams& node, OwnDescriber describe) {
  switch (node.type) {
    case cudaGraphNodeTypeKernel:
    case cudaGraphNodeTypeMemcpy:
      return describe(node);
    case cudaGraphNodeTypeMemset:
      return describe_memset(reinterpret_cast<const cudaMemsetParams*>(&node.memset));
    case cudaGraphNodeTypeHost:
      return describe_host(reinterpret_cast<const cudaHostNodeParams*>(&node.host));
    case cudaGraphNodeTypeEmpty:
      return device::Empty{};
    case cudaGraphNodeTypeWaitEvent:
      return describe_event<device::EventWait>(node.eventWait.event);
    case cudaGraphNodeTypeEventRecord:
      return describe_event<device::EventRecord>(node.eventRecord.event);
    case cudaGraphNodeTypeMemAlloc:
      return describe_allocation(node.alloc);
    case cudaGraphNodeTypeMemFree:
      return describe_free(node.free.dptr);
    default:
      require(node.type >= 0 && node.type < cudaGraphNodeTypeConditional,
              "the node's type is unknown, or cannot be set");
      device::unsupported("an external semaphore or batch memory node");
  }
}

void get_kernel_attribute(cudaGraphNode_t node, cudaLaunchAttributeID id, cudaLaunchAttributeValue* value) {
  const auto& launch = operation_of<device::KernelLaunch>(node);
  need(value) = kept_attribute(launch.attributes, id);
  if (id == cudaLaunchAttributeCooperative) value->cooperative = launch.shape.cooperative ? 1 : 0;
}

void set_kernel_attribute(cudaGraphNode_t node, cudaLaunchAttributeID id, const cudaLaunchAttributeValue* value) {
  auto& launch = operation_of<device::KernelLaunch>(node);
  card::LaunchShape shape = launch.shape;
  if (apply_attribute(shape, id, need(value))) check_shape(*launch.function, shape);
  keep_attribute(launch.attributes, id, *value);
  launch.shape = shape;
}

void copy_kernel_attributes(cudaGraphNode_t to, cudaGraphNode_t from) {
  for (const auto& [number, bytes] : device::Attributes(operation_of<device::KernelLaunch>(from).attributes)) {
    const auto value = std::bit_cast<cudaLaunchAttributeValue>(bytes);
    set_kernel_attribute(to, static_cast<cudaLaunchAttributeID>(number), &value);
  }
}

// Setting a kernel node's parameters leaves its attributes as they are.
void keep_attributes(const Operation& old, Operation& fresh) {
  const auto* const was = std::get_if<device::KernelLaunch>(&old);
  auto* const now = std::get_if<device::KernelLaunch>(&fresh);
  if (was == nullptr || now == nullptr) return;
  now->attributes = was->attributes;
  now->shape.cooperative = was->shape.cooperative;
  if (was->attributes.contains(cudaLaunchAttributeClusterDimension)) now->shape.cluster = was->shape.cluster;
  check_shape(*now->function, now->shape);
}

void check_not_empty(const Operation& operation) {
  const auto* const copy = std::get_if<device::Copy>(&operation);
  require(copy == nullptr || !copy->empty(), "the node would move no bytes");
}

void check_changeable(const Operation& operation) {
  check_not_empty(operation);
  require(!std::holds_alternative<device::MemoryAllocation>(operation) &&
              !std::holds_alternative<device::MemoryFree>(operation),
          "a memory node cannot be changed", Status::kNotSupported);
}

}  // namespace

std::vector<device::NodePtr> nodes_of(const cudaGraphNode_t* handles, std::size_t count) {
  require(handles != nullptr || count == 0, "the list of nodes is null");
  std::vector<device::NodePtr> nodes;
  for (cudaGraphNode_t handle : std::span(handles, count)) nodes.push_back(lookup<Node>(handle));
  return nodes;
}

std::uint64_t edge_data(const cudaGraphEdgeData* list, std::size_t index) {
  return list != nullptr ? std::bit_cast<std::uint64_t>(list[index]) : 0;
}

Node& add_node(cudaGraphNode_t* handle, cudaGraph_t graph, Dependencies dependencies, Operation operation) {
  cudaGraphNode_t& result = need(handle);
  check_not_empty(operation);
  std::vector<device::Edge> edges;
  for (const device::NodePtr& from : nodes_of(dependencies.nodes, dependencies.count)) {
    edges.push_back({from.get(), edge_data(dependencies.data, edges.size())});
  }
  Node& node = *lookup<Graph>(graph)->add(std::move(operation), std::move(edges));
  result = node.handle();
  return node;
}

void set_node(cudaGraphNode_t handle, Operation operation) {
  Node& node = *lookup<Node>(handle);
  require(same_type(node.operation, operation), "the node is of another type");
  check_changeable(operation);
  keep_attributes(node.operation, operation);
  // Programs go on using the pointers to arguments that GetParams lent them.
  auto* const was = std::get_if<device::KernelLaunch>(&node.operation);
  auto* const now = std::get_if<device::KernelLaunch>(&operation);
  if (was != nullptr && was->arguments.size() == now->arguments.size()) {
    std::ranges::copy(now->arguments, was->arguments.begin());
    now->arguments = std::move(was->arguments);
  }
  node.operation = std::move(operation);
  node.record = record_node(node.operation);
}

void set_executable_node(cudaGraphExec_t handle, cudaGraphNode_t node, Operation operation) {
  device::Executable& executable = *lookup<device::Executable>(handle);
  check_changeable(operation);
  keep_attributes(executable.planned(*lookup<Node>(node)).operation, operation);
  executable.set_operation(*lookup<Node>(node), std::move(operation));
}

const device::Copy& copy_of(cudaGraphNode_t node) {
  const auto& copy = operation_of<device::Copy>(node);
  require(copy.source.has_value(), "the node is of another type");
  return copy;
}

void** lend_arguments(cudaGraphNode_t node) {
  auto& launch = operation_of<device::KernelLaunch>(node);
  std::vector<void*>& pointers = lookup<Node>(node)->lent;
  pointers.clear();
  for (const program::Slot& slot : launch.function->kernel.parameters)
    pointers.push_back(launch.arguments.data() + slot.offset);
  return pointers.data();
}

void add_any_node(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies dependencies, cudaGraphNodeParams* parameters,
                  OwnDescriber describe) {
  if (need(parameters).type == cudaGraphNodeTypeConditional) {
    add_conditional(node, graph, dependencies, parameters->conditional);
  } else if (parameters->type == cudaGraphNodeTypeGraph) {
    add_child(node, graph, dependencies, child_from(parameters->graph.graph, parameters->graph.ownership));
  } else {
    add_node(node, graph, dependencies, describe_any(*parameters, describe));
  }
}

void set_any_node(device::Executable* executable, cudaGraphNode_t node, cudaGraphNodeParams* parameters,
                  OwnDescriber describe) {
  const bool child = need(parameters).type == cudaGraphNodeTypeGraph;
  if (executable != nullptr && child) {
    set_executable_child(executable->handle(), node, parameters->graph.graph);
  } else if (executable != nullptr) {
    set_executable_node(executable->handle(), node, describe_any(*parameters, describe));
  } else if (child) {
    set_child(node, parameters->graph);
  } else {
    set_node(node, describe_any(*parameters, describe));
  }
}

// The driver's memset calls take a context as well, last, which one address space makes needless.
void list_graph_nodes(Table& table) {
  constexpr auto kRecord = describe_event<device::EventRecord>;
  constexpr auto kWait = describe_event<device::EventWait>;
  table.add<kAddNode<describe_empty>, "cudaGraphAddEmptyNode", "cuGraphAddEmptyNode">();
  table.add<kAddNode<describe_memset>, "cudaGraphAddMemsetNode", "cuGraphAddMemsetNode">();
  table.add<kSetNode<describe_memset>, "cudaGraphMemsetNodeSetParams", "cuGraphMemsetNodeSetParams">();
  table
      .add<kSetExecutableNode<describe_memset>, "cudaGraphExecMemsetNodeSetParams", "cuGraphExecMemsetNodeSetParams">();
  table.add<get_memset, "cudaGraphMemsetNodeGetParams", "cuGraphMemsetNodeGetParams">();
  table.add<kAddNode<describe_host>, "cudaGraphAddHostNode", "cuGraphAddHostNode">();
  table.add<kSetNode<describe_host>, "cudaGraphHostNodeSetParams", "cuGraphHostNodeSetParams">();
  table.add<kSetExecutableNode<describe_host>, "cudaGraphExecHostNodeSetParams", "cuGraphExecHostNodeSetParams">();
  table.add<get_host, "cudaGraphHostNodeGetParams", "cuGraphHostNodeGetParams">();
  table.add<kAddNode<kRecord>, "cudaGraphAddEventRecordNode", "cuGraphAddEventRecordNode">();
  table.add<kSetNode<kRecord>, "cudaGraphEventRecordNodeSetEvent", "cuGraphEventRecordNodeSetEvent">();
  table
      .add<kSetExecutableNode<kRecord>, "cudaGraphExecEventRecordNodeSetEvent", "cuGraphExecEventRecordNodeSetEvent">();
  table.add<get_event<device::EventRecord>, "cudaGraphEventRecordNodeGetEvent", "cuGraphEventRecordNodeGetEvent">();
  table.add<kAddNode<kWait>, "cudaGraphAddEventWaitNode", "cuGraphAddEventWaitNode">();
  table.add<kSetNode<kWait>, "cudaGraphEventWaitNodeSetEvent", "cuGraphEventWaitNodeSetEvent">();
  table.add<kSetExecutableNode<kWait>, "cudaGraphExecEventWaitNodeSetEvent", "cuGraphExecEventWaitNodeSetEvent">();
  table.add<get_event<device::EventWait>, "cudaGraphEventWaitNodeGetEvent", "cuGraphEventWaitNodeGetEvent">();
  table.add<kAddNode<describe_allocation_node>, "cudaGraphAddMemAllocNode", "cuGraphAddMemAllocNode">();
  table.add<get_allocation, "cudaGraphMemAllocNodeGetParams", "cuGraphMemAllocNodeGetParams">();
  table.add<kAddNode<describe_free>, "cudaGraphAddMemFreeNode", "cuGraphAddMemFreeNode">();
  table.add<get_free, "cudaGraphMemFreeNodeGetParams", "cuGraphMemFreeNodeGetParams">();
  table.add<add_cloned_child, "cudaGraphAddChildGraphNode", "cuGraphAddChildGraphNode">();
  table.add<get_child, "cudaGraphChildGraphNodeGetGraph", "cuGraphChildGraphNodeGetGraph">();
  table.add<set_executable_child, "cudaGraphExecChildGraphNodeSetParams", "cuGraphExecChildGraphNodeSetParams">();
  table.add<create_condition, "cudaGraphConditionalHandleCreate">();
  table.add<create_condition_in, "cuGraphConditionalHandleCreate">();
  table.add<get_kernel_attribute, "cudaGraphKernelNodeGetAttribute", "cuGraphKernelNodeGetAttribute">();
  table.add<set_kernel_attribute, "cudaGraphKernelNodeSetAttribute", "cuGraphKernelNodeSetAttribute">();
  table.add<copy_kernel_attributes, "cudaGraphKernelNodeCopyAttributes", "cuGraphKernelNodeCopyAttributes">();
}

}  // namespace margay::api

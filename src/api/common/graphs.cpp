// Graphs as wholes: their shape, their executables and their user objects.
#include <fmt/core.h>

#include <bit>
#include <cstdio>
#include <cstring>

#include "api/common/graph_nodes.h"
#include "api/lists.h"
#include "device/capture.h"

namespace margay::api {
namespace {

using device::Executable;
using device::Graph;
using device::Handle;
using device::lookup;
using device::Node;
using device::UserObject;

constexpr unsigned long long kInstantiateFlags = cudaGraphInstantiateFlagAutoFreeOnLaunch |
                                                 cudaGraphInstantiateFlagUpload | cudaGraphInstantiateFlagDeviceLaunch |
                                                 cudaGraphInstantiateFlagUseNodePriority;

void create_graph(cudaGraph_t* graph, unsigned flags) {
  device::device_count();
  require(flags == 0, "the flags are not zero");
  cudaGraph_t& result = need(graph);
  result = device::create<Graph>()->handle();
}

void destroy_graph(cudaGraph_t handle) {
  const device::GraphPtr graph = lookup<Graph>(handle);
  require(!graph->is_body, "the graph belongs to a node, and goes with it");
  require(!graph->is_being_captured, "a stream is being captured into the graph", Status::kIllegalState);
  graph->destroy();
}

void clone(cudaGraph_t* copy, cudaGraph_t graph) {
  cudaGraph_t& result = need(copy);
  result = lookup<Graph>(graph)->clone()->handle();
}

void find_in_clone(cudaGraphNode_t* twin, cudaGraphNode_t original, cudaGraph_t copy) {
  const auto& nodes = lookup<Graph>(copy)->nodes();
  const Handle wanted = lookup<Node>(original)->handle();
  const auto found = std::ranges::find_if(nodes, [&](const device::NodePtr& node) { return node->original == wanted; });
  require(found != nodes.end(), "the graph holds no clone of that node");
  need(twin) = (*found)->handle();
}

void get_type(cudaGraphNode_t node, cudaGraphNodeType* type) {
  // In the order of Operation's alternatives.
  static constexpr std::array kTypes = {
      cudaGraphNodeTypeEmpty,       cudaGraphNodeTypeKernel,      cudaGraphNodeTypeMemcpy,   cudaGraphNodeTypeHost,
      cudaGraphNodeTypeEventRecord, cudaGraphNodeTypeWaitEvent,   cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree,
      cudaGraphNodeTypeGraph,       cudaGraphNodeTypeConditional, cudaGraphNodeTypeKernel};
  static_assert(kTypes.size() == std::variant_size_v<device::Operation>);
  const device::Operation& operation = lookup<Node>(node)->operation;
  const auto* const copy = std::get_if<device::Copy>(&operation);
  need(type) = copy != nullptr && !copy->source ? cudaGraphNodeTypeMemset : kTypes.at(operation.index());
}

void destroy_node(cudaGraphNode_t handle) {
  const device::NodePtr node = lookup<Node>(handle);
  require(!node->graph.is_being_captured, "a stream is being captured into the graph", Status::kIllegalState);
  require(!node->graph.has_memory_nodes(), "nodes cannot be removed from a graph with memory nodes",
          Status::kNotSupported);
  node->graph.remove(node);
}

struct Link {
  Handle from;
  Handle to;
  std::uint64_t data = 0;
};

// The arrays that a query fills. Without any, it asks only how many there are.
struct Answers {
  cudaGraphNode_t* from = nullptr;
  cudaGraphNode_t* to = nullptr;
  cudaGraphEdgeData* data = nullptr;
};

void answer(const std::vector<Link>& links, Answers into, std::size_t* count) {
  const std::size_t room = need(count);
  if (into.from == nullptr && into.to == nullptr) {
    *count = links.size();
    return;
  }
  for (std::size_t index = 0; index < room; ++index) {
    const Link link = index < links.size() ? links[index] : Link{};
    require(link.data == 0 || into.data != nullptr, "an edge has data, and the call leaves no room for it",
            Status::kLossyQuery);
    if (into.from != nullptr) into.from[index] = link.from;
    if (into.to != nullptr) into.to[index] = link.to;
    if (into.data != nullptr) into.data[index] = std::bit_cast<cudaGraphEdgeData>(link.data);
  }
  *count = std::min(room, links.size());
}

template <bool RootsOnly>
void get_nodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  std::vector<Link> links;
  for (const device::NodePtr& node : lookup<Graph>(graph)->nodes()) {
    if (!RootsOnly || node->dependencies.empty()) links.push_back({.to = node->handle()});
  }
  answer(links, {.to = nodes}, count);
}

std::vector<Link> edges_of(const Graph& graph) {
  std::vector<Link> links;
  for (const device::NodePtr& node : graph.nodes()) {
    for (const device::Edge& edge : node->dependencies)
      links.push_back({edge.from->handle(), node->handle(), edge.data});
  }
  return links;
}

void get_edges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, cudaGraphEdgeData* data,
               std::size_t* count) {
  answer(edges_of(*lookup<Graph>(graph)), {from, to, data}, count);
}

void get_dependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes, cudaGraphEdgeData* data, std::size_t* count) {
  std::vector<Link> links;
  for (const device::Edge& edge : lookup<Node>(node)->dependencies)
    links.push_back({.from = edge.from->handle(), .data = edge.data});
  answer(links, {.from = nodes, .data = data}, count);
}

void get_dependents(cudaGraphNode_t node, cudaGraphNode_t* nodes, cudaGraphEdgeData* data, std::size_t* count) {
  std::vector<Link> links = edges_of(lookup<Node>(node)->graph);
  std::erase_if(links, [&](const Link& link) { return link.from != Handle::of(node); });
  answer(links, {.to = nodes, .data = data}, count);
}

void connect(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to, const cudaGraphEdgeData* data,
             std::size_t count) {
  const Graph& graph = *lookup<Graph>(handle);
  const auto sources = nodes_of(from, count);
  const auto targets = nodes_of(to, count);
  for (std::size_t index = 0; index < count; ++index)
    graph.connect({sources[index].get(), edge_data(data, index)}, *targets[index]);
}

void disconnect(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                const cudaGraphEdgeData* /*data*/, std::size_t count) {
  const Graph& graph = *lookup<Graph>(handle);
  require(!graph.has_memory_nodes(), "edges cannot be removed from a graph with memory nodes", Status::kNotSupported);
  const auto sources = nodes_of(from, count);
  const auto targets = nodes_of(to, count);
  for (std::size_t index = 0; index < count; ++index) graph.disconnect(*sources[index], *targets[index]);
}

// CUDA 12's forms, from before edges had data.
void get_plain_edges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, std::size_t* count) {
  get_edges(graph, from, to, nullptr, count);
}

template <auto Get>
void get_plain(cudaGraphNode_t node, cudaGraphNode_t* nodes, std::size_t* count) {
  Get(node, nodes, nullptr, count);
}

template <auto Change>
void change_plain(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to, std::size_t count) {
  Change(graph, from, to, nullptr, count);
}

void write_dot(cudaGraph_t graph, const char* path, unsigned /*flags*/) {
  const std::string text = to_dot(*lookup<Graph>(graph));
  std::FILE* const file = std::fopen(&need(path), "we");
  const bool written = file != nullptr && std::fputs(text.c_str(), file) >= 0;
  if (file == nullptr || std::fclose(file) != 0 || !written) {
    fail(static_cast<Status>(cudaErrorOperatingSystem), fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  }
}

void check_for_device_launch(const Graph& graph) {
  require(!graph.nodes().empty(), "a graph that the device launches cannot be empty");
  for (const device::NodePtr& node : graph.nodes()) {
    const device::Operation& operation = node->operation;
    if (std::holds_alternative<device::ChildGraph>(operation)) check_for_device_launch(*node->bodies.front());
    require(!std::holds_alternative<device::HostCall>(operation) &&
                !std::holds_alternative<device::EventRecord>(operation) &&
                !std::holds_alternative<device::EventWait>(operation),
            "a graph that the device launches cannot hold host or event nodes");
  }
  require(!graph.has_memory_nodes(), "a graph that the device launches cannot hold memory nodes");
}

void create_executable(cudaGraphExec_t* executable, cudaGraph_t handle, unsigned long long flags) {
  device::current_context();
  cudaGraphExec_t& result = need(executable);
  require((flags & ~kInstantiateFlags) == 0, "the flags are unknown");
  Graph& graph = *lookup<Graph>(handle);
  if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0) {
    require((flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) == 0,
            "a graph that the device launches cannot free on launch");
    check_for_device_launch(graph);
  }
  require(!graph.is_unique() || !device::find_object(graph.executable),
          "a graph with memory or conditional nodes can have only one executable at a time", Status::kNotSupported);
  graph.executable = device::create<Executable>(graph, flags)->handle();
  result = graph.executable;
}

void instantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  require((flags & cudaGraphInstantiateFlagUpload) == 0, "only cudaGraphInstantiateWithParams can upload");
  create_executable(executable, graph, flags);
}

// CUDA 11's form.
void instantiate_with_log(cudaGraphExec_t* executable, cudaGraph_t graph, cudaGraphNode_t* at_fault, char* log,
                          std::size_t room) {
  give(at_fault, nullptr);
  if (room != 0) give(log, '\0');
  create_executable(executable, graph, 0);
}

void instantiate_with_parameters(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 cudaGraphInstantiateParams* parameters) {
  need(parameters).errNode_out = nullptr;
  parameters->result_out = cudaGraphInstantiateError;
  create_executable(executable, graph, parameters->flags);
  parameters->result_out = cudaGraphInstantiateSuccess;
}

void get_executable_flags(cudaGraphExec_t executable, unsigned long long* flags) {
  need(flags) = lookup<Executable>(executable)->flags & ~std::uint64_t{cudaGraphInstantiateFlagUpload};
}

void launch(cudaGraphExec_t executable, cudaStream_t stream) {
  lookup<Executable>(executable)->launch(*device::stream_of(stream));
}

void upload(cudaGraphExec_t executable, cudaStream_t stream) {
  forbid_if_capturing(*device::stream_of(stream));
  lookup<Executable>(executable);
}

void destroy_executable(cudaGraphExec_t executable) {
  withdraw(*lookup<Executable>(executable));
}

void require_match(const device::Mismatch& mismatch) {
  if (mismatch.result == device::UpdateResult::kSuccess) return;
  fail(Status::kGraphExecUpdateFailure, "the graph differs from the executable in more than can be updated",
       "instantiate it anew");
}

void update(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* information) {
  need(information) = {.result = cudaGraphExecUpdateError};
  const device::Mismatch mismatch = lookup<Executable>(executable)->update(*lookup<Graph>(graph));
  *information = {static_cast<cudaGraphExecUpdateResult>(mismatch.result), mismatch.node, mismatch.dependency};
  require_match(mismatch);
}

// CUDA 11's form.
void update_with_two_results(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphNode_t* at_fault,
                             cudaGraphExecUpdateResult* result) {
  const device::Mismatch mismatch = lookup<Executable>(executable)->update(*lookup<Graph>(graph));
  give(at_fault, mismatch.node);
  give(result, static_cast<cudaGraphExecUpdateResult>(mismatch.result));
  require_match(mismatch);
}

bool& enabled_flag(cudaGraphExec_t executable, cudaGraphNode_t node) {
  device::PlannedNode& step = lookup<Executable>(executable)->planned(*lookup<Node>(node));
  require(std::holds_alternative<device::KernelLaunch>(step.operation) ||
              std::holds_alternative<device::Copy>(step.operation),
          "only kernel, memcpy and memset nodes can be turned off");
  return step.enabled;
}

void set_enabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned on) {
  enabled_flag(executable, node) = on != 0;
}

void get_enabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* on) {
  need(on) = enabled_flag(executable, node) ? 1 : 0;
}

void create_user_object(cudaUserObject_t* handle, void* pointer, cudaHostFn_t destructor, unsigned count,
                        unsigned flags) {
  cudaUserObject_t& result = need(handle);
  require(destructor != nullptr && count != 0 && flags == cudaUserObjectNoDestructorSync,
          "a user object needs a destructor, a reference and cudaUserObjectNoDestructorSync");
  const auto object = device::create<UserObject>();
  // The payload is a marker of its own, because the program's pointer may be null.
  const auto destroy_payload = [pointer, destructor](void*) {
    if (!device::is_finishing()) destructor(pointer);
  };
  object->of_program = {std::shared_ptr<void>(object.get(), destroy_payload), count};
  object->payload = object->of_program.payload;
  result = object->handle();
}

void retain(cudaUserObject_t handle, unsigned count) {
  UserObject& object = *lookup<UserObject>(handle);
  object.retain(object.of_program, count);
}

void release(cudaUserObject_t handle, unsigned count) {
  UserObject::release(lookup<UserObject>(handle)->of_program, count);
}

UserObject::References& references_of(cudaGraph_t graph, cudaUserObject_t object) {
  return lookup<Graph>(graph)->user_objects[lookup<UserObject>(object)->handle().value()];
}

void retain_in_graph(cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags) {
  require(flags <= cudaGraphUserObjectMove, "the flags are unknown");
  lookup<UserObject>(object)->retain(references_of(graph, object), count);
  if (flags == cudaGraphUserObjectMove) release(object, count);
}

void release_in_graph(cudaGraph_t graph, cudaUserObject_t object, unsigned count) {
  UserObject::release(references_of(graph, object), count);
}

// A call that gained edge data in its _v2 form, which CUDA 13's runtime gives the plain name.
template <auto WithData, auto Plain, Name Runtime, Name RuntimeV2, Name Driver, Name DriverV2>
void add_edge_call(Table& table) {
  table.add<WithData, Runtime>(Cudart::k13);
  table.add<Plain, Runtime>(Cudart::k12);
  table.add<WithData, RuntimeV2, DriverV2>();
  table.add<Plain, Driver>();
}

}  // namespace

void list_graphs(Table& table) {
  table.add<create_graph, "cudaGraphCreate", "cuGraphCreate">();
  table.add<destroy_graph, "cudaGraphDestroy", "cuGraphDestroy">();
  table.add<clone, "cudaGraphClone", "cuGraphClone">();
  table.add<find_in_clone, "cudaGraphNodeFindInClone", "cuGraphNodeFindInClone">();
  table.add<get_type, "cudaGraphNodeGetType", "cuGraphNodeGetType">();
  table.add<destroy_node, "cudaGraphDestroyNode", "cuGraphDestroyNode">();
  table.add<get_nodes<false>, "cudaGraphGetNodes", "cuGraphGetNodes">();
  table.add<get_nodes<true>, "cudaGraphGetRootNodes", "cuGraphGetRootNodes">();
  add_edge_call<get_edges, get_plain_edges, "cudaGraphGetEdges", "cudaGraphGetEdges_v2", "cuGraphGetEdges",
                "cuGraphGetEdges_v2">(table);
  add_edge_call<get_dependencies, get_plain<get_dependencies>, "cudaGraphNodeGetDependencies",
                "cudaGraphNodeGetDependencies_v2", "cuGraphNodeGetDependencies", "cuGraphNodeGetDependencies_v2">(
      table);
  add_edge_call<get_dependents, get_plain<get_dependents>, "cudaGraphNodeGetDependentNodes",
                "cudaGraphNodeGetDependentNodes_v2", "cuGraphNodeGetDependentNodes", "cuGraphNodeGetDependentNodes_v2">(
      table);
  add_edge_call<connect, change_plain<connect>, "cudaGraphAddDependencies", "cudaGraphAddDependencies_v2",
                "cuGraphAddDependencies", "cuGraphAddDependencies_v2">(table);
  add_edge_call<disconnect, change_plain<disconnect>, "cudaGraphRemoveDependencies", "cudaGraphRemoveDependencies_v2",
                "cuGraphRemoveDependencies", "cuGraphRemoveDependencies_v2">(table);
  table.add<write_dot, "cudaGraphDebugDotPrint", "cuGraphDebugDotPrint">();
  table.add<instantiate, "cudaGraphInstantiate", "cudaGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags">();
  table.add<instantiate_with_log, "cuGraphInstantiate", "cuGraphInstantiate_v2">();
  table.add<instantiate_with_parameters, "cudaGraphInstantiateWithParams", "cuGraphInstantiateWithParams">();
  table.add<get_executable_flags, "cudaGraphExecGetFlags", "cuGraphExecGetFlags">();
  table.add<launch, "cudaGraphLaunch", "cuGraphLaunch">();
  table.add<upload, "cudaGraphUpload", "cuGraphUpload">();
  table.add<destroy_executable, "cudaGraphExecDestroy", "cuGraphExecDestroy">();
  table.add<update, "cudaGraphExecUpdate", "cuGraphExecUpdate_v2">();
  table.add<update_with_two_results, "cuGraphExecUpdate">();
  table.add<set_enabled, "cudaGraphNodeSetEnabled", "cuGraphNodeSetEnabled">();
  table.add<get_enabled, "cudaGraphNodeGetEnabled", "cuGraphNodeGetEnabled">();
  table.add<create_user_object, "cudaUserObjectCreate", "cuUserObjectCreate">();
  table.add<retain, "cudaUserObjectRetain", "cuUserObjectRetain">();
  table.add<release, "cudaUserObjectRelease", "cuUserObjectRelease">();
  table.add<retain_in_graph, "cudaGraphRetainUserObject", "cuGraphRetainUserObject">();
  table.add<release_in_graph, "cudaGraphReleaseUserObject", "cuGraphReleaseUserObject">();
}

}  // namespace margay::api

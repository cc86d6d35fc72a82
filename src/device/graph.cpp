#include "device/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "base/text.h"
#include "device/allocations.h"
#include "device/library.h"

namespace margay::device {
namespace {

struct Conditions {
  std::map<Address, std::weak_ptr<Condition>> by_handle;
};

template <class T>
bool holds(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const NodePtr& node) { return std::holds_alternative<T>(node->operation); });
}

std::string label_of(const Operation& operation) {
  if (const auto* launch = std::get_if<KernelLaunch>(&operation)) return launch->function->name;
  if (const auto* copy = std::get_if<Copy>(&operation)) return copy->source ? "MEMCPY" : "MEMSET";
  // In the order of Operation's alternatives.
  static constexpr std::array kLabels = {"EMPTY",     "KERNEL",   "MEMCPY", "HOST",        "EVENT_RECORD", "EVENT_WAIT",
                                         "MEM_ALLOC", "MEM_FREE", "GRAPH",  "CONDITIONAL", "KERNEL"};
  static_assert(kLabels.size() == std::variant_size_v<Operation>);
  return kLabels.at(operation.index());
}

void write_dot(const Graph& graph, std::string& text) {
  text += fmt::format("subgraph cluster_{:x} {{\n", graph.handle().value());
  for (const NodePtr& node : graph.nodes()) {
    text += fmt::format("n{:x} [shape=rectangle label=\"{}\"];\n", node->handle().value(), label_of(node->operation));
    for (const Edge& edge : node->dependencies) {
      text += fmt::format("n{:x} -> n{:x};\n", edge.from->handle().value(), node->handle().value());
    }
    for (const GraphPtr& body : node->bodies) write_dot(*body, text);
  }
  text += "}\n";
}

}  // namespace

void UserObject::retain(References& holder, unsigned count) const {
  require(count != 0 && !payload.expired(), "the count is zero, or the object has been destroyed");
  holder.payload = payload.lock();
  holder.count += count;
}

void UserObject::release(References& holder, unsigned count) {
  require(count != 0 && count <= holder.count, "the count is zero, or more than is held");
  holder.count -= count;
  if (holder.count == 0) holder.payload = nullptr;
}

NodePtr Graph::add(Operation operation, std::vector<Edge> dependencies, std::shared_ptr<sched::NodeRecord> record) {
  std::set<const Node*> seen;
  for (const Edge& edge : dependencies) {
    require(&edge.from->graph == this, "a dependency is a node of another graph");
    require(seen.insert(edge.from).second, "a dependency is listed twice");
  }
  if (const auto* const free = std::get_if<MemoryFree>(&operation)) {
    require(freed_.insert(free->address).second, "the graph frees that memory already");
  }
  NodePtr node = nodes_.emplace_back(create<Node>(*this, std::move(operation)));
  node->dependencies = std::move(dependencies);
  node->record = record ? std::move(record) : record_node(node->operation);
  return node;
}

void Graph::remove(const NodePtr& node) {
  for (const NodePtr& other : nodes_) {
    std::erase_if(other->dependencies, [&](const Edge& edge) { return edge.from == node.get(); });
  }
  for (const GraphPtr& body : node->bodies) body->destroy();
  withdraw(*node);
  std::erase(nodes_, node);
}

void Graph::connect(Edge edge, Node& to) const {
  require(&edge.from->graph == this && &to.graph == this, "a node is not in this graph");
  require(edge.from != &to, "a node cannot depend on itself");
  require(std::ranges::count(to.dependencies, edge.from, &Edge::from) == 0, "the dependency exists already");
  to.dependencies.push_back(edge);
}

void Graph::disconnect(const Node& from, Node& to) const {
  require(&to.graph == this, "a node is not in this graph");
  const auto removed = std::erase_if(to.dependencies, [&](const Edge& edge) { return edge.from == &from; });
  require(removed != 0, "there is no such dependency");
}

std::vector<const Node*> Graph::sorted() const {
  std::vector<const Node*> order;
  std::unordered_map<const Node*, bool> placed;  // false while its dependencies are being placed
  std::vector<std::pair<const Node*, std::size_t>> path;
  for (const NodePtr& start : nodes_) {
    if (placed.emplace(start.get(), false).second) path.emplace_back(start.get(), 0);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next == node->dependencies.size()) {
        placed[node] = true;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const Node* const from = node->dependencies[next++].from;
      const auto [entry, is_new] = placed.emplace(from, false);
      require(is_new || entry->second, "the graph has a cycle");
      if (is_new) path.emplace_back(from, 0);
    }
  }
  return order;
}

bool Graph::has_memory_nodes() const {
  return holds<MemoryAllocation>(*this) || holds<MemoryFree>(*this);
}

bool Graph::is_unique() const {
  return has_memory_nodes() || holds<Conditional>(*this);
}

GraphPtr Graph::clone() const {
  require(!is_unique(), "a graph with memory or conditional nodes cannot be cloned", Status::kNotSupported);
  GraphPtr copy = create<Graph>();
  copy->user_objects = user_objects;
  std::unordered_map<const Node*, Node*> twins;
  for (const NodePtr& node : nodes_) {
    Node& twin = *copy->add(node->operation, {}, node->record);
    twin.original = node->handle();
    for (const GraphPtr& body : node->bodies) add_body(twin, body->clone());
    twins[node.get()] = &twin;
  }
  for (const NodePtr& node : nodes_) {
    for (const Edge& edge : node->dependencies)
      twins[node.get()]->dependencies.push_back({twins[edge.from], edge.data});
  }
  return copy;
}

void Graph::destroy() {
  for (const NodePtr& node : std::exchange(nodes_, {})) {
    for (const GraphPtr& body : node->bodies) body->destroy();
    withdraw(*node);
    // An event may keep a captured node for long.
    node->operation = Empty{};
    node->record = nullptr;
  }
  user_objects.clear();
  conditions.clear();
  withdraw(*this);
}

GraphPtr add_body(Node& node, GraphPtr graph) {
  if (!graph) graph = create<Graph>();
  graph->is_body = true;
  return node.bodies.emplace_back(std::move(graph));
}

Condition::Condition(const Device& device, std::optional<unsigned> value_at_launch)
    : cell(allocate_unrecorded(device, memory::Kind::kInternal, sizeof(unsigned))), launch_value(value_at_launch) {}

Condition::~Condition() {
  existing_scheduler()->space().release(cell);
}

unsigned Condition::value() const {
  return std::atomic_ref(*reinterpret_cast<unsigned*>(cell->bytes));
}

Address create_condition(Graph& graph, const Device& device, std::optional<unsigned> launch_value) {
  const auto& condition = graph.conditions.emplace_back(std::make_shared<Condition>(device, launch_value));
  lasting<Conditions>().by_handle[condition->cell->address] = condition;
  return condition->cell->address;
}

std::shared_ptr<Condition> claim_condition(Address handle) {
  const auto entry = lasting<Conditions>().by_handle.extract(handle);
  std::shared_ptr<Condition> condition = entry ? entry.mapped().lock() : nullptr;
  require(condition != nullptr, "the conditional handle is unknown, or another node has it");
  condition->used = true;
  return condition;
}

std::string to_dot(const Graph& graph) {
  std::string text = "digraph dot {\n";
  write_dot(graph, text);
  return text + "}\n";
}

}  // namespace margay::device

// Graphs as the program builds them. Running one is executable.h's job.
#pragma once

#include "device/operation.h"

namespace margay::device {

class Graph;
using GraphPtr = std::shared_ptr<Graph>;

struct Edge {
  Node* from = nullptr;
  // A cudaGraphEdgeData: the bytes are from_port, to_port and type.
  std::uint64_t data = 0;

  static constexpr std::uint64_t kProgrammaticType = 1 << 16;
  bool is_programmatic() const { return (data & kProgrammaticType) != 0; }
};

struct Node final : Object {
  static constexpr std::string_view kNoun = "graph node";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  Node(Graph& in, Operation what) : graph(in), operation(std::move(what)) {}

  Graph& graph;
  Operation operation;
  std::shared_ptr<sched::NodeRecord> record;  // for tools
  std::vector<Edge> dependencies;
  std::vector<GraphPtr> bodies;  // of a child graph or conditional node
  Handle original;               // the node that this was cloned from
  std::vector<void*> lent;       // an array that a call has handed to the program: arguments, or bodies
};

// The program's own object, whose destructor runs when no reference is left.
struct UserObject final : Object {
  static constexpr std::string_view kNoun = "user object";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  struct References {
    std::shared_ptr<void> payload;
    std::uint64_t count = 0;
  };

  void retain(References& holder, unsigned count) const;
  static void release(References& holder, unsigned count);

  std::weak_ptr<void> payload;
  References of_program;
};

class Graph final : public Object {
 public:
  static constexpr std::string_view kNoun = "graph";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  const std::vector<NodePtr>& nodes() const { return nodes_; }
  // With a new record, unless one is given.
  NodePtr add(Operation operation, std::vector<Edge> dependencies, std::shared_ptr<sched::NodeRecord> record = {});
  void remove(const NodePtr& node);
  void connect(Edge edge, Node& to) const;
  void disconnect(const Node& from, Node& to) const;

  // Each after its dependencies, and otherwise in the order of their making. Fails on a cycle.
  std::vector<const Node*> sorted() const;
  bool has_memory_nodes() const;
  // Whether it has nodes that cannot be copied: those that own memory or a condition.
  bool is_unique() const;
  GraphPtr clone() const;
  // Withdraws its handle and those of all that it holds.
  void destroy();

  bool is_body = false;  // a node owns it
  bool is_being_captured = false;
  Handle executable;                                              // its latest
  std::map<std::uintptr_t, UserObject::References> user_objects;  // by handle
  std::vector<std::shared_ptr<Condition>> conditions;

 private:
  std::vector<NodePtr> nodes_;
  std::set<Address> freed_;  // by its free nodes
};

// Gives `node` a new, empty body, or `graph` for one.
GraphPtr add_body(Node& node, GraphPtr graph = nullptr);

// The value that a conditional node tests. The program's handle is its address, which is all that a kernel needs in
// order to set it.
struct Condition {
  Condition(const Device& device, std::optional<unsigned> value_at_launch);
  ~Condition();
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;

  unsigned value() const;

  memory::AllocationPtr cell;
  std::optional<unsigned> launch_value;
  bool used = false;
};

// The condition that `handle` names, for the one node that may test it.
std::shared_ptr<Condition> claim_condition(Address handle);
Address create_condition(Graph& graph, const Device& device, std::optional<unsigned> launch_value);

// Graphviz text.
std::string to_dot(const Graph& graph);

}  // namespace margay::device

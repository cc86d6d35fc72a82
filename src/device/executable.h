// Instantiated graphs.
//
// A launch submits each node as work of its own, after exactly the nodes that it depends on, so branches run side by
// side and are checked as unordered. Only a conditional node waits to see its value before it submits a body.
#pragma once

#include "device/graph.h"

namespace margay::device {

struct PlannedNode;
// Each node comes after those that it depends on.
using Plan = std::vector<PlannedNode>;

struct PlannedNode {
  Operation operation;
  std::shared_ptr<sched::NodeRecord> record;
  std::vector<std::size_t> after;
  std::vector<std::size_t> may_overlap;  // those of `after` whose edges are programmatic
  std::vector<Plan> bodies;
  Handle node;
  bool enabled = true;
};

// Numbered as cudaGraphExecUpdateResult.
enum class UpdateResult : int {
  kSuccess = 0,
  kTopologyChanged = 2,
  kNodeTypeChanged = 3,
  kParametersChanged = 5,
  kUnsupportedFunctionChange = 7,
  kAttributesChanged = 8,
};

struct Mismatch {
  UpdateResult result = UpdateResult::kSuccess;
  Handle node;
  Handle dependency;
};

class Executable final : public Object {
 public:
  static constexpr std::string_view kNoun = "executable graph";
  static constexpr Status kBadHandle = Status::kInvalidValue;
  // cudaGraphInstantiateFlagAutoFreeOnLaunch
  static constexpr std::uint64_t kAutoFree = 1;

  Executable(const Graph& graph, std::uint64_t instantiate_flags);

  void launch(Stream& stream);

  // Changes affect later launches only. `node` is of the graph that was instantiated.
  PlannedNode& planned(const Node& node);
  void set_operation(const Node& node, Operation operation);
  void set_child(const Node& node, const Graph& child);
  // Takes the parameters of a graph of the same shape, or changes nothing.
  Mismatch update(const Graph& graph);

  const std::uint64_t flags;

 private:
  Plan plan_;
  std::vector<std::shared_ptr<Condition>> conditions_;
  std::vector<std::shared_ptr<void>> user_objects_;
  sched::WorkPtr last_launch_;
};

// A memcpy and a memset are of different types, though both are copies.
bool same_type(const Operation& left, const Operation& right);

}  // namespace margay::device

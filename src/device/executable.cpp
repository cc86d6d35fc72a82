#include "device/executable.h"

#include <algorithm>
#include <unordered_map>

#include "device/capture.h"
#include "device/copy.h"
#include "device/graph_memory.h"
#include "device/library.h"

namespace margay::device {
namespace {

using sched::WorkPtr;

constexpr std::size_t kMostWorkPerLaunch = 8;

Plan plan_of(const Graph& graph) {
  Plan plan;
  std::unordered_map<const Node*, std::size_t> index;
  for (const Node* node : graph.sorted()) {
    index[node] = plan.size();
    PlannedNode& step =
        plan.emplace_back(PlannedNode{.operation = node->operation, .record = node->record, .node = node->handle()});
    for (const Edge& edge : node->dependencies) {
      step.after.push_back(index.at(edge.from));
      if (edge.is_programmatic()) step.may_overlap.push_back(step.after.back());
    }
    for (const GraphPtr& body : node->bodies) step.bodies.push_back(plan_of(*body));
  }
  return plan;
}

template <class Visit>
void for_each_step(Plan& plan, const Visit& visit) {
  for (PlannedNode& step : plan) {
    visit(step);
    for (Plan& body : step.bodies) for_each_step(body, visit);
  }
}

// A conditional node's body is submitted by a worker, which can start only what needs no API state.
void check_conditional_bodies(PlannedNode& step) {
  if (!std::holds_alternative<Conditional>(step.operation)) return;
  for (Plan& body : step.bodies) {
    for_each_step(body, [](const PlannedNode& inner) {
      const Operation& operation = inner.operation;
      require(!std::holds_alternative<HostCall>(operation) && !std::holds_alternative<EventRecord>(operation) &&
                  !std::holds_alternative<EventWait>(operation) &&
                  !std::holds_alternative<MemoryAllocation>(operation) &&
                  !std::holds_alternative<MemoryFree>(operation),
              "a conditional node's body cannot hold host, event or memory nodes", Status::kNotSupported);
    });
  }
}

void collect_user_objects(const Graph& graph, std::vector<std::shared_ptr<void>>& payloads) {
  for (const auto& [handle, references] : graph.user_objects) {
    if (references.payload) payloads.push_back(references.payload);
  }
  for (const NodePtr& node : graph.nodes()) {
    for (const GraphPtr& body : node->bodies) collect_user_objects(*body, payloads);
  }
}

// Turns plans into work on one device. Kernels run where their functions are loaded.
class Submitter {
 public:
  Submitter(sched::Scheduler& scheduler, sched::Gpu& gpu, sched::Work* parent)
      : scheduler_(scheduler), gpu_(gpu), parent_(parent) {}

  // Returns work that completes after all of the plan.
  WorkPtr submit(const Plan& plan, const WorkPtr& start) const {
    std::vector<WorkPtr> works;
    std::vector<bool> has_successor(plan.size());
    for (const PlannedNode& step : plan) {
      std::vector<WorkPtr> after;
      for (const std::size_t index : step.after) {
        after.push_back(works[index]);
        has_successor[index] = true;
      }
      if (after.empty()) after.push_back(start);
      std::vector<WorkPtr> may_overlap;
      for (const std::size_t index : step.may_overlap) {
        if (works[index]->kind() == sched::WorkKind::kGrid) may_overlap.push_back(works[index]);
      }
      works.push_back(submit(step, std::move(after), std::move(may_overlap)));
    }
    std::vector<WorkPtr> ends;
    for (std::size_t index = 0; index < plan.size(); ++index) {
      if (!has_successor[index]) ends.push_back(works[index]);
    }
    if (ends.empty()) return start;
    return ends.size() == 1 ? ends.front() : join(ends);
  }

 private:
  WorkPtr put(WorkPtr work, std::span<const WorkPtr> after) const {
    work->in_graph = true;
    scheduler_.submit(work, after, parent_);
    return work;
  }
  WorkPtr join(std::span<const WorkPtr> after) const { return put(std::make_shared<sched::Marker>(gpu_), after); }

  // Null for a node that only orders other work, or that holds some.
  WorkPtr work_of(const PlannedNode& step) const {
    const Operation& operation = step.operation;
    if (const auto* launch = std::get_if<KernelLaunch>(&operation)) return make_work(*launch);
    if (const auto* copy = std::get_if<Copy>(&operation)) return make_work(gpu_, *copy);
    if (const auto* call = std::get_if<LibraryCall>(&operation)) return make_work(gpu_, *call);
    if (const auto* call = std::get_if<HostCall>(&operation)) return make_work(gpu_, *call);
    // Only tools care when a graph's memory comes and goes.
    if (!step.record) return nullptr;
    if (const auto* allocation = std::get_if<MemoryAllocation>(&operation)) return make_work(gpu_, *allocation);
    if (const auto* free = std::get_if<MemoryFree>(&operation))
      return make_work(gpu_, *free, step.record->call, step.record->host_stack);
    return nullptr;
  }

  WorkPtr submit(const PlannedNode& step, std::vector<WorkPtr> after, std::vector<WorkPtr> may_overlap) const {
    const Operation& operation = step.operation;
    if (!step.enabled) return join(after);
    if (const WorkPtr work = work_of(step)) {
      if (step.record) work->attachments.attach(step.record);
      if (work->kind() == sched::WorkKind::kGrid) static_cast<sched::Grid&>(*work).may_overlap = std::move(may_overlap);
      return put(work, after);
    }
    if (const auto* wait = std::get_if<EventWait>(&operation); wait != nullptr && wait->event->work) {
      after.push_back(wait->event->work);
    }
    WorkPtr reached = join(after);
    if (const auto* record = std::get_if<EventRecord>(&operation)) {
      record->event->work = reached;
      record->event->capture = nullptr;
    }
    if (std::holds_alternative<ChildGraph>(operation)) return submit(step.bodies.front(), reached);
    if (std::holds_alternative<Conditional>(operation))
      return decide(std::make_shared<PlannedNode>(step), reached, nullptr);
    return reached;
  }

  // Tests the condition after `reached`. Every pass of a loop is a child of its first test, `whole`, so that a long
  // loop keeps no chain alive.
  WorkPtr decide(const std::shared_ptr<const PlannedNode>& step, const WorkPtr& reached, sched::Work* whole) const {
    const auto test = [&scheduler = scheduler_, step, reached, whole](sched::Task& task) {
      const Plan* const body = task.gpu().failed() ? nullptr : chosen_body(*step);
      if (body == nullptr) return;
      sched::Work* const parent = whole != nullptr ? whole : &task;
      const Submitter inner(scheduler, task.gpu(), parent);
      const WorkPtr end = inner.submit(*body, reached);
      if (std::get<Conditional>(step->operation).kind == Conditional::Kind::kWhile) inner.decide(step, end, parent);
    };
    return put(std::make_shared<sched::Task>(sched::WorkKind::kTask, gpu_, test), {&reached, 1});
  }

  static const Plan* chosen_body(const PlannedNode& step) {
    const auto& conditional = std::get<Conditional>(step.operation);
    std::size_t index = conditional.condition->value();
    if (conditional.kind != Conditional::Kind::kSwitch) index = index != 0 ? 0 : 1;
    return index < step.bodies.size() ? &step.bodies[index] : nullptr;
  }

  sched::Scheduler& scheduler_;
  sched::Gpu& gpu_;
  sched::Work* parent_;
};

// A memset of several rows keeps its shape. A copy of several rows, or of an array, cannot be updated at all.
bool can_update(const Copy& was, const Copy& now) {
  const auto is_linear = [](const Copy& copy) {
    const auto in_array = [](const sched::Region& region) {
      return region.allocation && region.allocation->kind == memory::Kind::kArray;
    };
    return copy.extent.height == 1 && copy.extent.depth == 1 && !in_array(copy.destination) &&
           !(copy.source && in_array(*copy.source));
  };
  if (is_linear(was) && is_linear(now)) return true;
  return !was.source && was.extent.width == now.extent.width && was.extent.height == now.extent.height &&
         was.extent.depth == now.extent.depth && was.destination.pitch == now.destination.pitch;
}

UpdateResult compare(const Operation& old, const Operation& fresh) {
  if (!same_type(old, fresh)) return UpdateResult::kNodeTypeChanged;
  if (const auto* was = std::get_if<KernelLaunch>(&old)) {
    const auto& now = std::get<KernelLaunch>(fresh);
    if (&was->function->module.context != &now.function->module.context ||
        (was->function->kernel.needs.cdp_version == 0 && now.function->kernel.needs.cdp_version != 0)) {
      return UpdateResult::kUnsupportedFunctionChange;
    }
    if (was->shape.cooperative != now.shape.cooperative) return UpdateResult::kAttributesChanged;
  }
  if (const auto* was = std::get_if<Copy>(&old); was != nullptr && !can_update(*was, std::get<Copy>(fresh))) {
    return UpdateResult::kParametersChanged;
  }
  if (const auto* was = std::get_if<Conditional>(&old);
      was != nullptr && was->kind != std::get<Conditional>(fresh).kind) {
    return UpdateResult::kParametersChanged;
  }
  return UpdateResult::kSuccess;
}

// Also gives `fresh` the identity of `old`: the program goes on naming nodes of the graph that it instantiated.
Mismatch match(const Plan& old, Plan& fresh) {
  if (old.size() != fresh.size()) return {UpdateResult::kTopologyChanged};
  for (std::size_t index = 0; index < old.size(); ++index) {
    const PlannedNode& was = old[index];
    const PlannedNode& now = fresh[index];
    if (was.after.size() != now.after.size() || was.bodies.size() != now.bodies.size()) {
      const bool retyped = was.after.size() == now.after.size() && !same_type(was.operation, now.operation);
      return {retyped ? UpdateResult::kNodeTypeChanged : UpdateResult::kTopologyChanged, now.node};
    }
    if (const auto differing = std::ranges::mismatch(was.after, now.after).in2; differing != now.after.end()) {
      return {UpdateResult::kTopologyChanged, now.node, fresh[*differing].node};
    }
    if (const UpdateResult result = compare(was.operation, now.operation); result != UpdateResult::kSuccess) {
      return {result, now.node};
    }
  }
  for (std::size_t index = 0; index < old.size(); ++index) {
    for (std::size_t body = 0; body < old[index].bodies.size(); ++body) {
      const Mismatch mismatch = match(old[index].bodies[body], fresh[index].bodies[body]);
      if (mismatch.result != UpdateResult::kSuccess) return mismatch;
    }
    fresh[index].node = old[index].node;
    fresh[index].enabled = old[index].enabled;
  }
  return {};
}

std::vector<std::shared_ptr<Condition>> conditions_of(Plan& plan) {
  std::vector<std::shared_ptr<Condition>> conditions;
  for_each_step(plan, [&](const PlannedNode& step) {
    if (const auto* conditional = std::get_if<Conditional>(&step.operation))
      conditions.push_back(conditional->condition);
  });
  return conditions;
}

}  // namespace

bool same_type(const Operation& left, const Operation& right) {
  if (left.index() != right.index()) return false;
  const auto* const copy = std::get_if<Copy>(&left);
  return copy == nullptr || copy->source.has_value() == std::get<Copy>(right).source.has_value();
}

Executable::Executable(const Graph& graph, std::uint64_t instantiate_flags)
    : flags(instantiate_flags), plan_(plan_of(graph)), conditions_(conditions_of(plan_)) {
  for (const auto& condition : graph.conditions)
    require(condition->used, "no node uses one of the conditional handles");
  for_each_step(plan_, check_conditional_bodies);
  collect_user_objects(graph, user_objects_);
}

void Executable::launch(Stream& stream) {
  forbid_if_capturing(stream);
  for_each_step(plan_, [&](PlannedNode& step) {
    if (auto* copy = std::get_if<Copy>(&step.operation); copy != nullptr && step.enabled) refresh(*copy);
    const auto* const allocation = std::get_if<MemoryAllocation>(&step.operation);
    if (allocation != nullptr && is_allocated(*allocation->memory) && (flags & kAutoFree) == 0) {
      fail(Status::kInvalidValue, "what the graph allocated in its last launch has not been freed",
           "free it first, or instantiate with cudaGraphInstantiateFlagAutoFreeOnLaunch");
    }
  });

  // The launches of one executable never overlap.
  stream.mark({&last_launch_, 1});
  std::vector<std::shared_ptr<void>> held = user_objects_;
  for (const auto& condition : conditions_) {
    held.push_back(condition);
    if (!condition->launch_value) continue;
    const sched::Fill value = {*condition->launch_value, sizeof(unsigned)};
    stream.submit(make_work(stream.gpu(), describe_fill({condition->cell->address}, value, {sizeof(unsigned)})));
  }
  for_each_step(plan_, [&](const PlannedNode& step) {
    if (const auto* kernel = std::get_if<KernelLaunch>(&step.operation)) kernel->function->note_launch();
    if (const auto* allocation = std::get_if<MemoryAllocation>(&step.operation)) mark_allocated(allocation->memory);
    if (const auto* free = std::get_if<MemoryFree>(&step.operation)) held.push_back(mark_freed(free->address));
  });

  stream.gpu().printf_buffer.flush();
  const WorkPtr end = Submitter(scheduler(), stream.gpu(), nullptr).submit(plan_, stream.last);
  if (held.empty()) {
    stream.mark({&end, 1});
  } else {
    // Letting go may run a user object's destructor, which is the program's code.
    const auto kind = user_objects_.empty() ? sched::WorkKind::kTask : sched::WorkKind::kHostFunction;
    stream.submit(std::make_shared<sched::Task>(kind, stream.gpu(), [held = std::move(held)](sched::Task&) {}),
                  {&end, 1});
  }
  last_launch_ = stream.last;
  // A GPU queues a graph as one launch, however large.
  stream.pace(std::min(plan_.size(), kMostWorkPerLaunch));
}

PlannedNode& Executable::planned(const Node& node) {
  PlannedNode* found = nullptr;
  for_each_step(plan_, [&](PlannedNode& step) {
    if (step.node == node.handle()) found = &step;
  });
  require(found != nullptr, "the node was not in the graph when it was instantiated");
  return *found;
}

void Executable::set_operation(const Node& node, Operation operation) {
  PlannedNode& step = planned(node);
  require(compare(step.operation, operation) == UpdateResult::kSuccess, "the node cannot be changed in that way");
  step.operation = std::move(operation);
  step.record = record_node(step.operation);
}

void Executable::set_child(const Node& node, const Graph& child) {
  PlannedNode& step = planned(node);
  require(std::holds_alternative<ChildGraph>(step.operation), "the node is not a child graph");
  Plan fresh = plan_of(child);
  require(match(step.bodies.front(), fresh).result == UpdateResult::kSuccess,
          "the graph has another shape than the node's");
  step.bodies.front() = std::move(fresh);
}

Mismatch Executable::update(const Graph& graph) {
  Plan fresh = plan_of(graph);
  const Mismatch mismatch = match(plan_, fresh);
  if (mismatch.result != UpdateResult::kSuccess) return mismatch;
  plan_ = std::move(fresh);
  conditions_ = conditions_of(plan_);
  std::vector<std::shared_ptr<void>> payloads;
  collect_user_objects(graph, payloads);
  user_objects_ = std::move(payloads);
  return mismatch;
}

}  // namespace margay::device

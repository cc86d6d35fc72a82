#include "sched/graph.h"

#include "base/invariant.h"

namespace margay::sched {

void Graph::add(WorkPtr work, std::span<const WorkPtr> after, const Placement& placement) {
  Work* const parent = placement.parent;
  invariant(!work->body_ended_ && work->unmet_ == 0, "work is submitted once");
  invariant(parent == nullptr || !parent->is_complete(), "a parent is incomplete while it launches");
  work->holds_launch_slot_ = placement.holds_launch_slot;
  work->is_tail_ = placement.tail;
  if (parent != nullptr) work->parent_ = parent->shared_from_this();
  if (parent != nullptr && placement.tail) {
    WorkPtr& link = parent->first_tail_ ? parent->last_tail_->next_tail_ : parent->first_tail_;
    parent->last_tail_ = work.get();
    link = std::move(work);
    return;
  }
  if (parent != nullptr) ++parent->open_children_;
  if (placement.claimed) {
    for (Tool* tool : tools_) tool->on_start(*work);
    return;
  }
  for (const WorkPtr& predecessor : after) {
    if (!predecessor || predecessor->is_complete()) continue;
    predecessor->successors_.push_back(work);
    ++work->unmet_;
  }
  if (work->unmet_ > 0) return;
  start(std::move(work));
  settle_all();
}

void Graph::end_body(const WorkPtr& work) {
  invariant(!work->body_ended_ && work->unmet_ == 0, "a body ends once, after all that it waited for");
  work->body_ended_ = true;
  for (Tool* tool : tools_) tool->on_body_end(*work);
  settle(work);
  settle_all();
}

void Graph::start(WorkPtr work) {
  for (Tool* tool : tools_) tool->on_start(*work);
  if (work->kind() != WorkKind::kMarker) {
    ready_(std::move(work));
    return;
  }
  work->body_ended_ = true;
  for (Tool* tool : tools_) tool->on_body_end(*work);
  unsettled_.push_back(std::move(work));
}

void Graph::settle_all() {
  while (!unsettled_.empty()) {
    const WorkPtr work = std::move(unsettled_.back());
    unsettled_.pop_back();
    settle(work);
  }
}

void Graph::settle(const WorkPtr& work) {
  if (!work->body_ended_ || work->open_children_ > 0 || work->is_complete()) return;
  release_slot(*work);
  if (work->first_tail_ && work->is_tail_) hand_tails_to_parent(*work);
  if (!work->first_tail_) {
    complete(*work);
    return;
  }
  WorkPtr tail = std::move(work->first_tail_);
  work->first_tail_ = std::move(tail->next_tail_);
  ++work->open_children_;
  start(std::move(tail));
}

// They go before the parent's other tail launches, which is the order that waiting for them would give.
void Graph::hand_tails_to_parent(Work& work) {
  Work& parent = *work.parent_;
  for (Work* tail = work.first_tail_.get(); tail != nullptr; tail = tail->next_tail_.get())
    tail->parent_ = work.parent_;
  if (!parent.first_tail_) parent.last_tail_ = work.last_tail_;
  work.last_tail_->next_tail_ = std::move(parent.first_tail_);
  parent.first_tail_ = std::move(work.first_tail_);
}

void Graph::complete(Work& work) {
  // Reading a real clock costs as much as a tenth of a child launch, and only the host asks when.
  if (!work.parent_ || work.kind() == WorkKind::kMarker) work.completed_ns_ = now_ns_();
  for (Tool* tool : tools_) tool->on_complete(work);
  work.complete_.store(true, std::memory_order_release);
  for (WorkPtr& successor : work.successors_) {
    if (--successor->unmet_ == 0) start(std::move(successor));
  }
  work.successors_.clear();
  if (!work.parent_) return;
  invariant(work.parent_->open_children_ > 0, "a parent counts each child that has yet to complete");
  --work.parent_->open_children_;
  unsettled_.push_back(std::move(work.parent_));
}

void Graph::release_slot(Work& work) {
  if (!std::exchange(work.holds_launch_slot_, false)) return;
  Gpu& gpu = work.gpu();
  gpu.pending_launches.fetch_sub(1, std::memory_order_relaxed);
  if (gpu.slot_state.load(std::memory_order_relaxed) != SlotState::kFree) gpu.slot_state = SlotState::kFree;
}

}  // namespace margay::sched

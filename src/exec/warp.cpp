#include "exec/warp.h"

#include <algorithm>

#include "exec/block.h"

namespace margay::exec {
namespace {

using program::Instruction;

// Past every instruction.
const Instruction* nowhere() {
  return reinterpret_cast<const Instruction*>(UINTPTR_MAX - sizeof(Instruction) + 1);
}

// A position within one frame. Lanes inside a call are past the call, and before the instruction that follows it.
struct Position {
  const Frame* frame;
  const Instruction* instruction;
  Address callee;

  Position in_caller() const { return {frame->caller, frame->call, frame->function->address()}; }
};

bool is_earlier(const Group& a, const Group& b) {
  Position left{a.frame, a.next, {}};
  Position right{b.frame, b.next, {}};
  while (left.frame != right.frame) {
    Position& deeper = left.frame->depth > right.frame->depth ? left : right;
    deeper = deeper.in_caller();
  }
  return std::pair(left.instruction, left.callee) < std::pair(right.instruction, right.callee);
}

}  // namespace

program::CodePlace Frame::place_of(const Instruction& instruction) const {
  if (caller == nullptr || interned_call != nullptr) return {&instruction, interned_call};
  if (caller->caller == nullptr || caller->interned_call != nullptr) {
    interned_call = program::CodePlace{call, caller->interned_call}.intern();
    return {&instruction, interned_call};
  }
  // From the outside in, without recursion: a guest's stack may be far deeper than the host's.
  std::vector<const Frame*> pending;
  for (const Frame* frame = this; frame->caller != nullptr && frame->interned_call == nullptr; frame = frame->caller) {
    pending.push_back(frame);
  }
  for (; !pending.empty(); pending.pop_back()) {
    const Frame& frame = *pending.back();
    frame.interned_call = program::CodePlace{frame.call, frame.caller->interned_call}.intern();
  }
  return {&instruction, interned_call};
}

void Warp::start(Block& block, unsigned index, LaneMask lanes) {
  block_ = &block;
  launch_ = &block.launch();
  environment_ = &block.environment();
  index_ = index;
  live_ = lanes;
  local_tag_ = block.tag() == 0 ? 0 : (block.tag() * kMostThreads) + thread_rank(0);
  root_.lanes = lanes;
  prepare(root_, launch_->kernel().function);
  running_ = {.lanes = lanes, .frame = &root_, .next = root_.code->instructions.data()};
  others_.clear();
  tracers_.clear();
  activity = {};
  loop_histories.clear();
  in_flight.products.clear();
  in_flight.committed = 0;
  mbarrier_waits.clear();
  at_cluster_barrier = 0;
  failed_lanes = 0;
  run_while_others_wait = 0;
  dynamic_stack_.reset();
  for (Observer* observer : block_->subscriptions.to(FrequentEvent::kWarpStart)) observer->on_warp_start(*this);
}

void Warp::abandon() {
  callee_frames_.clear();
}

void Warp::prepare(Frame& frame, const program::Function& function) {
  frame.function = &function;
  frame.code = &function.code();
  frame.packed = nullptr;
  frame.registers.reserve(frame.code->register_bytes);
  local_.reserve(std::size_t{frame.local_base + frame.code->frame_bytes} * kWarpSize);
}

Group& Warp::split(LaneMask lanes) {
  running_.lanes &= ~lanes;
  Group& group = others_.emplace_back(running_);
  group.lanes = lanes;
  return group;
}

void Warp::suspend(LaneMask lanes, Wait wait, const Instruction& instruction, std::uint32_t token) {
  Group& group = lanes == running_.lanes ? running_ : split(lanes);
  group.wait = wait;
  group.token = token;
  group.waits_at = &instruction;
}

void Warp::wake_retried() {
  for_each_group([](Group& group) {
    if (is_retried(group.wait)) group.wait = Wait::kNone;
  });
}

bool Warp::has_other_runnable() const {
  return std::ranges::any_of(others_, [](const Group& group) { return group.wait == Wait::kNone; });
}

bool Warp::select() {
  rejoin_point_ = nowhere();
  if (!others_.empty()) select_among_groups();
  return running_.lanes != 0 && running_.wait == Wait::kNone;
}

void Warp::select_among_groups() {
  for (Group& group : others_) {
    if (group.wait != Wait::kNone) continue;
    if (running_.lanes == 0 || running_.wait != Wait::kNone || is_earlier(group, running_)) std::swap(group, running_);
  }
  std::erase_if(others_, [&](const Group& group) {
    if (group.lanes == 0) return true;
    if (group.wait != Wait::kNone || group.frame != running_.frame) return false;
    if (group.next == running_.next) {
      running_.lanes |= group.lanes;
      return true;
    }
    rejoin_point_ = std::min(rejoin_point_, group.next);
    return false;
  });
}

Frame& Warp::enter(const Instruction& call, const program::Function& callee, LaneMask lanes) {
  Frame* const caller = running_.frame;
  if (caller->lanes != lanes) {
    for (const std::unique_ptr<Frame>& frame : callee_frames_) {
      if (frame->caller != caller || frame->call != &call || frame->function != &callee) continue;
      frame->lanes |= lanes;
      return *frame;
    }
  }
  Frame& frame = *callee_frames_.emplace_back(environment_->pool->frames.take());
  frame.caller = caller;
  frame.call = &call;
  frame.lanes = lanes;
  frame.depth = caller->depth + 1;
  frame.local_base = caller->local_base + caller->code->callee_offset;
  frame.interned_call = nullptr;
  prepare(frame, callee);
  return frame;
}

void Warp::leave(Frame& frame, LaneMask lanes) {
  if (dynamic_stack_) {
    std::erase_if(dynamic_stack_->marks, [&](const DynamicStack::Mark& mark) {
      if (mark.frame != &frame || !has_lane(lanes, mark.lane)) return false;
      dynamic_stack_->tops[mark.lane] = std::min(dynamic_stack_->tops[mark.lane], mark.top);
      return true;
    });
  }
  frame.lanes &= ~lanes;
  if (frame.lanes != 0 || &frame == &root_) return;
  std::erase_if(loop_histories, [&](const LoopHistory& history) { return history.frame == &frame; });
  const auto owner =
      std::ranges::find(callee_frames_.rbegin(), callee_frames_.rend(), &frame, &std::unique_ptr<Frame>::get);
  environment_->pool->frames.put(std::move(*owner));
  callee_frames_.erase(std::next(owner).base());
}

void Warp::retire(LaneMask lanes) {
  for (Frame* frame = running_.frame; frame != nullptr;) leave(*std::exchange(frame, frame->caller), lanes);
  running_.lanes &= ~lanes;
  live_ &= ~lanes;
}

DynamicStack& Warp::dynamic_stack() {
  if (!dynamic_stack_) dynamic_stack_ = std::make_unique<DynamicStack>();
  return *dynamic_stack_;
}

void Warp::trace(Observer& observer, bool on) {
  std::erase(tracers_, &observer);
  if (on) tracers_.push_back(&observer);
}

bool Warp::raise(const Fault& fault) {
  FaultResponse response = FaultResponse::kUnreported;
  for (Observer* observer : environment_->observers) response = std::max(response, observer->on_fault(*this, fault));
  if (response == FaultResponse::kCarryOn && can_be_left_out(fault.kind)) return true;
  block_->fail({.fault = fault,
                .place = place_of(*fault.instruction),
                .thread = thread_index(fault.lane),
                .reported = response != FaultResponse::kUnreported});
  return false;
}

}  // namespace margay::exec

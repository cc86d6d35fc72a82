#include "check/sync/loop_passes.h"

#include <algorithm>
#include <set>
#include <span>

#include "check/flow/control_flow.h"
#include "isa/barriers.h"
#include "program/special_registers.h"

namespace margay::check {
namespace {

struct PassCounters {
  struct Counter {
    const exec::Frame* frame;
    const program::Loop* loop;
    PerLane<std::uint32_t> passes{};
  };
  std::vector<Counter> all;
};

bool gives_each_thread_its_own(const program::Instruction& instruction) {
  if (instruction.kind == isa::Kind::kReadSpecial) {
    const auto special = static_cast<program::Special>(instruction.modes);
    return special == program::Special::kTid || special == program::Special::kWarpId || is_of_lane_alone(special);
  }
  return instruction.kind == isa::Kind::kAtomic || (instruction.kind == isa::Kind::kLoad && instruction.frame_relative);
}

// The branches in loops that may go different ways for the threads of a block. One pass through the code gives only an
// estimate, which decides where to count and never what is reported.
std::vector<flow::Index> divergent_branches_in_loops(const program::Code& code) {
  std::set<std::uint32_t> divergent_rows;
  std::vector<flow::Index> branches;
  flow::Index divergent_until = 0;
  for (const program::Instruction& instruction : code.instructions) {
    const flow::Index index = code.index_of(instruction);
    const bool guard_diverges = divergent_rows.contains(instruction.guard);
    bool diverges = guard_diverges || index < divergent_until || gives_each_thread_its_own(instruction);
    for (unsigned i = 0; i < instruction.source_count() && instruction.kind != isa::Kind::kBarrier; ++i) {
      const isa::Operand& source = instruction.source(i);
      diverges = diverges || (source.is_register() && divergent_rows.contains(source.register_offset()));
    }
    for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
      if (diverges) {
        divergent_rows.insert(result.register_offset());
      } else if (!flow::is_guarded(instruction)) {
        divergent_rows.erase(result.register_offset());
      }
    }
    const bool jumps = instruction.kind == isa::Kind::kBranch || instruction.kind == isa::Kind::kLatch;
    const program::Loop* const loop = jumps && guard_diverges ? flow::innermost_loop(code, index) : nullptr;
    if (loop == nullptr) continue;
    branches.push_back(index);
    if (flow::contains(*loop, instruction.target)) divergent_until = std::max(divergent_until, instruction.target);
  }
  return branches;
}

// Whether one way out of `branch` leads to `barrier`, and the other past it to the next pass of a loop around it.
bool may_skip(const program::Code& code, flow::Index branch, flow::Index barrier) {
  bool leads_there = false;
  bool leads_past = false;
  for (const flow::Index way : flow::successors(code, branch)) {
    const std::vector<bool> reached = flow::reachable_forwards(code, way);
    leads_there = leads_there || reached[barrier];
    leads_past = leads_past || std::ranges::any_of(code.loops, [&](const program::Loop& loop) {
                   return !reached[barrier] && flow::contains(loop, barrier) && reached[loop.latch];
                 });
  }
  return leads_there && leads_past;
}

// A loop that begins with another shares its header, and lowering makes one of the two. The inner one's back edge does
// not come after the barrier, and its passes may well differ between threads.
bool may_be_two_loops(const program::Code& code, const program::Loop& loop, flow::Index barrier) {
  if (flow::is_guarded(code.instructions[loop.latch])) return false;
  const std::vector<bool> after_barrier = flow::reachable_forwards(code, barrier);
  for (flow::Index index = loop.header; index < loop.latch; ++index) {
    if (!after_barrier[index] && std::ranges::count(flow::successors(code, index), loop.latch) > 0) return true;
  }
  return false;
}

}  // namespace

bool LoopPasses::may_wait(const program::Instruction& instruction) {
  if (instruction.kind == isa::Kind::kBarrier) return !isa::BarrierModes::from(instruction.modes).counted;
  const program::Function* const callee = flow::callee_of(instruction);
  if (callee == nullptr) return false;
  const auto [known, is_new] = has_barrier_.try_emplace(callee, false);
  if (!is_new) return known->second;
  for (const program::Instruction& inner : callee->code().instructions)
    known->second = known->second || may_wait(inner);
  return known->second;
}

LoopPasses::Loops LoopPasses::find_counted_loops(const program::Code& code) {
  const std::vector<flow::Index> branches = divergent_branches_in_loops(code);
  std::set<const program::Loop*> counted;
  std::set<const program::Loop*> unsure;
  for (flow::Index index = 0; !branches.empty() && index < code.instructions.size(); ++index) {
    if (!may_wait(code.instructions[index]) || flow::innermost_loop(code, index) == nullptr) continue;
    if (std::ranges::none_of(branches, [&](flow::Index branch) { return may_skip(code, branch, index); })) continue;
    for (const program::Loop& loop : code.loops) {
      if (flow::contains(loop, index)) (may_be_two_loops(code, loop, index) ? unsure : counted).insert(&loop);
    }
  }
  Loops loops;
  std::ranges::set_difference(counted, unsure, std::back_inserter(loops));
  return loops;
}

const LoopPasses::Loops& LoopPasses::counted_loops(const program::Function& function) {
  {
    const SharedLock lock(mutex_);
    if (const auto known = counted_.find(&function); known != counted_.end()) return known->second;
  }
  const Lock lock(mutex_);
  return counted_.try_emplace(&function, find_counted_loops(function.code())).first->second;
}

void LoopPasses::on_warp_start(exec::Warp& warp) {
  if (auto* const counters = warp.attachments.find<PassCounters>()) counters->all.clear();
}

void LoopPasses::on_enter(exec::Warp& warp, const exec::Frame& frame, LaneMask lanes) {
  std::vector<PassCounters::Counter>& counters = warp.attachments.find_or_attach<PassCounters>().all;
  for (const program::Loop* loop : counted_loops(*frame.function)) {
    auto counter =
        std::ranges::find_if(counters, [&](const auto& each) { return each.frame == &frame && each.loop == loop; });
    if (counter == counters.end()) counter = counters.insert(counter, {&frame, loop});
    for (const unsigned lane : Lanes(lanes)) counter->passes[lane] = 0;
  }
}

void LoopPasses::on_latch(exec::Warp& warp, const program::Instruction& latch, LaneMask lanes) {
  const program::Loop& loop = warp.frame().code->loops[latch.modes];
  for (PassCounters::Counter& counter : warp.attachments.find<PassCounters>()->all) {
    if (counter.frame != &warp.frame() || !flow::contains(loop, counter.loop->latch)) continue;
    // The loops inside it start again.
    for (const unsigned lane : Lanes(lanes))
      counter.passes[lane] = counter.loop == &loop ? counter.passes[lane] + 1 : 0;
  }
}

LoopPasses::Counts LoopPasses::of(const exec::Warp& warp, const program::Instruction& instruction, unsigned lane) {
  Counts counts;
  const auto* const counters = warp.attachments.find<PassCounters>();
  if (counters == nullptr) return counts;
  const program::Instruction* at = &instruction;
  for (const exec::Frame* frame = &warp.frame(); frame != nullptr; at = frame->call, frame = frame->caller) {
    for (const program::Loop& loop : frame->code->loops) {
      if (!flow::contains(loop, frame->code->index_of(*at))) continue;
      for (const PassCounters::Counter& counter : counters->all) {
        if (counter.frame == frame && counter.loop == &loop) counts.push_back(counter.passes[lane]);
      }
    }
  }
  return counts;
}

}  // namespace margay::check

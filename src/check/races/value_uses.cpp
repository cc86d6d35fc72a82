#include "check/races/value_uses.h"

#include <algorithm>

#include "check/flow/value_flow.h"

namespace margay::check::races {
namespace {

using flow::Use;
using program::CodePlace;
using program::Instruction;

// With -G, atomicCAS lies under a few of the headers' functions and perhaps one of the user's.
constexpr unsigned kDeepestWrapper = 4;
// Of cas: the address, the value to compare with, and the new one.
constexpr unsigned kComparedSource = 1;

bool is_swap(const Instruction& instruction) {
  return instruction.kind == isa::Kind::kAtomic && instruction.memory.atomic == isa::AtomicOp::kCas;
}

// Whether `place` is, or calls, an atomicCAS whose result is used.
bool makes_checked_swap(CodePlace place, unsigned depth = 0) {
  if (is_swap(*place.instruction)) return result_is_used(place);
  const program::Function* const callee = flow::callee_of(*place.instruction);
  if (callee == nullptr || depth == kDeepestWrapper) return false;
  const CodePlace* const call = place.intern();
  return std::ranges::any_of(callee->code().instructions,
                             [&](const Instruction& inner) { return makes_checked_swap({&inner, call}, depth + 1); });
}

bool decides_on_swap(const Use& use) {
  const program::Code& code = flow::code_of(use.instruction());
  return use.source == Use::kGuard && std::ranges::any_of(code.instructions, [&](const Instruction& other) {
           return makes_checked_swap({&other, use.place.caller}) &&
                  flow::controls(code, code.index_of(use.instruction()), code.index_of(other));
         });
}

// One thread often polls for its block, and passes what it saw through shared memory.
bool may_steer(const Use& use) {
  const Instruction& instruction = use.instruction();
  if (use.source == Use::kGuard || instruction.kind == isa::Kind::kBranchIndexed) return true;
  return instruction.kind == isa::Kind::kStore && instruction.memory.order == isa::Order::kWeak &&
         instruction.memory.space != ptx::Space::kGlobal;
}

bool share_polling_loop(CodePlace read, CodePlace use) {
  for (const CodePlace* level = &read; level != nullptr; level = level->caller) {
    const Instruction* const user = flow::seen_from(level->caller, use);
    const program::Code& code = flow::code_of(*level->instruction);
    if (user == nullptr || &flow::code_of(*user) != &code) continue;
    const auto holds_both = [&](const program::Loop& loop) {
      return loop.may_poll && flow::contains(loop, code.index_of(*user)) &&
             flow::contains(loop, code.index_of(*level->instruction));
    };
    if (std::ranges::any_of(code.loops, holds_both)) return true;
  }
  return false;
}

bool reads_alike(const Instruction& a, const Instruction& b) {
  if (a.kind == isa::Kind::kCall) return flow::callee_of(a) == flow::callee_of(b);
  return a.kind == b.kind && a.memory.order == b.memory.order && a.memory.space == b.memory.space &&
         a.memory.bytes() == b.memory.bytes() && a.displacement == b.displacement;
}

// The first look at a flag often stands before the loop that repeats it.
bool enters_polling_loop(CodePlace read, const Use& use) {
  const Instruction* const first = flow::seen_from(use.place.caller, read);
  const program::Code& code = flow::code_of(use.instruction());
  if (use.source != Use::kGuard || first == nullptr) return false;
  return std::ranges::any_of(code.loops, [&](const program::Loop& loop) {
    for (flow::Index index = loop.header; loop.may_poll && index < loop.latch; ++index) {
      if (reads_alike(*first, code.instructions[index]) &&
          flow::controls(code, code.index_of(use.instruction()), index))
        return true;
    }
    return false;
  });
}

}  // namespace

bool result_is_used(CodePlace atomic) {
  if (atomic.instruction->kind != isa::Kind::kAtomic || atomic.instruction->result_count == 0) return false;
  return flow::any_use({atomic}, &Use::has_effect).value_or(true);
}

bool is_poll(CodePlace read) {
  const auto waits = [&](const Use& use) {
    return may_steer(use) && (share_polling_loop(read, use.place) || enters_polling_loop(read, use));
  };
  return flow::any_use({read}, waits).value_or(false);
}

bool is_guess_for_swap(CodePlace load) {
  const auto is_checked = [](const Use& use) {
    if (is_swap(use.instruction()) && use.source == kComparedSource) return result_is_used(use.place);
    return decides_on_swap(use);
  };
  return load.instruction->kind == isa::Kind::kLoad && flow::any_use({load}, is_checked).value_or(false);
}

LaneMask lanes_using(CodePlace load, Dim3 block_shape, unsigned warp) {
  if (load.instruction->kind != isa::Kind::kLoad) return kAllLanes;
  flow::ThreadValues values(block_shape, warp);
  // Triton's spare warps repeat a reduction, and store nothing.
  const auto leaves_warp = [](const Use& use) {
    return use.has_effect() && (use.source != 0 || use.instruction().site->flow != isa::Flow::kShuffle);
  };
  if (!flow::any_use({.producer = load, .thread = &values}, leaves_warp).value_or(true)) return 0;
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const std::optional<bool> used =
        flow::any_use({.producer = load, .thread = &values, .lanes = lane_bit(lane)}, &Use::has_effect);
    if (!used) return kAllLanes;
    lanes |= *used ? lane_bit(lane) : 0;
  }
  return lanes;
}

bool feeds(CodePlace load, CodePlace collective) {
  return flow::any_use({load}, [&](const Use& use) { return use.place == collective && !use.past_landmark; })
      .value_or(false);
}

bool is_reused_after(CodePlace load, CodePlace store) {
  const program::SourceFrame from = program::user_frame(load);
  const program::SourceFrame to = program::user_frame(store);
  if (from.line == 0 || std::tie(from.file, from.line, from.column) != std::tie(to.file, to.line, to.column))
    return false;
  return flow::any_use({load, store}, [](const Use& use) { return use.is_direct && use.past_landmark; })
      .value_or(false);
}

}  // namespace margay::check::races

#include "check/flow/control_flow.h"

#include <algorithm>

namespace margay::check::flow {
namespace {

// `follows(from, to)` chooses the edges.
template <class Follows>
std::vector<bool> reachable(const program::Code& code, Index start, Follows follows) {
  std::vector<bool> reached(code.instructions.size());
  reached[start] = true;
  for (std::vector<Index> pending{start}; !pending.empty();) {
    const Index from = pending.back();
    pending.pop_back();
    for (const Index to : successors(code, from)) {
      if (reached[to] || !follows(from, to)) continue;
      reached[to] = true;
      pending.push_back(to);
    }
  }
  return reached;
}

}  // namespace

const program::Loop* innermost_loop(const program::Code& code, Index index) {
  const program::Loop* innermost = nullptr;
  for (const program::Loop& loop : code.loops) {
    if (contains(loop, index) && (innermost == nullptr || loop.latch < innermost->latch)) innermost = &loop;
  }
  return innermost;
}

std::vector<Index> successors(const program::Code& code, Index index, std::optional<bool> passes_guard) {
  const program::Instruction& instruction = code.instructions[index];
  std::vector<Index> next;
  bool falls_through = is_guarded(instruction) && !passes_guard.value_or(false);
  switch (passes_guard.value_or(true) ? instruction.kind : isa::Kind::kNothing) {
    case isa::Kind::kBranch:
    case isa::Kind::kLatch:
      next.push_back(instruction.target);
      break;
    case isa::Kind::kBranchIndexed:
      next = code.branch_tables[instruction.target];
      break;
    case isa::Kind::kReturn:
    case isa::Kind::kExit:
    case isa::Kind::kTrap:
      break;
    default:
      falls_through = true;
  }
  if (falls_through && index + 1 < code.instructions.size()) next.push_back(index + 1);
  return next;
}

std::vector<bool> reachable_forwards(const program::Code& code, Index start) {
  return reachable(code, start, [](Index from, Index to) { return to > from; });
}

bool controls(const program::Code& code, Index branch, Index target) {
  if (branch == target) return true;
  const auto leads_there = [&](Index start) -> bool {
    return reachable(code, start, [&](Index from, Index /*to*/) { return from != branch; })[target];
  };
  const std::vector<Index> ways = successors(code, branch);
  const auto leading = static_cast<std::size_t>(std::ranges::count_if(ways, leads_there));
  // A guarded exit has one successor, and one way that ends the thread.
  const isa::Kind kind = code.instructions[branch].kind;
  const bool may_end = kind == isa::Kind::kReturn || kind == isa::Kind::kExit;
  return leading > 0 && (leading < ways.size() || may_end);
}

const program::Instruction* seen_from(const program::CodePlace* caller, program::CodePlace place) {
  while (place.caller != caller) {
    if (place.caller == nullptr) return nullptr;
    place = *place.caller;
  }
  return place.instruction;
}

const program::Function* callee_of(const program::Instruction& instruction) {
  if (instruction.kind != isa::Kind::kCall) return nullptr;
  const program::Function* const callee = code_of(instruction).calls[instruction.target].callee;
  return callee != nullptr && callee->is_defined() ? callee : nullptr;
}

}  // namespace margay::check::flow

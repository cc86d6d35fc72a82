// Paths through a function's lowered code, for checkers that want evidence from the program and not from its layout.
#pragma once

#include <optional>
#include <vector>

#include "program/function.h"
#include "program/source.h"

namespace margay::check::flow {

// Of an instruction in its Code.
using Index = std::uint32_t;

inline const program::Code& code_of(const program::Instruction& instruction) {
  return instruction.site->function->code();
}
inline Index index_of(const program::Instruction& instruction) {
  return code_of(instruction).index_of(instruction);
}
inline bool is_guarded(const program::Instruction& instruction) {
  return instruction.guard != program::Instruction::kUnguarded;
}
inline bool contains(const program::Loop& loop, Index index) {
  return loop.header <= index && index <= loop.latch;
}

// Null outside all loops.
const program::Loop* innermost_loop(const program::Code& code, Index index);

// Where a thread may go next within the function. `passes_guard` is given if it is known.
std::vector<Index> successors(const program::Code& code, Index index, std::optional<bool> passes_guard = {});

// For each instruction, whether a thread at `start` may come to it without going round a loop.
std::vector<bool> reachable_forwards(const program::Code& code, Index start);

// Whether the guard of `branch` decides if a thread comes to `target` before it comes to `branch` again.
bool controls(const program::Code& code, Index branch, Index target);

// `place` itself, or the call that led to it, in the activation that `caller` began. Null if it is outside that.
const program::Instruction* seen_from(const program::CodePlace* caller, program::CodePlace place);

// The function that a call names, if it has a body.
const program::Function* callee_of(const program::Instruction& instruction);

}  // namespace margay::check::flow

// Questions about a lowered instruction that several of the profiler's passes ask.
#pragma once

#include <span>

#include "program/function.h"

namespace margay::profile {

using Instructions = std::span<const program::Instruction>;

inline std::span<const isa::Operand> results_of(const program::Instruction& instruction) {
  return {instruction.operands, instruction.result_count};
}

inline std::span<const isa::Operand> sources_of(const program::Instruction& instruction) {
  return {instruction.operands + instruction.result_count, instruction.source_count()};
}

inline bool is_guarded(const program::Instruction& instruction) {
  return instruction.guard != program::Instruction::kUnguarded;
}

// Whether the instruction stands for one in the PTX, rather than being lowering's own or a later part of one.
inline bool is_written(const program::Instruction& instruction) {
  return instruction.site->first_of_written;
}

// The name of the function that the instruction calls, if the device runtime provides it.
inline std::string_view builtin_called(const program::Code& code, const program::Instruction& instruction) {
  const program::Function* callee =
      instruction.kind == isa::Kind::kCall ? code.calls[instruction.target].callee : nullptr;
  return callee != nullptr && !callee->is_defined() ? callee->name() : std::string_view();
}

}  // namespace margay::profile

#include "jit/flow.h"

#include <span>

#include "base/invariant.h"

namespace margay::jit {
namespace {

using isa::Kind;
using program::Instruction;

bool falls_through(const Instruction& instruction) {
  return !isa::jumps(instruction.kind) || is_guarded(instruction);
}

std::span<const std::uint32_t> targets_of(const program::Code& code, const Instruction& instruction) {
  if (instruction.kind == Kind::kBranchIndexed) return code.branch_tables[instruction.target];
  if (instruction.kind == Kind::kBranch || instruction.kind == Kind::kLatch) return {&instruction.target, 1};
  return {};
}

void step_back(const Instruction& instruction, RowSet& live) {
  if (is_guarded(instruction)) {
    live.add(instruction.guard / kRowBytes);
  } else {
    for (unsigned i = 0; i < instruction.result_count; ++i) live.remove(row_of(instruction.operands[i]));
  }
  for (unsigned i = 0; i < instruction.source_count(); ++i) {
    if (instruction.source(i).is_register()) live.add(row_of(instruction.source(i)));
  }
}

}  // namespace

bool ends_block(Kind kind) {
  return isa::jumps(kind) || isa::may_wait(kind) || kind == Kind::kUnsupported;
}

Flow::Flow(const program::Code& code) : rows_(code.register_bytes / kRowBytes) {
  find_blocks(code);
  find_liveness(code);
}

void Flow::find_blocks(const program::Code& code) {
  const auto size = static_cast<std::uint32_t>(code.instructions.size());
  std::vector<bool> begins(size + 1);
  begins[0] = true;
  for (std::uint32_t index = 0; index < size; ++index) {
    const Instruction& instruction = code.instructions[index];
    if (ends_block(instruction.kind)) begins[index + 1] = true;
    for (const std::uint32_t target : targets_of(code, instruction)) {
      invariant(target < size && (target > index) == (instruction.kind != Kind::kLatch), "latches alone jump back");
      begins[target] = true;
    }
    for (const isa::Operand& operand : std::span(instruction.operands, instruction.operand_count)) {
      invariant(!operand.is_register() || (operand.register_offset() % kRowBytes == 0 && row_of(operand) < rows_),
                "a register begins at a row of its frame");
    }
  }
  for (std::uint32_t index = 0; index < size; ++index) {
    if (begins[index]) blocks_.push_back({.begin = index});
    blocks_.back().end = index + 1;
    block_of_.push_back(static_cast<BlockId>(blocks_.size() - 1));
  }
  invariant(!falls_through(code.instructions.back()), "no lane runs off the end of a function");
  for (BasicBlock& block : blocks_) {
    const Instruction& last = code.instructions[block.end - 1];
    for (const std::uint32_t target : targets_of(code, last)) block.successors.push_back(block_of_[target]);
    if (falls_through(last) && block.end < size) block.successors.push_back(block_of_[block.end]);
  }
}

RowSet Flow::live_out(BlockId block) const {
  RowSet live(rows_);
  for (const BlockId successor : blocks_[block].successors) live.add(live_in(successor));
  return live;
}

void Flow::find_liveness(const program::Code& code) {
  live_before_.assign(code.instructions.size(), RowSet(rows_));
  for (bool changed = true; changed;) {
    changed = false;
    for (auto id = static_cast<BlockId>(blocks_.size()); id-- > 0;) {
      RowSet live = live_out(id);
      for (std::uint32_t index = blocks_[id].end; index-- > blocks_[id].begin;) {
        step_back(code.instructions[index], live);
        if (live_before_[index] == live) continue;
        live_before_[index] = live;
        changed = true;
      }
    }
  }
}

}  // namespace margay::jit

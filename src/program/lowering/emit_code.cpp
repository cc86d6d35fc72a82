// Writes the ordered blocks out as one array, adding the jumps that the new order needs and dropping those that it
// makes idle.
#include <algorithm>

#include "program/lowering/draft.h"
#include "program/program.h"

namespace margay::program::lowering {
namespace {

using isa::Kind;

class Emitter {
 public:
  explicit Emitter(Draft& draft) : draft_(draft), code_(draft.code), predecessors_(draft.blocks.size()) {
    for (const BasicBlock& block : draft.blocks) {
      for (const BlockId successor : block.successors()) ++predecessors_[successor];
    }
  }

  void emit() {
    code_.loops.resize(draft_.loops.size());
    for (BlockId id = 0; id < draft_.blocks.size(); ++id) {
      block_starts_.push_back(next_index());
      emit_block(id);
    }
    step_indices_.push_back(next_index());
    link();
    describe_loops();
    describe_registers();
    count_saved_registers();
  }

 private:
  std::uint32_t next_index() const { return static_cast<std::uint32_t>(code_.instructions.size()); }

  isa::Operand row_of(RegisterId id) const {
    return isa::Operand::in_register(draft_.registers[id].offset, draft_.registers[id].lane_bytes);
  }

  void append(Step step) {
    step.instruction.operand_count = static_cast<std::uint16_t>(step.operands.size());
    if (step.guard) step.instruction.guard = draft_.registers[*step.guard].offset;
    for (const Value& value : step.operands) {
      code_.operands.push_back(value.id ? row_of(*value.id) : isa::Operand::constant(value.bits, value.lane_bytes));
    }
    code_.instructions.push_back(step.instruction);
    code_.sites.push_back(std::move(step.site));
  }

  // Whether `id` is a latch that only the block before it reaches. That block's branch then serves as the latch.
  bool is_foldable_latch(BlockId id) const {
    if (id >= draft_.blocks.size() || draft_.blocks[id].steps.empty() || predecessors_[id] != 1) return false;
    return draft_.blocks[id].steps[0].instruction.kind == Kind::kLatch;
  }

  void emit_block(BlockId id) {
    BasicBlock& block = draft_.blocks[id];
    for (std::size_t i = 0; i < block.steps.size(); ++i) {
      step_indices_.push_back(next_index());
      if (folded_latch_ == id) return;
      if (i + 1 < block.steps.size() || block.targets.empty()) append(std::move(block.steps[i]));
    }
    const ptx::Instruction* written = block.steps.empty() ? nullptr : block.steps.back().site.written;
    if (!block.targets.empty()) emit_branch(id, std::move(block.steps.back()));
    if (!block.next || *block.next == (folded_latch_ == id + 1 ? id + 2 : id + 1)) return;
    append({.instruction = {.kind = Kind::kBranch, .target = *block.next},
            .site = {.function = &draft_.function, .written = written}});
  }

  void emit_branch(BlockId id, Step branch) {
    BasicBlock& block = draft_.blocks[id];
    Instruction& instruction = branch.instruction;
    instruction.target = block.targets[0];
    if (instruction.kind == Kind::kBranchIndexed) {
      instruction.target = static_cast<std::uint32_t>(code_.branch_tables.size());
      code_.branch_tables.push_back(block.targets);
    } else if (instruction.kind == Kind::kBranch) {
      const bool folds = is_foldable_latch(id + 1);
      const bool wrong_way = folds ? block.next == id + 1 : block.next && instruction.target == id + 1;
      if (wrong_way) {
        std::swap(instruction.target, *block.next);
        instruction.guard_inverted = !instruction.guard_inverted;
      }
      if (folds && instruction.target == id + 1) {
        const BasicBlock& latch = draft_.blocks[id + 1];
        instruction.kind = Kind::kLatch;
        instruction.modes = latch.steps[0].instruction.modes;
        instruction.target = latch.targets[0];
        folded_latch_ = id + 1;
      }
    }
    if (instruction.kind == Kind::kLatch) code_.loops[instruction.modes].latch = next_index();
    const bool idle = instruction.kind == Kind::kBranch && !branch.guard && instruction.target == id + 1;
    // A debugger may stop on a line that is nothing but a jump.
    if (!idle || keeps_jumps_) append(std::move(branch));
  }

  void link() {
    const isa::Operand* operands = code_.operands.data();
    for (std::size_t i = 0; i < code_.instructions.size(); ++i) {
      Instruction& instruction = code_.instructions[i];
      instruction.site = &code_.sites[i];
      instruction.operands = operands;
      operands += instruction.operand_count;
      if (instruction.kind == Kind::kBranch || instruction.kind == Kind::kLatch) {
        instruction.target = block_starts_[instruction.target];
      }
    }
    for (std::vector<std::uint32_t>& table : code_.branch_tables) {
      for (std::uint32_t& target : table) target = block_starts_[target];
    }
  }

  void describe_loops() {
    for (std::size_t i = 0; i < draft_.loops.size(); ++i) {
      const DraftLoop& draft_loop = draft_.loops[i];
      Loop loop = draft_loop.facts;
      loop.header = block_starts_[draft_loop.header];
      loop.latch = code_.loops[i].latch;
      for (const RegisterId id : draft_loop.exit_state) loop.exit_state.push_back(row_of(id));
      code_.loops[i] = std::move(loop);
    }
  }

  void describe_registers() {
    for (RegisterId id = 0; id < draft_.registers.size(); ++id) {
      VirtualRegister& reg = draft_.registers[id];
      if (reg.name.empty() || reg.live_from > reg.live_to) continue;
      code_.registers.push_back({std::move(reg.name), reg.type, row_of(id), step_indices_[reg.live_from],
                                 step_indices_[reg.live_to], reg.read_before_written});
    }
  }

  void count_saved_registers() {
    std::vector<std::int32_t> changes(code_.instructions.size() + 2);
    for (const Code::Register& reg : code_.registers) {
      if (reg.type == ptx::Type::kPred || reg.live_from == reg.live_to) continue;
      changes[reg.live_from + 1] += static_cast<std::int32_t>(reg.row.lane_bytes());
      changes[reg.live_to] -= static_cast<std::int32_t>(reg.row.lane_bytes());
    }
    std::int32_t live_bytes = 0;
    for (const Instruction& instruction : code_.instructions) {
      live_bytes += changes[code_.index_of(instruction)];
      if (instruction.kind == Kind::kCall) code_.calls[instruction.target].saved_bytes = live_bytes;
    }
  }

  Draft& draft_;
  Code& code_;
  const bool keeps_jumps_ = draft_.function.unit().module().debug;
  std::vector<unsigned> predecessors_;
  std::vector<std::uint32_t> block_starts_;
  std::vector<std::uint32_t> step_indices_;
  std::optional<BlockId> folded_latch_;
};

}  // namespace

void emit_code(Draft& draft) {
  Emitter(draft).emit();
}

}  // namespace margay::program::lowering

// Finds the registers that are worth following as undefined from the start of the function.
//
// Following one means tracing the warp, and optimised code is full of registers that are unset on some path and never
// used there. So in optimised code a register counts only if it, or a copy, reaches arithmetic with nothing before that
// which could set it, as a sum that nobody zeroed does. With -G, one path on which it is unset is enough, and any use.
// Whether that use really happens, and matters, is decided as the program runs.
#include <algorithm>
#include <map>

#include "program/lowering/draft.h"
#include "program/program.h"

namespace margay::program::lowering {
namespace {

// For the offset of each row that is unset, the register that it is or is a copy of.
using UnsetRows = std::map<std::uint32_t, const Code::Register*>;

bool only_copies(const Instruction& instruction) {
  return instruction.site->operation.op == isa::Op::kMov && instruction.operand_count == 2;
}

bool does_arithmetic(const Instruction& instruction) {
  using enum isa::Op;
  constexpr isa::Op kArithmetic[] = {kAdd, kSub, kMul, kMad, kFma, kDiv, kMin, kMax, kSetp};
  const Site& site = *instruction.site;
  return std::ranges::count(kArithmetic, site.operation.op) > 0 ||
         (instruction.kind == isa::Kind::kCollective && site.hardware == isa::Hardware::kTensorCores);
}

// One pass in the order of the code, which leaves out only the back edges of loops.
class UnsetFinder {
 public:
  UnsetFinder(Code& code, bool debug) : code_(code), debug_(debug) {}

  void run(UnsetRows at_entry) {
    std::optional<UnsetRows> unset = std::move(at_entry);
    for (const Instruction& instruction : code_.instructions) {
      const std::uint32_t index = code_.index_of(instruction);
      if (auto arriving = at_labels_.extract(index)) merge(unset, *arriving.mapped());
      if (!unset) continue;
      execute(instruction, *unset);
      const auto branch_to = [&](std::uint32_t target) {
        if (target > index) merge(at_labels_[target], *unset);
      };
      if (instruction.kind == isa::Kind::kBranch) branch_to(instruction.target);
      if (instruction.kind == isa::Kind::kBranchIndexed)
        std::ranges::for_each(code_.branch_tables[instruction.target], branch_to);
      if (isa::jumps(instruction.kind) && instruction.guard == Instruction::kUnguarded) unset.reset();
    }
    for (const auto& [reg, use] : first_uses_) code_.unset_registers.push_back({reg->row, use});
  }

 private:
  void merge(std::optional<UnsetRows>& into, const UnsetRows& other) const {
    if (!into) {
      into = other;
    } else if (debug_) {
      into->insert(other.begin(), other.end());
    } else {
      std::erase_if(*into, [&](const auto& entry) { return !other.contains(entry.first); });
    }
  }

  void execute(const Instruction& instruction, UnsetRows& unset) {
    if (unset.empty()) return;
    const Code::Register* copied = nullptr;
    for (unsigned i = 0; i < instruction.source_count(); ++i) {
      const isa::Operand& source = instruction.source(i);
      const auto found = source.is_register() ? unset.find(source.register_offset()) : unset.end();
      if (found == unset.end()) continue;
      if (only_copies(instruction)) {
        copied = found->second;
      } else if (debug_ || does_arithmetic(instruction)) {
        first_uses_.try_emplace(found->second, code_.index_of(instruction));
      }
    }
    for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
      unset.erase(result.register_offset());
      if (copied != nullptr) unset[result.register_offset()] = copied;
    }
  }

  Code& code_;
  bool debug_;
  std::map<std::uint32_t, std::optional<UnsetRows>> at_labels_;
  std::map<const Code::Register*, std::uint32_t> first_uses_;
};

}  // namespace

void find_unset_registers(Draft& draft) {
  UnsetRows at_entry;
  for (const Code::Register& reg : draft.code.registers) {
    if (reg.read_before_written) at_entry[reg.row.register_offset()] = &reg;
  }
  if (!at_entry.empty()) UnsetFinder(draft.code, draft.function.unit().module().debug).run(std::move(at_entry));
}

}  // namespace margay::program::lowering

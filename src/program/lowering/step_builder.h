// Turns one written instruction into steps whose operands are plain rows. Whatever else PTX allows as an operand
// (a special register, a variable's address, !p, a register wider than the type) gets a step of its own.
#pragma once

#include <map>

#include "program/lowering/scopes.h"

namespace margay::program::lowering {

// Every method throws Error for an operand that makes no sense where it stands.
class StepBuilder {
 public:
  StepBuilder(Draft& draft, const Scopes& scopes) : draft_(draft), scopes_(scopes) {}

  // `written` is null for steps that belong to no instruction.
  void begin(ScopeId scope, const ptx::Instruction* written);
  std::vector<Step> finish();

  // A step of the written instruction, under its guard, with no operands yet.
  Step make(const isa::Form& form);
  void add(Step step) { steps_.push_back(std::move(step)); }
  // Translates the written operands as `form` says, and adds the step.
  void add_with_operands(const isa::Form& form);

  Value read(const ptx::Operand& operand, ptx::Type type);
  // Between a register or literal and a slot of the frame.
  void store_to_frame(const ptx::Operand& operand, Slot slot);
  void load_from_frame(const ptx::Operand& operand, Slot slot);

  Meaning meaning_of(const ptx::Operand& operand) const;

 private:
  Value register_value(const RegisterName& name, std::string_view selector);
  Value temporary(unsigned lane_bytes);
  Value carry_flag();
  Value write(const ptx::Operand& operand, ptx::Type type);
  Value read_name(const ptx::Operand& operand, ptx::Type type);
  Value read_element_address(const ptx::Operand& operand, ptx::Type type);
  Value in_constant_bank(Value address);
  std::optional<Step> materialize(const ptx::Operand& operand);
  std::optional<std::uint64_t> constant_address(const Meaning& meaning) const;
  std::vector<ptx::Operand> flatten(const ptx::Operand& operand) const;
  void add_address(Step& step, const ptx::Operand& operand, ptx::Type rest, std::vector<Value>& sources);
  Value base_of_access(Step& step, const ptx::Operand& base);
  Step meeting_of(isa::Meeting who);
  bool add_direct_move(const isa::Form& form);

  Step bare(isa::Kind kind) const;
  Step synthesize(const isa::Operation& operation, std::vector<Value> operands);
  Value compute(const isa::Operation& operation, unsigned lane_bytes, std::vector<Value> sources);
  Step frame_access(isa::Kind kind, Slot slot, std::size_t component, std::size_t components);
  void guard(Step& step);

  Draft& draft_;
  const Scopes& scopes_;
  ScopeId scope_ = 0;
  const ptx::Instruction* written_ = nullptr;
  std::vector<Step> steps_;
  std::vector<Step> afterwards_;
  std::map<std::tuple<const ptx::Variable*, std::string_view, std::size_t>, RegisterId> registers_;
  std::optional<RegisterId> carry_;
};

}  // namespace margay::program::lowering

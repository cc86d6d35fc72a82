#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "isa/decode.h"
#include "program/lowering/step_builder.h"

namespace margay::program::lowering {
namespace {

using isa::Kind;
using ptx::Operand;

// call (results), target, (arguments), prototype;
struct CallSyntax {
  std::vector<Operand> results;
  Operand target;
  std::vector<Operand> arguments;
};

CallSyntax split_call(std::span<const Operand> operands) {
  CallSyntax call;
  if (!operands.empty() && operands[0].kind == Operand::Kind::kList) {
    call.results = operands[0].elements;
    operands = operands.subspan(1);
  }
  if (operands.empty()) throw Error("it names no function");
  call.target = operands[0];
  if (operands.size() > 1 && operands[1].kind == Operand::Kind::kList) call.arguments = operands[1].elements;
  // The parser reads "(4)" as a constant.
  if (operands.size() > 1 && operands[1].kind != Operand::Kind::kList && operands[1].kind != Operand::Kind::kName) {
    call.arguments = {operands[1]};
  }
  return call;
}

class Translator {
 public:
  explicit Translator(Draft& draft)
      : draft_(draft),
        statements_(draft.function.body().statements),
        scopes_(draft.function, draft.code),
        builder_(draft, scopes_) {}

  void translate() {
    draft_.blocks.emplace_back();
    for_each_instruction([&](const ptx::Instruction& instruction) { bind_call_slots(instruction); });

    builder_.begin(0, nullptr);
    for (const auto& [variable, slot] : scopes_.register_parameters()) {
      builder_.load_from_frame({.name = variable->name}, slot);
    }
    append_steps();

    for (std::size_t i = 0; i < statements_.size(); ++i) {
      scope_ = scopes_.scope_of(i);
      if (const auto* label = std::get_if<ptx::Label>(&statements_[i])) continue_in(block_at(label));
      if (const auto* instruction = std::get_if<ptx::Instruction>(&statements_[i])) translate(*instruction);
    }

    builder_.begin(0, nullptr);
    add_return();
    append_steps();
  }

 private:
  template <class Visit>
  void for_each_instruction(Visit visit) {
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      scope_ = scopes_.scope_of(i);
      if (const auto* instruction = std::get_if<ptx::Instruction>(&statements_[i])) visit(*instruction);
    }
  }

  BlockId new_block() {
    draft_.blocks.emplace_back();
    return static_cast<BlockId>(draft_.blocks.size() - 1);
  }

  BlockId block_at(const ptx::Label* label) {
    const auto found = labelled_blocks_.find(label);
    return found != labelled_blocks_.end() ? found->second : labelled_blocks_[label] = new_block();
  }

  BlockId block_named(const Operand& operand) {
    const Meaning meaning = builder_.meaning_of(operand);
    const auto* name = std::get_if<LabelName>(&meaning);
    if (name == nullptr) throw Error(fmt::format("'{}' is not a label", operand.name));
    return block_at(name->label);
  }

  void continue_in(BlockId block) {
    draft_.blocks[current_].next = block;
    current_ = block;
  }

  void append_steps() { std::ranges::move(builder_.finish(), std::back_inserter(draft_.blocks[current_].steps)); }

  // The size in which a call passes this operand, and whether it is a .param variable.
  std::pair<std::uint64_t, bool> passed_size(const Operand& operand, const ptx::Variable* formal) const {
    const std::optional<Meaning> meaning = scopes_.find(scope_, operand.name);
    if (const auto* variable = meaning ? std::get_if<FrameVariable>(&*meaning) : nullptr)
      return {variable->slot.size, true};
    if (formal != nullptr) return {formal->size(), false};
    const auto* name = meaning ? std::get_if<RegisterName>(&*meaning) : nullptr;
    return {name != nullptr ? name->declaration->size() : sizeof(std::uint32_t), false};
  }

  const Function* direct_callee(const Operand& target) const {
    const std::optional<Meaning> meaning = scopes_.find(scope_, target.name);
    const auto* symbol = meaning ? std::get_if<Symbol>(&*meaning) : nullptr;
    const auto* function = symbol != nullptr ? std::get_if<const Function*>(symbol) : nullptr;
    return function != nullptr ? *function : nullptr;
  }

  // Lays out a call and gives its .param variables their places, which the stores before it need to know.
  Call lay_out_call(const CallSyntax& syntax) {
    Call call{.callee = direct_callee(syntax.target)};
    std::uint32_t used = 0;
    const auto lay_out = [&](const std::vector<Operand>& operands, const std::vector<ptx::Variable>* formals) {
      std::vector<Slot> slots;
      for (const Operand& operand : operands) {
        const bool declared = formals != nullptr && slots.size() < formals->size();
        const auto [size, is_variable] = passed_size(operand, declared ? &(*formals)[slots.size()] : nullptr);
        slots.push_back(next_call_slot(used, size));
        if (is_variable) scopes_.bind(scope_, operand.name, in_frame(slots.back()));
      }
      return slots;
    };
    const ptx::Function* callee = call.callee != nullptr ? &call.callee->syntax() : nullptr;
    call.results = lay_out(syntax.results, callee != nullptr ? &callee->results : nullptr);
    call.arguments = lay_out(syntax.arguments, callee != nullptr ? &callee->parameters : nullptr);
    draft_.code.frame_bytes = std::max(draft_.code.frame_bytes, draft_.code.callee_offset + round_up(used, 16));
    return call;
  }

  Slot in_frame(Slot of_callee) const { return {draft_.code.callee_offset + of_callee.offset, of_callee.size}; }

  void bind_call_slots(const ptx::Instruction& instruction) {
    if (isa::is_call(instruction) && !instruction.operands.empty()) lay_out_call(split_call(instruction.operands));
  }

  void add_call(const ptx::Instruction& instruction, const isa::Form& form) {
    const CallSyntax syntax = split_call(instruction.operands);
    const Call call = lay_out_call(syntax);
    for (std::size_t i = 0; i < syntax.arguments.size(); ++i) {
      if (passed_size(syntax.arguments[i], nullptr).second) continue;
      builder_.store_to_frame(syntax.arguments[i], in_frame(call.arguments[i]));
    }
    Step step = builder_.make(form);
    if (call.callee == nullptr) step.operands = {builder_.read(syntax.target, ptx::Type::kU64)};
    step.instruction.target = static_cast<std::uint32_t>(draft_.code.calls.size());
    draft_.code.calls.push_back(call);
    builder_.add(std::move(step));
    for (std::size_t i = 0; i < syntax.results.size(); ++i) {
      if (passed_size(syntax.results[i], nullptr).second) continue;
      builder_.load_from_frame(syntax.results[i], in_frame(call.results[i]));
    }
  }

  void add_return() {
    for (const auto& [variable, slot] : scopes_.register_results()) {
      builder_.store_to_frame({.name = variable->name}, slot);
    }
    builder_.add(builder_.make({.kind = draft_.function.syntax().is_kernel ? Kind::kExit : Kind::kReturn}));
  }

  std::vector<BlockId> branch_targets(const ptx::Instruction& instruction, Kind kind) {
    if (instruction.operands.empty()) throw Error("it names no label");
    if (kind == Kind::kBranch) return {block_named(instruction.operands[0])};
    const Meaning meaning = builder_.meaning_of(instruction.operands[1]);
    const auto* table = std::get_if<const ptx::BranchTargets*>(&meaning);
    if (table == nullptr) throw Error("it names no list of branch targets");
    std::vector<BlockId> targets;
    targets.reserve((*table)->labels.size());
    for (const std::string_view label : (*table)->labels) targets.push_back(block_named({.name = label}));
    return targets;
  }

  // Gives the blocks that the instruction may branch to.
  std::vector<BlockId> add_steps(const ptx::Instruction& instruction, const isa::Form& form) {
    if (form.kind == Kind::kCall) {
      add_call(instruction, form);
    } else if (form.kind == Kind::kReturn) {
      add_return();
    } else {
      builder_.add_with_operands(form);
    }
    const bool branches = form.kind == Kind::kBranch || form.kind == Kind::kBranchIndexed;
    return branches ? branch_targets(instruction, form.kind) : std::vector<BlockId>();
  }

  void add_unsupported(const ptx::Instruction& instruction, std::string reason) {
    builder_.begin(scope_, &instruction);
    Step step{.site = {.function = &draft_.function, .written = &instruction}};
    step.site.unsupported = std::move(reason);
    builder_.add(std::move(step));
    append_steps();
  }

  void translate(const ptx::Instruction& instruction) {
    const std::optional<isa::Form> form = isa::decode(instruction);
    if (!form) {
      add_unsupported(instruction, "margay does not implement it");
      return;
    }
    builder_.begin(scope_, &instruction);
    std::vector<BlockId> targets;
    try {
      targets = add_steps(instruction, *form);
    } catch (const Error& error) {
      add_unsupported(instruction, error.what());
      return;
    }
    append_steps();

    const bool leaves = form->kind == Kind::kReturn || form->kind == Kind::kExit || form->kind == Kind::kTrap;
    if (targets.empty() && !leaves) return;
    draft_.blocks[current_].targets = std::move(targets);
    const BlockId following = new_block();
    if (instruction.guard) draft_.blocks[current_].next = following;
    current_ = following;
  }

  Draft& draft_;
  const std::vector<ptx::Statement>& statements_;
  Scopes scopes_;
  StepBuilder builder_;
  std::unordered_map<const ptx::Label*, BlockId> labelled_blocks_;
  ScopeId scope_ = 0;
  BlockId current_ = 0;
};

}  // namespace

void translate_statements(Draft& draft) {
  Translator(draft).translate();
}

}  // namespace margay::program::lowering

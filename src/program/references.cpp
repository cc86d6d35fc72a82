#include "program/references.h"

#include "isa/barriers.h"
#include "isa/decode.h"

namespace margay::program {
namespace {

void note(const Symbol& symbol, bool called, References& references) {
  if (const auto* function = std::get_if<const Function*>(&symbol)) {
    (called ? references.called : references.address_taken).push_back(*function);
  } else if (const auto* variable = std::get_if<const SharedVariable*>(&symbol)) {
    references.shared.push_back(*variable);
  }
}

void note(const Unit& unit, const ptx::Operand& operand, bool called, References& references) {
  for (const ptx::Operand& element : operand.elements) note(unit, element, false, references);
  if (operand.name.empty() || operand.name.starts_with('%')) return;
  if (const Symbol* symbol = unit.find(operand.name)) note(*symbol, called, references);
}

}  // namespace

References find_references(const Function& function) {
  const Unit& unit = function.unit();
  References references;
  for (const ptx::Statement& statement : function.body().statements) {
    const auto* variable = std::get_if<ptx::Variable>(&statement);
    if (variable != nullptr && variable->space == ptx::Space::kShared) {
      note(unit.program().inner_variable(unit, *variable), false, references);
    }
    const auto* instruction = std::get_if<ptx::Instruction>(&statement);
    if (instruction == nullptr) continue;
    references.barriers = std::max(references.barriers, isa::barriers_needed(*instruction));
    const bool calls = isa::is_call(*instruction);
    const std::size_t known_callees = references.called.size();
    for (const ptx::Operand& operand : instruction->operands) note(unit, operand, calls, references);
    if (calls && references.called.size() == known_callees) references.calls_indirectly = true;
  }
  return references;
}

}  // namespace margay::program

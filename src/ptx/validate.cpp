// What a driver checks when it loads a module, as far as that needs no knowledge of instructions.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/diagnostics.h"
#include "ptx/parser.h"

namespace margay::ptx {
namespace {

struct Introduction {
  unsigned target;
  unsigned version;
};

// From the manual's notes on .target.
constexpr auto kIntroductions = std::to_array<Introduction>({
    {50, 40}, {52, 41}, {53, 42}, {60, 50}, {61, 50},  {62, 50},  {70, 60},  {72, 61},  {75, 63},  {80, 70},
    {86, 71}, {87, 74}, {89, 78}, {90, 78}, {100, 86}, {101, 86}, {103, 88}, {110, 90}, {120, 87}, {121, 88},
});

using Names = std::unordered_set<std::string_view>;

// Scopes are ignored, which can only let more pass.
Names declared_in(const Function& function, const Body& body) {
  Names names(body.prototypes.begin(), body.prototypes.end());
  for (const Variable& variable : function.results) names.insert(variable.name);
  for (const Variable& variable : function.parameters) names.insert(variable.name);
  for (const Statement& statement : body.statements) {
    if (const auto* variable = std::get_if<Variable>(&statement)) names.insert(variable->name);
    if (const auto* label = std::get_if<Label>(&statement)) names.insert(label->name);
    if (const auto* targets = std::get_if<BranchTargets>(&statement)) names.insert(targets->name);
  }
  return names;
}

// Empty if all are declared. A name with % may be a special register that margay has not heard of.
std::string_view first_undeclared(const Operand& operand, const Names& inner, const Names& outer) {
  for (const Operand& element : operand.elements) {
    if (const std::string_view name = first_undeclared(element, inner, outer); !name.empty()) return name;
  }
  if (operand.name.starts_with('%') || outer.contains(operand.name)) return {};
  // r<8> declares r7.
  for (std::string_view stem = operand.name; !stem.empty(); stem.remove_suffix(1)) {
    if (inner.contains(stem)) return {};
    if (stem.back() < '0' || stem.back() > '9') break;
  }
  return operand.name;
}

void validate_body(const Module& module, const Function& function, const Names& outer) {
  const Body body = parse_body(module, function);
  const Names inner = declared_in(function, body);
  for (const Statement& statement : body.statements) {
    const auto* const instruction = std::get_if<Instruction>(&statement);
    if (instruction == nullptr) continue;
    // An unknown directive may declare anything.
    if (instruction->opcode.starts_with('.')) return;
    for (const Operand& operand : instruction->operands) {
      const std::string_view name = first_undeclared(operand, inner, outer);
      if (name.empty()) continue;
      const auto line = 1 + std::count(module.text.data(), name.data(), '\n');
      throw Error(fmt::format("PTX line {}: '{}' is not declared", line, name));
    }
  }
}

}  // namespace

void validate(const Module& module) {
  for (const auto [target, version] : kIntroductions) {
    if (module.target != target || module.version >= version) continue;
    throw Error(fmt::format(".target sm_{} needs .version {}.{} or later", target, version / 10, version % 10));
  }
  Names outer;
  for (const Variable& variable : module.variables) outer.insert(variable.name);
  for (const Function& function : module.functions) outer.insert(function.name);
  for (const auto& [alias, original] : module.aliases) outer.insert(alias);
  for (const Function& function : module.functions) validate_body(module, function, outer);
}

}  // namespace margay::ptx

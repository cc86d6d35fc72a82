#include "program/lowering/scopes.h"

#include <fmt/core.h>

#include <charconv>

#include "base/diagnostics.h"
#include "base/text.h"

namespace margay::program::lowering {
namespace {

// A thread has 512 KiB of local memory on every card, and a kernel under 32 KiB of parameters.
constexpr std::uint64_t kLargestFrame = 512 << 10;
constexpr std::uint32_t kFrameAlignment = 32;
// In an exact address space, so that an overrun of a frame's variables lands in nothing.
constexpr std::uint32_t kFrameGap = 32;

Slot next_slot(std::uint32_t& used, std::uint64_t size, std::uint32_t alignment) {
  const std::uint64_t offset = round_up(std::uint64_t{used}, alignment);
  if (offset + size > kLargestFrame) {
    throw Error(
        fmt::format("a function needs more than {} of local memory or parameters", counted(kLargestFrame, "byte")));
  }
  used = static_cast<std::uint32_t>(offset + size);
  return {static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)};
}

}  // namespace

Slot next_call_slot(std::uint32_t& used, std::uint64_t size) {
  return next_slot(used, size, size > 8 ? 16 : 8);
}

std::vector<Slot> lay_out_kernel_parameters(const ptx::Function& kernel) {
  std::vector<Slot> slots;
  slots.reserve(kernel.parameters.size());
  std::uint32_t used = 0;
  for (const ptx::Variable& parameter : kernel.parameters) {
    slots.push_back(next_slot(used, parameter.size(), parameter.alignment));
  }
  return slots;
}

Scopes::Scopes(const Function& function, Code& code) : function_(function), code_(code), scopes_(1) {
  declare_signature();
  const std::uint32_t gap = function.unit().program().space().exact() ? kFrameGap : 0;
  code_.parameter_bytes = function.syntax().is_kernel ? 0 : frame_used_;
  frame_used_ += gap;
  code_.variables_offset = frame_used_;
  ScopeId current = 0;
  for (const ptx::Statement& statement : function.body().statements) {
    if (std::holds_alternative<ptx::OpenScope>(statement)) {
      scopes_.push_back({.parent = current});
      current = static_cast<ScopeId>(scopes_.size() - 1);
    } else if (std::holds_alternative<ptx::CloseScope>(statement)) {
      current = scopes_[current].parent.value_or(0);
    } else if (const auto* variable = std::get_if<ptx::Variable>(&statement)) {
      declare(scopes_[current], *variable);
    } else if (const auto* label = std::get_if<ptx::Label>(&statement)) {
      scopes_[current].names.insert_or_assign(label->name, LabelName{label});
    } else if (const auto* targets = std::get_if<ptx::BranchTargets>(&statement)) {
      scopes_[current].names.insert_or_assign(targets->name, targets);
    }
    statement_scopes_.push_back(current);
  }
  code_.callee_offset = round_up(frame_used_ + (code_.variable_bytes > 0 ? gap : 0), kFrameAlignment);
  code_.frame_bytes = code_.callee_offset;
}

void Scopes::declare_signature() {
  const ptx::Function& syntax = function_.syntax();
  if (syntax.is_kernel) {
    const std::vector<Slot> slots = lay_out_kernel_parameters(syntax);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      scopes_[0].names.emplace(syntax.parameters[i].name, KernelParameter{slots[i]});
    }
    frame_used_ = kFrameAlignment;  // so that no variable's address is null
    return;
  }
  const auto declare_all = [&](const std::vector<ptx::Variable>& variables, RegisterSlots& in_registers) {
    for (const ptx::Variable& variable : variables) {
      const Slot slot = next_call_slot(frame_used_, variable.size());
      if (variable.space == ptx::Space::kReg) {
        declare(scopes_[0], variable);
        in_registers.emplace_back(&variable, slot);
      } else {
        scopes_[0].names.emplace(variable.name, FrameVariable{slot});
        code_.local_variables[variable.name] = slot;
      }
    }
  };
  declare_all(syntax.results, register_results_);
  declare_all(syntax.parameters, register_parameters_);
}

void Scopes::declare(Scope& scope, const ptx::Variable& variable) {
  if (variable.space == ptx::Space::kReg && variable.registers > 0) {
    scope.register_ranges[variable.name] = &variable;
  } else if (variable.space == ptx::Space::kReg) {
    scope.names.insert_or_assign(variable.name, RegisterName{&variable, variable.name});
  } else if (variable.space == ptx::Space::kLocal) {
    scope.names.insert_or_assign(variable.name, FrameVariable{place_variable(variable)});
  } else if (variable.space == ptx::Space::kParam) {
    // The call that passes it decides where it is.
    std::uint32_t used = 0;
    scope.names.insert_or_assign(variable.name, FrameVariable{next_call_slot(used, variable.size())});
  } else {
    const Unit& unit = function_.unit();
    scope.names.insert_or_assign(variable.name, unit.program().inner_variable(unit, variable));
  }
}

Slot Scopes::place_variable(const ptx::Variable& variable) {
  const std::uint32_t gaps = room_for_gaps(function_, variable);
  const Slot slot = next_slot(frame_used_, variable.size() + gaps, variable.alignment);
  code_.gap_bytes += gaps;
  if (code_.variable_bytes == 0) code_.variables_offset = slot.offset;
  code_.variable_bytes = frame_used_ - code_.variables_offset;
  code_.local_variables[variable.name] = slot;
  return slot;
}

std::optional<Meaning> Scopes::find(ScopeId scope, std::string_view name) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::uint32_t number = UINT32_MAX;
  std::from_chars(name.begin() + stem.size(), name.end(), number);

  for (std::optional<ScopeId> id = scope; id; id = scopes_[*id].parent) {
    const Scope& candidate = scopes_[*id];
    if (const auto found = candidate.names.find(name); found != candidate.names.end()) return found->second;
    const auto range = candidate.register_ranges.find(stem);
    if (range != candidate.register_ranges.end() && number < range->second->registers) {
      return RegisterName{range->second, name};
    }
  }
  if (const Symbol* symbol = function_.unit().find(name)) return *symbol;
  return std::nullopt;
}

void Scopes::bind(ScopeId scope, std::string_view name, Slot slot) {
  for (std::optional<ScopeId> id = scope; id; id = scopes_[*id].parent) {
    const auto found = scopes_[*id].names.find(name);
    if (found == scopes_[*id].names.end()) continue;
    found->second = FrameVariable{slot};
    return;
  }
}

}  // namespace margay::program::lowering

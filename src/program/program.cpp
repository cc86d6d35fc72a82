#include "program/program.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>

#include "base/diagnostics.h"
#include "base/text.h"
#include "program/references.h"
#include "ptx/operands.h"
#include "ptx/parser.h"

namespace margay::program {
namespace {

using ptx::Linkage;

memory::Kind kind_of(const ptx::Variable& variable) {
  if (variable.space == ptx::Space::kConst) return memory::Kind::kConstantVariable;
  return variable.managed ? memory::Kind::kManagedVariable : memory::Kind::kGlobalVariable;
}

std::uint64_t address_in_initializer(const Unit& unit, std::string_view name) {
  const Symbol* symbol = unit.find(name);
  if (symbol != nullptr) {
    if (const auto* function = std::get_if<const Function*>(symbol)) return (*function)->address().value();
    if (const auto* variable = std::get_if<const GlobalVariable*>(symbol))
      return (*variable)->allocation->address.value();
  }
  throw Error(fmt::format("an initialiser needs the address of '{}', which nothing with PTX defines", demangle(name)));
}

const Function* function_in(const Symbol* symbol) {
  const auto* function = symbol != nullptr ? std::get_if<const Function*>(symbol) : nullptr;
  return function != nullptr ? *function : nullptr;
}

}  // namespace

const Symbol* Unit::find(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? &found->second : nullptr;
}

std::string Unit::debug_string(const ptx::Location& location) const {
  using Strings = std::map<std::string_view, std::string>;
  const Strings& strings =
      debug_strings_.get([&] { return std::make_unique<Strings>(ptx::parse_debug_strings(*module_)); });
  const auto found = strings.find(location.function_label);
  if (found == strings.end() || location.function_offset >= found->second.size()) return {};
  const std::string text = found->second.substr(location.function_offset);
  return text.substr(0, text.find('\0'));
}

Program::Program(const std::vector<std::shared_ptr<const ptx::Module>>& modules, memory::AddressSpace& space,
                 LoadOptions options)
    : space_(space), options_(std::move(options)) {
  for (const auto& module : modules) units_.emplace_back(*this, module);
  try {
    // A weak definition counts only where there is no other.
    for (const Linkage linkage : {Linkage::kVisible, Linkage::kWeak, Linkage::kInternal}) {
      for (Unit& unit : units_) define_all(unit, linkage);
    }
    for (Unit& unit : units_) bind_declarations(unit);
    for (const GlobalVariable& variable : variables_) {
      initialize(variable);
      if (variable.syntax->space == ptx::Space::kConst) constant_bytes_ += variable.syntax->size();
    }
  } catch (const Error&) {
    release_variables();
    throw;
  }
}

void Program::define_all(Unit& unit, Linkage linkage) {
  const auto bind = [&](std::string_view name, auto make) {
    if (linkage == Linkage::kInternal) {
      unit.symbols_.insert_or_assign(name, make());
      return;
    }
    if (!exported_.contains(name)) {
      exported_.emplace(name, make());
    } else if (linkage == Linkage::kVisible) {
      throw Error(fmt::format("'{}' is defined in two PTX modules", demangle(name)));
    }
    unit.symbols_.insert_or_assign(name, exported_.at(name));
  };
  for (const ptx::Function& function : unit.module().functions) {
    if (function.linkage != linkage || !function.body) continue;
    bind(function.name, [&] { return Symbol(&functions_.emplace_back(unit, function)); });
  }
  for (const ptx::Variable& variable : unit.module().variables) {
    if (variable.linkage == linkage && variable.unsupported.empty())
      bind(variable.name, [&] {
        mutex_.assert_held();
        return define(unit, variable);
      });
  }
}

void Program::bind_declarations(Unit& unit) {
  for (const auto& [alias, original] : unit.module().aliases) {
    if (const Symbol* symbol = unit.find(original)) unit.symbols_.emplace(alias, *symbol);
  }
  for (const ptx::Function& function : unit.module().functions) {
    if (unit.symbols_.contains(function.name)) continue;
    if (!exported_.contains(function.name)) exported_.emplace(function.name, &functions_.emplace_back(unit, function));
    unit.symbols_.emplace(function.name, exported_.at(function.name));
  }
  for (const ptx::Variable& variable : unit.module().variables) {
    if (const auto exported = exported_.find(variable.name); exported != exported_.end()) {
      unit.symbols_.emplace(variable.name, exported->second);
    } else if (variable.linkage == Linkage::kExtern && variable.space == ptx::Space::kShared) {
      unit.symbols_.emplace(variable.name, define(unit, variable));
    }
  }
}

Symbol Program::define(const Unit& unit, const ptx::Variable& syntax) const {
  if (syntax.space == ptx::Space::kShared) {
    const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(syntax.size(), INT32_MAX));
    // MLIR, and so JAX, declares the dynamic memory as an empty array of this name, to which PTX gives one byte.
    const bool dynamic =
        syntax.linkage == Linkage::kExtern || (size == 1 && syntax.name.starts_with("__dynamic_shmem__"));
    return &shared_variables_.emplace_back(SharedVariable{syntax.name, size, syntax.alignment, dynamic});
  }
  if (syntax.space != ptx::Space::kGlobal && syntax.space != ptx::Space::kConst) {
    throw Error(fmt::format("'{}' is a .{} variable outside a function", syntax.name, to_string(syntax.space)));
  }
  GlobalVariable variable{.unit = &unit, .syntax = &syntax};
  if (syntax.managed && options_.managed_storage) variable.allocation = options_.managed_storage(syntax.name);
  variable.shared_with_other_devices = variable.allocation != nullptr;
  if (!variable.allocation) {
    variable.allocation = space_.allocate(
        {.kind = kind_of(syntax), .size = syntax.size(), .device = options_.device, .name = std::string(syntax.name)});
  }
  if (!variable.allocation) throw Error(fmt::format("there is no memory for the variable '{}'", demangle(syntax.name)));
  return &variables_.emplace_back(std::move(variable));
}

void Program::initialize(const GlobalVariable& variable) {
  if (variable.shared_with_other_devices) return;
  const ptx::Type type = variable.syntax->type;
  const std::size_t size = ptx::size_of(type);
  for (const ptx::InitialValue& initial : variable.syntax->initializer) {
    const ptx::Operand& value = initial.value;
    std::uint64_t bits = value.kind == ptx::Operand::Kind::kName
                             ? address_in_initializer(*variable.unit, value.name) + value.bits
                             : ptx::literal_bits(value, type);
    if (initial.byte_mask != 0) bits = (bits & initial.byte_mask) >> std::countr_zero(initial.byte_mask);
    std::memcpy(variable.allocation->bytes + (initial.index * size), &bits, std::min(size, sizeof bits));
  }
}

Symbol Program::inner_variable(const Unit& unit, const ptx::Variable& syntax) const {
  const Lock lock(mutex_);
  if (const auto found = inner_variables_.find(&syntax); found != inner_variables_.end()) return found->second;
  const Symbol symbol = define(unit, syntax);
  if (const auto* variable = std::get_if<const GlobalVariable*>(&symbol)) initialize(**variable);
  return inner_variables_[&syntax] = symbol;
}

const Symbol* Program::find(std::string_view name) const {
  for (const Unit& unit : units_) {
    if (const Symbol* symbol = unit.find(name)) return symbol;
  }
  return nullptr;
}

Kernel* Program::find_kernel(std::string_view name) const {
  const Function* function = function_in(find(name));
  return function != nullptr ? function->kernel() : nullptr;
}

const GlobalVariable* Program::find_variable(std::string_view name) const {
  const Symbol* symbol = find(name);
  const auto* variable = symbol != nullptr ? std::get_if<const GlobalVariable*>(symbol) : nullptr;
  return variable != nullptr ? *variable : nullptr;
}

const std::vector<const Function*>& Program::address_taken() const {
  return address_taken_.get([&] {
    auto taken = std::make_unique<std::vector<const Function*>>();
    for (const Function& function : functions_) {
      std::ranges::copy(find_references(function).address_taken, std::back_inserter(*taken));
    }
    for (const Unit& unit : units_) {
      for (const ptx::Variable& variable : unit.module().variables) {
        for (const ptx::InitialValue& initial : variable.initializer) {
          if (!initial.value.name.empty()) taken->push_back(function_in(unit.find(initial.value.name)));
        }
      }
    }
    std::erase_if(*taken, [](const Function* function) { return function == nullptr || function->syntax().is_kernel; });
    return taken;
  });
}

std::vector<const GlobalVariable*> Program::variables() const {
  const Lock lock(mutex_);
  std::vector<const GlobalVariable*> all;
  all.reserve(variables_.size());
  for (const GlobalVariable& variable : variables_) all.push_back(&variable);
  return all;
}

bool Program::restore_variables() {
  const Lock lock(mutex_);
  for (GlobalVariable& variable : variables_) {
    const memory::Allocation& former = *variable.allocation;
    if (!former.released) continue;
    memory::AllocationPtr allocation = space_.allocate({.kind = former.kind,
                                                        .size = former.size,
                                                        .device = former.device,
                                                        .name = former.name,
                                                        .former_address = former.address});
    if (!allocation || allocation->address != former.address) {
      if (allocation) space_.release(allocation);
      return false;
    }
    variable.allocation = std::move(allocation);
    initialize(variable);
  }
  return true;
}

void Program::release_variables() {
  const Lock lock(mutex_);
  for (const GlobalVariable& variable : variables_) {
    if (!variable.shared_with_other_devices) space_.release(variable.allocation);
  }
}

}  // namespace margay::program

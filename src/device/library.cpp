#include "device/library.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/function_attributes.h"
#include "device/support_code.h"

namespace margay::device {
namespace {

struct Loaded {
  std::vector<std::shared_ptr<Library>> libraries;
  std::vector<std::shared_ptr<Module>> modules;
};

}  // namespace

Function::Function(Module& in, program::Kernel& entry)
    : Object(&in.context), module(in), kernel(entry), name(entry.function.name()) {
  for (const program::Function* callee : kernel.reachable) {
    if (callee->is_defined()) continue;
    prints |= callee->name() == "vprintf";
    uses_heap |= callee->name() == "malloc" || callee->name() == "free";
  }
}

Device& Function::device() const {
  return module.context.device;
}

void Function::note_launch() const {
  device().printf_used |= prints;
  device().heap_used |= uses_heap;
}

Module::Module(Library& of, Context& in, const Code& code) : Object(&in), library(of), context(in) {
  program::LoadOptions options;
  options.device = context.device.ordinal();
  options.resources_of = [&code](std::string_view kernel) -> std::optional<program::ThreadResources> {
    const auto found = code.resources.find(kernel);
    if (found == code.resources.end()) return std::nullopt;
    return program::ThreadResources{found->second.registers, found->second.local_bytes};
  };
  options.managed_storage = [&of](std::string_view name) { return of.managed_variable(name); };
  program_ = std::make_unique<program::Program>(code.units, space(), std::move(options));
}

Function* Module::find_function(std::string_view name) {
  if (const auto known = functions_.find(name); known != functions_.end()) return known->second.get();
  program::Kernel* const kernel = program_->find_kernel(name);
  if (kernel == nullptr) return nullptr;
  Function& function = *functions_.emplace(name, create<Function>(*this, *kernel)).first->second;
  for (const auto& [key, value] : library.kernel(name).attributes) {
    if (key.first == context.device.ordinal())
      set_attribute(function, static_cast<FunctionAttribute>(key.second), value);
  }
  return &function;
}

memory::AllocationPtr Module::find_variable(std::string_view name) const {
  const program::GlobalVariable* const variable = program_->find_variable(name);
  return variable != nullptr ? variable->allocation : nullptr;
}

void Module::unload() {
  for (const program::GlobalVariable* variable : program_->variables()) {
    if (variable->allocation->kind != memory::Kind::kManagedVariable) space().release(variable->allocation);
  }
  for (const auto& [name, function] : functions_) withdraw(*function);
  withdraw(*this);
}

const Code& Library::code(std::string_view wanted) {
  if (!code_) {
    code_ = read_(wanted.empty() ? "the program's device code" : fmt::format("`{}`", plain_name(wanted)));
    link_multi_grid(*code_);
  }
  return *code_;
}

Module& Library::module_in(Context& context, std::string_view wanted) {
  if (const auto loaded = modules_.find(&context); loaded != modules_.end()) return *loaded->second;
  Module& module = *lasting<Loaded>().modules.emplace_back(create<Module>(*this, context, code(wanted)));
  modules_[&context] = &module;
  for (const auto& unit : code_->units) {
    for (const ptx::Variable& variable : unit->variables) {
      if (!variable.managed) continue;
      if (auto storage = module.find_variable(variable.name)) managed_.emplace(variable.name, std::move(storage));
    }
  }
  return module;
}

Kernel& Library::kernel(std::string_view name) {
  if (const auto known = kernels_.find(name); known != kernels_.end()) return *known->second;
  return *kernels_.emplace(name, create<Kernel>(*this, std::string(name))).first->second;
}

std::vector<std::string_view> Library::kernel_names() {
  std::vector<std::string_view> names;
  std::set<std::string_view> seen;
  for (const auto& unit : code().units) {
    for (const ptx::Function& function : unit->functions) {
      if (function.is_kernel && function.body && seen.insert(function.name).second) names.push_back(function.name);
    }
  }
  return names;
}

memory::AllocationPtr Library::managed_variable(std::string_view name) const {
  const auto found = managed_.find(name);
  return found != managed_.end() ? found->second : nullptr;
}

void Library::unload_from(const Context& context) {
  if (const auto entry = modules_.extract(&context)) entry.mapped()->unload();
}

void Library::unload() {
  while (!modules_.empty()) {
    const Context& context = *modules_.begin()->first;
    context.wait();
    unload_from(context);
  }
  for (const auto& [name, storage] : managed_) space().release(storage);
  for (const auto& [name, kernel] : kernels_) withdraw(*kernel);
  withdraw(*this);
}

Library& create_library(Library::Reader read) {
  return *lasting<Loaded>().libraries.emplace_back(create<Library>(std::move(read)));
}

Library& create_library(Code code) {
  return create_library([code = std::move(code)](std::string_view) { return code; });
}

Function& function_of(const Kernel& kernel, Context& context) {
  if (Function* function = kernel.library.module_in(context, kernel.name).find_function(kernel.name)) return *function;
  throw Error(
      fmt::format("the program has no PTX for the kernel `{}`, and margay runs PTX.\n"
                  "  Rebuild the file that defines it with -arch=sm_90, or with "
                  "NVCC_APPEND_FLAGS='-gencode arch=compute_80,code=compute_80'",
                  plain_name(kernel.name)));
}

void unload_modules(const Context& context) {
  for (const auto& library : lasting<Loaded>().libraries) library->unload_from(context);
}

}  // namespace margay::device

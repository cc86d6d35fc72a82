#include "device/library.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/function_attributes.h"
#include "device/support_code.h"

namespace margay::device {
namespace {

// By handle.
using Libraries = std::map<std::uintptr_t, std::shared_ptr<Library>>;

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

Module::Module(Library& of, Context& in, std::shared_ptr<LoadedProgram> program)
    : Object(&in), library(of), context(in), keeps_library_(of.shared_from_this()), program_(std::move(program)) {}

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
  const program::GlobalVariable* const variable = program_->program().find_variable(name);
  return variable != nullptr ? variable->allocation : nullptr;
}

void Module::unload() {
  program_->unload();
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
  std::shared_ptr<LoadedProgram> program = LoadedProgram::load(code(wanted), context.device.ordinal(), managed_);
  Module& module = *(modules_[&context] = create<Module>(*this, context, std::move(program)));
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
  const auto entry = modules_.extract(&context);
  if (!entry) return;
  entry.mapped()->unload();
  if (is_module && modules_.empty()) release();
}

void Library::unload() {
  const std::shared_ptr<Library> alive = shared_from_this();
  while (!modules_.empty()) {
    const Context& context = *modules_.begin()->first;
    context.wait();
    unload_from(context);
  }
  release();
}

void Library::release() {
  for (const auto& [name, storage] : managed_) space().release(storage);
  for (const auto& [name, kernel] : kernels_) withdraw(*kernel);
  withdraw(*this);
  lasting<Libraries>().erase(handle().value());
}

Library& create_library(Library::Reader read) {
  const std::shared_ptr<Library> library = create<Library>(std::move(read));
  return *(lasting<Libraries>()[library->handle().value()] = library);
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
  for (const Libraries all = lasting<Libraries>(); const auto& [handle, library] : all) library->unload_from(context);
}

}  // namespace margay::device

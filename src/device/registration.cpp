#include "device/registration.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/diagnostics.h"
#include "base/text.h"
#include "hostcode/user_code.h"

namespace margay::device {
namespace {

// The name lies in the registering object, which cannot be used once it is closed.
struct Symbol {
  Library* library;
  const char* name;
};

struct Registry {
  std::vector<std::shared_ptr<Library>> libraries;  // the rest points into them, even if one is unloaded
  std::map<const Library*, const void*> wrappers;
  std::unordered_map<const void*, Symbol> kernels;
  std::unordered_map<const void*, Symbol> variables;
  std::map<const Library*, std::map<void**, const char*>> managed;
  bool frameworks_choose_card = true;
};

bool is_in_framework(const void* wrapper) {
  Dl_info object{};
  if (dladdr(wrapper, &object) == 0) return false;
  // A framework brings NVIDIA's libraries, such as NCCL, in packages of their own.
  const std::string_view path = object.dli_fname;
  return hostcode::is_framework_object(path) || path.find("-packages/nvidia/") != std::string_view::npos;
}

memory::AllocationPtr variable_of(const Symbol& symbol, Context& context) {
  if (auto allocation = symbol.library->module_in(context, symbol.name).find_variable(symbol.name)) return allocation;
  fail(Status::kInvalidSymbol, fmt::format("the device code has no variable `{}`", demangle(symbol.name)));
}

}  // namespace

Library& register_fat_binary(const void* wrapper) {
  Library& library = create_library(
      [wrapper](std::string_view subject) { return code_of(image::DeviceCode::in_memory(wrapper), subject); });
  lasting<Registry>().libraries.push_back(library.shared_from_this());
  lasting<Registry>().wrappers[&library] = wrapper;
  return library;
}

void unregister_fat_binary(const Library& library) {
  lasting<Registry>().wrappers.erase(&library);
}

void register_kernel(Library& library, const void* host_function, const char* name) {
  lasting<Registry>().kernels[host_function] = {&library, name};
}

void register_variable(Library& library, const void* host_variable, const char* name) {
  lasting<Registry>().variables[host_variable] = {&library, name};
}

void register_managed_variable(Library& library, void** host_pointer, const char* name) {
  lasting<Registry>().managed[&library][host_pointer] = name;
  register_variable(library, host_pointer, name);
}

void bind_managed_variables(Library& library) {
  for (const auto& [host_pointer, name] : lasting<Registry>().managed[&library]) {
    memory::AllocationPtr storage = library.managed_variable(name);
    if (!storage) storage = variable_of({&library, name}, current_context_despite_fault());
    *host_pointer = storage->address.as_pointer();
  }
}

unsigned registered_ptx_target() {
  unsigned target = 0;
  for (const auto& [library, wrapper] : lasting<Registry>().wrappers) {
    if (!lasting<Registry>().frameworks_choose_card && is_in_framework(wrapper)) continue;
    target = std::max(target, image::DeviceCode::in_memory(wrapper).least_capability());
  }
  return target;
}

void ignore_framework_targets() {
  lasting<Registry>().frameworks_choose_card = false;
}

Kernel* find_kernel(const void* named) {
  const auto& kernels = lasting<Registry>().kernels;
  const auto found = kernels.find(named);
  if (found == kernels.end()) return find<Kernel>(named).get();
  Kernel& kernel = found->second.library->kernel(found->second.name);
  kernel.host_function = named;
  return &kernel;
}

Function& function_in(Context& context, const void* named) {
  if (const Kernel* kernel = find_kernel(named)) return function_of(*kernel, context);
  if (const auto function = find<Function>(named)) return *function;
  if (named == nullptr) fail(Status::kInvalidDeviceFunction, "the kernel is null");
  fail(Status::kInvalidResourceHandle, fmt::format("{} is not a kernel, or its module has been unloaded", named),
       "pass a __global__ function, or a handle of one");
}

Function& function_named(const void* named) {
  const auto function = find<Function>(named);
  return function_in(current_context_or(function ? &function->module.context : nullptr), named);
}

memory::AllocationPtr variable_in(Context& context, const void* symbol) {
  const auto& variables = lasting<Registry>().variables;
  if (const auto found = variables.find(symbol); found != variables.end()) return variable_of(found->second, context);
  // In host code a __managed__ variable's name means its storage.
  memory::AllocationPtr managed = space().find(Address::of(symbol));
  if (managed && managed->kind == memory::Kind::kManagedVariable && managed->address == Address::of(symbol)) {
    return managed;
  }
  fail(Status::kInvalidSymbol, fmt::format("{} is not a __device__, __constant__ or __managed__ variable", symbol),
       "pass the variable itself, not its address or its name in quotes");
}

}  // namespace margay::device

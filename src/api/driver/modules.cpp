// Modules, and the linker that makes them.
#include <cuda.h>
#include <fmt/core.h>

#include "api/common/libraries.h"
#include "api/lists.h"
#include "image/carried_ptx.h"

namespace margay::api {
namespace {

using device::lookup;
using device::Module;

void load_with_options(CUmodule* module, const void* image, unsigned count, const int* options, void** values) {
  device::Context& context = device::current_context();
  CUmodule& result = need(module);
  device::Code code = JitOptions(count, options, values).logged([&] { return device::code_in_memory(image); });
  device::Library& library = create_library(std::move(code));
  library.is_module = true;
  result = library.module_in(context).handle();
}

void load_data(CUmodule* module, const void* image) {
  load_with_options(module, image, 0, nullptr, nullptr);
}

void load_file(CUmodule* module, const char* path) {
  load_data(module, read_code_file(path).c_str());
}

Module& usable_module(CUmodule handle) {
  Module& module = *lookup<Module>(handle);
  module.context.check_usable();
  return module;
}

void unload(CUmodule module) {
  device::Library& library = usable_module(module).library;
  require(library.is_module, "the module belongs to a library", Status::kNotPermitted);
  library.unload();
}

void get_loading_mode(CUmoduleLoadingMode* mode) {
  need(mode) = CU_MODULE_LAZY_LOADING;
}

void get_function(CUfunction* handle, CUmodule module, const char* name) {
  const device::Function* const function = usable_module(module).find_function(&need(name));
  if (function == nullptr) {
    fail(Status::kSymbolNotFound, fmt::format("the module has no kernel `{}`", name),
         "use its mangled name, or declare it extern \"C\"");
  }
  need(handle) = function->handle();
}

void count_functions(unsigned* count, CUmodule module) {
  need(count) = usable_module(module).library.kernel_names().size();
}

void enumerate_functions(CUfunction* functions, unsigned room, CUmodule handle) {
  Module& module = usable_module(handle);
  const std::vector<std::string_view> names = module.library.kernel_names();
  require(functions != nullptr, "the array is null");
  for (std::size_t index = 0; index < std::min<std::size_t>(room, names.size()); ++index) {
    functions[index] = module.find_function(names[index])->handle();
  }
}

void get_global(void** address, std::size_t* size, CUmodule module, const char* name) {
  give_variable(usable_module(module).find_variable(&need(name)), name, address, size);
}

// It only gathers PTX. The names are bound when its result is loaded.
struct Linker final : device::Object {
  static constexpr std::string_view kNoun = "link state";

  explicit Linker(JitOptions given) : options(std::move(given)) {}

  JitOptions options;
  device::Code code;
  std::string result;
};

void create_linker(unsigned count, const int* options, void** values, CUlinkState* state) {
  device::current_context();
  CUlinkState& result = need(state);
  result = device::create<Linker>(JitOptions(count, options, values))->handle();
}

device::Code read_input(CUjitInputType type, const std::string& bytes) {
  if (type == CU_JIT_INPUT_NVVM) device::unsupported("NVVM bitcode");
  if (type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_LIBRARY) return device::code_in_object(bytes);
  require(type >= CU_JIT_INPUT_CUBIN && type <= CU_JIT_INPUT_FATBINARY, "the type of input is unknown");
  return device::code_in_memory(bytes.c_str());
}

void add_input(CUlinkState state, CUjitInputType type, const std::string& bytes) {
  Linker& linker = *lookup<Linker>(state);
  const device::Code added = linker.options.logged([&] { return read_input(type, bytes); });
  linker.code.units.insert(linker.code.units.end(), added.units.begin(), added.units.end());
}

void add_data(CUlinkState state, CUjitInputType type, const char* data, std::size_t size) {
  require(data != nullptr && size != 0, "the input is null or empty");
  add_input(state, type, whole_image({data, size}));
}

void add_file(CUlinkState state, CUjitInputType type, const char* path) {
  add_input(state, type, read_code_file(path));
}

void complete(CUlinkState state, void** cubin, std::size_t* size) {
  Linker& linker = *lookup<Linker>(state);
  require(!linker.code.units.empty(), "the linker has been given no code");
  std::vector<std::string_view> texts;
  texts.reserve(linker.code.units.size());
  for (const auto& unit : linker.code.units) texts.push_back(unit->text);
  linker.result = image::carry_ptx({}, texts);
  need(cubin) = linker.result.data();
  give(size, linker.result.size());
}

void destroy_linker(CUlinkState state) {
  withdraw(*lookup<Linker>(state));
}

}  // namespace

void list_driver_modules(Table& table) {
  table.add<load_data, "cuModuleLoadData", "cuModuleLoadFatBinary">();
  table.add<load_with_options, "cuModuleLoadDataEx">();
  table.add<load_file, "cuModuleLoad">();
  table.add<unload, "cuModuleUnload">();
  table.add<get_loading_mode, "cuModuleGetLoadingMode">();
  table.add<get_function, "cuModuleGetFunction">();
  table.add<count_functions, "cuModuleGetFunctionCount">();
  table.add<enumerate_functions, "cuModuleEnumerateFunctions">();
  table.add<get_global, "cuModuleGetGlobal_v2">();
  table.add<create_linker, "cuLinkCreate", "cuLinkCreate_v2">();
  table.add<add_data, "cuLinkAddData", "cuLinkAddData_v2">();
  table.add<add_file, "cuLinkAddFile", "cuLinkAddFile_v2">();
  table.add<complete, "cuLinkComplete">();
  table.add<destroy_linker, "cuLinkDestroy">();
}

}  // namespace margay::api

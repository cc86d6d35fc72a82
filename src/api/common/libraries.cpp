// Libraries: code that is loaded into each context that uses it.
#include "api/common/libraries.h"

#include <cuda.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "api/lists.h"
#include "image/elf.h"
#include "image/mapped_file.h"

namespace margay::api {
namespace {

using device::Library;
using device::lookup;

// Options for the library itself only say how long its bytes last, and they are read at once.
void load_data(void** library, const void* image, const int* options, void** values, unsigned count) {
  void*& result = need(library);
  device::device_count();
  result =
      create_library(JitOptions(count, options, values).logged([&] { return device::code_in_memory(image); })).handle();
}

void load_file(void** library, const char* path, const int* options, void** values, unsigned count) {
  load_data(library, read_code_file(path).c_str(), options, values, count);
}

void unload(void* library) {
  lookup<Library>(library)->unload();
}

void get_kernel(void** kernel, void* handle, const char* name) {
  Library& library = *lookup<Library>(handle);
  if (std::ranges::count(library.kernel_names(), std::string_view(&need(name))) == 0) {
    fail(Status::kSymbolNotFound, fmt::format("the library has no kernel `{}`", name),
         "use its mangled name, or declare it extern \"C\"");
  }
  need(kernel) = library.kernel(name).handle();
}

void count_kernels(unsigned* count, void* library) {
  need(count) = lookup<Library>(library)->kernel_names().size();
}

void enumerate_kernels(void** kernels, unsigned room, void* handle) {
  Library& library = *lookup<Library>(handle);
  const std::vector<std::string_view> names = library.kernel_names();
  require(kernels != nullptr, "the array is null");
  for (std::size_t index = 0; index < std::min<std::size_t>(room, names.size()); ++index)
    kernels[index] = library.kernel(names[index]).handle();
}

device::Module& module_of(void* library) {
  return lookup<Library>(library)->module_in(device::current_context());
}

void get_module(void** module, void* library) {
  need(module) = module_of(library).handle();
}

void get_global(void** address, std::size_t* size, void* library, const char* name) {
  give_variable(module_of(library).find_variable(&need(name)), name, address, size);
}

void get_managed(void** address, std::size_t* size, void* library, const char* name) {
  give_variable(module_of(library).library.managed_variable(&need(name)), name, address, size);
}

void get_function(void** function, void* kernel) {
  need(function) = function_of(*lookup<device::Kernel>(kernel), device::current_context()).handle();
}

void get_library(void** library, void* kernel) {
  need(library) = lookup<device::Kernel>(kernel)->library.handle();
}

}  // namespace

JitOptions::JitOptions(unsigned count, const int* options, void** values) : values_(values) {
  if (count == 0) return;
  require(options != nullptr && values != nullptr, "the list of options is null");
  options_.assign(options, options + count);
  for (const int option : {CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES}) {
    if (void** value = value_of(option))
      capacities_[option] = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(*value));
  }
  if (value_of(CU_JIT_GLOBAL_SYMBOL_NAMES) != nullptr) device::unsupported("CU_JIT_GLOBAL_SYMBOL_NAMES");
}

void** JitOptions::value_of(int option) const {
  const auto found = std::ranges::find(options_, option);
  return found != options_.end() ? values_ + (found - options_.begin()) : nullptr;
}

void JitOptions::write_log(int buffer_option, int size_option, std::string_view text) const {
  void** const buffer = value_of(buffer_option);
  const auto capacity = capacities_.find(size_option);
  if (buffer == nullptr || *buffer == nullptr || capacity == capacities_.end() || capacity->second == 0) return;
  auto* const log = static_cast<char*>(*buffer);
  const std::size_t length = text.copy(log, capacity->second - 1);
  log[length] = '\0';
  *value_of(size_option) = reinterpret_cast<void*>(length);
}

device::Code JitOptions::logged(const std::function<device::Code()>& read) const {
  write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, "");
  // A float, in the place of the pointer.
  if (void** milliseconds = value_of(CU_JIT_WALL_TIME)) *milliseconds = nullptr;
  try {
    return read();
  } catch (const device::CallFailure& failed) {
    write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, failed.call.failure.reason);
    throw;
  }
}

std::string read_code_file(const char* path) {
  const std::optional<image::MappedFile> file = image::MappedFile::open(&need(path));
  if (!file) fail(Status::kFileNotFound, fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  return whole_image(file->bytes());
}

std::string whole_image(image::Bytes bytes) {
  if (image::FatBinary::starts(bytes)) image::FatBinary::parse(bytes);
  if (bytes.starts_with(ELFMAG)) {
    const std::optional<image::ElfFile> file = image::ElfFile::parse(bytes);
    const auto is_there = [](const image::Section& section) {
      return section.header.sh_type == SHT_NOBITS || section.bytes.size() == section.header.sh_size;
    };
    require(file && !file->sections().empty() && std::ranges::all_of(file->sections(), is_there),
            "the ELF file has been cut short", Status::kInvalidKernelImage);
  }
  return std::string(bytes);
}

void give_variable(const memory::AllocationPtr& variable, const char* name, void** address, std::size_t* size) {
  if (!variable) fail(Status::kSymbolNotFound, fmt::format("the code has no such variable as `{}`", name));
  require(address != nullptr || size != nullptr, "both results are null");
  // A kernel can write a __constant__ variable through this address.
  variable->read_only = false;
  give(address, variable->address.as_pointer());
  give(size, variable->size);
}

void list_libraries(Table& table) {
  table.add<load_data, "cudaLibraryLoadData", "cuLibraryLoadData">();
  table.add<load_file, "cudaLibraryLoadFromFile", "cuLibraryLoadFromFile">();
  table.add<unload, "cudaLibraryUnload", "cuLibraryUnload">();
  table.add<get_kernel, "cudaLibraryGetKernel", "cuLibraryGetKernel">();
  table.add<count_kernels, "cudaLibraryGetKernelCount", "cuLibraryGetKernelCount">();
  table.add<enumerate_kernels, "cudaLibraryEnumerateKernels", "cuLibraryEnumerateKernels">();
  table.add<get_global, "cudaLibraryGetGlobal", "cuLibraryGetGlobal">();
  table.add<get_managed, "cudaLibraryGetManaged", "cuLibraryGetManaged">();
  table.add<get_module, "cuLibraryGetModule">();
  table.add<get_function, "cuKernelGetFunction">();
  table.add<get_library, "cuKernelGetLibrary">();
}

}  // namespace margay::api

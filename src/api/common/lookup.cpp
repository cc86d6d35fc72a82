// cuGetProcAddress, and the runtime's calls that do the same.
#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include "api/lists.h"
#include "device/device.h"

namespace margay::api {
namespace {

constexpr int kNewestVersion = 13000;

struct Form {
  std::string_view name;
  int since;
};

// A call's first form has its plain name, and the later ones end in _v2, _v3 and so on.
constexpr Form kForms[] = {
#include "driver_forms.inc"
};

int forms_of(std::string_view name, int version) {
  return static_cast<int>(
      std::ranges::count_if(kForms, [&](const Form& form) { return form.name == name && form.since <= version; }));
}

// Through margay's libcuda, where a call that is not implemented still has an entry, which refuses by name.
void* find_symbol(const std::string& name, bool per_thread) {
  // Opening a library runs code that may call CUDA.
  const device::Unlocked unlocked;
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) throw Error(fmt::format("cannot open margay's libcuda.so.1: {}", dlerror()));
  void* entry = nullptr;
  for (const char* suffix : {"_ptsz", "_ptds"}) {
    if (per_thread && entry == nullptr) entry = dlsym(driver, (name + suffix).c_str());
  }
  if (entry == nullptr) entry = dlsym(driver, name.c_str());
  dlerror();  // The program may read it next, for a call of its own.
  return entry;
}

void get_address(const char* symbol, void** entry, int version, std::uint64_t flags,
                 CUdriverProcAddressQueryResult* result) {
  require(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, "the flags are unknown");
  require(version <= kNewestVersion, "the version is newer than the driver");
  const bool per_thread = flags == CU_GET_PROC_ADDRESS_DEFAULT ? device::this_thread().per_thread_default
                                                               : flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  const std::string_view name = &need(symbol);
  const int form = forms_of(name, version);
  need(entry) =
      form == 0 ? nullptr : find_symbol(form > 1 ? fmt::format("{}_v{}", name, form) : std::string(name), per_thread);
  const bool came_later = form == 0 && forms_of(name, kNewestVersion) != 0;
  give(result, came_later ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  if (*entry != nullptr) give(result, CU_GET_PROC_ADDRESS_SUCCESS);
}

void get_address_or_fail(const char* symbol, void** entry, int version, std::uint64_t flags) {
  get_address(symbol, entry, version, flags, nullptr);
  if (*entry == nullptr) fail(Status::kSymbolNotFound, fmt::format("the driver API has no call `{}`", symbol));
}

template <int Version>
void get_address_for_runtime(const char* symbol, void** entry, std::uint64_t flags,
                             CUdriverProcAddressQueryResult* result) {
  device::device_count();
  get_address(symbol, entry, Version, flags, result);
}

void get_address_by_version(const char* symbol, void** entry, int version, std::uint64_t flags,
                            CUdriverProcAddressQueryResult* result) {
  // The runtime has called cuInit.
  device::device_count();
  get_address(symbol, entry, version, flags, result);
}

}  // namespace

void list_lookup(Table& table) {
  table.add<get_address_or_fail, "cuGetProcAddress">();
  table.add<get_address, "cuGetProcAddress_v2">();
  table.add<get_address_for_runtime<12040>, "cudaGetDriverEntryPoint">(Cudart::k12);
  table.add<get_address_for_runtime<kNewestVersion>, "cudaGetDriverEntryPoint">(Cudart::k13);
  table.add<get_address_by_version, "cudaGetDriverEntryPointByVersion">();
}

}  // namespace margay::api

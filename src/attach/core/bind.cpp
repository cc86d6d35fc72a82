// How the core library is entered, and where each redirected function should go.
#include <dlfcn.h>
#include <fmt/core.h>

#include <mutex>
#include <span>

#include "api/entry_points.h"
#include "attach/advice.h"
#include "attach/core/interrupt.h"
#include "attach/core/tools.h"
#include "attach/slot.h"
#include "base/diagnostics.h"
#include "base/out_of_memory.h"
#include "libraries/entry_points.h"
#include "session/member.h"

namespace margay::attach {
namespace {

// Only NVIDIA's own code asks for the driver's private tables, so the caller tells what went wrong.
int get_export_table(const void** table, const void* /*id*/) {
  constexpr int kNotSupported = 801;
  Dl_info caller = {.dli_fname = "the program"};
  dladdr(__builtin_return_address(0), &caller);
  // NVRTC and cuBLAS ask as they start, and do without. The first real call of a closed library is refused.
  if (!is_nvidia_library(caller.dli_fname)) refuse(private_interface_advice(caller.dli_fname));
  if (table != nullptr) *table = nullptr;
  return kNotSupported;
}

api::Exports exports_beside(const Slot& slot) {
  api::Exports exports;
  for (const Slot& each : std::span(slot.family, slot.family_size)) exports[each.name] = each.original;
  return exports;
}

void* find_entry(const Slot& slot) {
  const std::string_view name = slot.name;
  if (name == "cuGetExportTable" || name == "cudaGetExportTable") return reinterpret_cast<void*>(&get_export_table);
  switch (slot.api) {
    case Api::kRuntime12:
      return api::find_runtime_entry(name, 12);
    case Api::kRuntime13:
      return api::find_runtime_entry(name, 13);
    case Api::kDriver:
      return api::find_driver_entry(name);
    case Api::kNvrtc:
      return api::wrap_nvrtc(name, exports_beside(slot), session::cache_folder() + "/sources");
    case Api::kNvJitLink:
      return api::wrap_nvjitlink(name, exports_beside(slot));
    case Api::kOldRuntime:
      throw Error(fmt::format("{} {}", slot.object, kOldRuntimeAdvice));
    case Api::kClosed:
    case Api::kLibrary:
      if (void* entry = libraries::find_entry(name, slot.object)) return entry;
      throw Error(fmt::format("{} {}", name, closed_library_advice(*find_closed_library(slot.object))));
  }
  return nullptr;
}

void join_run() {
  static std::once_flag joined;
  std::call_once(joined, [] {
    session::join();
    start_tools();
  });
}

void* bind(const Slot& slot) {
  join_run();
  // nvcc's own calls, such as __cudaRegisterFatBinary, come before main in a program that may yet fork.
  static std::once_flag listening;
  if (!std::string_view(slot.name).starts_with("__cuda")) std::call_once(listening, listen_for_interrupts);

  void* entry = find_entry(slot);
  if (entry == nullptr) throw Error(fmt::format("{} {}", slot.name, kUnsupportedCallAdvice));
  return entry;
}

}  // namespace

// For the Python hooks, which may need the core before the program's first CUDA call.
extern "C" [[gnu::visibility("default")]] void margay_join_run() {
  try {
    join_run();
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

void* margay_bind(const Slot* slot) {
  try {
    return bind(*slot);
  } catch (const std::bad_alloc&) {
    refuse_for_lack_of_memory();
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

}  // namespace margay::attach

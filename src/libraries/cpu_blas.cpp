#include "libraries/cpu_blas.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/diagnostics.h"
#include "device/device.h"
#include "sched/threads.h"

namespace margay::libraries::cpu {
namespace {

void* open_library() {
  Dl_info own = {};
  dladdr(reinterpret_cast<void*>(&open_library), &own);
  const auto path = std::filesystem::path(own.dli_fname).replace_filename("libmargay-blas.so");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error(fmt::format("cannot load margay's BLAS: {}. Install margay again", dlerror()));

  // The order of a sum can depend on the number of threads, and a seeded run must be the same on every machine.
  const device::Config& config = device::config();
  const unsigned threads = config.threads != 0 ? config.threads : sched::usable_cores();
  reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(config.seed ? 1 : int(threads));
  // A NaN in the program's data is to be computed with, as on a GPU.
  reinterpret_cast<void (*)(int)>(dlsym(library, "LAPACKE_set_nancheck"))(0);
  return library;
}

char letter_of(Type type) {
  for (const char letter : {'s', 'd', 'c', 'z'}) {
    if (type_of_letter(letter) == type) return letter;
  }
  throw Error(fmt::format("a library routine is called for type {}, which margay does not support", name_of(type)));
}

}  // namespace

void* find(std::string_view name) {
  // On a thread of margay's, so that OpenBLAS's threads inherit its name and take none of the program's signals.
  static void* const kLibrary = [] {
    void* library = nullptr;
    sched::start_thread("blas", [&] { library = open_library(); }).join();
    return library;
  }();
  void* found = dlsym(kLibrary, std::string(name).c_str());
  if (found == nullptr) throw Error(fmt::format("margay's BLAS lacks {}. Build margay with a whole OpenBLAS", name));
  return found;
}

void* find(std::string_view prefix, Type type, std::string_view suffix) {
  return find(fmt::format("{}{}{}", prefix, letter_of(type), suffix));
}

void* find_fortran(Type type, std::string_view routine) {
  return find(fmt::format("{}{}_", letter_of(type), routine));
}

int narrow(Size size) {
  if (size >= INT_MIN && size <= INT_MAX) return static_cast<int>(size);
  throw Error(fmt::format("a library is called with a size of {}, and margay supports none beyond {}", size, INT_MAX));
}

}  // namespace margay::libraries::cpu

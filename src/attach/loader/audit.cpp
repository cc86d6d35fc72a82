// The dynamic loader's audit interface (rtld-audit(7)), which shows margay each file after it is mapped and before any
// of its code has run. A process that never calls CUDA pays only for a look at each file's symbol table.
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>
#include <string>

#include "attach/libraries.h"
#include "attach/loader/redirect.h"
#include "attach/loader/without_core.h"
#include "image/mapped_file.h"

namespace margay::attach {
namespace {

constexpr const char* kOwnProgram = "/proc/self/exe";

std::string own_program_path() {
  std::array<char, PATH_MAX> path = {};
  return readlink(kOwnProgram, path.data(), path.size() - 1) > 0 ? path.data() : kOwnProgram;
}

void attach_to(const link_map& map) {
  const bool is_program = map.l_name[0] == '\0';
  const auto mapped = image::MappedFile::open(is_program ? kOwnProgram : map.l_name);
  const auto file = image::ElfFile::parse(mapped ? mapped->bytes() : image::Bytes());
  if (!file) return;

  const LoadedFile loaded = {*file, map.l_addr, is_program ? own_program_path() : map.l_name};
  if (const StandIn* stand_in = find_stand_in(loaded.path)) {
    overwrite_entries(loaded, file->dynamic_symbols(), stand_in->api);
  } else if (const ClosedLibrary* closed = find_closed_library(loaded.path)) {
    replace_exports(loaded, Api::kClosed, [&](std::string_view name) { return closed->needs_gpu(name); });
  } else if (is_nvrtc(loaded.path)) {
    replace_exports(loaded, Api::kNvrtc, [](std::string_view name) { return name.starts_with("nvrtc"); });
  } else if (is_nvjitlink(loaded.path)) {
    replace_exports(loaded, Api::kNvJitLink, [](std::string_view name) { return name.find("nvJitLink") <= 2; });
  } else if (const auto runtime = static_runtime(*file)) {
    overwrite_entries(loaded, file->symbols(), *runtime);
  } else if (is_old_runtime(loaded.path)) {
    overwrite_entries(loaded, file->dynamic_symbols(), Api::kOldRuntime);
  }
}

}  // namespace
}  // namespace margay::attach

#pragma GCC visibility push(default)

// The first version of the interface has all that is used here.
unsigned la_version(unsigned /*version*/) {
  return 1;
}

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
  const auto* stand_in = flag == LA_SER_ORIG ? margay::attach::find_stand_in(name) : nullptr;
  if (stand_in == nullptr) return const_cast<char*>(name);
  return strdup(margay::attach::beside_audit_library(stand_in->file).c_str());
}

unsigned la_objopen(link_map* map, Lmid_t /*lmid*/, uintptr_t* /*cookie*/) {
  margay::attach::attach_to(*map);
  return 0;  // binding need not be watched, so calls cost nothing
}

#pragma GCC visibility pop

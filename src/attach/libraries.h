// What margay knows of NVIDIA's libraries: which it replaces, which it wraps, and which it cannot run.
//
// Only the exact names in names/ are redirected, since programs have functions called cudaSomething too. The audit
// library uses this inside the dynamic loader, so nothing here throws.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "image/elf.h"

namespace margay::attach {

enum class Api { kOldRuntime, kRuntime12, kRuntime13, kDriver, kNvrtc, kNvJitLink, kClosed, kLibrary };

// The lasting, null-terminated copy of `name` if it is a public function of the runtime or the driver; else null.
const char* public_name(Api api, std::string_view name);

// Which CUDA runtime is linked into the file, if its symbol table shows one.
std::optional<Api> static_runtime(const image::ElfFile& file);

// Whether the file holds the CUDA runtime, judging by its strings alone, which stripping leaves.
bool has_runtime_strings(const image::ElfFile& file);

// A library of margay's that is loaded in place of NVIDIA's.
struct StandIn {
  std::string_view file;
  Api api;
};
const StandIn* find_stand_in(std::string_view path);

// A library that ships machine code and talks to the driver in private. Loading one is harmless. Its calls go to
// src/libraries, through a stand-in if it has one, and are refused if they are not there.
struct ClosedLibrary {
  std::string_view file;  // how its file's name begins
  std::string_view name;
  std::string_view prefix;                       // of its functions
  std::array<std::string_view, 3> entry_points;  // how the functions begin that show it to be linked in statically
  std::string_view alternative;                  // what margay can run instead, or nothing

  // All of its functions do, but those that only give a version or the text of a status.
  bool needs_gpu(std::string_view function) const;
};
const ClosedLibrary* find_closed_library(std::string_view path);
const ClosedLibrary* find_closed_library_by_entry_point(std::string_view function);

bool is_old_runtime(std::string_view path);
bool is_nvrtc(std::string_view path);
bool is_nvjitlink(std::string_view path);

// Whether NVIDIA made the library: it has a runtime of its own inside, and no user can rebuild it.
bool is_nvidia_library(std::string_view path);

}  // namespace margay::attach

// NVRTC compiles with line information, and the cubins that it hands out carry their PTX. Source that exists only as a
// string is kept in a file, which the PTX then names, so that reports and the debugger can show it.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "api/entry_points.h"
#include "base/diagnostics.h"
#include "base/mutex.h"
#include "base/text.h"
#include "image/carried_ptx.h"
#include "session/files.h"

namespace margay::api {
namespace {
namespace nvrtc {

// An nvrtcResult is 0 for success.
using SizeGetter = int (*)(void* program, std::size_t* size);
using BytesGetter = int (*)(void* program, char* bytes);

struct Source {
  std::string name;
  std::string copy;
};

struct State {
  Mutex mutex;
  Exports real MARGAY_GUARDED_BY(mutex);
  std::string source_folder MARGAY_GUARDED_BY(mutex);
  std::map<void*, Source> sources MARGAY_GUARDED_BY(mutex);  // by nvrtcProgram
};

State& state() {
  static auto* const instance = new State;  // never destroyed: the program may compile after main
  return *instance;
}

template <class Function>
Function real(const std::string& name) {
  const Lock lock(state().mutex);
  return reinterpret_cast<Function>(state().real.at(name));
}

// A program may put its source in a temporary file, which is gone by the time of the report.
bool is_lasting_file(const std::string& name) {
  std::error_code error;
  return std::filesystem::is_regular_file(name, error) && !name.starts_with(session::temporary_folder() + "/");
}

// The copy's folder goes by its text.
void keep_source(void* program, const std::string& name, std::string_view source) {
  State& all = state();
  const Lock lock(all.mutex);
  all.sources.erase(program);
  if (is_lasting_file(name)) return;
  const std::string folder = fmt::format("{}/{:016x}", all.source_folder, std::hash<std::string_view>()(source));
  const std::string path = fmt::format("{}/{}", folder, base_name(name));
  std::filesystem::create_directories(folder);
  if (!std::filesystem::exists(path)) session::write_file(path, source);
  all.sources[program] = {name, path};
}

int create_program(void** program, const char* source, const char* name, int headers, const char* const* texts,
                   const char* const* names) noexcept {
  const int result =
      real<decltype(&create_program)>("nvrtcCreateProgram")(program, source, name, headers, texts, names);
  try {
    if (result == 0) keep_source(*program, name != nullptr && *name != '\0' ? name : "default_program", source);
    return result;
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

int compile_program(void* program, int count, const char* const* options) noexcept {
  const auto compile = real<decltype(&compile_program)>("nvrtcCompileProgram");
  if (count < 0 || (count > 0 && options == nullptr)) return compile(program, count, options);
  std::vector<const char*> all(options, options + count);
  const auto gives_lines = [](std::string_view option) {
    return option == "-G" || option == "--device-debug" || option == "-lineinfo" || option == "--generate-line-info";
  };
  if (std::ranges::none_of(all, gives_lines)) all.push_back("-lineinfo");
  return compile(program, static_cast<int>(all.size()), all.data());
}

int fetch(void* program, const std::string& getter, std::string& bytes) {
  std::size_t size = 0;
  if (const int result = real<SizeGetter>(getter + "Size")(program, &size)) return result;
  bytes.resize(size);
  return size == 0 ? 0 : real<BytesGetter>(getter)(program, bytes.data());
}

// NVRTC puts the current folder before a relative name.
std::string naming_kept_source(void* program, std::string ptx) {
  const Lock lock(state().mutex);
  const auto found = state().sources.find(program);
  if (found == state().sources.end()) return ptx;
  const auto& [name, kept] = found->second;
  for (const std::string& written : {name, std::filesystem::absolute(name).string()}) {
    const std::string quoted = fmt::format(" \"{}\"", written);
    if (const std::size_t at = ptx.find(quoted, ptx.find("\t.file\t")); at != std::string::npos)
      return ptx.replace(at, quoted.size(), fmt::format(" \"{}\"", kept));
  }
  return ptx;
}

int fetch_cubin(void* program, std::string& cubin) noexcept {
  try {
    if (const int result = fetch(program, "nvrtcGetCUBIN", cubin); result != 0 || cubin.empty()) return result;
    std::string ptx;
    if (fetch(program, "nvrtcGetPTX", ptx) != 0 || ptx.size() <= 1) return 0;
    ptx = naming_kept_source(program, ptx.substr(0, ptx.find('\0')));
    const std::string_view text = ptx;
    cubin = image::carry_ptx(std::move(cubin), {&text, 1});
    return 0;
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

constexpr int kInvalidInput = 3;

int get_cubin_size(void* program, std::size_t* size) {
  if (size == nullptr) return kInvalidInput;
  std::string cubin;
  const int result = fetch_cubin(program, cubin);
  if (result == 0) *size = cubin.size();
  return result;
}

int get_cubin(void* program, char* bytes) {
  if (bytes == nullptr) return kInvalidInput;
  std::string cubin;
  const int result = fetch_cubin(program, cubin);
  if (result == 0) cubin.copy(bytes, cubin.size());
  return result;
}

}  // namespace nvrtc
}  // namespace

void* wrap_nvrtc(std::string_view name, const Exports& exports, const std::string& source_folder) {
  nvrtc::State& state = nvrtc::state();
  const Lock lock(state.mutex);
  // A second NVRTC in the process is left as it is, and its cubins are refused for their lack of PTX.
  if (state.real.empty()) state.real = exports;
  state.source_folder = source_folder;
  if (state.real == exports) {
    if (name == "nvrtcCreateProgram") return reinterpret_cast<void*>(nvrtc::create_program);
    if (name == "nvrtcCompileProgram") return reinterpret_cast<void*>(nvrtc::compile_program);
    if (name == "nvrtcGetCUBINSize") return reinterpret_cast<void*>(nvrtc::get_cubin_size);
    if (name == "nvrtcGetCUBIN") return reinterpret_cast<void*>(nvrtc::get_cubin);
  }
  return exports.find(name)->second;
}

}  // namespace margay::api

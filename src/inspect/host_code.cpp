// Which of CUDA's interfaces a file's host code uses, and which of its calls margay lacks.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "api/entry_points.h"
#include "attach/advice.h"
#include "inspect/survey.h"
#include "libraries/entry_points.h"

namespace margay::inspect {
namespace {

using attach::Api;
using Names = std::set<std::string_view>;

int major_version(Api api) {
  return api == Api::kRuntime12 ? 12 : 13;
}

// All of a static runtime is in the file, used or not, so look for the calls and jumps that enter it from outside. This
// decodes no instructions: by chance, about one in ten million other bytes of these values would look like such a call.
Names calls_into_static_runtime(const image::ElfFile& file, Api api) {
  constexpr std::string_view kCallOrJump = "\xe8\xe9";
  constexpr std::size_t kLength = 5;

  std::map<std::uint64_t, std::string_view> entries;
  std::map<std::uint64_t, std::uint64_t> runtime_code;  // start by end
  const image::SymbolTable symbols = file.symbols();
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const auto [name, entry] = symbols[i];
    const bool is_public = attach::public_name(api, name) != nullptr;
    if (is_public) entries.emplace(entry.st_value, name);
    if (is_public || name.starts_with("libcudart_static_"))
      runtime_code.emplace(entry.st_value + entry.st_size, entry.st_value);
  }

  Names called;
  for (const image::Section& section : file.sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0) continue;
    for (std::size_t at = 0; (at = section.bytes.find_first_of(kCallOrJump, at)) != image::Bytes::npos; ++at) {
      const std::uint64_t address = section.header.sh_addr + at;
      const auto target =
          entries.find(address + kLength + image::read_at<std::int32_t>(section.bytes, at + 1).value_or(0));
      if (target == entries.end()) continue;
      const auto caller = runtime_code.upper_bound(address);
      if (caller == runtime_code.end() || address < caller->second) called.insert(target->second);
    }
  }
  return called;
}

Names imports(const image::ElfFile& file) {
  Names names;
  const image::SymbolTable symbols = file.dynamic_symbols();
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (!symbols[i].defined()) names.insert(symbols[i].name);
  }
  return names;
}

void note_interface(Api api, std::string_view linkage, const Names& called, FileSummary& summary) {
  if (api == Api::kOldRuntime) {
    summary.obstacles.push_back({"old-runtime", fmt::format("{} {}", summary.path, attach::kOldRuntimeAdvice)});
    return;
  }
  summary.interfaces.push_back(api == Api::kDriver ? "driver API"
                                                   : fmt::format("CUDA {} runtime, {}", major_version(api), linkage));
  for (const std::string_view name : called) {
    if (attach::public_name(api, name) == nullptr) continue;
    const void* entry =
        api == Api::kDriver ? api::find_driver_entry(name) : api::find_runtime_entry(name, major_version(api));
    if (entry == nullptr)
      summary.obstacles.push_back({"call", fmt::format("{} {}", name, attach::kUnsupportedCallAdvice)});
  }
}

void note_closed_library(const attach::ClosedLibrary& library, bool has_stand_in, const Names& imported,
                         FileSummary& summary) {
  if (std::ranges::count(summary.interfaces, library.name) != 0) return;
  summary.interfaces.emplace_back(library.name);
  for (const std::string_view name : imported) {
    const bool redirected = has_stand_in ? name.starts_with(library.prefix) : library.needs_gpu(name);
    if (!redirected || libraries::find_entry(name) != nullptr) continue;
    summary.obstacles.push_back({"closed-library", fmt::format("{} {}", name, attach::closed_library_advice(library))});
  }
}

void note_static_closed_libraries(const image::ElfFile& file, FileSummary& summary) {
  std::set<const attach::ClosedLibrary*> seen;
  const image::SymbolTable symbols = file.symbols();
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const image::Symbol symbol = symbols[i];
    const attach::ClosedLibrary* library = attach::find_closed_library_by_entry_point(symbol.name);
    if (library == nullptr || !symbol.defined() || !seen.insert(library).second) continue;
    summary.obstacles.push_back(
        {"closed-library", fmt::format("{} {}", symbol.name, attach::static_library_advice(*library))});
  }
}

}  // namespace

void survey_host_code(const image::ElfFile& file, FileSummary& summary) {
  const auto needed = file.dynamic_strings(DT_NEEDED);
  if (needed.empty() && attach::has_runtime_strings(file)) {
    summary.obstacles.push_back({"fully-static", fmt::format("{} {}", summary.path, attach::kFullyStaticAdvice)});
  }
  if (const auto runtime = attach::static_runtime(file)) {
    note_interface(*runtime, "static", calls_into_static_runtime(file, *runtime), summary);
  } else if (attach::has_runtime_strings(file)) {
    summary.obstacles.push_back({"stripped", fmt::format("{} {}", summary.path, attach::kStrippedAdvice)});
  }
  for (const std::string_view library : needed) {
    const attach::StandIn* stand_in = attach::find_stand_in(library);
    if (const attach::ClosedLibrary* closed = attach::find_closed_library(library)) {
      note_closed_library(*closed, stand_in != nullptr, imports(file), summary);
    } else if (stand_in != nullptr) {
      note_interface(stand_in->api, "shared", imports(file), summary);
    } else if (attach::is_old_runtime(library)) {
      note_interface(Api::kOldRuntime, "shared", {}, summary);
    } else if (attach::is_nvrtc(library)) {
      summary.interfaces.emplace_back("NVRTC");
    }
  }
  note_static_closed_libraries(file, summary);
}

}  // namespace margay::inspect

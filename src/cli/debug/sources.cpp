#include "cli/debug/sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/diagnostics.h"
#include "base/text.h"
#include "debug/symbols/module_info.h"
#include "hostcode/user_code.h"
#include "image/device_code.h"
#include "image/mapped_file.h"
#include "ptx/parser.h"

namespace margay::cli {
namespace {

bool has_inlined(const ptx::Module& module, std::string_view function) {
  if (!module.debug) {
    return std::ranges::any_of(ptx::parse_debug_strings(module), [&](const auto& each) {
      return debug::name_matches(debug::source_name(each.second), function);
    });
  }
  const debug::ModuleInfo info(module);
  return std::ranges::any_of(info.dwarf().entries(), [&](const auto& each) {
    return each.second.tag == dwarf::Tag::kInlinedCall && debug::name_matches(info.name_of(each.second), function);
  });
}

}  // namespace

const std::vector<std::shared_ptr<const ptx::Module>>& Sources::modules() {
  if (modules_) return *modules_;
  modules_.emplace();
  const auto mapped = image::MappedFile::open(program_.c_str());
  const auto file = image::ElfFile::parse(mapped ? mapped->bytes() : image::Bytes());
  if (!file) return *modules_;
  for (const image::DeviceCode& code : image::DeviceCode::in_file(*file)) {
    for (const image::Entry* entry : code.ptx_for(code.least_capability()))
      modules_->push_back(ptx::parse_module(entry->unpack()));
  }
  return *modules_;
}

std::optional<debug::SourceLine> Sources::find(const debug::LineSpec& spec) {
  std::optional<debug::SourceLine> best;
  for (const auto& module : modules()) {
    const auto found = spec.function.empty() ? spec.find_line(*module) : spec.find_function(*module);
    if (found && (!best || found->line < best->line)) best = found;
  }
  if (best || spec.function.empty()) return best;
  const bool inlined =
      std::ranges::any_of(modules(), [&](const auto& module) { return has_inlined(*module, spec.function); });
  return inlined ? std::optional(debug::SourceLine{.function = spec.function}) : std::nullopt;
}

std::vector<std::string> Sources::files() {
  std::vector<std::string> all;
  for (const auto& module : modules()) {
    for (const auto& [number, written] : module->files) {
      const std::string path = hostcode::normal_path(written);
      if (hostcode::is_user_file(path) && std::ranges::count(all, path) == 0) all.push_back(path);
    }
  }
  const auto unit = std::ranges::find_if(all, [](const std::string& path) { return path.ends_with(".cu"); });
  if (unit != all.end()) std::iter_swap(all.begin(), unit);
  return all;
}

std::vector<std::string> Sources::functions() {
  std::vector<std::string> all;
  for (const auto& module : modules()) {
    for (const ptx::Function& function : module->functions) {
      if (function.body) all.push_back(debug::source_name(function.name));
    }
  }
  return all;
}

bool Sources::has_kernel(std::string_view name) {
  return std::ranges::any_of(modules(), [&](const auto& module) {
    return std::ranges::any_of(module->functions, [&](const ptx::Function& function) {
      return function.is_kernel && debug::name_matches(debug::source_name(function.name), name);
    });
  });
}

const ptx::Variable* Sources::find_variable(std::string_view name) {
  for (const auto& module : modules()) {
    for (const ptx::Variable& variable : module->variables) {
      const bool is_global = variable.space == ptx::Space::kGlobal || variable.space == ptx::Space::kConst;
      if (is_global && debug::name_matches(debug::source_name(variable.name), name)) return &variable;
    }
  }
  return nullptr;
}

bool Sources::is_for_host_too(const debug::SourceLine& place) {
  const std::vector<std::string>* const lines = lines_of(place.file);
  for (std::size_t index = lines != nullptr ? std::min<std::size_t>(place.line, lines->size()) : 0; index-- > 0;) {
    const auto has = [&](std::string_view word) { return (*lines)[index].find(word) != std::string::npos; };
    if (has("__device__") || has("__global__")) return has("__host__");
  }
  return false;
}

const std::vector<std::string>* Sources::lines_of(const std::string& path) {
  if (const auto found = texts_.find(path); found != texts_.end()) return &found->second;
  std::ifstream file(path);
  for (const std::string& folder : folders) {
    if (!file.is_open()) file.open(fmt::format("{}/{}", folder, base_name(path)));
  }
  if (!file.is_open() || path.empty()) return nullptr;
  std::error_code unknown;
  // A script's kernels are compiled as it runs.
  if (has_code() &&
      std::filesystem::last_write_time(path, unknown) > std::filesystem::last_write_time(program_, unknown) && !unknown)
    remark(
        fmt::format("warning: {} is newer than the program, so its lines may not be those that run", base_name(path)));
  std::vector<std::string>& lines = texts_[path];
  for (std::string line; std::getline(file, line);) lines.push_back(line.substr(0, line.find('\r')));
  return &lines;
}

}  // namespace margay::cli

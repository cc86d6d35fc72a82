// Links and lowers a module as a run would, to list its kernels and whatever in it would be refused.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/support_code.h"
#include "devrt/builtins.h"
#include "hostcode/user_code.h"
#include "image/cubin.h"
#include "inspect/survey.h"
#include "isa/decode.h"
#include "program/program.h"
#include "program/source.h"
#include "ptx/parser.h"

namespace margay::inspect {
namespace {

using Modules = std::vector<std::shared_ptr<const ptx::Module>>;

void note_sources(const Modules& modules, ModuleSummary& summary) {
  for (const auto& module : modules) {
    if (!module->files.empty()) summary.lines = std::max(summary.lines, LineInformation::kLines);
    if (module->debug) summary.lines = LineInformation::kDebug;
    const auto own =
        std::ranges::find_if(module->files, [](const auto& file) { return hostcode::is_user_file(file.second); });
    if (own != module->files.end()) summary.source += (summary.source.empty() ? "" : ", ") + own->second;
  }
}

// Each spelling and each missing function is named once, at its first use.
void note_refusals(const program::Function& function, std::set<std::string>& named, std::vector<Obstacle>& obstacles) {
  if (!function.is_defined()) {
    if (devrt::find_builtin(function.name()) != nullptr || !named.emplace(function.name()).second) return;
    obstacles.push_back(
        {"device-call", fmt::format("the device function {} has no PTX, and margay does not provide it.\n"
                                    "  Build the file that defines it with PTX, or leave its callers out",
                                    plain_name(function.name()))});
    return;
  }
  for (const program::Instruction& instruction : function.code().instructions) {
    if (instruction.kind != isa::Kind::kUnsupported) continue;
    const std::string spelling = isa::spelling_of(*instruction.site->written);
    if (!named.insert(spelling).second) continue;
    obstacles.push_back(
        {"instruction",
         fmt::format("the instruction {} at {} is not supported: {}.\n"
                     "  Build without the code that uses it, or for an older architecture",
                     spelling, to_string(program::user_frame({&instruction})), instruction.site->unsupported)});
  }
}

void note_kernels(const Modules& modules, const image::Entry* cubin, ModuleSummary& summary,
                  std::vector<Obstacle>& obstacles) {
  std::map<std::string, image::KernelResources, std::less<>> resources;
  if (cubin != nullptr) resources = image::kernel_resources(cubin->unpack());
  memory::AddressSpace space;
  const program::Program program(modules, space, {});
  std::set<const program::Function*> visited;
  std::set<std::string> named;
  for (const program::Function& function : program.functions()) {
    if (!function.is_defined() || function.kernel() == nullptr) continue;
    KernelSummary kernel = {.name = plain_name(function.name()), .symbol = std::string(function.name())};
    if (const auto found = resources.find(function.name()); found != resources.end())
      kernel.registers = found->second.registers;
    for (const program::Function* callee : function.kernel()->reachable) {
      kernel.launches_children |=
          !callee->is_defined() && callee->name().find("LaunchDevice") != std::string_view::npos;
      if (visited.insert(callee).second) note_refusals(*callee, named, obstacles);
    }
    summary.kernels.push_back(std::move(kernel));
  }
  std::ranges::sort(summary.kernels, {}, &KernelSummary::name);
}

bool has_kernels(const image::DeviceCode& code) {
  const auto holds_kernels = [](const image::Entry& entry) {
    return entry.kind != image::EntryKind::kCubin || !image::kernel_resources(entry.unpack()).empty();
  };
  return std::ranges::any_of(
      code.units(), [&](const image::FatBinary& unit) { return std::ranges::any_of(unit.entries(), holds_kernels); });
}

}  // namespace

void survey_device_code(const image::DeviceCode& code, unsigned capability, FileSummary& summary) {
  // nvcc adds an empty module whenever it links.
  if (!code.has_ptx() && !has_kernels(code)) return;
  ModuleSummary& module = summary.modules.emplace_back();
  for (const image::FatBinary& unit : code.units()) {
    for (const image::Entry& entry : unit.entries()) module.targets.insert(entry.target());
  }
  if (!code.has_ptx()) {
    summary.obstacles.push_back({"no-ptx", fmt::format("device code in {} {}", summary.path, code.no_ptx_advice())});
    return;
  }

  const auto entries = code.ptx_for(std::max(capability, code.least_capability()));
  if (entries.empty()) {
    summary.obstacles.push_back({"no-ptx", fmt::format("device code in {} has PTX only for another architecture.\n"
                                                       "  Build with -arch=sm_{}, or choose another --device",
                                                       summary.path, capability)});
    return;
  }
  module.ptx = entries.front()->target();
  try {
    Modules modules;
    for (const image::Entry* entry : entries) modules.push_back(ptx::parse_module(entry->unpack()));
    note_sources(modules, module);
    device::Code linked{.units = modules};
    device::link_multi_grid(linked);
    note_kernels(linked.units, code.cubin_beside(*entries.front(), capability), module, summary.obstacles);
  } catch (const Error& error) {
    summary.obstacles.push_back(
        {"unreadable", fmt::format("device code in {} cannot be loaded: {}", summary.path, error.what())});
  }
}

}  // namespace margay::inspect

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.h"
#include "card/card.h"
#include "cli/commands.h"
#include "cli/formats.h"
#include "cli/job.h"
#include "cli/verdict.h"
#include "inspect/survey.h"

namespace margay::cli {
namespace {

using inspect::FileSummary;
using inspect::LineInformation;
using session::Json;

struct Library {
  std::string name;
  std::string path;  // empty if the loader cannot find it
};

// Asks the system's loader, which in this mode maps the libraries and runs none of their code.
std::vector<Library> linked_libraries(const std::string& program) {
  constexpr const char* kLoader = "/lib64/ld-linux-x86-64.so.2";
  const session::SweptFolder scratch;
  const std::string listing = scratch.path() + "/libraries";
  const std::string path = program.starts_with('/') ? program : "./" + program;
  succeeds({.path = kLoader,
            .words = {kLoader, path},
            .variables = {{"LD_TRACE_LOADED_OBJECTS", "1"}},
            .output_file = listing});

  std::vector<Library> libraries;
  std::istringstream lines(session::read_file(listing));
  // "\tNAME => PATH (0xADDRESS)", "\tNAME => not found" or "\tPATH (0xADDRESS)"
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('\t')) continue;
    line = line.substr(1, line.rfind(" (0x") - 1);
    const std::size_t arrow = line.find(" => ");
    if (arrow != std::string::npos) {
      libraries.push_back({line.substr(0, arrow), line.ends_with("=> not found") ? "" : line.substr(arrow + 4)});
    } else if (line.find('/') != std::string::npos) {
      libraries.push_back({line, line});
    }
  }
  return libraries;
}

std::vector<FileSummary> survey(const std::string& program, unsigned capability) {
  std::vector<FileSummary> files = {inspect::survey_file(program, capability)};
  for (const auto& [name, path] : linked_libraries(program)) {
    if (attach::find_stand_in(name) != nullptr || attach::is_old_runtime(name)) continue;
    if (path.empty()) {
      files.front().obstacles.push_back(
          {"missing-library",
           fmt::format("{} is needed, and the loader cannot find it. Add its folder to LD_LIBRARY_PATH", name)});
    } else if (!attach::is_nvidia_library(name)) {
      FileSummary library = inspect::survey_file(path, capability);
      if (library.uses_cuda() || !library.obstacles.empty()) files.push_back(std::move(library));
    }
  }
  return files;
}

std::string describe(const inspect::ModuleSummary& module, std::size_t number) {
  std::string text = fmt::format("  module {}{}{}\n    targets: {}", number, module.source.empty() ? "" : ": ",
                                 module.source, joined(module.targets, ", "));
  if (module.ptx.empty()) return text + "; no PTX\n";
  text += fmt::format("; margay runs the PTX for {}\n    line information: ", module.ptx);
  if (module.lines == LineInformation::kNone) text += "none; build with -lineinfo -g for lines in reports\n";
  if (module.lines == LineInformation::kLines) text += "yes; build with -G to see variables in the debugger too\n";
  if (module.lines == LineInformation::kDebug) text += "yes, with variables (-G)\n";
  for (const inspect::KernelSummary& kernel : module.kernels) {
    text += fmt::format("    kernel {}{}{}\n", kernel.name,
                        kernel.registers ? ", " + counted(*kernel.registers, "register") : "",
                        kernel.launches_children ? ", launches children" : "");
  }
  return text;
}

std::string describe(const std::vector<FileSummary>& files) {
  std::string text;
  std::string obstacles;
  for (const FileSummary& file : files) {
    text += fmt::format("{}{}{}\n", file.path, file.interfaces.empty() ? "" : ": ", joined(file.interfaces, "; "));
    for (std::size_t i = 0; i < file.modules.size(); ++i) text += describe(file.modules[i], i + 1);
    for (const inspect::Obstacle& obstacle : file.obstacles) obstacles += fmt::format("- {}.\n", obstacle.message);
  }
  if (!obstacles.empty())
    return text + "\nMargay cannot run these, and refuses each when a run reaches it:\n" + obstacles;
  if (std::ranges::any_of(files, &FileSummary::uses_cuda)) return text + "\nMargay can run all of this.\n";
  return text +
         "\nThere is no CUDA code in it or in the libraries that it links. Inspect any that it opens as it runs.\n";
}

Json to_json(const inspect::ModuleSummary& module) {
  constexpr const char* kLines[] = {"none", "lines", "debug"};
  Json json = {{"source", module.source},
               {"targets", module.targets},
               {"ptx", module.ptx.empty() ? Json() : Json(module.ptx)},
               {"line_information", kLines[static_cast<int>(module.lines)]},
               {"kernels", Json::array()}};
  for (const inspect::KernelSummary& kernel : module.kernels) {
    json["kernels"].push_back({{"name", kernel.name},
                               {"symbol", kernel.symbol},
                               {"registers", kernel.registers ? Json(*kernel.registers) : Json()},
                               {"launches_children", kernel.launches_children}});
  }
  return json;
}

Json to_json(const std::vector<FileSummary>& files) {
  Json json = {{"schema", kResultSchema}, {"files", Json::array()}, {"obstacles", Json::array()}};
  for (const FileSummary& file : files) {
    Json modules = Json::array();
    for (const inspect::ModuleSummary& module : file.modules) modules.push_back(to_json(module));
    json["files"].push_back({{"path", file.path}, {"interfaces", file.interfaces}, {"modules", modules}});
    for (const auto& [kind, message] : file.obstacles)
      json["obstacles"].push_back({{"kind", kind}, {"file", file.path}, {"message", message}});
  }
  return json;
}

int inspect_program(const Arguments& arguments) {
  if (arguments.operands.size() > 1) throw Error("margay inspect takes one PROGRAM");
  const std::string& name = arguments.operands.front();
  const bool here = !name.ends_with(".cu") && access(name.c_str(), F_OK) == 0;
  const std::string program = here ? name : executable_for(arguments, {"-lineinfo"});
  const auto files = survey(program, chosen_card(arguments).capability);
  print(describe(files));
  if (const auto pattern = arguments.text("json"))
    session::write_file(result_path(*pattern, arguments), session::to_text(to_json(files), 1) + "\n");
  return std::ranges::all_of(files, [](const FileSummary& file) { return file.obstacles.empty(); }) ? 0 : kExitRefused;
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .operands = "PROGRAM",
      .summary = "what it holds, whether it can run, and if not how to rebuild it",
      .description =
          "Lists the modules, targets and kernels of a program and of the libraries that it links, and then everything "
          "in them that margay cannot run, each with what to do. PROGRAM may also be a library, a fat binary or a .cu "
          "file. Nothing is run. The exit status is 0 if margay can run all of it, and 125 if not.",
      .options = {{"device", "NAME|FILE", "choose among the PTX targets as this device would; default: h100"},
                  {"nvcc-flag", "FLAG", "pass this to nvcc when PROGRAM is a .cu file; may be repeated"},
                  {"json", "FILE", "write the same as JSON"}},
      .examples = {{"margay inspect build/solver", "See whether a build can run, before a long job."}},
      .run = inspect_program,
  };
}

}  // namespace margay::cli

#include "jit/jit.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "base/cpu_level.h"
#include "base/diagnostics.h"
#include "jit/runner.h"
#include "session/files.h"

namespace margay::jit {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string beside_this_library(std::string_view file) {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&tier_maker), &library) == 0) return "";
  const std::string path = library.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + std::string(file);
}

std::string cache_folder() {
  const std::optional<std::string> folder = session::user_cache_folder();
  return folder ? *folder + "/jit" : "";
}

}  // namespace

std::optional<Options> options_from_environment() {
  Options options{.compiler = beside_this_library("margay-jit"),
                  .cache_folder = cache_folder(),
                  .library_path = variable("LD_LIBRARY_PATH")};
  std::istringstream words(variable("MARGAY_JIT"));
  for (std::string word; std::getline(words, word, ',');) {
    if (word == "off") return std::nullopt;
    if (word != "eager" && word != "verbose") {
      throw Error(fmt::format("MARGAY_JIT has the word '{}'. Use off, eager or verbose, with commas between", word));
    }
    (word == "eager" ? options.eager : options.verbose) = true;
  }
  return options;
}

exec::TierMaker tier_maker(Options options) {
  const bool has_compiler = access(options.compiler.c_str(), X_OK) == 0;
  if (!has_compiler && options.eager) {
    throw Error(fmt::format("MARGAY_JIT says eager, but there is no {}. Build margay with LLVM", options.compiler));
  }
  if (!has_compiler || cpu_level() == CpuLevel::kPortable) return nullptr;
  return [compiler = std::make_shared<Compiler>(std::move(options))](exec::Environment& environment) {
    return std::make_unique<Runner>(compiler, environment);
  };
}

}  // namespace margay::jit

#include "cli/job.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "attach/advice.h"
#include "attach/slot.h"
#include "base/cpu_level.h"
#include "check/records.h"
#include "cli/compile.h"
#include "cli/installation.h"
#include "cli/verdict.h"
#include "image/mapped_file.h"
#include "session/files.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kMaxGpus = 64;
constexpr unsigned kOldestNvccTarget = 75;  // in CUDA 13
constexpr unsigned kMaxThreads = 4096;
constexpr unsigned kMaxSeconds = 1'000'000'000;  // thirty years, which a clock's nanoseconds can still hold

// Options with no value are left out, and mean the default.
session::Json device_options(const Arguments& arguments) {
  session::Json options = session::Json::object();
  if (const auto device = arguments.text("device")) {
    card::load(*device);  // so that a mistake is reported once, and before the program starts
    const bool is_file = device->find_first_of("/.") != std::string::npos && fs::is_regular_file(*device);
    options["device"] = is_file ? fs::absolute(*device).string() : *device;
  }
  if (const auto gpus = arguments.number("gpus", 1, kMaxGpus)) options["gpus"] = *gpus;
  if (const auto threads = arguments.number("threads", 1, kMaxThreads)) options["threads"] = *threads;
  if (const auto seed = arguments.number("seed")) options["seed"] = *seed;
  if (arguments.has("strict-arch")) options["strict_arch"] = true;
  if (arguments.has("no-jit")) options["jit"] = false;
  return options;
}

// Anything that margay can enter is judged when it first calls CUDA; what it cannot enter must be caught here.
void require_attachable(const std::string& path) {
  const auto mapped = image::MappedFile::open(path.c_str());
  const auto file = image::ElfFile::parse(mapped ? mapped->bytes() : image::Bytes());
  if (!file) return;
  if (file->is_truncated()) throw Error(fmt::format("{} {}", path, attach::kTruncatedAdvice));
  struct stat status = {};
  stat(path.c_str(), &status);
  const bool changes_owner = ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                             ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
  if (changes_owner)
    throw Error(fmt::format("{} is set-user-ID or set-group-ID, so margay cannot enter it. Run a copy", path));
  if (file->interpreter().empty() && attach::has_runtime_strings(*file)) {
    throw Error(fmt::format("{} {}", path, attach::kFullyStaticAdvice));
  }
}

std::string audit_list(const session::RunFolder& folder) {
  // The loader splits the list at colons, and passes over a long path in silence.
  constexpr std::size_t kLongestPath = 254;
  const auto usable = [](const std::string& path) {
    return path.size() <= kLongestPath && path.find_first_of(":$") == std::string::npos;
  };
  std::string list = library_path(attach::kAuditLibrary);
  if (!usable(list)) {
    const std::string link = folder.path() + "/" + attach::kAuditLibrary;
    if (!usable(link)) throw Error(fmt::format("the loader cannot use the path {}. Set TMPDIR to a plainer one", link));
    fs::create_symlink(list, link);
    list = link;
  }
  // Keep the user's own auditors, but not an outer margay's.
  const char* inherited = std::getenv("LD_AUDIT");
  std::istringstream others(inherited != nullptr ? inherited : "");
  for (std::string other; std::getline(others, other, ':');) {
    if (!other.ends_with(attach::kAuditLibrary)) list += ":" + other;
  }
  return list;
}

// Every Python of the run starts with margay's hooks. The list is split at colons, which the run's folder seldom has.
std::string python_path(const session::RunFolder& folder) {
  std::string list = library_path(session::kPythonHooksFolder);
  if (list.find(':') != std::string::npos) {
    const std::string link = folder.path() + "/" + session::kPythonHooksFolder;
    fs::create_directory_symlink(list, link);
    list = link;
  }
  const char* inherited = std::getenv("PYTHONPATH");
  return inherited != nullptr && *inherited != '\0' ? list + ":" + inherited : list;
}

// With an auditor, the loader sizes static thread-local storage before it has seen the program's libraries, and those
// that need much of it (jemalloc, the sanitizers) fail to load. Each thread's stack pays for the reserve, so it is
// modest.
std::string loader_tunables() {
  const std::string reserve = "glibc.rtld.optional_static_tls=8192";
  const char* inherited = std::getenv("GLIBC_TUNABLES");
  return inherited != nullptr ? reserve + ":" + inherited : reserve;  // the later setting wins
}

}  // namespace

std::vector<Option> with_job_options(std::vector<Option> own) {
  own.insert(own.end(),
             {{"device", "NAME|FILE", "device profile; default: h100, or a newer one if the binary needs it"},
              {"gpus", "N", "how many devices the program sees; default: 1"},
              {"strict-arch", "", "fail, as the real card would, if the binary has no code for the device"},
              {"threads", "N", "worker threads; default: the cores that the process may use"},
              {"seed", "N", "run with one worker and a schedule that this number fixes"},
              {"no-jit", "", "interpret every kernel, however long it runs"},
              {"torch-kernels", "", "run PyTorch's own kernels, if its build has PTX, rather than its CPU operators"},
              {"timeout", "SECONDS", "after this long, print where every grid and warp stands, and stop"},
              {"nvcc-flag", "FLAG", "pass this to nvcc when PROGRAM is a .cu file; may be repeated"}});
  return with_verdict_options(std::move(own));
}

card::Card chosen_card(const Arguments& arguments) {
  const auto device = arguments.text("device");
  return device ? card::load(*device) : card::default_for(0);
}

std::string executable_for(const Arguments& arguments, std::vector<std::string> nvcc_flags) {
  const std::string& program = arguments.operands.front();
  if (!program.ends_with(".cu")) return find_program(program);
  for (std::string& flag : arguments.all("nvcc-flag")) nvcc_flags.push_back(std::move(flag));
  // Cards that are compared run one build, so that what a card lacks is a row of the table and not an error of nvcc's.
  const card::Card card = arguments.has("compared") ? card::default_for(0) : chosen_card(arguments);
  return compile(program, std::max(card.capability, kOldestNvccTarget), nvcc_flags);
}

Job::Job(const Arguments& arguments, const std::vector<std::string>& nvcc_flags)
    : options_(std::make_shared<session::Json>()) {
  cpu_level();  // rejects a bad MARGAY_CPU
  options(session::kDeviceSection) = device_options(arguments);
  options(session::kPythonSection) = {{"torch_kernels", arguments.has("torch-kernels")},
                                      {"command", fs::read_symlink("/proc/self/exe").native()}};
  if (const auto seconds = arguments.number("timeout", 1, kMaxSeconds))
    supervision_.timeout = std::chrono::seconds(*seconds);

  launch_ = {.path = executable_for(arguments, nvcc_flags), .words = arguments.operands};
  if (launch_.words.front().ends_with(".cu")) launch_.words.front() = launch_.path;
  require_attachable(launch_.path);
}

session::Json& Job::options(std::string_view section) {
  return (*options_)[std::string(section)];
}

Outcome Job::run() const {
  const std::string core = library_path(attach::kCoreLibrary);
  // Without a cache of the user's, nothing outlasts the run.
  std::optional<session::SweptFolder> scratch;
  const std::optional<std::string> cache = session::user_cache_folder();
  (*options_)[session::kCacheSection] = cache ? *cache : scratch.emplace(session::temporary_folder()).path();
  const session::RunFolder folder(*options_);
  Launch launch = launch_;
  launch.variables["LD_AUDIT"] = audit_list(folder);
  launch.variables["GLIBC_TUNABLES"] = loader_tunables();
  launch.variables["PYTHONPATH"] = python_path(folder);
  launch.variables[session::kFolderVariable] = folder.path();
  if (options_->contains(check::kSection)) launch.variables["NVTX_INJECTION64_PATH"] = core;
  const Ended ended = supervise(launch, folder, supervision_);
  // The shell would have said this, had it been the parent.
  if (ended.killed_by != 0 && ended.killed_by != SIGPIPE && !ended.was_stopped()) {
    remark(fmt::format("{} was killed by signal {} ({})", launch.words.front(), ended.killed_by,
                       strsignal(ended.killed_by)));
  }
  Outcome outcome{ended, folder.records(), options_};
  const std::size_t nested = outcome.records.in(session::kNested).size();
  if (nested > 0 && !options_->contains(check::kSection)) {
    remark(fmt::format("{} had a margay of its own, as margay_wrap_tests gives them, and so not this one",
                       nested == 1 ? "a program" : fmt::format("each of {} programs", nested)));
  }
  return outcome;
}

}  // namespace margay::cli

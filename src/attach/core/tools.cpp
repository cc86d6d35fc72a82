#include "attach/core/tools.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "attach/core/cooperative_sizes.h"
#include "base/diagnostics.h"
#include "check/checkers.h"
#include "check/records.h"
#include "debug/engine/debugger.h"
#include "device/registration.h"
#include "device/system.h"
#include "jit/jit.h"
#include "profile/collect/profiler.h"
#include "profile/records.h"
#include "python/findings.h"
#include "python/frames.h"
#include "session/member.h"
#include "session/protocol.h"

namespace margay::attach {
namespace {

using session::Json;

// A tool is on when the run has a section of options of its name. `start` adds it to config.tools.
struct Wiring {
  std::string_view section;
  void (*start)(const Json& options, device::Config& config);
};

void configure_device(const Json& options, device::Config& config) {
  config.device = options.value("device", config.device);
  config.gpus = options.value("gpus", config.gpus);
  config.threads = options.value("threads", config.threads);
  config.strict_arch = options.value("strict_arch", config.strict_arch);
  if (options.contains("seed")) config.seed = options["seed"].get<std::uint64_t>();
  std::optional<jit::Options> jit = jit::options_from_environment();
  if (jit) jit->reports_flow = session::options(profile::kSection) != nullptr;
  if (const Json* checks = session::options(check::kSection); jit && checks != nullptr && !jit->reports_flow)
    jit->keeps_local_states = session::options(debug::kSection) == nullptr && check::want_only_local_states(*checks);
  if (jit && options.value("jit", true)) config.make_tier = jit::tier_maker(*jit);
}

void configure_python(const Json& options, device::Config& /*config*/) {
  if (!options.value("torch_kernels", false)) device::ignore_framework_targets();
}

void start_profiler(const Json& /*options*/, device::Config& config) {
  config.tools.push_back(&profile::make_profiler());
}

check::Checking add_checkers(const Json& options, device::Config& config) {
  check::Checking checking = check::start_checking(options);
  config.tools.insert(config.tools.end(), checking.tools.begin(), checking.tools.end());
  config.exact = true;
  python::report_through(checking.reporter);
  return checking;
}

void start_checkers(const Json& options, device::Config& config) {
  add_checkers(options, config);
}

void start_debugger(const Json& options, device::Config& config) {
  const debug::Settings settings{.folder = options["folder"],
                                 .front_end = options["front_end"],
                                 .checking = options["check"],
                                 .history_bytes = options["history_bytes"],
                                 .scheduler = device::existing_scheduler};
  debug::Debugger* const debugger = debug::Debugger::attach(settings);
  if (debugger == nullptr) return;
  if (settings.checking) {
    const check::Checking checking = add_checkers({{"numerics", options["numerics"]}}, config);
    checking.reporter.on_finding = [debugger](const check::Finding& finding) { debugger->on_finding(finding); };
  }
  // Last, so that it sees what the checkers have made of each access.
  config.tools.push_back(debugger);
}

constexpr Wiring kWirings[] = {
    {session::kDeviceSection, configure_device},
    {session::kPythonSection, configure_python},
    {check::kSection, start_checkers},
    {debug::kSection, start_debugger},
    {profile::kSection, start_profiler},
    {session::kCooperativeSection, [](const Json&, device::Config&) { record_cooperative_sizes(); }},
};

}  // namespace

void start_tools() {
  device::Config config;
  for (const Wiring& wiring : kWirings) {
    if (const Json* options = session::options(wiring.section)) wiring.start(*options, config);
  }
  python::watch_interpreter();
  config.on_first_work = [] { session::record(session::kRan, Json::object()); };
  device::configure(std::move(config));
  session::at_exit([](int status) {
    if (!device::finish(status)) session::record(session::kAbandoned, Json::object());
  });
}

void describe_device() {
  sched::Scheduler* scheduler = device::existing_scheduler();
  std::string state = scheduler != nullptr ? scheduler->describe_state() : "no work has been sent to the device";
  state.erase(state.find_last_not_of('\n') + 1);
  remark(fmt::format("in {} (process {}):\n{}", program_invocation_name, getpid(), state));
  device::flush_printf();
}

}  // namespace margay::attach

#include "cli/supervisor.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>

#include "base/text.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Pids = std::set<pid_t>;
using std::chrono::milliseconds;

// Only a child's end is signalled, so anything else is looked for this often.
constexpr milliseconds kPollInterval(20);
// Long enough on a loaded machine, and well inside the 10 s that `docker stop` allows.
constexpr milliseconds kTimeToDescribe(3000);
constexpr milliseconds kTimeToExit(3000);

// Margay is a subreaper, so orphans stay among them.
Pids living_descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    std::string stat;  // "PID (NAME) STATE PARENT ..."
    if (pid == 0 || !std::getline(std::ifstream(entry.path() / "stat"), stat, '\0')) continue;
    const std::size_t name_end = stat.rfind(") ");
    if (name_end == std::string::npos || name_end + 4 > stat.size() || stat[name_end + 2] == 'Z') continue;
    children.emplace(std::strtol(&stat[name_end + 4], nullptr, 10), pid);
  }
  Pids found;
  for (std::vector<pid_t> parents = {getpid()}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      if (found.insert(child->second).second) parents.push_back(child->second);
    }
  }
  return found;
}

void send(const Pids& pids, int signal_number) {
  for (const pid_t pid : pids) kill(pid, signal_number);
}

class Supervisor {
 public:
  Supervisor(const Launch& launch, const session::RunFolder& folder, const Supervision& supervision)
      : folder_(folder), supervision_(supervision) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ended_.pid = child_ = start(launch, watched_);
  }

  Ended run() {
    const auto deadline = supervision_.timeout ? Clock::now() + *supervision_.timeout : Clock::time_point::max();
    if (wait_until(deadline, [&] { return child_ == 0 && (childless_ || living(session::kAttached).empty()); })) {
      return ended_;
    }
    if (ended_.stopped_by == 0) {
      ended_.timed_out = true;
      remark(fmt::format("stopping the program: it has run for {} (--timeout)",
                         counted(supervision_.timeout->count(), "second")));
    }
    stop();
    return ended_;
  }

 private:
  void stop() {
    send(living(session::kListening), session::describe_signal());
    wait_until(Clock::now() + kTimeToDescribe,
               [&] { return std::ranges::includes(living(session::kDescribed), living(session::kListening)); });

    // A terminal has sent its signal to them all already.
    if (!from_terminal_) send(living_descendants(), ended_.timed_out ? SIGTERM : ended_.stopped_by);
    wait_until(Clock::now() + kTimeToExit, [&] { return childless_; });
    wait_until(Clock::now() + kTimeToExit, [&] {
      send(living_descendants(), SIGKILL);
      return childless_;
    });
  }

  // Those that have written a record in the section.
  Pids living(std::string_view section) const {
    const Pids descendants = living_descendants();
    Pids pids;
    for (const session::Record& record : folder_.records(section).list) {
      if (descendants.contains(record.pid)) pids.insert(record.pid);
    }
    return pids;
  }

  // False if the deadline or a signal to stop comes first.
  bool wait_until(Clock::time_point deadline, const std::function<bool()>& done) {
    for (catch_up(); !done(); catch_up()) {
      const Clock::duration left = deadline - Clock::now();
      if (left <= Clock::duration::zero()) return false;
      const bool only_child_matters = child_ != 0 && !ended_.was_stopped() && !supervision_.on_record;
      const auto pause = std::min<Clock::duration>(left, only_child_matters ? std::chrono::hours(1) : kPollInterval);
      const auto whole = std::chrono::floor<std::chrono::seconds>(pause);
      const timespec time = {whole.count(), std::chrono::nanoseconds(pause - whole).count()};
      siginfo_t signal = {};
      if (sigtimedwait(&watched_, &signal, &time) > 0 && stops_the_run(signal)) return false;
    }
    return true;
  }

  bool stops_the_run(const siginfo_t& signal) {
    const int number = signal.si_signo;
    const bool from_terminal = signal.si_code == SI_KERNEL && number != SIGHUP;
    if (number == SIGCHLD) return false;
    if (number != SIGTERM && number != SIGHUP && (number != SIGINT || !supervision_.stop_on_interrupt)) {
      if (!from_terminal && child_ != 0) kill(child_, number);
      return false;
    }
    if (ended_.stopped_by == 0) {
      ended_.stopped_by = number;
      from_terminal_ = from_terminal;
    }
    return true;
  }

  void catch_up() {
    reap();
    if (!supervision_.on_record) return;
    for (const session::Record& record : folder_.records_since(records_read_, supervision_.followed_section))
      supervision_.on_record(record);
  }

  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid != child_) continue;
      child_ = 0;
      ended_.killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      ended_.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    childless_ = pid < 0;
  }

  const session::RunFolder& folder_;
  const Supervision& supervision_;
  // They stay blocked afterwards, so that the results are written.
  sigset_t watched_ = watch_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2});
  pid_t child_ = 0;  // 0 once it has ended
  std::uint64_t records_read_ = 0;
  bool childless_ = false;
  bool from_terminal_ = false;
  Ended ended_;
};

}  // namespace

sigset_t watch_signals(std::initializer_list<int> signals) {
  sigset_t watched;
  sigemptyset(&watched);
  sigaddset(&watched, SIGCHLD);
  for (const int number : signals) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&watched, number);
  }
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  return watched;
}

Ended supervise(const Launch& launch, const session::RunFolder& folder, const Supervision& supervision) {
  return Supervisor(launch, folder, supervision).run();
}

}  // namespace margay::cli

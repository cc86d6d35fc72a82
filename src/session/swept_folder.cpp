#include "session/swept_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/diagnostics.h"

namespace margay::session {
namespace {

// A process may fork while the list is read, and one that waits for a disk may take long to die.
constexpr int kMostSweeps = 100;
constexpr std::chrono::milliseconds kTimeBetweenSweeps(20);

bool names_folder(const std::filesystem::path& process, const std::string& folder) {
  const std::string value = "=" + folder;
  std::ifstream variables(process / "environ");
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable.ends_with(value)) return true;
  }
  return false;
}

// Orphans have left the family tree, but they keep the environment that they inherited.
bool kill_users_of(const std::string& folder) {
  bool found = false;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid > 0 && names_folder(entry.path(), folder) && kill(pid, SIGKILL) == 0) found = true;
  }
  return found;
}

[[noreturn]] void sweep_after_death(int lifeline, const std::string& folder) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setpgid(0, 0);
  prctl(PR_SET_NAME, "margay-sweeper");
  dup2(lifeline, STDIN_FILENO);
  close_descriptors_from(STDIN_FILENO + 1);
  char nothing = 0;
  if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &nothing, 1)) != 0) _exit(0);

  for (int sweeps = 0; sweeps < kMostSweeps && kill_users_of(folder); ++sweeps)
    std::this_thread::sleep_for(kTimeBetweenSweeps);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  _exit(0);
}

[[noreturn]] void fail_to_start_sweeper() {
  throw Error(fmt::format("cannot start a process: {}. Raise the ulimit", std::strerror(errno)));
}

}  // namespace

SweptFolder::SweptFolder(const std::string& parent) : folder_(parent) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start_sweeper();
  // A fork that sends no SIGCHLD, so that waiting for all of the program's processes does not wait for this one.
  sweeper_ = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
  if (sweeper_ == 0) sweep_after_death(ends[0], path());
  if (sweeper_ < 0) fail_to_start_sweeper();
  setpgid(sweeper_, sweeper_);  // it may not run for a while
  close(ends[0]);
  lifeline_ = ends[1];
}

SweptFolder::~SweptFolder() {
  kill(sweeper_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(sweeper_, nullptr, static_cast<int>(__WCLONE)));
  close(lifeline_);
}

}  // namespace margay::session

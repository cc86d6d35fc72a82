#include "sched/threads.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <fstream>
#include <memory>
#include <string>
#include <system_error>

#include "base/diagnostics.h"
#include "base/out_of_memory.h"

namespace margay::sched {
namespace {

constexpr std::string_view kPrefix = "margay";

thread_local bool is_own_thread = false;

// A container's share of the machine, which its affinity does not show.
unsigned quota_in_cores() {
  std::ifstream file("/sys/fs/cgroup/cpu.max");
  std::uint64_t quota = 0;
  std::uint64_t period = 0;
  return file >> quota >> period && period > 0 ? static_cast<unsigned>((quota + period - 1) / period) : UINT32_MAX;
}

}  // namespace

std::thread start_thread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  std::thread thread;
  try {
    thread = std::thread([name, run = std::move(body)] {
      pthread_setname_np(pthread_self(), (std::string(kPrefix) + "-" + name).c_str());
      is_own_thread = true;
      (void)std::fesetenv(FE_DFL_ENV);
      try {
        run();
      } catch (const std::exception&) {
        refuse_for_exception();
      }
    });
  } catch (const std::system_error& error) {
    refuse(std::string("a thread cannot be started (") + error.what() + "): try --threads 1, or raise the ulimit");
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

void refuse_for_exception() {
  try {
    throw;
  } catch (const Error& error) {
    refuse(error.what());
  } catch (const std::bad_alloc&) {
    refuse_for_lack_of_memory();
  } catch (const std::exception& error) {
    refuse(std::string("margay has a bug; please report it: ") + error.what());
  }
}

bool on_own_thread() {
  return is_own_thread;
}

unsigned usable_cores() {
  cpu_set_t allowed;
  const unsigned cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return std::max(std::min(cores, quota_in_cores()), 1U);
}

unsigned count_program_threads() {
  const auto close = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close)> tasks(opendir("/proc/self/task"), close);
  if (!tasks) return UINT32_MAX;
  unsigned count = 0;
  while (const dirent* task = readdir(tasks.get())) {
    if (task->d_name[0] == '.') continue;
    std::string name;
    std::getline(std::ifstream(std::string("/proc/self/task/") + task->d_name + "/comm"), name);
    // The main thread has the program's name, which may begin like ours.
    if (!name.starts_with(kPrefix) || task->d_name == std::to_string(getpid())) ++count;
  }
  return count;
}

}  // namespace margay::sched

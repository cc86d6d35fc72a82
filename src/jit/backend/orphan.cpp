#include "jit/backend/orphan.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "jit/helper.h"

namespace margay::jit {
namespace {

// Enough for CUB's sort kernels on a busy machine.
constexpr unsigned kSecondsAlone = 30;
constexpr int kNiceness = 5;

int cache_descriptor = -1;

// NOLINTBEGIN(bugprone-signal-handler): these are plain system calls
void go_on_alone(int /*signal*/) {
  if (flock(cache_descriptor, LOCK_EX | LOCK_NB) != 0 || chdir("/") != 0) _exit(1);
  setpriority(PRIO_PROCESS, 0, kNiceness);
  alarm(kSecondsAlone);
}
// NOLINTEND(bugprone-signal-handler)

}  // namespace

void outlive_program(const std::string& cache_folder) {
  cache_descriptor = open(cache_folder.c_str(), O_RDONLY | O_DIRECTORY);
  (void)std::signal(kOrphanedSignal, go_on_alone);
  (void)std::signal(SIGALRM, SIG_DFL);
  // The helper starts with all signals blocked.
  sigset_t heard{};
  sigemptyset(&heard);
  for (const int number : {kOrphanedSignal, SIGALRM, SIGTERM}) sigaddset(&heard, number);
  sigprocmask(SIG_UNBLOCK, &heard, nullptr);
}

}  // namespace margay::jit

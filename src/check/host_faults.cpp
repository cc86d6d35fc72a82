#include "check/host_faults.h"

#include <ucontext.h>

#include <vector>

namespace margay::check {
namespace {

constexpr int kPassedOn = -1;  // in si_errno, which Linux leaves 0

struct State {
  std::vector<FaultWatcher> watchers;
  struct sigaction programs{};
};

State& state() {
  static auto* const instance = new State;  // never destroyed: a fault may come during exit
  return *instance;
}

void on_fault(int number, siginfo_t* fault, void* context) {
  // A handler that the program installed after ours may pass the same signal back to us.
  const bool passed_on = fault->si_errno == kPassedOn;
  const bool from_cpu = fault->si_code > 0;
  for (const FaultWatcher& watcher : state().watchers) {
    if (from_cpu && !passed_on && watcher(*fault, *static_cast<ucontext_t*>(context))) return;
  }
  const struct sigaction programs = state().programs;
  if (passed_on || programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) {
    if (host_is_traced != nullptr && *host_is_traced) (void)std::raise(SIGPWR);
    // The instruction runs again, and this time the process ends as it would have.
    (void)std::signal(number, SIG_DFL);
    if (!from_cpu) (void)std::raise(number);
    return;
  }
  if ((programs.sa_flags & SA_RESETHAND) != 0) state().programs.sa_handler = SIG_DFL;
  fault->si_errno = kPassedOn;
  if ((programs.sa_flags & SA_SIGINFO) != 0) {
    programs.sa_sigaction(number, fault, context);
  } else {
    programs.sa_handler(number);
  }
}

}  // namespace

void watch_host_faults(FaultWatcher watcher) {
  state().watchers.push_back(std::move(watcher));
  keep_watching_host_faults();
}

void keep_watching_host_faults() {
  struct sigaction current{};
  if (sigaction(SIGSEGV, nullptr, &current) != 0 || current.sa_sigaction == on_fault) return;
  state().programs = current;
  struct sigaction ours{};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &ours, nullptr);
}

bool is_write(const ucontext_t& context) {
  constexpr greg_t kWriteBit = 2;  // of x86's page-fault error code
  return (context.uc_mcontext.gregs[REG_ERR] & kWriteBit) != 0;
}

}  // namespace margay::check

// Segmentation faults of the program's own threads, which checkers see before the program's handler does.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>

namespace margay::check {

// Returns true if the faulting instruction may run again. Otherwise the next watcher is asked, and in the end the
// signal has the effect that it would have had.
using FaultWatcher = std::function<bool(const siginfo_t& fault, ucontext_t& context)>;

// Before the first kernel runs.
void watch_host_faults(FaultWatcher watcher);

// Goes back in front, if the program has installed a handler of its own since.
void keep_watching_host_faults();

// Whether the faulting access was a write.
bool is_write(const ucontext_t& context);

// If set, says whether gdb is attached. It would take a watcher's single steps for its own. It passes each SIGSEGV on
// in silence, so one that no watcher takes is announced to it by a SIGPWR.
inline const std::atomic<bool>* host_is_traced = nullptr;

}  // namespace margay::check

// The core outlives the program: a program may call CUDA from any destructor, and what it has leaked is known only
// after the last one.
#include <cstdlib>

#include "sched/threads.h"
#include "session/member.h"

// The linker sends the core's own calls of __cxa_atexit and atexit here, so that its statics are never destroyed.
extern "C" int __wrap___cxa_atexit(void (* /*function*/)(void*), void* /*argument*/, void* /*library*/) {
  return 0;
}

extern "C" int __wrap_atexit(void (*function)()) {
  const auto call = [](int /*status*/, void* argument) { reinterpret_cast<void (*)()>(argument)(); };
  return on_exit(call, reinterpret_cast<void*>(function));
}

namespace margay::attach {
namespace {

void leave(int status, void* /*argument*/) {
  try {
    session::run_exit_handlers(status);
  } catch (const std::exception&) {
    sched::refuse_for_exception();
  }
}

// The loader finishes all libraries inside one exit handler, so one that is registered now runs after them all.
[[gnu::destructor]] void leave_last() {
  on_exit(leave, nullptr);
}

}  // namespace
}  // namespace margay::attach

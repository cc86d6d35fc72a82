// Margay's threads, inside someone else's process.
#pragma once

#include <functional>
#include <mutex>
#include <thread>

namespace margay::sched {

// Named "margay-NAME", with default floating-point modes, and deaf to the signals that are meant for the program.
// An Error that escapes `body` ends the process as a refusal.
std::thread start_thread(const char* name, std::function<void()> body);

// In a catch block: ends the process as a refusal that names the exception.
[[noreturn]] void refuse_for_exception();

// Whether the calling thread is one of those.
bool on_own_thread();

// The cores that this process may use.
unsigned usable_cores();

// The threads of this process that are the program's own.
unsigned count_program_threads();

}  // namespace margay::sched

// Runs a program from inside the user's process without the user's code noticing: no SIGCHLD, no child for wait() to
// find, and no inherited files or environment.
#pragma once

#include <csignal>
#include <string>
#include <string_view>
#include <vector>

namespace margay::jit {

// The program gets this when the user's process ends. It starts with every signal blocked.
inline constexpr int kOrphanedSignal = SIGHUP;

// Gives what it wrote. Throws Error, with that text, if it fails. `variable` is NAME=VALUE, or empty.
std::string run_helper(const std::vector<std::string>& words, const std::string& variable, std::string_view input);

}  // namespace margay::jit

#include "base/diagnostics.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <set>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "base/out_of_memory.h"
#include "base/status_line.h"

namespace margay {
namespace {

constexpr int kExitDeadlocked = 66;

struct State {
  RecursiveMutex mutex;
  std::set<std::string, std::less<>> said MARGAY_GUARDED_BY(mutex);
  std::vector<std::function<void(Ending, std::string_view)>> ending_handlers MARGAY_GUARDED_BY(mutex);
};

// Never destroyed: the program may call CUDA from its static destructors.
State& state() {
  static auto* const instance = new State;
  return *instance;
}

[[noreturn]] void end_process(Ending ending, std::string_view message, int exit_status) {
  const Lock lock(state().mutex);
  const auto handlers = std::move(state().ending_handlers);
  for (const auto& handler : handlers) {
    handler(ending, message);
    if (message == kOutOfMemory) break;
  }
  // Keep what the program printed, unless a thread that will never continue holds the stream.
  if (ftrylockfile(stdout) == 0) (void)fflush_unlocked(stdout);
  _exit(exit_status);
}

}  // namespace

void write_to_stderr(std::string_view text) {
  erase_status_line();
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno != EINTR) return;
    if (written > 0) text.remove_prefix(written);
  }
}

void remark(std::string_view message) {
  write_to_stderr("margay: " + std::string(message) + "\n");
}

void remark_once(std::string_view message) {
  const Lock lock(state().mutex);
  if (state().said.emplace(message).second) remark(message);
}

void refuse(std::string_view message) {
  const Lock lock(state().mutex);
  remark("error: " + std::string(message));
  end_process(Ending::kRefused, message, kExitRefused);
}

void refuse_for_lack_of_memory() {
  const Lock lock(state().mutex);
  for (const std::string_view part : {std::string_view("margay: error: "), kOutOfMemory, std::string_view("\n")})
    write_to_stderr(part);
  end_process(Ending::kRefused, kOutOfMemory, kExitRefused);
}

void end_in_deadlock(std::string_view message) {
  const Lock lock(state().mutex);
  remark(message);
  end_process(Ending::kDeadlocked, message, kExitDeadlocked);
}

void on_ending(std::function<void(Ending, std::string_view)> handler) {
  const Lock lock(state().mutex);
  state().ending_handlers.push_back(std::move(handler));
}

}  // namespace margay

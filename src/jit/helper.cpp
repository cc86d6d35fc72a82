#include "jit/helper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "base/diagnostics.h"
#include "session/files.h"

namespace margay::jit {
namespace {

constexpr std::size_t kStackBytes = 64 << 10;
constexpr int kCannotRun = 127;

class MemoryFile {
 public:
  MemoryFile() {
    // The program may have closed a standard stream, whose number must stay free.
    const int created = memfd_create("margay-jit", MFD_CLOEXEC);
    descriptor_ = fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(created);
    if (descriptor_ < 0) throw Error("no more files can be opened");
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  int descriptor() const { return descriptor_; }

  void fill(std::string_view text) const {
    if (pwrite(descriptor_, text.data(), text.size(), 0) != std::ssize(text))
      throw Error("there is no room for its input");
  }

  std::string contents() const {
    std::string text(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    if (pread(descriptor_, text.data(), text.size(), 0) != std::ssize(text)) throw Error("its output cannot be read");
    return text;
  }

 private:
  int descriptor_;
};

struct Request {
  std::vector<const char*> words;
  std::array<const char*, 2> variables;
  int input;
  int output;
  std::vector<char> stacks = std::vector<char>(2 * kStackBytes);
};

// These two share our memory while we are suspended, so they only make system calls.
int become_helper(void* argument) {
  const Request& request = *static_cast<Request*>(argument);
  prctl(PR_SET_PDEATHSIG, kOrphanedSignal);
  syscall(SYS_execve, request.words[0], request.words.data(), request.variables.data());
  return kCannotRun;
}

// exec makes a process signal its parent when it ends, so this one stands between and does not exec.
int stand_between(void* argument) {
  Request& request = *static_cast<Request*>(argument);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(request.input, STDIN_FILENO);
  dup2(request.output, STDOUT_FILENO);
  dup2(request.output, STDERR_FILENO);
  session::close_descriptors_from(STDERR_FILENO + 1);
  (void)std::signal(SIGCHLD, SIG_DFL);
  const int helper =
      clone(become_helper, request.stacks.data() + kStackBytes, CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
  int status = 0;
  return helper > 0 && syscall(SYS_wait4, helper, &status, 0, nullptr) == helper && status == 0 ? 0 : 1;
}

}  // namespace

std::string run_helper(const std::vector<std::string>& words, const std::string& variable, std::string_view input) {
  const MemoryFile in;
  const MemoryFile out;
  in.fill(input);
  Request request{{}, {variable.empty() ? nullptr : variable.c_str(), nullptr}, in.descriptor(), out.descriptor()};
  for (const std::string& word : words) request.words.push_back(word.c_str());
  request.words.push_back(nullptr);

  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int child =
      clone(stand_between, request.stacks.data() + request.stacks.size(), CLONE_VM | CLONE_VFORK, &request);
  int status = 0;
  const bool succeeded = child > 0 && waitpid(child, &status, static_cast<int>(__WCLONE)) == child && status == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);

  std::string output = out.contents();
  if (!succeeded) throw Error(fmt::format("{} failed: {}", words[0], output.substr(0, 1000)));
  return output;
}

}  // namespace margay::jit

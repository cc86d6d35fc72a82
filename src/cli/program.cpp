#include "cli/program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>

namespace margay::cli {
namespace {

constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;

bool is_file(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::string why_not_started(const std::string& program, int error_number) {
  std::string text = fmt::format("cannot run {}: {}", program, std::strerror(error_number));
  if (std::error_code ignored; std::filesystem::is_directory(program, ignored))
    return fmt::format("cannot run {}: it is a folder. Name a program in it", program);
  if (error_number != ENOENT || !is_file(program)) return text;
  if (program.find('/') == std::string::npos)
    return text + fmt::format(". For the one in this folder, write ./{}", program);
  return text + ". The file is there, but the interpreter or loader that it names is not";
}

// Returns only if it fails, with errno set. The command has one thread, so a forked child may call anything.
void become(const Launch& launch, const sigset_t& unblock) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigprocmask(SIG_UNBLOCK, &unblock, nullptr);
  for (const auto& [name, value] : launch.variables) setenv(name.c_str(), value.c_str(), 1);
  if (!launch.output_file.empty()) {
    if (!redirect(STDIN_FILENO, "/dev/null", O_RDONLY)) return;
    if (!redirect(STDOUT_FILENO, launch.output_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC)) return;
    dup2(STDOUT_FILENO, STDERR_FILENO);
  }
  std::vector<char*> words;
  words.reserve(launch.words.size() + 1);
  for (const std::string& word : launch.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(launch.path.c_str(), words.data());
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int error_number)
    : Error(why_not_started(program, error_number)),
      exit_status_(error_number == ENOENT ? kExitNotFound : kExitCannotExecute) {}

int report_failure(const std::exception& error) {
  remark(fmt::format("error: {}", error.what()));
  const auto* const not_started = dynamic_cast<const CannotStart*>(&error);
  return not_started != nullptr ? not_started->exit_status() : kExitRefused;
}

bool redirect(int descriptor, const char* path, int flags) {
  const int opened = open(path, flags, 0600);
  return opened == descriptor || (opened >= 0 && dup2(opened, descriptor) >= 0 && close(opened) == 0);
}

std::optional<std::string> find_on_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), F_OK) == 0 ? std::optional(name) : std::nullopt;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string file = (folder.empty() ? "." : folder) + "/" + name;
    if (is_file(file) && access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

std::string find_program(const std::string& name) {
  const auto path = find_on_path(name);
  if (!path) throw CannotStart(name, ENOENT);
  return *path;
}

pid_t start(const Launch& launch, const sigset_t& unblock) {
  (void)signal(SIGCHLD, SIG_DFL);  // if it was left ignored, no exit status could be collected
  // The pipe closes unwritten when exec succeeds.
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw CannotStart(launch.path, errno);
  const pid_t child = fork();
  if (child == 0) {
    become(launch, unblock);
    const int reason = errno;
    _exit(write(ends[1], &reason, sizeof reason) > 0 ? kExitCannotExecute : kExitRefused);
  }
  int reason = errno;
  close(ends[1]);
  const bool failed = child < 0 || TEMP_FAILURE_RETRY(read(ends[0], &reason, sizeof reason)) > 0;
  close(ends[0]);
  if (failed) throw CannotStart(launch.path, reason);
  return child;
}

bool succeeds(const Launch& launch) {
  sigset_t none;
  sigemptyset(&none);
  const pid_t child = start(launch, none);
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

}  // namespace margay::cli

#include "session/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/diagnostics.h"

namespace margay::session {
namespace {

[[noreturn]] void fail(std::string_view verb, const std::string& path) {
  throw Error(fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(errno)));
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { finish(); }

  int descriptor() const { return descriptor_; }
  // A network file system may report a full disk only here.
  bool finish() { return descriptor_ < 0 || close(std::exchange(descriptor_, -1)) == 0; }

 private:
  int descriptor_;
};

void write_whole(const std::string& path, int flags, std::string_view text) {
  OpenFile file(path, O_WRONLY | flags);
  if (file.descriptor() < 0) fail("write", path);
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file.descriptor(), text.data(), text.size()));
    if (written < 0) fail("write", path);
    text.remove_prefix(written);
  }
  if (!file.finish()) fail("write", path);
}

}  // namespace

std::string read_file(const std::string& path) {
  const OpenFile file(path, O_RDONLY);
  if (file.descriptor() < 0) fail("read", path);
  std::string text;
  std::array<char, 4096> buffer;  // small, since the program's threads may have small stacks
  while (const ssize_t got = TEMP_FAILURE_RETRY(read(file.descriptor(), buffer.data(), buffer.size()))) {
    if (got < 0) fail("read", path);
    text.append(buffer.data(), got);
  }
  return text;
}

void write_file(const std::string& path, std::string_view text) {
  write_whole(path, O_CREAT | O_TRUNC, text);
}

void append_to_file(const std::string& path, std::string_view text) {
  write_whole(path, O_APPEND, text);
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

ScratchFolder::ScratchFolder(const std::string& parent) : path_(std::filesystem::absolute(parent) / "margay-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail("make a folder in", parent);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::optional<std::string> user_cache_folder() {
  const char* const chosen = std::getenv("XDG_CACHE_HOME");
  const char* const home = std::getenv("HOME");
  const bool has_choice = chosen != nullptr && *chosen != '\0';
  if (!has_choice && (home == nullptr || *home == '\0')) return std::nullopt;
  const std::string folder = std::filesystem::absolute(has_choice ? chosen : std::string(home) + "/.cache") / "margay";
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return access(folder.c_str(), W_OK) == 0 ? std::optional(folder) : std::nullopt;
}

std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

void close_descriptors_from(int first) {
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
  // Linux before 5.9 has no close_range. This is four times the usual limit on open files.
  constexpr int kDescriptorsToTry = 4096;
  for (int number = first; number < kDescriptorsToTry; ++number) close(number);
}

}  // namespace margay::session

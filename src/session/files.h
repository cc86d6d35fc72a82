// Whole-file reads and writes that throw Error, with the path and the system's reason.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace margay::session {

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);
// In one write if the disk has room, so that several processes can append to one file, which must exist.
void append_to_file(const std::string& path, std::string_view text);

// Whether both exist and are one file.
bool same_file(const std::string& a, const std::string& b);

// A new private folder in `parent`, removed with all that it holds.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  // Absolute.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// $TMPDIR, or /tmp.
std::string temporary_folder();

// "margay" in $XDG_CACHE_HOME or ~/.cache, which is made if need be. Nothing if it cannot be written.
std::optional<std::string> user_cache_folder();

// For a new process. Safe between fork and exec.
void close_descriptors_from(int first);

}  // namespace margay::session

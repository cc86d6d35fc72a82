#include "jit/cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/diagnostics.h"
#include "session/files.h"

namespace margay::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kKeyLength = 32;
// Thousands of kernels. Past this, the half that was used longest ago goes.
constexpr std::uintmax_t kMostBytes = 256 << 20;

std::string checksum(const std::string& key, std::string_view image) {
  return Cache::key_for(key + std::string(image));
}

// The files are run, so nobody else may have been able to write them.
bool is_private(const std::string& folder) {
  struct stat status = {};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::string Cache::key_for(std::string_view ingredients) {
  const XXH128_hash_t hash = XXH3_128bits(ingredients.data(), ingredients.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> Cache::find(const std::string& key) const try {
  const std::string path = folder_ + "/" + key;
  if (!is_private(folder_) || utimensat(AT_FDCWD, path.c_str(), nullptr, 0) != 0) return std::nullopt;
  const std::string file = session::read_file(path);
  if (file.size() <= kKeyLength) return std::nullopt;
  std::string image = file.substr(0, file.size() - kKeyLength);
  if (!file.ends_with(checksum(key, image))) return std::nullopt;
  return image;
} catch (const Error&) {
  return std::nullopt;
}

bool Cache::make_folder() const {
  if (folder_.empty()) return false;
  std::error_code ignored;
  fs::create_directories(fs::path(folder_).parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);
  return is_private(folder_);
}

void Cache::keep(const std::string& key, std::string_view image) const try {
  if (!make_folder()) return;
  const session::ScratchFolder scratch(folder_);
  session::write_file(scratch.path() + "/code", std::string(image) + checksum(key, image));
  fs::rename(scratch.path() + "/code", folder_ + "/" + key);
  // Listing the folder is slow, so one key in sixteen pays for it.
  if (key.starts_with('0')) drop_oldest();
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it will be compiled again
}

void Cache::drop_oldest() const {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (!entry.is_regular_file()) continue;
    files.emplace_back(entry.last_write_time(), entry.path());
    bytes += entry.file_size();
  }
  if (bytes <= kMostBytes) return;
  std::ranges::sort(files);
  for (std::size_t i = 0; i < files.size() / 2; ++i) fs::remove(files[i].second);
}

}  // namespace margay::jit

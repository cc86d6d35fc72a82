// Compiled code on disk, one file for each function, named by a hash of all that it was made from.
//
// A file appears by renaming, so processes share the folder without locks. It ends in a checksum of its name and its
// code, so a damaged file is a miss. Nothing here fails: without a usable folder, all is a miss.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace margay::jit {

class Cache {
 public:
  explicit Cache(std::string folder) : folder_(std::move(folder)) {}

  static std::string key_for(std::string_view ingredients);

  // Returns whether it can be used.
  bool make_folder() const;
  std::optional<std::string> find(const std::string& key) const;
  void keep(const std::string& key, std::string_view image) const;

 private:
  void drop_oldest() const;

  std::string folder_;
};

}  // namespace margay::jit

// Sends the calls that loaded files make to a function of another file somewhere else, through their offset tables.
#pragma once

#include <span>
#include <string_view>

namespace margay::hostcode {

struct Replacement {
  std::string_view name;
  void* function = nullptr;
  bool in_its_own_file = true;  // also where the file that defines it calls it through the table
};

// In all files that are loaded now, but for the one that holds this code. Returns whether every table could be written,
// which that of a file cannot while another thread is still loading it.
bool replace_imports(std::span<const Replacement> replacements);

// Changes whenever a file is loaded.
unsigned long long files_ever_loaded();

}  // namespace margay::hostcode

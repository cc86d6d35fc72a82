// The library calls that margay implements, by the names that programs link against.
#pragma once

#include <string_view>
#include <vector>

namespace margay::libraries {

// Null if the call is not implemented. `file` is the library through which it comes, if that is known.
void* find_entry(std::string_view name, std::string_view file = {});

struct Coverage {
  std::string_view library;
  std::vector<std::string_view> calls;  // sorted
};
std::vector<Coverage> coverage();

}  // namespace margay::libraries

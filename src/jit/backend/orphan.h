// A short program ends before its largest kernel is compiled, and so would every later run of it. The helper therefore
// goes on alone, to fill the cache: at a low priority, for a limited time, and only one at a time for each cache.
#pragma once

#include <string>

namespace margay::jit {

// With no folder, the helper ends with the program.
void outlive_program(const std::string& cache_folder);

}  // namespace margay::jit

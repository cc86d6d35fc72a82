// The refusal for when margay cannot get memory for itself.
#pragma once

#include <string_view>

namespace margay {

inline constexpr std::string_view kOutOfMemory =
    "margay has run out of memory; this is not the program's fault. Raise the limit (ulimit -v), or use a smaller "
    "problem, fewer --threads or fewer checkers (--only)";

// Like refuse(kOutOfMemory), but it allocates nothing, and of the handlers of endings it runs only the first.
[[noreturn]] void refuse_for_lack_of_memory();

}  // namespace margay

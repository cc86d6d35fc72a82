// Assertions of what margay's own code relies on.
//
// They are on in every build, so that the tests test what users run, and so that a broken invariant ends as a refusal
// and never as a wrong verdict. Keep them off the path of each instruction and each access, and their conditions cheap.
#pragma once

#include <source_location>

namespace margay {

[[noreturn]] void refuse_broken_invariant(const char* claim, std::source_location where);

// `claim` says what must hold: "work completes once".
inline void invariant(bool holds, const char* claim, std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]]
    refuse_broken_invariant(claim, where);
}

}  // namespace margay

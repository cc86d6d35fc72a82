#include "base/invariant.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "base/text.h"

namespace margay {

void refuse_broken_invariant(const char* claim, std::source_location where) {
  refuse(fmt::format("margay has a bug; please report it: {}:{} relies on this, which is untrue: {}",
                     base_name(where.file_name()), where.line(), claim));
}

}  // namespace margay

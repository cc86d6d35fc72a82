// How compiled code tells the observers of what it is about to do itself.
#pragma once

#include "jit/context.h"

namespace margay::jit {

void install_announcements(Context& context);

}  // namespace margay::jit

// The driver's end. It registers an exit handler when it is first used, so the destructors and handlers that were
// registered before that moment run after it has shut down, and their calls fail.
#pragma once

namespace margay::device {

void start_driver();
void forbid_after_shutdown(bool call_only_releases);

}  // namespace margay::device

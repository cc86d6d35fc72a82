// What copies look for on behalf of `why`, each in one era.
#pragma once

#include "debug/engine/search.h"

namespace margay::debug {

// The last thread to write a subject in global or shared memory. The reply's subject has that thread, a time just after
// its write, and in global memory the bits that are there when the search ends.
std::unique_ptr<Search> search_for_writer(const Subject& subject, const Device& device, const Tick& clock);

// The links that lead back from a subject within its own thread. The reply's subject is what they lead to.
std::unique_ptr<Search> search_in_thread(const Subject& subject, const Device& device, const Tick& clock);

}  // namespace margay::debug

// The return addresses on the calling thread's stack.
//
// Unwinding takes microseconds for each frame, and a program makes most of its calls from few places. So each thread
// remembers where on its stack it found the addresses, and unwinds again only if they are no longer there.
#pragma once

#include <cstdint>
#include <vector>

namespace margay::hostcode {

// Innermost first. Each lies inside the instruction that made the call, or that a signal interrupted.
using Addresses = std::vector<std::uintptr_t>;

// Leaves out margay's own library. The result lives for ever, and equal results are the same object.
const Addresses& unwind();

}  // namespace margay::hostcode

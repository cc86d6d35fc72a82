// Names and source lines for addresses in this process, from its symbol tables and DWARF.
//
// A program built without -g gives function names but no lines. Each address is looked up once, and each file is opened
// only when an address lies in it. The work is done on a thread of its own, because reading DWARF takes more stack than
// a program's thread or signal handler may have. Any thread may ask.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hostcode/frame.h"

namespace margay::hostcode {

// At least one frame for each address, and one more for each inlined call, innermost first.
std::vector<Frame> look_up_frames(std::span<const std::uintptr_t> addresses);

}  // namespace margay::hostcode

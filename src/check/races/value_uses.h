// What becomes of the value that a racing access reads. Every race that is only a note for the sake of its read rests
// on one of these answers, and each answer is no unless the code shows otherwise.
#pragma once

#include "base/dim3.h"
#include "program/source.h"

namespace margay::check::races {

// Of an atomic. nvcc writes atom even when the result is not wanted, and leaves it to ptxas to make that a red.
bool result_is_used(program::CodePlace atomic);

// Of a strong load or an atomic: the value decides whether a loop that waits for another thread goes on, or is entered.
bool is_poll(program::CodePlace read);

// The value is what an atomicCAS compares with, or decides whether one is tried, and the program looks at what that
// returns. So a stale value costs only a second try.
bool is_guess_for_swap(program::CodePlace load);

// The lanes of a warp in which the value may come to matter. The others drop it on every path that they can take.
LaneMask lanes_using(program::CodePlace load, Dim3 block_shape, unsigned warp);

// The collective cannot run until the load's latest value has arrived.
bool feeds(program::CodePlace load, program::CodePlace collective);

// One statement holds both, and the loaded value is used again after the store. The source then reads the bytes a
// second time, and the compiler has kept the old value.
bool is_reused_after(program::CodePlace load, program::CodePlace store);

}  // namespace margay::check::races

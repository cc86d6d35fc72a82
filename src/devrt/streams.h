// Streams on the device, and the pending-launch limit that all work in them is under.
//
// On a GPU the limit is hit or not by timing. Here a thread that finds no slot waits while runnable children drain,
// and is refused only when nothing can free one.
#pragma once

#include "devrt/calls.h"

namespace margay::devrt {

enum class StreamHandle : std::uint64_t { kNull = 0, kLegacy = 1, kPerThread = 2, kTailLaunch = 3, kFireAndForget = 4 };

exec::StreamKind kind_of(StreamHandle stream);

enum class Slot : std::uint8_t { kTaken, kRetry, kRefused };

// After kRetry the call must return with no effect; it will be made again.
Slot take_launch_slot(const Thread& thread);
Outcome no_launch_slot(const Thread& thread);

// Submits work that has a slot. On failure the slot is given back.
Outcome enqueue(const Thread& thread, StreamHandle stream, sched::WorkPtr work);

}  // namespace margay::devrt

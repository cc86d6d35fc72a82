// Loads, stores and atomics whose lanes each have an address of their own, all in one window.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

bool translate_scattered(Emitter& emitter);

using LaneVisitor = std::function<void(const ir::Value& lane, const ir::Value& pointer)>;
// A loop over the active lanes in the interpreter's order, which decides what wins where lanes have one address. It
// takes the first row of the staging area.
void for_each_lane(Emitter& emitter, const ir::Value& bytes, const Parts& offsets, const LaneVisitor& visit);

// As Context::announce_scattered, for offsets that have been tested.
void announce_offsets(Emitter& emitter, const Parts& offsets, std::uint32_t slot);

}  // namespace margay::jit

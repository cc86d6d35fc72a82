// Moves the bytes of a load or store whose addresses have been tested.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

// Whether the lanes' addresses lie so that vector moves serve.
bool can_move(const Emitter& emitter, const Shape& address);
// `pointers` are to the bytes at each base of the address. A load may read those of idle lanes.
void move_regular(Emitter& emitter, const Shape& address, const Parts& pointers);

}  // namespace margay::jit

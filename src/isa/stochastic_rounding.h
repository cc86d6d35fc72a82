// cvt.rs, which adds random bits to those that a conversion drops, and then cuts them off.
//
// The manual does not say how two elements share 16 random bits. Here the first takes them in reverse order, as owners
// of a B200 have reported. We have compared nothing with a card.
#pragma once

#include "isa/decode.h"

namespace margay::isa {

std::optional<Form> decode_stochastic_cvt(Spelling& spelling);

}  // namespace margay::isa

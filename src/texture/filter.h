// Blends the texels of a footprint with the texture unit's arithmetic, which is not IEEE's.
#pragma once

#include "texture/footprint.h"

namespace margay::texture {

using Texels = std::array<Texel, Footprint::kMostTaps>;

// The registers of a fetch. Only the texels that are used are looked at.
Texel blend(const Format& format, const Footprint& footprint, const Texels& texels);
// The same for a warp. It sets only the channels that the format has.
void blend(const Format& format, const SquareRows& square, std::span<const TexelRows> texels, TexelRows& registers);
// One texel with all the weight.
Texel pass_through_filter(const Format& format, const Texel& texel);

}  // namespace margay::texture

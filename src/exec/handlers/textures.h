// What texture and surface instructions share.
#pragma once

#include "exec/access.h"
#include "texture/object.h"

namespace margay::exec {

// The operands of an instruction of Kind::kTexture, for lanes that name the same object.
struct TextureCall {
  Warp& warp;
  const program::Instruction& instruction;
  const texture::Object& object;
  LaneMask lanes;

  std::uint32_t source(unsigned index, unsigned lane) const {
    return instruction.source(index).row<const std::uint32_t>(warp.registers())[lane];
  }
};

// Returns false, and does nothing, unless the fetch is one of the commonest.
bool fetch_by_rows(const TextureCall& call);
void access_surface(const TextureCall& call);

}  // namespace margay::exec

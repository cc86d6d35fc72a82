// The only thing that `check` asks of local memory, besides its bounds, is whether a byte has been set. A Tier that has
// been told so keeps those states itself, and announces only a load of bytes that are not known to be set.
#pragma once

#include <cstdint>

namespace margay::exec {

// An attachment of a Warp. `bytes` may change when it starts, and at a call.
struct LocalStates {
  static constexpr std::uint8_t kSet = 1;

  std::uint8_t* bytes = nullptr;  // one for each byte of the warp's local memory, interleaved likewise
};

}  // namespace margay::exec

// A thread's vector clocks. A fence and a flag synchronise in two steps, so besides what it knows, it has what its last
// fence has made ready to release, and what its reads have made ready to acquire.
#pragma once

#include <array>

#include "check/races/vector_clock.h"
#include "isa/form.h"

namespace margay::check::races {

// How far a fence or a strong access reaches. Between threads of the device, system scope is device scope; it differs
// only in what a fence makes ready for the host.
enum Reach : std::uint8_t { kBlockReach, kClusterReach, kDeviceReach, kHostReach };
inline constexpr unsigned kReaches = kDeviceReach + 1;
inline constexpr unsigned kFenceReaches = kHostReach + 1;

using ByReach = std::array<VectorClock, kReaches>;

// Barriers pass all three on, because one thread commonly raises or polls the flag for a block that fences.
struct ThreadClocks {
  VectorClock known;
  std::array<VectorClock, kFenceReaches> fenced;  // what a strong write would release
  ByReach observed;                               // what strong reads have seen, and a fence would acquire

  void join(const ThreadClocks& other) {
    known.join(other.known);
    for (unsigned reach = 0; reach < kFenceReaches; ++reach) fenced[reach].join(other.fenced[reach]);
    for (unsigned reach = 0; reach < kReaches; ++reach) observed[reach].join(other.observed[reach]);
  }
};

}  // namespace margay::check::races

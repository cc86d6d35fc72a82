// What the keys of a VectorClock stand for.
#pragma once

#include "check/races/vector_clock.h"

namespace margay::check::races {

// Numbers every block of every grid, and every other piece of work, in the order of submission.
using Serial = std::uint64_t;
inline constexpr unsigned kSerialBits = 40;
inline constexpr Serial kMostSerials = Serial{1} << kSerialBits;

namespace keys {

using Key = VectorClock::Key;

enum class Tier : std::uint8_t {
  kChain,  // work that runs in sequence; the epoch counts what is complete
  kBody,   // a grid's threads and its children have ended, though not its tail launches
  kBlock,  // from here on the epoch is the block's
  kWarp,
  kThread,
};

constexpr Key in_tier(Tier tier, std::uint64_t number) {
  return (Key{static_cast<std::uint8_t>(tier)} << 56) | number;
}

constexpr Key chain(Serial first) {
  return in_tier(Tier::kChain, first);
}
constexpr Key body(Serial grid) {
  return in_tier(Tier::kBody, grid);
}
constexpr Key block(Serial serial) {
  return in_tier(Tier::kBlock, serial);
}
constexpr Key warp(Serial serial, unsigned index) {
  return in_tier(Tier::kWarp, (serial * kWarpSize) + index);
}
// The key of a warp's lane 0.
constexpr Key threads(Serial serial, unsigned index) {
  return in_tier(Tier::kThread, ((serial * kWarpSize) + index) * kWarpSize);
}

// Drops what is known about the insides of these blocks.
inline void forget_blocks(VectorClock& knowledge, Serial begin, Serial end) {
  knowledge.forget(block(begin), block(end));
  knowledge.forget(warp(begin, 0), warp(end, 0));
  knowledge.forget(threads(begin, 0), threads(end, 0));
}

}  // namespace keys
}  // namespace margay::check::races

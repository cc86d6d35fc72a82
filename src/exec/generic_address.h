// How the state spaces lie in the generic address space.
//
// A global or constant address is its own generic address. The other spaces have windows, told by the top four bits,
// with the offset in the low 32. The bits between hold a tag: zero as on a GPU, but in an exact address space a number
// of the owning block or thread, which shows when a pointer has escaped.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ptx/types.h"

namespace margay::exec {

inline constexpr unsigned kWindowShift = 60;
inline constexpr unsigned kTagShift = 32;
inline constexpr std::uint64_t kTagMask = (std::uint64_t{1} << (kWindowShift - kTagShift)) - 1;

// A shared address names a block of the cluster in its top byte, by its rank, as on a GPU. But 0 there means the block
// itself, so that most kernels can use plain offsets, and kNamesBlock tells rank 0 from that.
inline constexpr unsigned kRankShift = 24;
inline constexpr std::uint32_t kSharedOffsetMask = (1U << kRankShift) - 1;
inline constexpr std::uint32_t kNamesBlock = 1U << 30;

// The same place in the shared memory of the block with this rank.
constexpr std::uint32_t in_block(std::uint64_t address, std::uint64_t rank) {
  constexpr std::uint64_t kNoSuchRank = (kNamesBlock >> kRankShift) - 1;
  return (address & kSharedOffsetMask) | kNamesBlock | (std::min(rank, kNoSuchRank) << kRankShift);
}

constexpr unsigned rank_named_by(std::uint64_t address, unsigned own_rank) {
  const auto narrow = static_cast<std::uint32_t>(address);
  return narrow <= kSharedOffsetMask ? own_rank : (narrow & ~kNamesBlock) >> kRankShift;
}

// The block whose mbarrier learns of a copy into block `destination`. With .cta_group::2 it is the even or the odd one
// of that block's pair, like the one that the mbarrier's address names.
constexpr unsigned rank_of_mbarrier(unsigned destination, unsigned named, bool pair) {
  return pair ? (destination & ~1U) | (named & 1) : destination;
}

constexpr std::uint64_t window_of(ptx::Space space, std::uint64_t tag) {
  const bool windowed = space == ptx::Space::kShared || space == ptx::Space::kLocal || space == ptx::Space::kParam;
  return windowed ? (static_cast<std::uint64_t>(space) << kWindowShift) | ((tag & kTagMask) << kTagShift) : 0;
}

constexpr ptx::Space space_of(std::uint64_t generic) {
  const auto space = static_cast<ptx::Space>(generic >> kWindowShift);
  return window_of(space, 0) != 0 ? space : ptx::Space::kGlobal;
}

constexpr std::uint64_t tag_of(std::uint64_t generic) {
  return (generic >> kTagShift) & kTagMask;
}

}  // namespace margay::exec

// Adds up a log of atomic additions again, in other orders that a GPU could have chosen.
//
// Any order of blocks is one, and so is any order of a block's warps between two of its barriers. A warp's own
// additions stay in their order.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "program/source.h"

namespace margay::check {

struct Addition {
  const std::byte* cell = nullptr;
  std::uint64_t found = 0;  // in the cell, before any lane of this access had added to it
  std::uint64_t addend = 0;
  program::CodePlace place;
  std::uint64_t block = 0;
  std::uint32_t access = 0;    // counts up, and is the same for the lanes of one access
  std::uint32_t barriers = 0;  // that the block had passed
  std::uint16_t thread = 0;
  bool has_waited = false;  // for another thread, which may have fixed the order
};

struct Disagreement {
  std::span<const Addition> additions;  // to one cell
  double least = 0;
  double greatest = 0;
};

void find_disagreements(std::vector<Addition> log, ptx::Space space,
                        const std::function<void(const Disagreement&)>& found);

}  // namespace margay::check

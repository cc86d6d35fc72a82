// The bytes of one allocation that sealed blocks of one grid have read. Such a read subsumes all others of the grid
// (see WorkState::seal), so of a table that every block consults, each byte's history needs to hear only once.
#pragma once

#include <vector>

#include "check/races/footprint.h"
#include "check/races/work_state.h"

namespace margay::check::races {

class SealedReads {
 public:
  // Forgets any other grid's.
  void follow(const WorkState& grid, std::uint64_t allocation_bytes);
  // Whether they subsume all of a plain read.
  bool subsume(const WorkState& grid, const Footprint& footprint) const {
    return grid_ == grid.first && has_all(footprint);
  }
  // The part of a plain read that none so far subsumes. It may have no lanes. The caller must keep it.
  Footprint news_of(const WorkState& grid, const Record& stamp, Footprint footprint);

 private:
  bool has(std::uint64_t start, std::uint64_t length) const;
  bool has_scattered(const Footprint& footprint) const;
  bool has_all(const Footprint& footprint) const;
  bool has_news(std::uint64_t start, std::uint64_t length, bool sealed);

  Serial grid_ = 0;
  std::vector<std::uint64_t> bits_;
};

}  // namespace margay::check::races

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
  [[gnu::always_inline]] bool subsume(const WorkState& grid, const Footprint& footprint) const {
    if (grid_ != grid.first) return false;
    if (footprint.pattern == exec::Pattern::kScattered) return has_scattered(footprint);
    return has(footprint.start, span_of(footprint));
  }
  // The part of a plain read that none so far subsumes. It may have no lanes. The caller must keep it.
  Footprint news_of(const WorkState& grid, const Record& stamp, Footprint footprint);
  // Returns whether the caller must keep all of a read that is not scattered. Taking these first leaves few of the
  // reads of a sliding window, each of which has something new when they are taken in order.
  bool add_if_largely_new(const WorkState& grid, const Record& stamp, const Footprint& footprint);

 private:
  static constexpr std::uint64_t kBytesPerElement = 64;

  static std::uint64_t span_of(const Footprint& regular) {
    const bool is_uniform = regular.pattern == exec::Pattern::kUniform;
    return regular.width * (is_uniform ? 1 : last_lane(regular.lanes) - first_lane(regular.lanes) + 1);
  }

  // Calls `visit(element, bits)` for the parts of a range, for as long as that returns true.
  template <class Visit>
  [[gnu::always_inline]] static bool all_parts(std::uint64_t start, std::uint64_t length, Visit visit) {
    const std::uint64_t last = start + length - 1;
    std::uint64_t bits = UINT64_MAX << (start % kBytesPerElement);
    for (std::uint64_t element = start / kBytesPerElement; element < last / kBytesPerElement; ++element) {
      if (!visit(element, std::exchange(bits, UINT64_MAX))) return false;
    }
    return visit(last / kBytesPerElement, bits & (UINT64_MAX >> (~last % kBytesPerElement)));
  }

  [[gnu::always_inline]] bool has(std::uint64_t start, std::uint64_t length) const {
    return all_parts(start, length,
                     [&](std::uint64_t element, std::uint64_t bits) { return (bits & ~bits_[element]) == 0; });
  }
  bool has_scattered(const Footprint& footprint) const;
  bool has_news(std::uint64_t start, std::uint64_t length, bool sealed);

  Serial grid_ = 0;
  std::vector<std::uint64_t> bits_;
};

}  // namespace margay::check::races

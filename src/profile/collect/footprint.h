// How one warp's addresses fall into lines, sectors and banks. The counts agree with Nsight Compute's.
#pragma once

#include <span>

#include "exec/observer.h"

namespace margay::profile {

inline constexpr unsigned kSectorBytes = 32;
inline constexpr unsigned kLineBytes = 128;

// The addresses of some lanes, counted from the start of the line that holds the first lane's.
struct WarpAddresses {
  const std::uint64_t* addresses;
  std::uint64_t origin;  // to be subtracted from each
  LaneMask lanes;
  unsigned bytes;
  bool is_shared;

  std::int64_t of(unsigned lane) const { return static_cast<std::int64_t>(addresses[lane] - origin); }
};

struct Footprint {
  struct Line {
    std::int64_t number;   // from that of the first lane
    std::uint8_t sectors;  // a bit for each
  };

  Footprint(const WarpAddresses& warp, exec::Pattern pattern);
  Footprint() = default;

  std::span<const Line> lines() const { return {list.data(), line_count}; }

  std::uint8_t line_count = 0;
  std::uint8_t sectors = 0;
  std::uint8_t transactions = 0;
  std::uint8_t addresses = 0;          // distinct ones
  std::uint8_t most_on_address = 0;    // lanes
  std::uint8_t passes = 0;             // over the banks, where lanes that use one word share a pass
  std::uint8_t conflicts = 0;          // the passes beyond those that an access of this width must take
  std::uint8_t atomic_passes = 0;      // where each lane takes its own
  std::uint8_t common_alignment = 0;   // all addresses are equal modulo this, which is at most 16
  bool conflicts_are_regular = false;  // the banks in use are about equally busy, as after a stride
  bool is_strided = false;             // in global memory, the lanes are few distinct distances apart
  PerLane<Line> list;
};

// Most instructions repeat a few patterns, wherever in memory they are.
class FootprintCache {
 public:
  // Valid until the next call.
  const Footprint& find(const WarpAddresses& warp, exec::Pattern pattern);

 private:
  static constexpr unsigned kSlotBits = 8;

  std::array<std::uint64_t, 1 << kSlotBits> hashes_ = {};
  std::array<Footprint, 1 << kSlotBits> footprints_;
};

// A global atomic takes as many passes over a sector as its busiest address has lanes. Gives one lane of each pass.
LaneMask lanes_that_open_a_pass(const exec::Access& access);

}  // namespace margay::profile

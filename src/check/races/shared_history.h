// The history of one block's shared memory. Only one worker ever touches it.
//
// Outside a cluster, __syncthreads voids all of it. Between two barriers most parts are only read, or only added to,
// and such accesses go to the backlog. To tell, the memory is divided into 64 zones.
#pragma once

#include "check/races/backlog.h"
#include "check/races/releases.h"
#include "check/races/shadow_cell.h"

namespace margay::check::races {

class SharedHistory {
 public:
  void start(std::uint32_t bytes);
  void forget();

  // True if it needs no check.
  bool defer(const Record& stamp, const Footprint& footprint);
  // After defer() has declined.
  void access(const Record& stamp, const Footprint& footprint, const Accessor& accessor);

  Releases releases;

 private:
  using Zones = std::uint64_t;

  Zones zones_of(const Footprint& footprint) const;
  ShadowCell& touch(std::uint64_t cell);

  std::unique_ptr<ShadowCell[]> cells_;
  std::unique_ptr<WordLayers> layers_;
  std::size_t cell_count_ = 0;
  std::vector<std::uint32_t> touched_cells_;
  Backlog backlog_;
  unsigned zone_shift_ = 0;
  Zones read_ = 0;
  Zones added_to_ = 0;  // by atomics whose result is not used
  Zones changed_ = 0;   // in any other way
  Zones deferred_ = 0;
  Zones declined_ = 0;  // of the access at hand
};

}  // namespace margay::check::races

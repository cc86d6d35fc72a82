#include "check/races/shared_history.h"

namespace margay::check::races {
namespace {

constexpr unsigned kZoneBits = 6;
// A phase of a tiled matrix product fits. A longer one, such as a table's look-ups, goes on in the cells.
constexpr std::size_t kMostBacklogBytes = 256 << 10;

}  // namespace

void SharedHistory::start(std::uint32_t bytes) {
  forget();
  releases.clear();
  zone_shift_ = std::max<unsigned>(std::bit_width(bytes - 1), kZoneBits) - kZoneBits;
  const std::size_t needed = (bytes + kCellBytes - 1) / kCellBytes;
  if (needed <= cell_count_) return;
  cells_ = std::make_unique<ShadowCell[]>(needed);
  layers_ = std::make_unique<WordLayers>(needed);
  cell_count_ = needed;
}

void SharedHistory::forget() {
  for (const std::uint32_t cell : touched_cells_) cells_[cell].clear();
  touched_cells_.clear();
  backlog_.clear();
  read_ = added_to_ = changed_ = deferred_ = 0;
}

SharedHistory::Zones SharedHistory::zones_of(const Footprint& footprint) const {
  std::uint64_t low = footprint.start;
  std::uint64_t high = footprint.offset_of(last_lane(footprint.lanes));
  if (footprint.pattern == exec::Pattern::kScattered && footprint.lanes == kAllLanes) {
    // Looser than the least and the greatest, but any CPU does it for several lanes at once.
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      low &= footprint.offsets[lane];
      high |= footprint.offsets[lane];
    }
  } else if (footprint.pattern == exec::Pattern::kScattered) {
    for (const unsigned lane : Lanes(footprint.lanes)) {
      low = std::min(low, footprint.offsets[lane]);
      high = std::max(high, footprint.offsets[lane]);
    }
  }
  const std::uint64_t last = std::min<std::uint64_t>((high + footprint.width - 1) >> zone_shift_, (1 << kZoneBits) - 1);
  return (Zones{2} << last) - (Zones{1} << (low >> zone_shift_));
}

bool SharedHistory::defer(const Record& stamp, const Footprint& footprint) {
  const Zones zones = zones_of(footprint);
  const Mode mode = stamp.mode;
  const bool reads = mode.is_plain_read();
  const bool adds = mode == Mode(Mode::kWrites | Mode::kAtomic, isa::Scope::kSys);
  const Zones hostile = reads ? added_to_ | changed_ : read_ | changed_;
  if (reads) {
    read_ |= zones;
  } else {
    (adds ? added_to_ : changed_) |= zones;
  }
  if ((!reads && !adds) || (zones & hostile) != 0 || backlog_.bytes() > kMostBacklogBytes) {
    declined_ = zones;
    return false;
  }
  deferred_ |= zones;
  backlog_.add(stamp, footprint);
  return true;
}

ShadowCell& SharedHistory::touch(std::uint64_t cell) {
  if (cells_[cell].empty()) touched_cells_.push_back(cell);
  return cells_[cell];
}

void SharedHistory::access(const Record& stamp, const Footprint& footprint, const Accessor& accessor) {
  if ((declined_ & deferred_) != 0) {
    deferred_ = 0;
    backlog_.drain([&](const Record& deferred, const Footprint& its_footprint) {
      split(deferred, its_footprint,
            [&](std::uint64_t cell, const Record& piece) { touch(cell).remember(piece, accessor, {*layers_, cell}); });
    });
  }
  split(stamp, footprint,
        [&](std::uint64_t cell, const Record& piece) { touch(cell).access(piece, accessor, {*layers_, cell}); });
}

}  // namespace margay::check::races

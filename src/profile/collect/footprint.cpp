#include "profile/collect/footprint.h"
#include "base/cpu_level.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

namespace margay::profile {
namespace {

constexpr unsigned kBanks = 32;
constexpr unsigned kBankBytes = 4;
constexpr unsigned kWidestBytes = 16;
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// Counts how often each of one warp's keys has come.
class KeyCounts {
 public:
  // Returns how many times the key had come before.
  unsigned add(std::uint64_t key) {
    unsigned slot = (key * kGoldenRatio) >> (64 - kSlotBits);
    while (counts_[slot] != 0 && keys_[slot] != key) slot = (slot + 1) % kSlots;
    keys_[slot] = key;
    return counts_[slot]++;
  }

 private:
  // A sparse table, since each collision is a mispredicted branch.
  static constexpr unsigned kSlotBits = 8;
  static constexpr unsigned kSlots = 1 << kSlotBits;

  std::array<std::uint8_t, kSlots> counts_ = {};
  std::array<std::uint64_t, kSlots> keys_;
};

void find_lines(const WarpAddresses& warp, Footprint& footprint) {
  KeyCounts seen;
  for (const unsigned lane : Lanes(warp.lanes)) {
    const std::int64_t number = warp.of(lane) >> std::countr_zero(kLineBytes);
    Footprint::Line* line = &footprint.list[footprint.line_count];
    if (seen.add(number) == 0) {
      *line = {number, 0};
      ++footprint.line_count;
    } else {
      do {
        --line;
      } while (line->number != number);
    }
    line->sectors |= 1U << (static_cast<std::uint64_t>(warp.of(lane)) % kLineBytes / kSectorBytes);
  }
  for (const Footprint::Line& line : footprint.lines()) {
    footprint.sectors += std::popcount(line.sectors);
    footprint.transactions += ((line.sectors & 0b0011) != 0 ? 1 : 0) + ((line.sectors & 0b1100) != 0 ? 1 : 0);
  }
}

void compare_lanes(const WarpAddresses& warp, Footprint& footprint) {
  // Rows and columns of a block, and the end of a row.
  constexpr unsigned kMostStrides = 4;
  KeyCounts addresses;
  KeyCounts strides;
  unsigned stride_count = 0;
  std::int64_t previous = warp.of(first_lane(warp.lanes));
  std::uint64_t differing_bits = kWidestBytes;
  for (const unsigned lane : Lanes(warp.lanes)) {
    const unsigned before = addresses.add(warp.of(lane));
    footprint.addresses += before == 0 ? 1 : 0;
    footprint.most_on_address = std::max<unsigned>(footprint.most_on_address, before + 1);
    if (!warp.is_shared && stride_count <= kMostStrides)
      stride_count += strides.add(warp.of(lane) - previous) == 0 ? 1 : 0;
    differing_bits |= warp.of(lane) ^ previous;
    previous = warp.of(lane);
  }
  footprint.is_strided = stride_count <= kMostStrides;
  footprint.common_alignment = 1U << std::countr_zero(differing_bits);
}

bool lanes_pair_up(const WarpAddresses& warp, unsigned distance) {
  for (const unsigned lane : Lanes(warp.lanes)) {
    if (has_lane(warp.lanes, lane ^ distance) && warp.of(lane) != warp.of(lane ^ distance)) return false;
  }
  return true;
}

// The banks give 128 bytes a pass, so a warp's 8-byte access goes in halves, and a 16-byte one in quarters. Shared
// memory serves twice as many lanes at once if neighbours read the same address.
unsigned lanes_at_once(const WarpAddresses& warp) {
  const unsigned lanes = kWarpSize * kBankBytes / std::bit_floor(std::clamp(warp.bytes, kBankBytes, kWidestBytes));
  const bool pairs = warp.is_shared && lanes < kWarpSize && (lanes_pair_up(warp, 1) || lanes_pair_up(warp, 2));
  return pairs ? 2 * lanes : lanes;
}

// A wide access is aligned, so two lanes meet in all of their banks or in none, and their first words tell which.
void find_passes(const WarpAddresses& warp, Footprint& footprint) {
  const unsigned part = lanes_at_once(warp);
  for (unsigned first = 0; first < kWarpSize; first += part) {
    const LaneMask lanes = warp.lanes & (lowest_lanes(part) << first);
    if (lanes == 0) continue;
    std::array<std::uint8_t, kBanks> words = {};
    std::array<std::uint8_t, kBanks> users = {};
    KeyCounts seen;
    for (const unsigned lane : Lanes(lanes)) {
      const std::uint64_t word = static_cast<std::uint64_t>(warp.of(lane)) / kBankBytes;
      words[word % kBanks] += seen.add(word) == 0 ? 1 : 0;
      ++users[word % kBanks];
    }
    const unsigned passes = *std::ranges::max_element(words);
    const auto banks = static_cast<unsigned>(kBanks - std::ranges::count(words, 0));
    footprint.passes += passes;
    footprint.conflicts += passes - 1;
    footprint.atomic_passes += *std::ranges::max_element(users);
    // Random addresses load the busiest bank about twice as much as the average one in use.
    if (passes > 1 && 4 * std::reduce(words.begin(), words.end(), 0U) > 3 * passes * banks)
      footprint.conflicts_are_regular = true;
  }
}

constexpr PerLane<std::uint32_t> kLaneFactors = [] {
  PerLane<std::uint32_t> factors = {};
  std::uint64_t state = kGoldenRatio;
  for (std::uint32_t& factor : factors) {
    state = (state ^ (state >> 29)) * kGoldenRatio;
    factor = static_cast<std::uint32_t>(state >> 32) | 1;
  }
  return factors;
}();

std::uint64_t hash_lane(const WarpAddresses& warp, unsigned lane) {
  return std::uint64_t{static_cast<std::uint32_t>(warp.of(lane))} * kLaneFactors[lane];
}

std::uint64_t hash_lanes(const WarpAddresses& warp) {
  std::uint64_t sum = 0;
  for (std::uint64_t lane = 0; lane < kWarpSize; ++lane)
    sum += hash_lane(warp, lane) & (0 - ((std::uint64_t{warp.lanes} >> lane) & 1));
  return sum;
}

// Two patterns get the same hash about once in 2^32, so the cache compares nothing else.
std::uint64_t hash_of(const WarpAddresses& warp, exec::Pattern pattern) {
  static const auto kHashLanes = ForCpu<hash_lanes>::best();
  const std::uint64_t sum =
      pattern == exec::Pattern::kScattered ? kHashLanes(warp) : hash_lane(warp, first_lane(warp.lanes));
  const std::uint64_t form = (warp.bytes << 3) | (static_cast<unsigned>(pattern) << 1) | (warp.is_shared ? 1 : 0);
  return ((sum * kGoldenRatio) + ((form << kWarpSize) | warp.lanes)) * kGoldenRatio;
}

}  // namespace

Footprint::Footprint(const WarpAddresses& warp) {
  if (!warp.is_shared) find_lines(warp, *this);
  compare_lanes(warp, *this);
  find_passes(warp, *this);
}

const Footprint& FootprintCache::find(const WarpAddresses& warp, exec::Pattern pattern) {
  const std::uint64_t hash = hash_of(warp, pattern);
  const std::size_t slot = hash >> (64 - kSlotBits);
  if (std::exchange(hashes_[slot], hash) != hash) std::construct_at(&footprints_[slot], warp);
  return footprints_[slot];
}

LaneMask lanes_that_open_a_pass(const exec::Access& access) {
  LaneMask openers = 0;
  KeyCounts addresses;
  KeyCounts passes;
  for (const unsigned lane : Lanes(access.lanes)) {
    const std::uint64_t pass = addresses.add(access.offsets[lane]);
    if (passes.add((access.offsets[lane] / kSectorBytes * kWarpSize) + pass) == 0) openers |= lane_bit(lane);
  }
  return openers;
}

}  // namespace margay::profile

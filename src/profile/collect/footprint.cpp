#include "profile/collect/footprint.h"
#include "base/cpu_level.h"

#include <algorithm>
#include <memory>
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

// The lines that a warp touches, numbered as they come.
struct Lines {
  unsigned count = 0;
  PerLane<std::int64_t> numbers;
  PerLane<std::uint8_t> of_lane;
};

[[gnu::always_inline]] inline void find_lines(const WarpAddresses& warp, Lines& lines) {
  // One more than a line's index. It is sparse, since each collision is a mispredicted branch.
  std::array<std::uint8_t, 256> table = {};
  for (const unsigned lane : Lanes(warp.lanes)) {
    const std::int64_t number = warp.of(lane) >> std::countr_zero(kLineBytes);
    auto slot = static_cast<std::uint8_t>((number * kGoldenRatio) >> 56);
    while (table[slot] != 0 && lines.numbers[table[slot] - 1] != number) ++slot;
    lines.numbers[lines.count] = number;
    const bool is_new = table[slot] == 0;
    lines.count += is_new ? 1 : 0;
    table[slot] = is_new ? lines.count : table[slot];
    lines.of_lane[lane] = table[slot] - 1;
  }
}

unsigned place_in_line(const WarpAddresses& warp, unsigned lane) {
  return static_cast<std::uint64_t>(warp.of(lane)) % kLineBytes;
}

[[gnu::always_inline]] inline void find_sectors(const WarpAddresses& warp, const Lines& lines, Footprint& footprint) {
  PerLane<std::uint8_t> sectors = {};
  for (const unsigned lane : Lanes(warp.lanes))
    sectors[lines.of_lane[lane]] |= 1U << (place_in_line(warp, lane) / kSectorBytes);
  unsigned all = 0;
  unsigned transactions = 0;
  for (unsigned line = 0; line < lines.count; ++line) {
    footprint.list[line] = {lines.numbers[line], sectors[line]};
    all += std::popcount(sectors[line]);
    transactions += std::popcount((sectors[line] | (sectors[line] >> 1)) & 0b0101U);
  }
  footprint.line_count = lines.count;
  footprint.sectors = all;
  footprint.transactions = transactions;
}

[[gnu::always_inline]] inline void count_addresses(const WarpAddresses& warp, const Lines& lines,
                                                   Footprint& footprint) {
  footprint.addresses = lines.count;
  footprint.most_on_address = 1;
  if (lines.count == lane_count(warp.lanes)) return;
  std::array<std::array<std::uint8_t, kLineBytes>, kWarpSize> users;
  std::fill_n(users.begin(), lines.count, std::array<std::uint8_t, kLineBytes>{});
  unsigned addresses = 0;
  unsigned most = 0;
  for (const unsigned lane : Lanes(warp.lanes)) {
    const unsigned so_far = ++users[lines.of_lane[lane]][place_in_line(warp, lane)];
    addresses += so_far == 1 ? 1 : 0;
    most = std::max(most, so_far);
  }
  footprint.addresses = addresses;
  footprint.most_on_address = most;
}

[[gnu::always_inline]] inline bool has_few_strides(const WarpAddresses& warp) {
  // Rows and columns of a block, and the end of a row. The first lane's stride counts as 0.
  std::array<std::int64_t, 4> strides = {};
  unsigned count = 1;
  std::int64_t previous = warp.of(first_lane(warp.lanes));
  for (const unsigned lane : Lanes(warp.lanes)) {
    const std::int64_t stride = warp.of(lane) - std::exchange(previous, warp.of(lane));
    if (std::ranges::count(strides, stride) != 0) continue;
    if (count == strides.size()) return false;
    strides[count++] = stride;
  }
  return true;
}

[[gnu::always_inline]] inline unsigned common_alignment_of(const WarpAddresses& warp) {
  const std::uint64_t first = warp.addresses[first_lane(warp.lanes)];
  std::uint64_t differing_bits = kWidestBytes;
  for (std::uint64_t lane = 0; lane < kWarpSize; ++lane)
    differing_bits |= (warp.addresses[lane] - first) & (0 - ((std::uint64_t{warp.lanes} >> lane) & 1));
  return 1U << std::countr_zero(differing_bits);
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
[[gnu::always_inline]] inline void find_passes(const WarpAddresses& warp, const Lines& lines, Footprint& footprint) {
  const unsigned part = lanes_at_once(warp);
  for (unsigned first = 0; first < kWarpSize; first += part) {
    const LaneMask lanes = warp.lanes & (lowest_lanes(part) << first);
    if (lanes == 0) continue;
    std::array<std::uint32_t, kBanks> lines_in = {};  // a line has one word in each bank
    std::array<std::uint32_t, kBanks> users = {};
    for (const unsigned lane : Lanes(lanes)) {
      const unsigned bank = place_in_line(warp, lane) / kBankBytes;
      lines_in[bank] |= lane_bit(lines.of_lane[lane]);
      ++users[bank];
    }
    unsigned passes = 0;
    unsigned words = 0;
    unsigned banks = 0;
    unsigned most_users = 0;
    for (unsigned bank = 0; bank < kBanks; ++bank) {
      passes = std::max(passes, lane_count(lines_in[bank]));
      words += lane_count(lines_in[bank]);
      banks += users[bank] != 0 ? 1 : 0;
      most_users = std::max(most_users, users[bank]);
    }
    footprint.passes += passes;
    footprint.conflicts += passes - 1;
    footprint.atomic_passes += most_users;
    // Random addresses load the busiest bank about twice as much as the average one in use.
    if (passes > 1 && 4 * words > 3 * passes * banks) footprint.conflicts_are_regular = true;
  }
}

void measure(const WarpAddresses& warp, Footprint& footprint) {
  Lines lines;
  find_lines(warp, lines);
  if (!warp.is_shared) find_sectors(warp, lines, footprint);
  count_addresses(warp, lines, footprint);
  footprint.is_strided = warp.is_shared || has_few_strides(warp);
  footprint.common_alignment = common_alignment_of(warp);
  find_passes(warp, lines, footprint);
}

// The same where all lanes have one address.
void measure_uniform(const WarpAddresses& warp, Footprint& footprint) {
  if (!warp.is_shared) {
    footprint.list[0] = {0,
                         static_cast<std::uint8_t>(1U << (place_in_line(warp, first_lane(warp.lanes)) / kSectorBytes))};
    footprint.line_count = footprint.sectors = footprint.transactions = 1;
  }
  footprint.addresses = 1;
  footprint.most_on_address = footprint.atomic_passes = lane_count(warp.lanes);
  footprint.is_strided = true;
  footprint.common_alignment = kWidestBytes;
  const unsigned part = lanes_at_once(warp);
  for (unsigned first = 0; first < kWarpSize; first += part)
    footprint.passes += (warp.lanes & (lowest_lanes(part) << first)) != 0 ? 1 : 0;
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

Footprint::Footprint(const WarpAddresses& warp, exec::Pattern pattern) {
  static const auto kMeasure = ForCpu<measure>::best();
  (pattern == exec::Pattern::kUniform ? measure_uniform : kMeasure)(warp, *this);
}

const Footprint& FootprintCache::find(const WarpAddresses& warp, exec::Pattern pattern) {
  const std::uint64_t hash = hash_of(warp, pattern);
  const std::size_t slot = hash >> (64 - kSlotBits);
  if (std::exchange(hashes_[slot], hash) != hash) std::construct_at(&footprints_[slot], warp, pattern);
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

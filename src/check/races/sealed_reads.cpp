#include "check/races/sealed_reads.h"

namespace margay::check::races {
namespace {

constexpr std::uint64_t kBytesPerElement = 64;

// Of the element in which the range begins.
std::uint64_t wanted_bits(std::uint64_t start, std::uint64_t end) {
  const std::uint64_t count = std::min(end - start, kBytesPerElement - (start % kBytesPerElement));
  return (UINT64_MAX >> (kBytesPerElement - count)) << (start % kBytesPerElement);
}

}  // namespace

void SealedReads::follow(const WorkState& grid, std::uint64_t allocation_bytes) {
  const bool same = std::exchange(grid_, grid.first) == grid.first && !bits_.empty();
  if (!same) bits_.assign((allocation_bytes / kBytesPerElement) + 1, 0);
}

bool SealedReads::has_all(const Footprint& footprint) const {
  const auto has = [this](std::uint64_t start, std::uint64_t length) {
    for (const std::uint64_t end = start + length; start < end; start = round_up(start + 1, kBytesPerElement)) {
      if ((wanted_bits(start, end) & ~bits_[start / kBytesPerElement]) != 0) return false;
    }
    return true;
  };
  if (footprint.pattern != exec::Pattern::kScattered)
    return has(footprint.start, footprint.offset_of(last_lane(footprint.lanes)) + footprint.width - footprint.start);
  for (const unsigned lane : Lanes(footprint.lanes)) {
    if (!has(footprint.offsets[lane], footprint.width)) return false;
  }
  return true;
}

bool SealedReads::has_news(std::uint64_t start, std::uint64_t length, bool sealed) {
  std::uint64_t news = 0;
  for (const std::uint64_t end = start + length; start < end; start = round_up(start + 1, kBytesPerElement)) {
    std::uint64_t& bits = bits_[start / kBytesPerElement];
    const std::uint64_t missing = wanted_bits(start, end) & ~bits;
    if (missing != 0 && sealed) bits |= missing;
    news |= missing;
  }
  return news != 0;
}

Footprint SealedReads::news_of(const WorkState& grid, const Record& stamp, Footprint footprint) {
  if (!grid.owns(stamp.block)) return footprint;
  const bool sealed = grid.is_sealed(stamp.block);
  if (footprint.pattern == exec::Pattern::kScattered) {
    for (const unsigned lane : Lanes(footprint.lanes)) {
      if (!has_news(footprint.offsets[lane], footprint.width, sealed)) footprint.lanes &= ~lane_bit(lane);
    }
    if (footprint.lanes != 0) footprint.start = footprint.offsets[first_lane(footprint.lanes)];
    return footprint;
  }
  const unsigned count = footprint.pattern == exec::Pattern::kUniform ? 1 : lane_count(footprint.lanes);
  bool news = false;
  if (count == 1 || count == last_lane(footprint.lanes) - first_lane(footprint.lanes) + 1) {
    news = has_news(footprint.start, count * footprint.width, sealed);
  } else {
    for (const unsigned lane : Lanes(footprint.lanes))
      news = has_news(footprint.offset_of(lane), footprint.width, sealed) || news;
  }
  if (!news) footprint.lanes = 0;
  return footprint;
}

}  // namespace margay::check::races

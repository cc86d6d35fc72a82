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
  if (std::exchange(grid_, grid.first) != grid.first) bits_.assign((allocation_bytes / kBytesPerElement) + 1, 0);
}

bool SealedReads::has(std::uint64_t start, std::uint64_t length) const {
  for (const std::uint64_t end = start + length; start < end; start = (start | (kBytesPerElement - 1)) + 1) {
    if ((wanted_bits(start, end) & ~bits_[start / kBytesPerElement]) != 0) return false;
  }
  return true;
}

[[gnu::noinline]] bool SealedReads::has_scattered(const Footprint& footprint) const {
  bool all = true;
  exec::for_each_run(footprint.lanes, footprint.adjoining, [&](unsigned lane, unsigned count) {
    all = all && has(footprint.offsets[lane], count * footprint.width);
  });
  return all;
}

bool SealedReads::has_all(const Footprint& footprint) const {
  if (footprint.pattern == exec::Pattern::kScattered) return has_scattered(footprint);
  return has(footprint.start, footprint.offset_of(last_lane(footprint.lanes)) + footprint.width - footprint.start);
}

bool SealedReads::has_news(std::uint64_t start, std::uint64_t length, bool sealed) {
  std::uint64_t news = 0;
  for (const std::uint64_t end = start + length; start < end; start = (start | (kBytesPerElement - 1)) + 1) {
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
  bool news = false;
  if (footprint.pattern == exec::Pattern::kUniform) {
    news = has_news(footprint.start, footprint.width, sealed);
  } else {
    exec::for_each_run(footprint.lanes, kAllLanes, [&](unsigned lane, unsigned count) {
      news = has_news(footprint.offset_of(lane), count * footprint.width, sealed) || news;
    });
  }
  if (!news) footprint.lanes = 0;
  return footprint;
}

}  // namespace margay::check::races

// Records of one word each, for cells whose words belong to many threads, as after scattered accesses or when each
// thread has a chunk of its own. They lie in flat arrays beside the cells, so an access finds those that concern it
// without a search, and adding one allocates nothing.
//
// A word may have a record in each of a few layers: for different bytes of it, or for different modes.
#pragma once

#include <array>

#include "base/lazy.h"
#include "check/races/record.h"
#include "check/races/sparse_array.h"

namespace margay::check::races {

// A Record of one lane and one word, with narrower fields. What does not fit them stays a Record.
struct WordRecord {
  static constexpr unsigned kBlockBits = 20;
  static constexpr unsigned kEpochBits = 10;
  static constexpr unsigned kShortSiteBits = 14;

  // The part of a serial that is left out. A cell keeps it for all its words.
  static constexpr Serial era_of(Serial block) { return block >> kBlockBits << kBlockBits; }

  // Whether the fields fit, and each word has one lane.
  static bool can_stand_for(const Record& record) {
    if (record.epoch >> kEpochBits != 0 || record.site >> kShortSiteBits != 0) return false;
    return record.stride == 0 ? std::has_single_bit(record.lanes) : record.stride % kWordBytes == 0;
  }

  [[gnu::always_inline]] static WordRecord of(const Record& record, unsigned word) {
    return {.block = record.block - era_of(record.block),
            .warp = record.warp,
            .lane = first_lane(record.lanes_at((word * kWordBytes) + first_lane(record.pattern))),
            .pattern = record.pattern,
            .mode_bits = std::bit_cast<std::uint8_t>(record.mode),
            .epoch = record.epoch,
            .site = record.site};
  }

  // For `words`, all of which have this record.
  Record expand(Serial era, WordMask words) const {
    return {.block = era + block,
            .warp = warp,
            .first = (first_lane(words) * kWordBytes) + first_lane(pattern),
            .stride = 0,
            .pattern = pattern,
            .words = words,
            .lanes = lane_bit(lane),
            .epoch = static_cast<Epoch>(epoch),
            .site = static_cast<std::uint32_t>(site),
            .mode = mode()};
  }

  bool empty() const { return pattern == 0; }
  Mode mode() const { return std::bit_cast<Mode>(static_cast<std::uint8_t>(mode_bits)); }
  bool is_by_thread_of(WordRecord other) const {
    return block == other.block && warp == other.warp && lane == other.lane;
  }
  bool operator==(const WordRecord& other) const {
    return std::bit_cast<std::uint64_t>(*this) == std::bit_cast<std::uint64_t>(other);
  }

  std::uint64_t block : kBlockBits;
  std::uint64_t warp : 5;
  std::uint64_t lane : 5;
  std::uint64_t pattern : 4;
  std::uint64_t mode_bits : 6;
  std::uint64_t epoch : kEpochBits;
  std::uint64_t site : kShortSiteBits;
};

// The layers of all the cells of one allocation, or of one block's shared memory. A cell's lock guards its rows.
class WordLayers {
 public:
  // One for each byte of a word.
  static constexpr unsigned kCount = kWordBytes;
  using Row = std::array<WordRecord, kCellBytes / kWordBytes>;

  explicit WordLayers(std::uint64_t cells) : cells_(cells) {}

  Row& row(unsigned layer, std::uint64_t cell) const {
    return layers_[layer].get([&] { return std::make_unique<SparseArray<Row>>(cells_, Pages::kSmall); })[cell];
  }

 private:
  std::uint64_t cells_;
  std::array<Lazy<SparseArray<Row>>, kCount> layers_;
};

}  // namespace margay::check::races

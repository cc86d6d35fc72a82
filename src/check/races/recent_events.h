// What a block has lately done that orders nothing, but bears on how a race is judged.
#pragma once

#include <array>
#include <bitset>

#include "check/races/keys.h"
#include "check/races/sites.h"

namespace margay::check::races {

// The words that some accesses have touched. Two words may be taken for one, which can only make a race a note.
class WordSet {
 public:
  void add(const exec::Access& access) {
    const bool is_uniform = access.pattern == exec::Pattern::kUniform;
    for (const unsigned lane : Lanes(is_uniform ? lane_bit(first_lane(access.lanes)) : access.lanes))
      words_[slot_of(access.base + access.offsets[lane])] = true;
    empty_ = false;
  }
  bool has(const std::byte* word) const { return words_.test(slot_of(word)); }
  void clear() {
    if (!std::exchange(empty_, true)) words_.reset();
  }

 private:
  // A prime, so that the first words of aligned buffers differ.
  static constexpr std::size_t kSlots = 4093;

  static std::size_t slot_of(const std::byte* word) {
    return Address::of(word).value() / sizeof(std::uint32_t) % kSlots;
  }

  std::bitset<kSlots> words_;
  bool empty_ = true;
};

// A warp's latest shuffles, votes and other collectives that do not order memory.
class RecentCollectives {
 public:
  struct Meeting {
    const AccessSite* site = nullptr;
    Serial block = 0;
    Epoch epoch = 0;  // greater than that of any access before it
    LaneMask lanes = 0;
  };

  void add(const Meeting& meeting) { meetings_[next_++ % meetings_.size()] = meeting; }

  // The lanes that have since met in one that takes the value of this load.
  LaneMask lanes_that_awaited(const AccessSite& load, Serial block, Epoch epoch) const {
    LaneMask lanes = 0;
    for (const Meeting& meeting : meetings_) {
      if (meeting.block == block && meeting.epoch > epoch && load.feeds(*meeting.site)) lanes |= meeting.lanes;
    }
    return lanes;
  }

 private:
  // A dozen reductions over a warp.
  static constexpr std::size_t kKept = 64;

  std::array<Meeting, kKept> meetings_;
  unsigned next_ = 0;
};

}  // namespace margay::check::races

// What is remembered of an access: the part of one warp instruction that falls in one 128-byte cell, for lanes that lie
// a constant stride apart. A coalesced access is therefore one record, and a scattered one is one for each lane.
#pragma once

#include <bit>
#include <cstdint>

#include "check/races/keys.h"
#include "isa/form.h"

namespace margay::check::races {

inline constexpr unsigned kCellBytes = 128;
inline constexpr unsigned kWordBytes = 4;
inline constexpr unsigned kWholeWord = 0xf;
inline constexpr unsigned kSiteBits = 24;

// A bit for each word of a cell.
using WordMask = std::uint32_t;
// Four WordMasks, one for each position of a byte in its word.
using ByteSet = unsigned __int128;

// How an access was made.
class Mode {
 public:
  enum Flag : std::uint8_t {
    kWrites = 1 << 2,
    kAtomic = 1 << 3,  // or any other access with a memory order
    kVolatile = 1 << 4,
    kObserves = 1 << 5,  // a read-modify-write whose result is used
  };

  // Of a weak access, which has no scope.
  enum class Path : std::uint8_t {
    kOrdinary,
    kWholeWarp,    // the warp moves a matrix, and which lane has which bytes is our own choice
    kNonCoherent,  // ld.global.nc
  };

  constexpr Mode() = default;
  constexpr explicit Mode(unsigned flags, isa::Scope scope = isa::Scope::kCta)
      : bits_(flags | static_cast<unsigned>(scope)) {}
  constexpr Mode(unsigned flags, Path path) : bits_(flags | static_cast<unsigned>(path)) {}

  constexpr bool has(Flag flag) const { return (bits_ & flag) != 0; }
  constexpr bool writes() const { return has(kWrites); }
  constexpr bool strong() const { return (bits_ & (kAtomic | kVolatile)) != 0; }
  constexpr bool is_plain_read() const { return !writes() && !strong(); }
  constexpr bool is_plain_write() const { return writes() && !strong(); }
  constexpr bool is_strong_read() const { return !writes() && strong(); }
  constexpr isa::Scope scope() const { return static_cast<isa::Scope>(bits_ & kScopeBits); }
  constexpr Path path() const { return strong() ? Path::kOrdinary : static_cast<Path>(bits_ & kScopeBits); }
  constexpr bool is_whole_warp() const { return path() == Path::kWholeWarp; }
  constexpr bool is_non_coherent() const { return path() == Path::kNonCoherent; }
  constexpr bool narrow() const { return strong() && scope() < isa::Scope::kGpu; }
  constexpr Mode without(Flag flag) const { return Mode(bits_ & ~flag); }
  constexpr bool operator==(const Mode&) const = default;

 private:
  static constexpr unsigned kScopeBits = 3;

  std::uint8_t bits_ = 0;
};

// Whether two accesses to the same byte need a closer look when nothing orders them.
constexpr bool may_conflict(Mode a, Mode b, bool same_block) {
  if (!a.writes() && !b.writes()) return false;
  if (!a.strong() || !b.strong()) return true;
  const auto is_volatile_write = [](Mode mode) { return mode.has(Mode::kVolatile) && mode.writes(); };
  if (is_volatile_write(a) && (b.writes() || b.has(Mode::kVolatile))) return true;
  if (is_volatile_write(b) && (a.writes() || a.has(Mode::kVolatile))) return true;
  return !same_block && (a.narrow() || b.narrow());
}

struct Record {
  Serial block : kSerialBits;
  std::uint64_t warp : 5;
  std::uint64_t first : 7;    // where in the cell the first of `lanes` begins
  std::uint64_t stride : 7;   // from one lane to the next; 0 if all touch the same bytes
  std::uint64_t pattern : 4;  // the bytes of each of `words`
  WordMask words;             // less those that a later access has superseded
  LaneMask lanes;
  Epoch epoch;
  std::uint32_t site : kSiteBits;
  Mode mode;

  ByteSet bytes() const {
    ByteSet set = 0;
    for (const unsigned position : Lanes(pattern)) set |= ByteSet{words} << (position * kWarpSize);
    return set;
  }
  bool overlaps(const Record& other) const { return (words & other.words) != 0 && (pattern & other.pattern) != 0; }
  bool covers(const Record& other) const { return (other.words & ~words) == 0 && (other.pattern & ~pattern) == 0; }

  // Takes in the other, if one record can stand for both: a thread that walks along an array then leaves few.
  bool absorb(const Record& other) {
    const bool alike = stride == 0 && other.stride == 0 && lanes == other.lanes && site == other.site &&
                       epoch == other.epoch && block == other.block && warp == other.warp && mode == other.mode;
    if (!alike || pattern != other.pattern) return false;
    words |= other.words;
    return true;
  }

  // The lanes that touched `byte`, which is one of bytes().
  LaneMask lanes_at(unsigned byte) const {
    return stride == 0 ? lanes : lane_bit(first_lane(lanes) + ((byte - first) / stride));
  }
  // Whether `lane` alone touched the bytes that `other` touches too. The stride is not 0.
  bool has_only(LaneMask lane, const Record& other) const {
    if (!overlaps(other)) return false;
    const auto lane_at = [&](auto end) {
      return lanes_at((end(words & other.words) * kWordBytes) + end(pattern & other.pattern));
    };
    return lane_at(first_lane) == lane && lane_at(last_lane) == lane;
  }

  // Whether each byte that both touch is touched by the same lane number in both.
  bool has_lanes_of(const Record& other) const {
    if (stride == 0 && other.stride != 0) return other.has_only(lanes, *this);
    if (stride != other.stride) return false;
    if (stride == 0) return lanes == other.lanes && std::has_single_bit(lanes);
    return first + (first_lane(other.lanes) * stride) == other.first + (first_lane(lanes) * stride);
  }
};
static_assert(sizeof(Record) == 24);

}  // namespace margay::check::races

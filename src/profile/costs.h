// What grids cost on the device: how long they take, which units they keep busy, and what each remedy would leave.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace margay::profile {

// A value for each enumerator of `Key`, whose last is kCount.
template <class Key, class Value = double>
struct Table {
  static constexpr std::size_t kSize = static_cast<std::size_t>(Key::kCount);

  std::array<Value, kSize> values = {};

  static constexpr std::array<Key, kSize> keys() {
    std::array<Key, kSize> all = {};
    for (std::size_t index = 0; index < kSize; ++index) all[index] = static_cast<Key>(index);
    return all;
  }

  constexpr Value& operator[](Key key) { return values[static_cast<std::size_t>(key)]; }
  constexpr const Value& operator[](Key key) const { return values[static_cast<std::size_t>(key)]; }

  Table& operator+=(const Table& other) {
    for (std::size_t index = 0; index < kSize; ++index) values[index] += other.values[index];
    return *this;
  }
  void add(const Table& other, double times) {
    for (std::size_t index = 0; index < kSize; ++index) values[index] += other.values[index] * times;
  }
};

// What can hold a kernel back. All but the last two are units of the device.
enum class Bound : std::uint8_t {
  kIssue,
  kFp64,
  kSpecial,
  kTensor,
  kL1,
  kShared,
  kL2,
  kDram,
  kAtomics,
  kLatency,
  kLaunch,
  kCount,
};
using PerBound = Table<Bound>;
inline constexpr Table<Bound, std::string_view> kBoundNames = {
    {"issue", "fp64", "special", "tensor", "l1", "shared", "l2", "dram", "atomics", "latency", "launch"}};

constexpr bool is_unit(Bound bound) {
  return bound < Bound::kLatency;
}

// The changes to a kernel's own code, or to the shape of its launch, that the model can try.
enum class Remedy : std::uint8_t {
  kCoalesce,
  kPadShared,
  kReduceDivergence,
  kPrivatizeAtomics,
  kAvoidLocalMemory,
  kUseSinglePrecision,
  kRaiseOccupancy,
  kAddBlocks,
  kCount,
};
using PerRemedy = Table<Remedy>;
inline constexpr Table<Remedy, std::string_view> kRemedyNames = {
    {"coalesce", "pad-shared", "reduce-divergence", "privatize-atomics", "avoid-local-memory", "use-single-precision",
     "raise-occupancy", "add-blocks"}};

constexpr bool changes_launch(Remedy remedy) {
  return remedy >= Remedy::kRaiseOccupancy;
}

// Which of a card's peak rates an operation counts against.
enum class Precision : std::uint8_t { kSingle, kDouble, kTensor, kCount };
using Flops = Table<Precision>;

// As in Node.
struct Duration {
  double latency_us = 0;
  double busy_us = 0;

  double longer_us() const { return std::max(latency_us, busy_us); }

  Duration& operator+=(const Duration& more) {
    latency_us += more.latency_us;
    busy_us += more.busy_us;
    return *this;
  }
};

// Sums over grids, each as if it had the device to itself. None counts the cost of launching.
struct GridCosts {
  double running_us = 0;
  Duration as_written;
  // For kAddBlocks, with the same threads in smaller blocks.
  Table<Remedy, Duration> after;
  // How long each unit is busy, if the work is spread over the whole device; and how long warps wait.
  PerBound bound_us;
  double l2_bytes = 0;
  double dram_bytes = 0;

  GridCosts& operator+=(const GridCosts& more) {
    running_us += more.running_us;
    as_written += more.as_written;
    after += more.after;
    bound_us += more.bound_us;
    l2_bytes += more.l2_bytes;
    dram_bytes += more.dram_bytes;
    return *this;
  }
};

// What keeps more blocks off a multiprocessor.
enum class Limit : std::uint8_t { kWarps, kBlocks, kRegisters, kSharedMemory, kBarriers, kCount };
inline constexpr Table<Limit, std::string_view> kLimitNames = {
    {"warps", "blocks", "registers", "shared-memory", "barriers"}};

// How one launch fills the device.
struct Occupancy {
  double possible = 0;  // the share of a multiprocessor's warps that it can use
  Limit limit = Limit::kWarps;
  std::uint64_t blocks = 0;
  std::uint64_t resident_blocks = 0;  // that the whole device could hold
  std::uint64_t threads = 0;          // of a block
  std::uint64_t registers = 0;        // of a thread
  std::uint64_t shared_bytes = 0;     // of a block

  double waves() const {
    return resident_blocks == 0 ? 0 : static_cast<double>(blocks) / static_cast<double>(resident_blocks);
  }
};

}  // namespace margay::profile

// The work that a block or a grid asks of each part of the device, and how long that takes.
#pragma once

#include <array>
#include <memory>

#include "card/launch_rules.h"
#include "profile/run.h"

namespace margay::profile {

struct Load {
  // Atomics on one run of this many bytes queue at one slice of L2.
  static constexpr unsigned kSliceBytes = 512;
  static constexpr unsigned kSlices = 64;

  std::uint64_t instructions = 0;
  std::uint64_t working_threads = 0;
  double serial_cycles = 0;

  // Of a multiprocessor.
  double issue_slots = 0;
  double slow_slots = 0;
  double l1_cycles = 0;
  // Of the device.
  double l2_transactions = 0;
  double dram_transactions = 0;
  double heap_calls = 0;
  std::unique_ptr<std::array<double, kSlices>> atomic_cycles;  // null without global atomics

  void add_atomic(std::uint64_t address, double cycles) {
    if (!atomic_cycles) atomic_cycles = std::make_unique<std::array<double, kSlices>>();
    (*atomic_cycles)[address / kSliceBytes % kSlices] += cycles;
  }
};

class GridLoad {
 public:
  // `cycles` is how long the block's slowest warp would take with the multiprocessor to itself.
  void add_block(Load block, double cycles, const card::Card& card);

  std::uint64_t blocks() const { return blocks_; }

  // Fills in the node's counts and estimates.
  void estimate(Node& node, const card::Card& card, const card::KernelNeeds& needs,
                const card::LaunchShape& shape) const;

 private:
  Load total_;
  std::uint64_t blocks_ = 0;
  double block_cycles_ = 0;
  double slowest_cycles_ = 0;
};

double dram_bytes_per_us(const card::Card& card);

}  // namespace margay::profile

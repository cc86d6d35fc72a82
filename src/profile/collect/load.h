// The work that a block or a grid asks of each part of the device.
#pragma once

#include <array>
#include <bitset>
#include <map>
#include <memory>

#include "profile/collect/caches.h"
#include "profile/collect/code_costs.h"

namespace margay::profile {

// Measured on an H100: L2 takes writes and atomics at half the rate of reads.
inline constexpr double kWriteCost = 2;

struct GlobalAtomics {
  // Those on one run of this many bytes queue at one slice of L2.
  static constexpr unsigned kSliceBytes = 512;
  static constexpr unsigned kSlices = 64;
  // 256 KiB, more than shared memory could hold a copy of.
  static constexpr unsigned kSectorsTold = 8192;

  std::array<double, kSlices> queue_cycles = {};
  std::bitset<kSectorsTold> sectors;
  double passes = 0;
  double requests = 0;
  bool exchanges = false;  // as a lock does, which cannot be made private

  void add_pass(std::uint64_t address, double cycles);
  GlobalAtomics& operator+=(const GlobalAtomics& more);
};

struct Load {
  std::uint64_t instructions = 0;
  std::int64_t working_threads = 0;
  double serial_cycles = 0;
  double heap_calls = 0;

  Demand demand;
  Table<Remedy, Demand> excess;  // the part of that which each remedy would remove
  double l2_bytes = 0;
  double l2_transactions = 0;  // with writes counted once
  double uncoalesced_l2_bytes = 0;

  // Of local memory, as if it all stayed in L1.
  double local_reads = 0;  // transactions
  double local_writes = 0;
  std::uint64_t local_bytes = 0;  // that a thread uses

  std::unique_ptr<GlobalAtomics> atomics;  // null without any

  void take(Load&& more);
};

struct GridLoad {
  // `cycles` is how long the block's slowest warp would take with the multiprocessor to itself, and `longest_thread`
  // how long if it did not wait for its other lanes.
  void add_block(Load&& block, const Cycles& cycles, double longest_thread, const card::Card& card);
  // Takes the transactions of a block that L2Cache follows.
  void pass_l2(std::uint64_t rank, std::vector<L2Transaction>& sampled, L2Cache& l2);
  // After the last block, since some may never have run.
  void drain(L2Cache& l2);

  Load total;
  std::uint64_t blocks = 0;
  Cycles block_cycles;  // summed
  Cycles slowest_block;
  // The most cycles for which one block keeps its multiprocessor's units busy.
  double heaviest_block = 0;
  DramTraffic dram;

 private:
  std::uint64_t next_rank_ = 0;
  std::map<std::uint64_t, std::vector<L2Transaction>> early_;  // by rank
};

// The tightest bound decides, but bounds that are nearly as tight never overlap with it perfectly.
double combined(std::initializer_list<double> bounds);

// For how many cycles the work keeps each unit of a multiprocessor busy; under kL2, its link to L2.
PerBound unit_cycles(const Demand& demand, const card::Card& card);
double multiprocessor_cycles(const Demand& demand, const card::Card& card);

}  // namespace margay::profile

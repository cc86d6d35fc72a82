// What one block's accesses ask of the banks, the caches and the queues of atomics, and how much of that is needless.
#pragma once

#include "exec/block.h"
#include "profile/collect/footprint.h"
#include "profile/collect/ledger.h"
#include "profile/collect/load.h"

namespace margay::profile {

struct WorkerCaches {
  L1Cache l1;
  FootprintCache footprints;
};

// Until a value arrives.
struct Latency {
  double cycles = 0;
  double from_dram = cycles;  // if it is not in L2
  bool is_certain = false;    // the warp waits, whatever it does with the value
};

class AccessMeter {
 public:
  void start(const exec::Block& block, Load& load, L2Cache& l2);
  void use(WorkerCaches& caches) { caches_ = &caches; }

  // `running` are the lanes at the instruction, whatever its guard.
  Latency count(const exec::Access& access, LaneMask running, const Step& step, Tally& tally);
  // Completes the load, and gives the time that the block has spent waiting for asynchronous copies.
  Cycles finish(GridLoad& grid);

 private:
  struct Traffic {
    double demand = 0;  // of L2
    double bytes = 0;
  };

  const Footprint& footprint_of(const exec::Access& access, std::uint64_t start, unsigned bytes) const;
  void charge(Tally& tally, Bound unit, double amount);
  void charge_excess(Tally& tally, Remedy remedy, Bound unit, double amount);

  void count_shared(const exec::Access& access, const Step& step, Tally& tally);
  void count_shared_atomic(const exec::Access& access, const Footprint& footprint, Tally& tally);
  void count_local(const exec::Access& access, Tally& tally);
  void count_constant(const exec::Access& access, Tally& tally);
  void count_bulk(const exec::Access& access, Tally& tally);
  Latency count_global(const exec::Access& access, const Step& step, Tally& tally);
  Latency count_grid_barrier(const exec::Access& access, Tally& tally) const;

  double l1_passes(const exec::Access& access, const Footprint& footprint) const;
  Traffic pass_caches(const exec::Access& access, const Footprint& footprint);
  void note_uncoalesced(const exec::Access& access, const Footprint& footprint, Traffic traffic, Tally& tally);
  double queue_atomics(const exec::Access& access, const Footprint& footprint);
  void note_async_write(const exec::Access& access);
  void sample(L2Transaction transaction);

  Load* load_ = nullptr;
  WorkerCaches* caches_ = nullptr;
  L2Cache* l2_ = nullptr;
  const card::Card* card_ = nullptr;
  const memory::Allocation* workspace_ = nullptr;
  std::uint64_t rank_ = 0;
  std::uint64_t serial_number_ = 0;
  double blocks_ = 1;             // of the grid
  double first_fetch_share_ = 1;  // of its blocks: only the first on each multiprocessor has to fetch a small table
  std::array<double, kWarpSize + 1> lookup_cycles_ = {};  // of L1, by the number of lines
  std::vector<L2Transaction> sampled_;

  // Of the block so far.
  struct Totals {
    Traffic uncoalesced;
    Traffic if_coalesced;
    DramTraffic dram;  // of a block with too many transactions to keep
    double async_bytes = 0;
    std::uint64_t lowest_async = UINT64_MAX;  // in shared memory
    std::uint64_t highest_async = 0;
    std::uint64_t lowest_local = UINT64_MAX;
    std::uint64_t highest_local = 0;
  } totals_;
};

}  // namespace margay::profile

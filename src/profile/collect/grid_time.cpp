#include "profile/collect/grid_time.h"

#include <algorithm>
#include <cmath>

#include "card/timing.h"
#include "profile/collect/footprint.h"
#include "profile/collect/occupancy.h"
#include "profile/peaks.h"

namespace margay::profile {
namespace {

// Half of an H100's shared memory, so that two blocks with a private copy fit.
constexpr double kMostPrivateBytes = 112 << 10;
// A warp's random atomics in shared memory meet so often in its busiest bank.
constexpr double kPrivateAtomicCycles = 4;

// A grid as it is, or as a remedy would leave it. Times are in cycles.
struct Scenario {
  Demand demand;  // under kAtomics, the longest queue at a slice of L2
  double blocks = 0;
  double resident_blocks = 0;
  double mean_block = 0;  // with a multiprocessor to itself
  double slowest_block = 0;
  double imbalance = 1;  // what the heaviest block asks of its multiprocessor, over the mean
};

class GridTimer {
 public:
  GridTimer(const GridLoad& load, const exec::Launch& launch, const Occupancy& occupancy, const L2Cache& l2)
      : load_(load), launch_(launch), occupancy_(occupancy), demand_(load.total.demand), excess_(load.total.excess) {
    const double cold = l2.cold_share();
    const double at_random = cold * load.dram.at_random;
    dram_transactions_ = cold * load.dram.transactions;
    demand_[Bound::kDram] = dram_transactions_ + (at_random * (timing_.scattered_dram_cost - 1));
    // A warp waits for the slowest of its transactions, which are mostly two or more.
    dram_chance_ = std::min(1.0, 2 * dram_transactions_ / std::max(load.total.l2_transactions, 1.0));
    const double coalesced = (load.total.l2_bytes - load.total.uncoalesced_l2_bytes) / kTransactionBytes;
    if (load.total.uncoalesced_l2_bytes > 0)
      excess_[Remedy::kCoalesce][Bound::kDram] = std::max(0.0, demand_[Bound::kDram] - coalesced);
    add_local_misses(l2);
    if (load.total.atomics) add_atomics(*load.total.atomics);
  }

  GridCosts costs() const {
    const Scenario now = scenario(std::nullopt);
    GridCosts costs = {.as_written = duration_of(now),
                       .l2_bytes = load_.total.l2_bytes,
                       .dram_bytes = dram_transactions_ * kTransactionBytes};
    costs.running_us = costs.as_written.longer_us();
    costs.bound_us.add(bounds_of(now), 1 / cycles_per_us_);
    for (const Remedy remedy : PerRemedy::keys())
      costs.after[remedy] = applies(remedy) ? duration_of(scenario(remedy)) : costs.as_written;
    return costs;
  }

 private:
  // All the threads on a multiprocessor share L1, and all on the device share L2.
  void add_local_misses(const L2Cache& l2) {
    const Load& total = load_.total;
    if (total.local_bytes == 0) return;
    const auto blocks = static_cast<double>(std::min(load_.blocks, occupancy_.resident_blocks));
    const double bytes = blocks * static_cast<double>(total.local_bytes * occupancy_.threads);
    const double l1_bytes = std::min(blocks, multiprocessors_) * card_.shared_per_multiprocessor;
    const double l1_misses = total.local_reads * std::max(0.0, 1 - (l1_bytes / bytes));
    Demand more;
    more[Bound::kL2] = l1_misses;
    more[Bound::kDram] = l2.miss_share(bytes) * (l1_misses + total.local_writes);
    demand_ += more;
    excess_[Remedy::kAvoidLocalMemory] += more;
    dram_transactions_ += more[Bound::kDram];
  }

  // With private copies, each resident block would pass over each sector once.
  void add_atomics(const GlobalAtomics& atomics) {
    demand_[Bound::kAtomics] = *std::ranges::max_element(atomics.queue_cycles);
    const auto sectors = static_cast<double>(atomics.sectors.count());
    const auto copies = static_cast<double>(std::min(load_.blocks, occupancy_.resident_blocks));
    const double spared = 1 - (sectors * copies / atomics.passes);
    if (atomics.exchanges || sectors * kSectorBytes > kMostPrivateBytes || spared <= 0) return;
    Demand& excess = excess_[Remedy::kPrivatizeAtomics];
    excess[Bound::kAtomics] = spared * demand_[Bound::kAtomics];
    excess[Bound::kL2] = spared * atomics.passes * kWriteCost;
    excess[Bound::kShared] -= atomics.requests * kPrivateAtomicCycles;
  }

  bool applies(Remedy remedy) const {
    if (remedy == Remedy::kRaiseOccupancy) return load_.blocks > card_.multiprocessors;
    if (remedy == Remedy::kAddBlocks) return splits() > 1;
    return std::ranges::any_of(excess_[remedy].values, [](double excess) { return excess > 0; });
  }

  // Into how many each block could be cut, to reach the idle multiprocessors, if its warps have nothing in common.
  double splits() const {
    if (occupancy_.shared_bytes != 0 || launch_.kernel().needs.barriers != 0) return 1;
    const std::uint64_t warps = std::max<std::uint64_t>(occupancy_.threads / kWarpSize, 1);
    return static_cast<double>(std::clamp<std::uint64_t>(card_.multiprocessors / load_.blocks, 1, warps));
  }

  static Variant variant_for(std::optional<Remedy> remedy) {
    if (remedy == Remedy::kReduceDivergence) return Variant::kConverged;
    if (remedy == Remedy::kAvoidLocalMemory) return Variant::kWithoutLocalMemory;
    return remedy == Remedy::kUseSinglePrecision ? Variant::kInSinglePrecision : Variant::kAsWritten;
  }

  double with_dram(const Cycles& cycles, Variant variant) const {
    return cycles[variant] + (dram_chance_ * (cycles[Variant::kFromDram] - cycles[Variant::kAsWritten]));
  }

  Scenario scenario(std::optional<Remedy> remedy) const {
    const auto blocks = static_cast<double>(load_.blocks);
    Scenario scenario = {
        .demand = demand_,
        .blocks = blocks,
        .resident_blocks = static_cast<double>(occupancy_.resident_blocks),
        .mean_block = with_dram(load_.block_cycles, variant_for(remedy)) / blocks,
        .slowest_block = with_dram(load_.slowest_block, variant_for(remedy)),
        .imbalance = load_.heaviest_block * blocks / std::max(multiprocessor_cycles(load_.total.demand, card_), 1.0)};
    if (remedy) scenario.demand.add(excess_[*remedy], -1);
    if (remedy == Remedy::kRaiseOccupancy) raise_occupancy(scenario);
    if (remedy == Remedy::kAddBlocks) {
      scenario.blocks *= splits();
      scenario.resident_blocks *= splits();
    }
    return scenario;
  }

  void raise_occupancy(Scenario& scenario) const {
    const Occupancy raised = raised_occupancy(card_, launch_.kernel().needs, launch_.shape());
    scenario.blocks *= static_cast<double>(raised.blocks) / static_cast<double>(occupancy_.blocks);
    scenario.resident_blocks = static_cast<double>(raised.resident_blocks);
    if (occupancy_.threads >= kWarpSize || raised.threads == occupancy_.threads) return;
    const double lanes_in_use = static_cast<double>(occupancy_.threads) / kWarpSize;
    for (const Bound unit : {Bound::kIssue, Bound::kFp64, Bound::kSpecial, Bound::kL1, Bound::kShared})
      scenario.demand[unit] *= lanes_in_use;
  }

  double dispatch_cycles(const Scenario& scenario) const {
    return scenario.blocks * timing_.block_dispatch_ns / 1e3 * cycles_per_us_;
  }

  double heap_cycles() const { return load_.total.heap_calls * timing_.heap_interval_us * cycles_per_us_; }

  PerBound bounds_of(const Scenario& scenario) const {
    PerBound bounds;
    bounds.add(unit_cycles(scenario.demand, card_), 1 / multiprocessors_);
    bounds[Bound::kL2] /= timing_.l2_transactions_per_cycle;
    bounds[Bound::kDram] =
        scenario.demand[Bound::kDram] * kTransactionBytes / dram_bytes_per_us(card_) * cycles_per_us_;
    bounds[Bound::kAtomics] = scenario.demand[Bound::kAtomics];
    bounds[Bound::kLatency] =
        std::max({waves_cycles(scenario), scenario.slowest_block, dispatch_cycles(scenario), heap_cycles()});
    return bounds;
  }

  // The start of the first wave is part of the launch.
  double waves_cycles(const Scenario& scenario) const {
    const double waves = std::ceil(scenario.blocks / scenario.resident_blocks);
    return (waves * scenario.mean_block) + ((waves - 1) * timing_.block_start_cycles);
  }

  Duration duration_of(const Scenario& scenario) const {
    const PerBound bounds = bounds_of(scenario);
    const double units = multiprocessor_cycles(scenario.demand, card_);
    const double waves = scenario.blocks / scenario.resident_blocks;
    const double busy = combined(
        {(waves * scenario.mean_block) + (std::max(waves - 1, 0.0) * timing_.block_start_cycles),
         units / multiprocessors_, bounds[Bound::kL2], bounds[Bound::kDram], heap_cycles(), dispatch_cycles(scenario)});
    // Blocks come whole. And a queue at one slice holds up this grid, but leaves the rest of the device free.
    const double on_busiest = std::max(std::ceil(scenario.blocks / multiprocessors_), scenario.imbalance);
    const double latency =
        combined({std::max(waves_cycles(scenario), scenario.slowest_block), on_busiest * units / scenario.blocks,
                  bounds[Bound::kL2], bounds[Bound::kDram], bounds[Bound::kAtomics]});
    return {latency / cycles_per_us_, busy / cycles_per_us_};
  }

  const GridLoad& load_;
  const exec::Launch& launch_;
  const Occupancy& occupancy_;
  const card::Card& card_ = *launch_.card;
  const card::Timing& timing_ = *card_.timing;
  const double cycles_per_us_ = card_.clock_khz / 1e3;
  const double multiprocessors_ = card_.multiprocessors;
  Demand demand_;
  Table<Remedy, Demand> excess_;
  double dram_transactions_ = 0;
  double dram_chance_ = 0;
};

}  // namespace

GridCosts estimate_grid(const GridLoad& load, const exec::Launch& launch, const Occupancy& occupancy, const L2Cache& l2,
                        Node& node) {
  const card::Card& card = *launch.card;
  const GridCosts costs = GridTimer(load, launch, occupancy, l2).costs();
  const double loop_cycles = static_cast<double>(load.total.working_threads) * card.timing->branch_cycles;
  node.warp_instructions = load.total.instructions;
  node.working_threads = std::min<std::int64_t>(load.total.working_threads, UINT32_MAX);
  node.latency_us = static_cast<float>(costs.as_written.latency_us);
  node.busy_us = static_cast<float>(costs.as_written.busy_us);
  node.serial_us = static_cast<float>((load.total.serial_cycles + loop_cycles) * 1e3 / card.clock_khz);
  return costs;
}

}  // namespace margay::profile

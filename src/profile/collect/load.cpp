#include "profile/collect/load.h"

#include <algorithm>
#include <cmath>

#include "card/timing.h"
#include "profile/collect/footprint.h"

namespace margay::profile {

void GlobalAtomics::add_pass(std::uint64_t address, double cycles) {
  queue_cycles[address / kSliceBytes % kSlices] += cycles;
  sectors.set(address / kSectorBytes % kSectorsTold);
}

GlobalAtomics& GlobalAtomics::operator+=(const GlobalAtomics& more) {
  std::ranges::transform(queue_cycles, more.queue_cycles, queue_cycles.begin(), std::plus{});
  sectors |= more.sectors;
  passes += more.passes;
  requests += more.requests;
  exchanges |= more.exchanges;
  return *this;
}

void Load::take(Load&& more) {
  instructions += more.instructions;
  working_threads += std::max<std::int64_t>(more.working_threads, 0);
  serial_cycles += more.serial_cycles;
  heap_calls += more.heap_calls;
  demand += more.demand;
  excess += more.excess;
  l2_bytes += more.l2_bytes;
  l2_transactions += more.l2_transactions;
  uncoalesced_l2_bytes += more.uncoalesced_l2_bytes;
  local_reads += more.local_reads;
  local_writes += more.local_writes;
  local_bytes = std::max(local_bytes, more.local_bytes);
  if (!atomics) {
    atomics = std::move(more.atomics);
  } else if (more.atomics) {
    *atomics += *more.atomics;
  }
}

void GridLoad::add_block(Load&& block, const Cycles& cycles, double longest_thread, const card::Card& card) {
  ++blocks;
  block_cycles += cycles;
  for (const Variant variant : Cycles::keys())
    slowest_block[variant] = std::max(slowest_block[variant], cycles[variant]);
  slowest_block[Variant::kConverged] = std::max(slowest_block[Variant::kConverged], longest_thread);
  heaviest_block = std::max(heaviest_block, multiprocessor_cycles(block.demand, card));
  total.take(std::move(block));
}

void GridLoad::pass_l2(std::uint64_t rank, std::vector<L2Transaction>& sampled, L2Cache& l2) {
  if (rank != next_rank_) {
    early_.emplace(rank, sampled);
  } else {
    l2.pass(sampled, dram);
    for (++next_rank_; !early_.empty() && early_.begin()->first == next_rank_; ++next_rank_)
      l2.pass(early_.extract(early_.begin()).mapped(), dram);
  }
  sampled.clear();
}

void GridLoad::drain(L2Cache& l2) {
  for (const auto& [rank, sampled] : std::exchange(early_, {})) l2.pass(sampled, dram);
}

double combined(std::initializer_list<double> bounds) {
  double sum = 0;
  for (const double bound : bounds) sum += bound * bound * bound * bound;
  return std::sqrt(std::sqrt(sum));
}

PerBound unit_cycles(const Demand& demand, const card::Card& card) {
  PerBound cycles = demand;
  cycles[Bound::kIssue] /= card.timing->instructions_per_cycle;
  for (const Bound unit : {Bound::kFp64, Bound::kSpecial, Bound::kTensor}) cycles[unit] /= kPartitions;
  return cycles;
}

// L1 and shared memory are one unit.
double multiprocessor_cycles(const Demand& demand, const card::Card& card) {
  using enum Bound;
  const PerBound cycles = unit_cycles(demand, card);
  return combined(
      {cycles[kIssue], cycles[kFp64], cycles[kSpecial], cycles[kTensor], cycles[kL1] + cycles[kShared], cycles[kL2]});
}

}  // namespace margay::profile

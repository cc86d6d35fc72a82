#include "profile/collect/load.h"

#include <algorithm>
#include <cmath>

#include "card/timing.h"

namespace margay::profile {
namespace {

constexpr double kTransactionBytes = 64;

// The tightest bound decides, but bounds that are nearly as tight never overlap with it perfectly.
double combined(std::initializer_list<double> bounds) {
  double sum = 0;
  for (const double bound : bounds) sum += bound * bound * bound * bound;
  return std::sqrt(std::sqrt(sum));
}

// A multiprocessor's link to L2 carries one transaction a cycle.
double multiprocessor_cycles(const Load& load, const card::Timing& timing) {
  constexpr double kPartitions = 4;
  return combined({load.issue_slots / timing.instructions_per_cycle, load.slow_slots / kPartitions, load.l1_cycles,
                   load.l2_transactions});
}

}  // namespace

// The bus moves data on both edges of its clock.
double dram_bytes_per_us(const card::Card& card) {
  return card.timing->dram_efficiency * 2 * (card.memory_clock_khz / 1e3) * card.memory_bus_bits / 8;
}

void GridLoad::add_block(Load block, double cycles, const card::Card& card) {
  ++blocks_;
  block_cycles_ += cycles;
  slowest_cycles_ = std::max(slowest_cycles_, combined({cycles, multiprocessor_cycles(block, *card.timing)}));

  total_.instructions += block.instructions;
  total_.working_threads += block.working_threads;
  total_.serial_cycles += block.serial_cycles;
  total_.issue_slots += block.issue_slots;
  total_.slow_slots += block.slow_slots;
  total_.l1_cycles += block.l1_cycles;
  total_.l2_transactions += block.l2_transactions;
  total_.dram_transactions += block.dram_transactions;
  total_.heap_calls += block.heap_calls;
  if (!total_.atomic_cycles) {
    total_.atomic_cycles = std::move(block.atomic_cycles);
  } else if (block.atomic_cycles) {
    std::ranges::transform(*total_.atomic_cycles, *block.atomic_cycles, total_.atomic_cycles->begin(), std::plus{});
  }
}

void GridLoad::estimate(Node& node, const card::Card& card, const card::KernelNeeds& needs,
                        const card::LaunchShape& shape) const {
  const card::Timing& timing = *card.timing;
  const double cycles_per_us = card.clock_khz / 1e3;
  const double multiprocessors = card.multiprocessors;
  const double resident = std::max<std::uint64_t>(card::resident_blocks(card, needs, shape), card.multiprocessors);

  const double busy_us = combined({
      block_cycles_ / resident / cycles_per_us,
      multiprocessor_cycles(total_, timing) / multiprocessors / cycles_per_us,
      total_.l2_transactions / (timing.l2_transactions_per_cycle * multiprocessors) / cycles_per_us,
      total_.dram_transactions * kTransactionBytes / dram_bytes_per_us(card),
      total_.heap_calls * timing.heap_interval_us,
      blocks_ * timing.block_dispatch_ns / 1e3,
  });
  // A queue at one slice holds up this grid, but leaves the rest of the device free for others.
  const double queue_cycles = total_.atomic_cycles ? *std::ranges::max_element(*total_.atomic_cycles) : 0;

  node.warp_instructions = total_.instructions;
  node.working_threads = std::min<std::uint64_t>(total_.working_threads, UINT32_MAX);
  node.latency_us = combined({slowest_cycles_, queue_cycles}) / cycles_per_us;
  node.busy_us = busy_us;
  node.serial_us = (total_.serial_cycles + (total_.working_threads * timing.branch_cycles)) / cycles_per_us;
}

}  // namespace margay::profile

#include "profile/collect/occupancy.h"

#include <algorithm>

#include "base/address.h"
#include "base/lanes.h"

namespace margay::profile {
namespace {

// The size of block that suits most kernels.
constexpr std::uint64_t kUsualThreads = 256;
// Above this, fewer registers mean spills more often than they mean speed.
constexpr double kStarvedByRegisters = 0.3;

Limit limit_of(const card::Card& card, card::KernelNeeds needs, unsigned threads, std::uint64_t dynamic_shared) {
  const unsigned blocks = card::blocks_per_multiprocessor(card, needs, threads, dynamic_shared);
  if ((blocks + 1) * round_up(threads, kWarpSize) > card.threads_per_multiprocessor) return Limit::kWarps;
  if (blocks == card.blocks_per_multiprocessor) return Limit::kBlocks;
  needs.static_shared = 0;
  if (card::blocks_per_multiprocessor(card, needs, threads, 0) > blocks) return Limit::kSharedMemory;
  needs.barriers = 0;
  return card::blocks_per_multiprocessor(card, needs, threads, 0) > blocks ? Limit::kBarriers : Limit::kRegisters;
}

}  // namespace

Occupancy occupancy_of(const card::Card& card, const card::KernelNeeds& needs, const card::LaunchShape& shape) {
  const std::uint64_t threads = shape.block.volume();
  const double blocks = card::blocks_per_multiprocessor(card, needs, threads, shape.dynamic_shared);
  return {.possible = blocks * static_cast<double>(round_up(threads, kWarpSize)) / card.threads_per_multiprocessor,
          .limit = limit_of(card, needs, threads, shape.dynamic_shared),
          .blocks = shape.grid.volume(),
          .resident_blocks = std::max<std::uint64_t>(card::resident_blocks(card, needs, shape), card.multiprocessors),
          .threads = threads,
          .registers = needs.registers,
          .shared_bytes = needs.static_shared + shape.dynamic_shared};
}

Occupancy raised_occupancy(const card::Card& card, const card::KernelNeeds& needs, const card::LaunchShape& shape) {
  const Occupancy now = occupancy_of(card, needs, shape);
  card::KernelNeeds less = needs;
  card::LaunchShape better = shape;
  if (now.limit == Limit::kSharedMemory) {
    less.static_shared = 0;
    better.dynamic_shared = 0;
  } else if (now.limit == Limit::kRegisters && now.possible < kStarvedByRegisters && !needs.registers_estimated) {
    less.registers /= 2;
  }
  // Blocks are joined only while enough remain to go round the multiprocessors.
  const std::uint64_t joined = std::min(kUsualThreads / now.threads, now.blocks / card.multiprocessors);
  if (joined > 1) {
    less.static_shared = 0;
    better.dynamic_shared = 0;
    better.block = {static_cast<std::uint32_t>(joined * now.threads)};
  }
  Occupancy raised = occupancy_of(card, less, better);
  if (joined > 1) raised.blocks = (now.blocks + joined - 1) / joined;
  return raised.possible < now.possible ? now : raised;
}

}  // namespace margay::profile

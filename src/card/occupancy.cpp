// How many blocks fit a multiprocessor, by the rules that the toolkit's occupancy calculator documents.
#include <algorithm>
#include <limits>

#include "base/address.h"
#include "base/lanes.h"
#include "card/launch_rules.h"

namespace margay::card {
namespace {

constexpr unsigned kUnlimited = std::numeric_limits<unsigned>::max();
// A warp's registers come in pieces of this many, from one of the multiprocessor's four register files.
constexpr unsigned kRegisterGranularity = 256;
constexpr unsigned kPartitions = 4;

// How many of the kernel's warps `registers` can hold. A card with fewer registers per thread than the kernel has
// would get a build that spills the rest.
unsigned warps_within(unsigned registers, const Card& card, const KernelNeeds& needs) {
  if (needs.registers == 0) return kUnlimited;
  const unsigned per_thread = std::min(needs.registers, card.registers_per_thread);
  return registers / kPartitions / round_up(per_thread * kWarpSize, kRegisterGranularity) * kPartitions;
}

unsigned blocks_by_shared(const Card& card, const KernelNeeds& needs, std::uint64_t dynamic_shared) {
  const std::uint64_t per_block =
      round_up(needs.static_shared + dynamic_shared + card.reserved_shared_per_block, card.shared_granularity);
  if (per_block == 0) return kUnlimited;
  std::uint64_t available = card.shared_per_multiprocessor;
  if (needs.shared_carveout >= 0) {
    // The carveout is a preference: it is rounded up to a size that the card offers and that holds one block.
    const std::uint64_t wanted = std::max(available * needs.shared_carveout / 100, per_block);
    const auto size = std::ranges::lower_bound(card.shared_carveouts_kib, round_up(wanted, 1024) / 1024);
    if (size != card.shared_carveouts_kib.end()) available = std::min<std::uint64_t>(available, *size * 1024);
  }
  return available / per_block;
}

unsigned blocks_by_barriers(const Card& card, const KernelNeeds& needs) {
  if (card.barriers_per_multiprocessor == 0 || needs.barriers == 0) return kUnlimited;
  return std::max(card.barriers_per_multiprocessor / needs.barriers, 1U);
}

}  // namespace

unsigned max_threads_per_block(const Card& card, const KernelNeeds& needs) {
  const unsigned warps =
      std::min(warps_within(card.registers_per_block, card, needs), card.threads_per_block / kWarpSize);
  unsigned threads = warps * kWarpSize;
  if (needs.max_threads != 0) threads = std::min(threads, needs.max_threads);
  if (needs.required_block) threads = std::min<std::uint64_t>(threads, needs.required_block->volume());
  return threads;
}

unsigned max_dynamic_shared(const Card& card, const KernelNeeds& needs) {
  if (needs.max_dynamic_shared) return *needs.max_dynamic_shared;
  return card.shared_per_block - std::min(needs.static_shared, card.shared_per_block);
}

unsigned blocks_per_multiprocessor(const Card& card, const KernelNeeds& needs, unsigned threads,
                                   std::uint64_t dynamic_shared) {
  if (threads == 0 || threads > card.threads_per_block || dynamic_shared > max_dynamic_shared(card, needs)) return 0;
  const unsigned warps = round_up(threads, kWarpSize) / kWarpSize;
  if (warps > warps_within(card.registers_per_block, card, needs)) return 0;
  return std::min({card.blocks_per_multiprocessor, card.threads_per_multiprocessor / kWarpSize / warps,
                   warps_within(card.registers_per_multiprocessor, card, needs) / warps,
                   blocks_by_shared(card, needs, dynamic_shared), blocks_by_barriers(card, needs)});
}

std::uint64_t resident_blocks(const Card& card, const KernelNeeds& needs, const LaunchShape& shape) {
  const std::uint64_t blocks = std::uint64_t{card.multiprocessors} *
                               blocks_per_multiprocessor(card, needs, shape.block.volume(), shape.dynamic_shared);
  const std::uint64_t cluster = shape.cluster.value_or(needs.required_cluster.value_or(Dim3{})).volume();
  return cluster == 0 ? 0 : blocks / cluster * cluster;
}

}  // namespace margay::card

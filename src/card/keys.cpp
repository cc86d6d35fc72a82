#include "card/keys.h"

#include "base/lanes.h"
#include "card/timing.h"

namespace margay::card {
namespace {

// What the engine is built for; no card has had more.
constexpr unsigned kMostThreadsPerBlock = 1024;
constexpr unsigned kMostSharedBytes = 1 << 20;
constexpr unsigned kMostBlocksPerCluster = 16;
constexpr unsigned kMostMultiprocessors = 4096;
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 40;

}  // namespace

std::vector<Key> keys_of(Card& card, Timing& timing) {
  return {
      {"name", &card.name},
      {"short_name", &card.short_name},
      {"architecture", &card.architecture},
      {"measured", &card.measured},
      {"capability", CapabilityField{&card.capability}},
      {"clock_khz", &card.clock_khz, 1},

      {"platform.driver", &card.platform.driver},
      {"platform.mps", &card.platform.mps},
      {"platform.watchdog_seconds", &card.platform.watchdog_seconds},

      {"memory.bytes", &card.memory_bytes, 1, kMostBytes},
      {"memory.clock_khz", &card.memory_clock_khz, 1},
      {"memory.bus_bits", &card.memory_bus_bits, 1},
      {"memory.l2_bytes", &card.l2_bytes},

      {"multiprocessor.count", &card.multiprocessors, 1, kMostMultiprocessors},
      {"multiprocessor.threads", &card.threads_per_multiprocessor, kWarpSize},
      {"multiprocessor.blocks", &card.blocks_per_multiprocessor, 1},
      {"multiprocessor.barriers", &card.barriers_per_multiprocessor},
      {"multiprocessor.registers", &card.registers_per_multiprocessor, 1},
      {"multiprocessor.shared_bytes", &card.shared_per_multiprocessor, 1, kMostSharedBytes},
      {"multiprocessor.shared_granularity", &card.shared_granularity, 1, kMostSharedBytes},
      {"multiprocessor.shared_carveouts_kib", &card.shared_carveouts_kib, 0, kMostSharedBytes / 1024},

      {"block.threads", &card.threads_per_block, kWarpSize, kMostThreadsPerBlock},
      {"block.max_size", &card.max_block, 1, kMostThreadsPerBlock},
      {"block.registers", &card.registers_per_block, 1},
      {"block.registers_per_thread", &card.registers_per_thread, 1},
      {"block.shared_bytes", &card.shared_per_block, 1, kMostSharedBytes},
      {"block.shared_bytes_optin", &card.shared_per_block_optin, 1, kMostSharedBytes},
      {"block.reserved_shared_bytes", &card.reserved_shared_per_block, 0, kMostSharedBytes},

      {"grid.max_size", &card.max_grid, 1},
      {"grid.resident", &card.resident_grids, 1},
      {"grid.nesting_depth", &card.nesting_depth, 1},
      {"grid.blocks_per_cluster", &card.blocks_per_cluster, 1, kMostBlocksPerCluster},
      {"grid.blocks_per_cluster_non_portable", &card.blocks_per_cluster_non_portable, 1, kMostBlocksPerCluster},

      {"features.cdp1", &card.cdp1},
      {"features.cdp2", &card.cdp2},
      {"features.cooperative_launch", &card.cooperative_launch},
      {"features.cooperative_multi_device_launch", &card.cooperative_multi_device_launch},
      {"features.independent_thread_scheduling", &card.independent_thread_scheduling},
      {"features.tensor_cores", &card.tensor_cores},
      {"features.clusters", &card.clusters},

      {"limits.stack_size", &card.limits.stack_size, 1},
      {"limits.printf_fifo_size", &card.limits.printf_fifo_size, 1},
      {"limits.malloc_heap_size", &card.limits.malloc_heap_size, 1, kMostBytes},
      {"limits.sync_depth", &card.limits.sync_depth},
      {"limits.pending_launches", &card.limits.pending_launches, 1},
      {"limits.l2_fetch_granularity", &card.limits.l2_fetch_granularity},
      {"limits.persisting_l2_size", &card.limits.persisting_l2_size},

      {"timing.calibrated", &timing.calibrated},
      {"timing.host_launch_us", &timing.host_launch_us},
      {"timing.host_latency_us", &timing.host_latency_us},
      {"timing.host_gap_us", &timing.host_gap_us},
      {"timing.device_runtime_us", &timing.device_runtime_us},
      {"timing.first_child_us", &timing.first_child_us},
      {"timing.launch_call_us", &timing.launch_call_us},
      {"timing.launch_lane_us", &timing.launch_lane_us},
      {"timing.child_latency_us", &timing.child_latency_us},
      {"timing.child_completion_us", &timing.child_completion_us},
      {"timing.tail_latency_us", &timing.tail_latency_us},
      {"timing.fire_and_forget_interval_us", &timing.fire_and_forget_interval_us},
      {"timing.named_interval_us", &timing.named_interval_us},
      {"timing.implicit_interval_us", &timing.implicit_interval_us},
      {"timing.launch_warmup_us", &timing.launch_warmup_us},
      {"timing.stream_gap_us", &timing.stream_gap_us},
      {"timing.stream_warmup_us", &timing.stream_warmup_us},
      {"timing.ordered_grids", &timing.ordered_grids, 1},
      {"timing.arithmetic_cycles", &timing.arithmetic_cycles},
      {"timing.double_cycles", &timing.double_cycles},
      {"timing.special_cycles", &timing.special_cycles},
      {"timing.divide_cycles", &timing.divide_cycles},
      {"timing.branch_cycles", &timing.branch_cycles},
      {"timing.barrier_cycles", &timing.barrier_cycles},
      {"timing.fence_cycles", &timing.fence_cycles},
      {"timing.shared_cycles", &timing.shared_cycles},
      {"timing.l1_cycles", &timing.l1_cycles},
      {"timing.l2_cycles", &timing.l2_cycles},
      {"timing.dram_cycles", &timing.dram_cycles},
      {"timing.grid_sync_us", &timing.grid_sync_us},
      {"timing.heap_call_us", &timing.heap_call_us},
      {"timing.instructions_per_cycle", &timing.instructions_per_cycle, 1},
      {"timing.block_dispatch_ns", &timing.block_dispatch_ns},
      {"timing.l2_transactions_per_cycle", &timing.l2_transactions_per_cycle, 1},
      {"timing.dram_efficiency", &timing.dram_efficiency, 1},
      {"timing.atomic_cycles", &timing.atomic_cycles},
      {"timing.float_atomic_cycles", &timing.float_atomic_cycles},
      {"timing.heap_interval_us", &timing.heap_interval_us},
      {"timing.block_start_cycles", &timing.block_start_cycles},
      {"timing.texture_cycles", &timing.texture_cycles},
      {"timing.mma_cycles", &timing.mma_cycles},
      {"timing.bulk_copy_cycles", &timing.bulk_copy_cycles},
      {"timing.l1_lines_per_cycle", &timing.l1_lines_per_cycle, 1},
      {"timing.texture_interval_cycles", &timing.texture_interval_cycles},
      {"timing.constant_interval_cycles", &timing.constant_interval_cycles},
      {"timing.shared_float_atomic_cycles", &timing.shared_float_atomic_cycles},
      {"timing.mma_efficiency", &timing.mma_efficiency, 1},
      {"timing.scattered_dram_cost", &timing.scattered_dram_cost},
      {"timing.copy_latency_us", &timing.copy_latency_us},
      {"timing.pinned_bytes_per_ns", &timing.pinned_bytes_per_ns, 1},
      {"timing.pageable_bytes_per_ns", &timing.pageable_bytes_per_ns, 1},
  };
}

}  // namespace margay::card

// The constants of the cost model in `margay profile`: a profile's [timing] table.
#pragma once

namespace margay::card {

struct Timing {
  bool calibrated = false;  // measured on this card, rather than borrowed from another

  // Launches from the host.
  double host_launch_us = 0;     // the time between one launch and the next
  double host_latency_us = 0;    // from a launch to its first block
  double host_gap_us = 0;        // from a kernel's end to the start of one that waits for it
  double device_runtime_us = 0;  // more for a kernel that can launch children
  double first_child_us = 0;     // and more again if it does

  // Launches from the device.
  double launch_call_us = 0;               // a warp's time in one launch call
  double launch_lane_us = 0;               // more for each further lane in the call
  double child_latency_us = 0;             // from the call's end to the child's first block
  double child_completion_us = 0;          // from the last child's end to its parent's completion
  double tail_latency_us = 0;              // from a grid's end to its first tail launch
  double fire_and_forget_interval_us = 0;  // the device starts one child in this time, when many wait
  double named_interval_us = 0;            // the same for named streams
  double implicit_interval_us = 0;         // and for blocks' implicit streams
  double launch_warmup_us = 0;             // children start in batches: the kth of a burst takes this / sqrt(k) more
  double stream_gap_us = 0;                // from a child's end to the next in its stream
  double stream_warmup_us = 0;             // the kth in a stream takes this / sqrt(k) more
  double ordered_grids = 0;                // how many children of implicit and named streams run at once

  // Latencies.
  double arithmetic_cycles = 0;
  double double_cycles = 0;
  double special_cycles = 0;  // sin, ex2, rcp and the like
  double divide_cycles = 0;   // a float; an integer or a double takes about twice as long
  double branch_cycles = 0;   // from a comparison to the target of the branch that tests it
  double barrier_cycles = 0;
  double fence_cycles = 0;  // at device scope
  double shared_cycles = 0;
  double l1_cycles = 0;
  double l2_cycles = 0;
  double dram_cycles = 0;
  double grid_sync_us = 0;
  double heap_call_us = 0;        // malloc or free
  double block_start_cycles = 0;  // from the end of one block to the first instruction of the one that takes its place
  double texture_cycles = 0;      // a fetch that hits L1
  double mma_cycles = 0;
  double bulk_copy_cycles = 0;  // a small one from L2, until its mbarrier completes

  // Throughput. A transaction is up to 64 bytes to or from L2.
  double instructions_per_cycle = 0;      // warp instructions, on one multiprocessor
  double block_dispatch_ns = 0;           // the device starts one block in this time
  double l2_transactions_per_cycle = 0;   // for each multiprocessor, when all are busy
  double dram_efficiency = 0;             // of the bus's peak
  double atomic_cycles = 0;               // between integer atomics on neighbouring addresses
  double float_atomic_cycles = 0;         // between float atomics on one address
  double heap_interval_us = 0;            // the device serves one malloc or free in this time
  double l1_lines_per_cycle = 0;          // the tags that L1 looks up
  double texture_interval_cycles = 0;     // between a multiprocessor's fetches, each by a whole warp
  double constant_interval_cycles = 0;    // for each distinct address of an indexed load from constant memory
  double shared_float_atomic_cycles = 0;  // for each lane on the busiest bank
  double mma_efficiency = 0;              // of the tensor cores' peak, which only wgmma reaches
  double scattered_dram_cost = 0;         // of a transaction at a random place, over one in a stream

  // Copies by the host.
  double copy_latency_us = 0;
  double pinned_bytes_per_ns = 0;  // between the device and pinned memory
  double pageable_bytes_per_ns = 0;
};

}  // namespace margay::card

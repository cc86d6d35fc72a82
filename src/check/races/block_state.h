// What the detector keeps for each worker, and for each resident block.
#pragma once

#include <set>

#include "check/races/detector_state.h"
#include "check/races/recent_events.h"
#include "check/races/relaxed_arrivals.h"
#include "check/races/shared_history.h"
#include "check/races/stored_values.h"
#include "exec/block.h"

namespace margay::check::races {

struct WorkerState {
  WorkerState(const exec::Environment& its_environment, DetectorState& detector, StoredValues::Storer& its_storer)
      : environment(&its_environment), storer(its_storer), work_cache(detector.timeline), sites(detector.sites) {}

  [[gnu::always_inline]] GlobalHistory::WorkerLog& log_of(GlobalHistory& history) {
    auto& [id, log] = logs[history.id() % logs.size()];
    if (id != history.id()) [[unlikely]] {
      id = history.id();
      log = &history.log_of(this);
    }
    return *log;
  }

  const exec::Environment* environment;
  StoredValues::Storer& storer;
  WorkCache work_cache;
  std::vector<Conflict> conflicts;
  // Pairs of sites whose stores have been seen to differ, and need not be compared again.
  std::set<std::pair<std::uint32_t, std::uint32_t>> differing_stores;
  // Pairs of a load through the read-only path and a store over its bytes, after which the value is not used.
  std::set<std::pair<std::uint32_t, std::uint32_t>> harmless_overwrites;
  std::array<std::pair<std::uint64_t, GlobalHistory::WorkerLog*>, 64> logs{};
  SiteCache sites;
};

struct BlockState {
  static BlockState& of(const exec::Block& block) { return *block.attachments.find<BlockState>(); }

  WorkerState* worker = nullptr;
  BlockOrder order;
  SharedHistory shared;
  HeldLocks locks;

  // For judging and explaining races.
  PerLane<std::unique_ptr<RecentCollectives>> collectives;  // by warp
  WordSet polled_words;
  WordSet updated_words;  // by atomics whose result is used
  const program::Instruction* last_barrier = nullptr;
  bool has_read_flags = false;
  bool has_triggered = false;  // the launch of the grid's dependents

  // Of each named barrier: the threads that it waits for, or 0 for all; and what bar.arrive has brought to it.
  std::array<unsigned, exec::kBarriers> barrier_counts{};
  std::map<unsigned, ThreadClocks> brought_to_barriers;

  // The cluster's barrier, in its first block: what all arrivals so far have brought, and those of the complete phases.
  ThreadClocks brought_to_cluster;
  ThreadClocks cluster_knows;
  std::uint64_t cluster_phases_known = 0;
  bool used_cluster_barrier = false;
  // And in each block.
  RelaxedArrivals relaxed_arrivals;
  PerLane<std::uint64_t> phases_awaited{};  // by warp

  // CDP1: the first children of the block, which some thread has waited for.
  std::size_t children_awaited = 0;
  VectorClock children_completion;
};

}  // namespace margay::check::races

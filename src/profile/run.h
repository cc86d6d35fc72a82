// What a profiled process hands to the margay command: its graph of launches, and counters for each source line.
//
// collect/ fills this in while the program runs, model/ replays the graph in the device's time, and report/ shows both.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dim3.h"

namespace margay::profile {

struct Place {
  std::string file;  // empty without line information
  unsigned line = 0;
  std::string function;

  auto operator<=>(const Place&) const = default;
};

// "tree.cu:42", or the function's name without line information.
std::string to_string(const Place& place);

enum Counter : std::uint8_t {
  kWarpInstructions,
  kThreadInstructions,  // active lanes, summed over warp instructions
  kBranches,            // conditional ones
  kDivergentBranches,
  kGlobalRequests,
  kSectors,
  kSharedRequests,
  kBankConflicts,
  kAtomics,   // by lanes
  kBarriers,  // by warps
  kGridSyncs,
  kBulkCopyBytes,
  kWarpgroupOperations,  // multiplications and additions
  kCounterCount,
};
inline constexpr std::array<std::string_view, kCounterCount> kCounterNames = {"warp_instructions",
                                                                              "thread_instructions",
                                                                              "branches",
                                                                              "divergent_branches",
                                                                              "global_requests",
                                                                              "sectors",
                                                                              "shared_requests",
                                                                              "bank_conflicts",
                                                                              "atomics",
                                                                              "barriers",
                                                                              "grid_syncs",
                                                                              "bulk_copy_bytes",
                                                                              "warpgroup_operations"};

struct Counters : std::array<std::uint64_t, kCounterCount> {
  Counters() : array{} {}
  Counters& operator+=(const Counters& other) {
    for (unsigned counter = 0; counter < kCounterCount; ++counter) (*this)[counter] += other[counter];
    return *this;
  }
};

// The loop in which a kernel's warps spend the most time, among those whose passes could run side by side.
struct SerialLoop {
  Place place;
  double share = 0;    // of the kernel's warp time
  double passes = 0;   // each time that a warp enters it
  double pass_us = 0;  // for one
};

// The calls of one routine of a library, with their roofline estimates.
struct LibraryCalls {
  std::uint64_t count = 0;
  double flops = 0;
  std::uint64_t bytes = 0;
  double estimated_us = 0;
  double memory_bound_us = 0;  // the part of that in calls which the memory bus bounds
  std::string unit;            // what bounds the rest: "issue", "fp64" or "tensor"

  LibraryCalls& operator+=(const LibraryCalls& more);
  std::string bound() const { return 2 * memory_bound_us >= estimated_us ? "dram" : unit; }
};

// A library's routine stands among the kernels, and each of its calls among the grids.
struct KernelProfile {
  struct LineCounters {
    Place place;
    Counters counters;
  };
  std::string name;
  std::string symbol;  // which tells overloads apart
  bool is_debug_build = false;
  std::vector<LineCounters> lines;
  std::optional<SerialLoop> loop;
  double occupancy = 0;  // of its first launch: the share of a multiprocessor's warps that it can use
  bool registers_estimated = false;
  std::optional<LibraryCalls> library;

  Counters total() const;
};

// In the order of exec::StreamKind. A refused launch never reaches a stream.
enum class Stream : std::uint8_t { kHost, kImplicit, kNamed, kFireAndForget, kTail, kUnknown };
inline constexpr std::array<std::string_view, 6> kStreamNames = {"host", "implicit", "named", "fire-and-forget",
                                                                 "tail", "unknown"};

inline constexpr std::uint32_t kNone = UINT32_MAX;

// One source line's launches of one kernel into one kind of stream.
struct LaunchSite {
  Place place;
  std::uint32_t kernel = 0;
  std::uint32_t parent_kernel = kNone;
  Stream stream = Stream::kHost;
  std::uint64_t refused = 0;
  std::string refusal;  // the first reason

  bool is_recursive() const { return kernel == parent_kernel; }
};

enum class NodeKind : std::uint8_t {
  kMarker,    // takes no time and passes dependencies on: an event, a copy, a graph
  kHostWait,  // the host goes no further until this is complete
  kGrid,
};

enum class Outcome : std::uint8_t { kUnfinished, kCompleted, kFaulted, kNotRun };
inline constexpr std::array<std::string_view, 4> kOutcomeNames = {"unfinished", "completed", "faulted", "not-run"};

// Nodes are numbered in the order of submission, so parents and predecessors come first. There can be millions.
struct Node {
  std::uint64_t warp_instructions = 0;
  std::uint64_t host_ns = 0;  // when the host submitted it, on the steady clock; 0 if the device did
  std::uint32_t id = 0;
  std::uint32_t parent = kNone;
  std::uint32_t site = 0;
  std::uint32_t depth = 0;
  Dim3 grid;
  Dim3 block;
  std::uint32_t parent_block = 0;  // ranks of the launching thread
  std::uint16_t parent_thread = 0;
  NodeKind kind = NodeKind::kMarker;
  Outcome outcome = Outcome::kUnfinished;
  Stream stream = Stream::kHost;
  bool can_launch = false;
  std::uint32_t working_threads = 0;  // those that pass the kernel's opening bounds check

  // Estimates, none of which counts the cost of launching.
  float issued_us = 0;   // how long the launching warp had run
  float latency_us = 0;  // of the slowest block
  float busy_us = 0;     // if the work could be spread over the whole device
  float serial_us = 0;   // if one thread did it all
};

// `to` starts after `from` is complete.
struct Edge {
  std::uint32_t from;
  std::uint32_t to;
};

struct Graph {
  std::vector<Node> nodes;  // by id
  std::vector<Edge> edges;
};

// An NVTX range, as the nodes that were submitted while it was open.
struct Range {
  std::string name;
  std::uint32_t first = 0;
  std::uint32_t end = 0;
};

// All of a run but its graph.
struct Catalog {
  std::string device;
  std::uint64_t pending_limit = 0;
  bool complete = true;  // false if a process ended before it had handed everything in
  std::vector<KernelProfile> kernels;
  std::vector<LaunchSite> sites;
};

struct Run : Catalog {
  Graph graph;
  std::vector<Range> ranges;

  const std::string& kernel_name(const Node& grid) const { return kernels[sites[grid.site].kernel].name; }
};

}  // namespace margay::profile

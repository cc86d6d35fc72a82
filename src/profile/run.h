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
#include "profile/costs.h"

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
  kLocalRequests,
  kAtomics,   // by lanes
  kBarriers,  // by warps
  kGridSyncs,
  kBulkCopyBytes,
  kWarpgroupOperations,  // multiplications and additions
  kCounterCount,
};
inline constexpr std::array<std::string_view, kCounterCount> kCounterNames = {
    "warp_instructions", "thread_instructions", "branches",        "divergent_branches",  "global_requests",
    "sectors",           "shared_requests",     "bank_conflicts",  "local_requests",      "atomics",
    "barriers",          "grid_syncs",          "bulk_copy_bytes", "warpgroup_operations"};

struct Counters : std::array<std::uint64_t, kCounterCount> {
  Counters() : array{} {}
  Counters& operator+=(const Counters& other) {
    for (unsigned counter = 0; counter < kCounterCount; ++counter) (*this)[counter] += other[counter];
    return *this;
  }
};

// What one source line does in one kernel.
struct LineProfile {
  // The part of it that is a line of a library's code, which was inlined there.
  struct Inlined {
    Place place;
    Counters counters;
  };
  Place place;
  Counters counters;
  // These only compare the lines of a kernel: what each asks of a unit, and how much of that a remedy would remove.
  PerBound demand;
  PerRemedy excess;
  std::vector<Inlined> inlined;
};

struct SerialLoop {
  Place place;
  double share = 0;      // of the kernel's warp time
  double passes = 0;     // each time that a warp enters it
  double pass_us = 0;    // for one
  bool is_even = false;  // the lanes of a warp leave it together
};

// The calls of one routine of a library, with their roofline estimates.
struct LibraryCalls {
  std::uint64_t count = 0;
  double flops = 0;
  std::uint64_t bytes = 0;
  double estimated_us = 0;
  double memory_bound_us = 0;  // the part of that in calls which the memory bus bounds
  Bound unit = Bound::kIssue;  // what bounds the rest

  LibraryCalls& operator+=(const LibraryCalls& more);
  Bound bound() const { return 2 * memory_bound_us >= estimated_us ? Bound::kDram : unit; }
};

// Copies and memsets, which the timeline leaves out.
struct Copies {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double estimated_us = 0;

  Copies& operator+=(const Copies& more);
};

// A library's routine stands among the kernels, and each of its calls among the grids.
struct KernelProfile {
  std::string name;
  std::string symbol;      // which tells overloads apart
  std::string short_name;  // see names.h
  bool is_debug_build = false;
  std::vector<LineProfile> lines;
  Flops flops;
  // The loop in which its warps spend the most time, among those whose passes could run side by side.
  std::optional<SerialLoop> loop;
  // Likewise among those that step by the size of the grid; the share is of them all.
  std::optional<SerialLoop> grid_stride_loop;
  std::uint64_t spilled_bytes = 0;  // of a thread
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
  GridCosts costs;
  Occupancy occupancy;  // of the longest launch
  double longest_us = 0;

  void add_grids(const GridCosts& more, const Occupancy& of_longest, double longest);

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

// By node. Grids alone are numbered, from 1, and the rest have 0.
std::vector<std::uint32_t> grid_numbers(const Graph& graph);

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
  Copies copies;
  std::vector<std::string> left_out;  // the names of the kernels that --kernel did not choose
  std::vector<KernelProfile> kernels;
  std::vector<LaunchSite> sites;
};

struct Run : Catalog {
  Graph graph;
  std::vector<Range> ranges;

  const std::string& kernel_name(const Node& grid) const { return kernels[sites[grid.site].kernel].name; }
};

}  // namespace margay::profile

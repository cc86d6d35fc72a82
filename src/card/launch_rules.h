// Which launches a card accepts, and how many of their blocks it holds at once. The host and the device runtime
// both ask here.
#pragma once

#include <cstdint>
#include <optional>

#include "base/dim3.h"
#include "base/status.h"
#include "card/card.h"

namespace margay::card {

// What a kernel asks of a card, as cudaFuncGetAttributes tells it.
struct KernelNeeds {
  unsigned registers = 0;  // per thread
  bool registers_estimated = true;
  unsigned static_shared = 0;
  unsigned local_bytes = 0;
  unsigned constant_bytes = 0;
  unsigned parameter_bytes = 0;
  unsigned barriers = 0;
  unsigned ptx_target = 0;                     // 90 for .target sm_90
  unsigned max_threads = 0;                    // .maxntid, or 0
  std::optional<Dim3> required_block;          // .reqntid
  std::optional<Dim3> required_cluster;        // .reqnctapercluster, or set by cudaFuncSetAttribute
  bool explicit_cluster = false;               // .explicitcluster
  bool blocks_are_clusters = false;            // .blocksareclusters
  unsigned max_cluster_blocks = 0;             // .maxclusterrank, or 0
  bool non_portable_cluster = false;           // set by cudaFuncSetAttribute
  std::optional<unsigned> max_dynamic_shared;  // set by cudaFuncSetAttribute
  int shared_carveout = -1;                    // set by cudaFuncSetAttribute
  unsigned cdp_version = 0;                    // 1 or 2 if it can call the device runtime
};

struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  std::optional<Dim3> cluster;
  std::uint64_t dynamic_shared = 0;
  bool cooperative = false;
  bool multi_device = false;  // part of a cudaLaunchCooperativeKernelMultiDevice
  bool cdp2_stream = false;   // into the tail-launch or fire-and-forget stream

  bool operator==(const LaunchShape&) const = default;
};

enum class Launcher { kHost, kDevice };

// The launch as it runs. Under __block_size__ the grid that is given counts clusters, and the block may be left out.
LaunchShape shape_in_blocks(const KernelNeeds& needs, LaunchShape given);

unsigned max_threads_per_block(const Card& card, const KernelNeeds& needs);
unsigned max_dynamic_shared(const Card& card, const KernelNeeds& needs);
unsigned blocks_per_multiprocessor(const Card& card, const KernelNeeds& needs, unsigned threads,
                                   std::uint64_t dynamic_shared);

// The blocks that the whole card holds at once, which is the largest cooperative grid. Whole clusters only.
std::uint64_t resident_blocks(const Card& card, const KernelNeeds& needs, const LaunchShape& shape);

// "tensor cores need compute capability 7.0; the GTX 1080 has 6.1", given "tensor cores need" and 70.
std::string capability_gap(const Card& card, std::string_view what_needs, unsigned capability);

// Why the card refuses this launch, if it does. Cheap when it does not: it runs for every child launch.
std::optional<Failure> refusal(const Card& card, const KernelNeeds& needs, const LaunchShape& shape, Launcher launcher);

}  // namespace margay::card

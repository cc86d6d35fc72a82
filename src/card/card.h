// A device profile: all that margay knows of one GPU on one platform. Cards are data (devices/*.toml); no code asks
// for a card by name.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/dim3.h"

namespace margay::card {

struct Timing;  // card/timing.h

enum class Driver : std::uint8_t { kLinux, kWddm, kTcc };

struct Platform {
  Driver driver = Driver::kLinux;
  bool mps = false;
  // A card that drives a display ends any kernel that runs for longer. 0 if nothing does.
  double watchdog_seconds = 0;
};

// What cudaDeviceGetLimit reads in a fresh process.
struct Limits {
  std::uint64_t stack_size = 0;
  std::uint64_t printf_fifo_size = 0;
  std::uint64_t malloc_heap_size = 0;
  std::uint64_t sync_depth = 0;  // CDP1 only
  std::uint64_t pending_launches = 0;
  std::uint64_t l2_fetch_granularity = 0;
  std::uint64_t persisting_l2_size = 0;
};

struct Card {
  std::string id;            // "h100"
  std::string name;          // "NVIDIA H100 80GB HBM3"
  std::string short_name;    // "H100", for messages
  std::string architecture;  // "Hopper"
  bool measured = false;     // the figures were read from a real card, not from documents
  unsigned capability = 0;   // 90 for compute capability 9.0
  std::uint64_t memory_bytes = 0;
  unsigned clock_khz = 0;
  unsigned memory_clock_khz = 0;
  unsigned memory_bus_bits = 0;
  unsigned l2_bytes = 0;
  Platform platform;
  Limits limits;

  unsigned multiprocessors = 0;
  unsigned threads_per_multiprocessor = 0;
  unsigned blocks_per_multiprocessor = 0;
  unsigned barriers_per_multiprocessor = 0;  // 0: they do not limit occupancy
  unsigned registers_per_multiprocessor = 0;
  unsigned shared_per_multiprocessor = 0;
  unsigned shared_granularity = 0;             // a block's shared memory is rounded up to this
  std::vector<unsigned> shared_carveouts_kib;  // the sizes that shared memory can take from L1; empty if it is fixed
  unsigned resident_grids = 0;

  Dim3 max_grid;
  Dim3 max_block;
  unsigned threads_per_block = 0;
  unsigned registers_per_block = 0;
  unsigned registers_per_thread = 0;
  unsigned shared_per_block = 0;
  unsigned shared_per_block_optin = 0;
  unsigned reserved_shared_per_block = 0;

  bool cdp1 = false;
  bool cdp2 = false;
  bool cooperative_launch = false;
  bool cooperative_multi_device_launch = false;
  bool clusters = false;
  bool tensor_cores = false;
  bool independent_thread_scheduling = false;
  unsigned nesting_depth = 0;  // of CDP1, the host's launch being depth 1
  unsigned blocks_per_cluster = 0;
  unsigned blocks_per_cluster_non_portable = 0;

  // Every cudaDeviceAttr and CUdevice_attribute that the card answers, by number, those derived from the fields above
  // included. A feature that margay lacks reads 0.
  std::map<int, int> attributes;

  std::shared_ptr<const Timing> timing;
};

// A built-in card by name, or a user's profile by path. Throws Error, with the line and the nearest valid name.
Card load(const std::string& name_or_path);

// The same for a profile's text. `origin` names it in messages, and a relative `extends` starts from its folder.
Card parse(std::string_view text, const std::string& origin);

// The names of the built-in cards, oldest first.
std::vector<std::string> built_in_names();

// "9.0"
std::string capability_text(unsigned capability);

// "Linux", "Windows (WDDM), 2 s watchdog"
std::string platform_text(const Platform& platform);

// The card for a program that names none: h100, or if its PTX is for a later capability, the newest that is no later.
Card default_for(unsigned ptx_target);

}  // namespace margay::card

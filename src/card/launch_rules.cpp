#include "card/launch_rules.h"

#include <fmt/core.h>
#include <algorithm>

#include "base/text.h"

namespace margay::card {
namespace {

constexpr unsigned kCdpCapability = 35;
constexpr unsigned kCdp2Capability = 50;
constexpr unsigned kCooperativeCapability = 60;
constexpr unsigned kClusterCapability = 90;
constexpr unsigned kLargeParametersCapability = 70;
constexpr unsigned kMostOldParameterBytes = 4096;
constexpr std::string_view kAxes = "xyz";

using Refusal = std::optional<Failure>;

// Why a feature that came with `capability` is missing: the card's age, its platform, or the profile's say-so.
std::string absence(const Card& card, std::string_view feature, unsigned capability) {
  if (card.capability < capability) return capability_gap(card, fmt::format("{} needs", feature), capability);
  if (card.platform.mps) return fmt::format("{} is not available on the {} under MPS", feature, card.short_name);
  if (card.platform.driver == Driver::kWddm) {
    return fmt::format("{} is not available on the {} under Windows' WDDM driver; it needs Linux or the TCC driver",
                       feature, card.short_name);
  }
  return fmt::format("{} is turned off in the profile `{}`", feature, card.id);
}

Refusal dynamic_parallelism_refusal(const Card& card, const KernelNeeds& needs, const LaunchShape& shape) {
  if (needs.cdp_version != 0 && !card.cdp1 && !card.cdp2) {
    return Failure{Status::kCdpNotSupported, absence(card, "dynamic parallelism", kCdpCapability),
                   "launch the child kernels from the host, or run their work in a loop"};
  }
  // A CDP2 build is otherwise a newer spelling of what a CDP1 card can do.
  if (shape.cdp2_stream && !card.cdp2) {
    return Failure{Status::kCdpNotSupported, absence(card, "a tail or fire-and-forget launch (CDP2)", kCdp2Capability),
                   "launch into a stream made with cudaStreamCreateWithFlags, and wait with cudaDeviceSynchronize"};
  }
  return std::nullopt;
}

Refusal parameter_refusal(const Card& card, const KernelNeeds& needs) {
  if (needs.parameter_bytes <= kMostOldParameterBytes || card.capability >= kLargeParametersCapability)
    return std::nullopt;
  const std::string use = fmt::format("{} of parameters need", counted(needs.parameter_bytes, "byte"));
  return Failure{Status::kNotSupported, capability_gap(card, use, kLargeParametersCapability),
                 "keep them within 4,096 bytes, and pass the rest in global or constant memory"};
}

Refusal extent_refusal(std::string_view what, Dim3 size, Dim3 limit, Status status) {
  for (unsigned axis = 0; axis < kAxes.size(); ++axis) {
    if (size[axis] == 0) {
      return Failure{status, fmt::format("the {} {} is empty", what, to_string(size)),
                     "skip the launch when there is no work, and round up when dividing work into blocks"};
    }
    if (size[axis] > limit[axis]) {
      return Failure{status,
                     fmt::format("a {} with {} = {} exceeds the limit of {}", what, kAxes[axis],
                                 with_commas(size[axis]), with_commas(limit[axis])),
                     axis == 0 ? "use a smaller one, and let each thread loop" : "move the large dimension to x"};
    }
  }
  return std::nullopt;
}

Refusal block_refusal(const Card& card, const KernelNeeds& needs, Dim3 block, Status status) {
  const std::uint64_t threads = block.volume();
  const auto too_many = [&](Status code, std::string_view limit, std::string remedy) {
    return Failure{code, fmt::format("a block of {} exceeds {}", counted(threads, "thread"), limit), std::move(remedy)};
  };
  if (threads > card.threads_per_block) {
    return too_many(status, "the limit of " + with_commas(card.threads_per_block), "use more blocks of fewer threads");
  }
  if (auto failure = extent_refusal("block", block, card.max_block, status)) return failure;
  if (needs.max_threads != 0 && threads > needs.max_threads) {
    return too_many(status, fmt::format("the kernel's __launch_bounds__({})", needs.max_threads),
                    "use more blocks of fewer threads, or raise the bound");
  }
  if (needs.required_block && block != *needs.required_block) {
    return Failure{
        status,
        fmt::format("the kernel requires a block of {}, not {}", to_string(*needs.required_block), to_string(block)),
        "launch it with the block that it was compiled for"};
  }
  // An estimate of the registers is no ground for turning down a launch that the real card might take.
  if (const unsigned most = max_threads_per_block(card, needs); threads > most && !needs.registers_estimated) {
    return too_many(Status::kLaunchOutOfResources,
                    fmt::format("the {} that fit at {} registers a thread", with_commas(most), needs.registers),
                    fmt::format("use smaller blocks, or give the kernel __launch_bounds__({})", threads));
  }
  return std::nullopt;
}

Refusal shared_refusal(const Card& card, const KernelNeeds& needs, std::uint64_t dynamic_shared, Status status) {
  const unsigned most = max_dynamic_shared(card, needs);
  if (dynamic_shared <= most) return std::nullopt;
  std::string reason = fmt::format("{} of dynamic shared memory exceed the kernel's limit of {}",
                                   counted(dynamic_shared, "byte"), with_commas(most));
  if (needs.static_shared != 0) reason += fmt::format(" (it also has {} static)", with_commas(needs.static_shared));
  if (dynamic_shared <= card.shared_per_block_optin &&
      dynamic_shared + needs.static_shared <= card.shared_per_block_optin) {
    return Failure{
        status, reason,
        fmt::format("opt in with cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {})",
                    dynamic_shared)};
  }
  return Failure{status, reason,
                 fmt::format("use less: a block on the {} can have {} at most", card.short_name,
                             counted(card.shared_per_block_optin, "byte"))};
}

Refusal cluster_refusal(const Card& card, const KernelNeeds& needs, const LaunchShape& shape) {
  const std::optional<Dim3> cluster = shape.cluster ? shape.cluster : needs.required_cluster;
  if (!cluster && !needs.explicit_cluster) return std::nullopt;
  if (!card.clusters) {
    return Failure{Status::kInvalidClusterSize, absence(card, "a launch in clusters", kClusterCapability),
                   "exchange data between blocks through global memory"};
  }
  const auto invalid = [](std::string reason, std::string remedy) {
    return Failure{Status::kInvalidClusterSize, std::move(reason), std::move(remedy)};
  };
  if (!cluster) {
    return invalid("the kernel must run in clusters, and the launch gives no cluster size",
                   "launch it with cudaLaunchKernelEx and cudaLaunchAttributeClusterDimension");
  }
  if (needs.required_cluster && *cluster != *needs.required_cluster) {
    return invalid(fmt::format("the kernel requires clusters of {}, not {}", to_string(*needs.required_cluster),
                               to_string(*cluster)),
                   "leave the cluster size out of the launch");
  }
  const unsigned most = needs.non_portable_cluster ? card.blocks_per_cluster_non_portable : card.blocks_per_cluster;
  if (cluster->volume() > most) {
    return invalid(fmt::format("a cluster of {} exceeds the limit of {}", counted(cluster->volume(), "block"), most),
                   cluster->volume() <= card.blocks_per_cluster_non_portable
                       ? "opt in with cudaFuncAttributeNonPortableClusterSizeAllowed"
                       : "use smaller clusters");
  }
  if (needs.max_cluster_blocks != 0 && cluster->volume() > needs.max_cluster_blocks) {
    return invalid(fmt::format("a cluster of {} exceeds the kernel's bound of {}", counted(cluster->volume(), "block"),
                               needs.max_cluster_blocks),
                   "use smaller clusters, or raise the third argument of __launch_bounds__");
  }
  for (unsigned axis = 0; axis < kAxes.size(); ++axis) {
    if ((*cluster)[axis] != 0 && shape.grid[axis] % (*cluster)[axis] == 0) continue;
    return invalid(
        fmt::format("the grid {} is not a whole number of clusters of {}", to_string(shape.grid), to_string(*cluster)),
        "round the grid up to a multiple of the cluster");
  }
  return std::nullopt;
}

Refusal cooperative_refusal(const Card& card, const KernelNeeds& needs, const LaunchShape& shape) {
  if (!card.cooperative_launch) {
    return Failure{Status::kNotSupported, absence(card, "cooperative launch", kCooperativeCapability),
                   "test cudaDevAttrCooperativeLaunch, and without it split the kernel at each grid.sync()"};
  }
  if (shape.multi_device && !card.cooperative_multi_device_launch) {
    return Failure{Status::kNotSupported, absence(card, "multi-device cooperative launch", kCooperativeCapability),
                   "launch on each device by itself, and order the launches with events"};
  }
  if (const std::uint64_t most = resident_blocks(card, needs, shape); shape.grid.volume() > most) {
    const std::string estimate =
        needs.registers_estimated ? fmt::format(", at an estimated {} registers a thread", needs.registers) : "";
    return Failure{Status::kCooperativeLaunchTooLarge,
                   fmt::format("a cooperative grid of {} exceeds the {} that the {} holds at once ({} on each of {}{})",
                               counted(shape.grid.volume(), "block"), with_commas(most), card.short_name,
                               most / card.multiprocessors, counted(card.multiprocessors, "multiprocessor"), estimate),
                   "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor, and let each block loop"};
  }
  if (needs.cdp_version != 0) {
    return Failure{Status::kNotPermitted, "a kernel that uses dynamic parallelism cannot be launched cooperatively",
                   "move the device-side launches and runtime calls to another kernel"};
  }
  return std::nullopt;
}

}  // namespace

LaunchShape shape_in_blocks(const KernelNeeds& needs, LaunchShape given) {
  if (!needs.blocks_are_clusters) return given;
  if (given.block == Dim3{}) given.block = needs.required_block.value_or(Dim3{});
  const Dim3 cluster = needs.required_cluster.value_or(Dim3{});
  for (const auto axis : {&Dim3::x, &Dim3::y, &Dim3::z}) {
    given.grid.*axis = std::min<std::uint64_t>(std::uint64_t{given.grid.*axis} * (cluster.*axis), UINT32_MAX);
  }
  return given;
}

std::string capability_gap(const Card& card, std::string_view what_needs, unsigned capability) {
  return fmt::format("{} compute capability {}; the {} has {}", what_needs, capability_text(capability),
                     card.short_name, capability_text(card.capability));
}

std::optional<Failure> refusal(const Card& card, const KernelNeeds& needs, const LaunchShape& shape,
                               Launcher launcher) {
  // Measured: the same bad shape has one code on the host and another on the device.
  const Status bad_shape = launcher == Launcher::kHost ? Status::kInvalidValue : Status::kInvalidConfiguration;
  if (auto failure = dynamic_parallelism_refusal(card, needs, shape)) return failure;
  if (auto failure = parameter_refusal(card, needs)) return failure;
  if (auto failure = extent_refusal("grid", shape.grid, card.max_grid, bad_shape)) return failure;
  if (auto failure = block_refusal(card, needs, shape.block, bad_shape)) return failure;
  if (auto failure = shared_refusal(card, needs, shape.dynamic_shared, bad_shape)) return failure;
  if (auto failure = cluster_refusal(card, needs, shape)) return failure;
  if (shape.cooperative || shape.multi_device) return cooperative_refusal(card, needs, shape);
  return std::nullopt;
}

}  // namespace margay::card

// The cooperative launch of one kernel on several devices, which CUDA 13's runtime has dropped.
#include <cuda.h>

#include <cstring>

#include "api/common/attributes.h"
#include "api/lists.h"
#include "device/allocations.h"
#include "device/capture.h"
#include "device/support_code.h"

namespace margay::api {
namespace {

// CUDA 12's cudaLaunchParams.
struct RuntimeLaunch {
  const void* kernel;
  dim3 grid;
  dim3 block;
  void** arguments;
  std::size_t shared;
  const void* stream;
};

struct Part {
  device::StreamPtr stream;
  device::KernelLaunch launch;
};

std::vector<Part> describe_parts(std::span<const RuntimeLaunch> list) {
  std::vector<Part> parts;
  for (const RuntimeLaunch& each : list) {
    const device::StreamPtr stream = device::lookup<device::Stream>(each.stream);
    stream->context.check_usable();
    forbid_if_capturing(*stream);
    const card::LaunchShape shape = {.grid = to_dim3(each.grid),
                                     .block = to_dim3(each.block),
                                     .dynamic_shared = each.shared,
                                     .cooperative = true,
                                     .multi_device = true};
    device::KernelLaunch launch = describe_launch(stream->context, each.kernel, shape, {each.arguments});
    for (const Part& other : parts) {
      require(&other.stream->gpu() != &stream->gpu(), "two of the launches are on one device", Status::kInvalidDevice);
      const card::LaunchShape& first = other.launch.shape;
      require(other.launch.function->name == launch.function->name && first.grid == shape.grid &&
                  first.block == shape.block && first.dynamic_shared == shape.dynamic_shared,
              "the launches differ in their kernel or their shape");
    }
    parts.push_back({stream, std::move(launch)});
  }
  return parts;
}

memory::AllocationPtr allocate_internal(const Part& part, std::size_t size) {
  return allocate_unrecorded(part.stream->context.device, memory::Kind::kInternal, size);
}

void launch_on_all(const RuntimeLaunch* list, unsigned count, unsigned flags) {
  require(list != nullptr && count != 0, "the list is null or empty");
  require(flags <= (CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC |
                    CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC),
          "the flags are unknown");
  std::vector<Part> parts = describe_parts({list, count});
  std::vector<sched::WorkPtr> before;
  if ((flags & CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC) == 0) {
    for (const Part& part : parts) before.push_back(part.stream->mark());
  }

  const memory::AllocationPtr barrier = allocate_internal(parts.front(), sizeof(std::uint32_t));
  std::vector<sched::WorkPtr> grids;
  for (Part& part : parts) {
    const device::MultiGridWorkspace workspace = {
        .shared_barrier = barrier->address.value(), .rank = static_cast<std::uint32_t>(grids.size()), .grids = count};
    part.launch.function->note_launch();
    const std::shared_ptr<sched::Grid> grid = make_work(std::move(part.launch));
    grid->workspace_allocation = allocate_internal(part, sizeof workspace);
    grid->workspace = grid->workspace_allocation->address;
    std::memcpy(grid->workspace_allocation->bytes, &workspace, sizeof workspace);
    part.stream->submit(grid, before);
    grids.push_back(grid);
  }

  device::scheduler().submit(device::release_work(parts.front().stream->gpu(), barrier), grids);
  if ((flags & CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC) == 0) {
    for (const Part& part : parts) part.stream->mark(grids);
  }
}

void launch_on_all_by_driver(const CUDA_LAUNCH_PARAMS* list, unsigned count, unsigned flags) {
  std::vector<RuntimeLaunch> launches;
  for (const CUDA_LAUNCH_PARAMS& each : std::span(&need(list), count)) {
    launches.push_back({each.function,
                        {each.gridDimX, each.gridDimY, each.gridDimZ},
                        {each.blockDimX, each.blockDimY, each.blockDimZ},
                        each.kernelParams,
                        each.sharedMemBytes,
                        each.hStream});
  }
  launch_on_all(launches.data(), count, flags);
}

}  // namespace

void list_multi_device(Table& table) {
  table.add<launch_on_all, "cudaLaunchCooperativeKernelMultiDevice">(Cudart::k12);
  table.add<launch_on_all_by_driver, "cuLaunchCooperativeKernelMultiDevice">();
}

}  // namespace margay::api

// Copies and memsets from the device. They are children like any other, and take a launch slot.
#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "devrt/streams.h"
#include "sched/transfers.h"

namespace margay::devrt {
namespace {

using sched::Extent;
using sched::Region;

constexpr int kDeviceToDevice = 3;
constexpr int kInferDirection = 4;

// cudaPitchedPtr and cudaMemcpy3DParms.
struct PitchedPointer {
  Address address;
  std::uint64_t pitch;
  std::uint64_t width;
  std::uint64_t height;
};
struct Copy3D {
  struct Side {
    std::uint64_t array;
    std::array<std::uint64_t, 3> position;
    PitchedPointer pointer;
  };
  Side source;
  Side destination;
  Extent extent;
  int kind;
};

Region region_of(const PitchedPointer& pointer, const std::array<std::uint64_t, 3>& position) {
  const std::uint64_t slice = pointer.pitch * pointer.height;
  return {pointer.address + ((position[2] * slice) + (position[1] * pointer.pitch) + position[0]), pointer.pitch,
          slice};
}

Outcome resolve(const Thread& thread, Region& region, const Extent& extent, bool writes) {
  if (extent.height > 1 && region.pitch < extent.width) {
    return failed(Status::kInvalidPitchValue,
                  fmt::format("a pitch of {} is less than the width, {}", region.pitch, extent.width));
  }
  const std::uint64_t bytes = region.span(extent);
  region.allocation = scheduler_of(thread).space().find(region.address);
  if (region.allocation && region.allocation->contains(region.address, bytes) &&
      !(writes && region.allocation->read_only)) {
    return std::nullopt;
  }
  return sched::FailedCall{
      .failure = {Status::kInvalidValue, fmt::format("{} at {:#x} do not lie in one allocation of global memory",
                                                     counted(bytes, "byte"), region.address.value())},
      .kind = sched::FailureKind::kTransfer,
      .address = region.address,
      .bytes = bytes,
      .writes = writes};
}

Outcome transfer(const Thread& thread, Region destination, std::optional<Region> source, int value, Extent extent,
                 unsigned stream_argument) {
  if (destination.span(extent) == 0) return std::nullopt;
  if (Outcome outcome = resolve(thread, destination, extent, true)) return outcome;
  if (Outcome outcome = source ? resolve(thread, *source, extent, false) : std::nullopt) return outcome;
  const Slot slot = take_launch_slot(thread);
  if (slot != Slot::kTaken) return slot == Slot::kRetry ? std::nullopt : no_launch_slot(thread);

  // An H100 writes zeros whatever the value (tests/conformance/cdp_streams_events.out), so the fill stays zero.
  if (static_cast<std::uint8_t>(value) != 0 && !scheduler_of(thread).tools().empty()) {
    remark_at(thread, "a memset in device code writes zeros on a GPU, whatever its value: fill the memory in a kernel");
  }
  const std::string_view call = public_name(thread);
  sched::Action action = source ? copy_action(call, std::move(destination), std::move(*source), extent)
                                : fill_action(call, std::move(destination), sched::Fill{}, extent);
  const auto work = std::make_shared<sched::Operation>(grid_of(thread).gpu(), std::move(action));
  return enqueue(thread, thread.argument<StreamHandle>(stream_argument), work);
}

Outcome copy(const Thread& thread, Region destination, Region source, Extent extent, int kind,
             unsigned stream_argument) {
  if (kind != kDeviceToDevice && kind != kInferDirection) {
    return failed(Status::kInvalidMemcpyDirection, "a kernel can only copy from device to device",
                  "pass cudaMemcpyDeviceToDevice");
  }
  return transfer(thread, std::move(destination), std::move(source), 0, extent, stream_argument);
}

std::uint64_t size_at(const Thread& thread, unsigned index) {
  return thread.argument<std::uint64_t>(index);
}

Outcome memcpy_async(const Thread& thread) {
  return copy(thread, {thread.argument<Address>(0)}, {thread.argument<Address>(1)}, {size_at(thread, 2)},
              thread.argument<int>(3), 4);
}

Outcome memcpy_2d_async(const Thread& thread) {
  return copy(thread, {thread.argument<Address>(0), size_at(thread, 1)},
              {thread.argument<Address>(2), size_at(thread, 3)}, {size_at(thread, 4), size_at(thread, 5)},
              thread.argument<int>(6), 7);
}

Outcome memcpy_3d_async(const Thread& thread) {
  Copy3D what{};
  thread.read(size_at(thread, 0), &what, offsetof(Copy3D, kind) + sizeof what.kind);
  if (what.source.array != 0 || what.destination.array != 0)
    return failed(Status::kInvalidValue, "a kernel cannot copy CUDA arrays");
  return copy(thread, region_of(what.destination.pointer, what.destination.position),
              region_of(what.source.pointer, what.source.position), what.extent, what.kind, 1);
}

Outcome memset_async(const Thread& thread) {
  return transfer(thread, {thread.argument<Address>(0)}, std::nullopt, thread.argument<int>(1), {size_at(thread, 2)},
                  3);
}

Outcome memset_2d_async(const Thread& thread) {
  return transfer(thread, {thread.argument<Address>(0), size_at(thread, 1)}, std::nullopt, thread.argument<int>(2),
                  {size_at(thread, 3), size_at(thread, 4)}, 5);
}

Outcome memset_3d_async(const Thread& thread) {
  return transfer(thread, region_of(thread.argument<PitchedPointer>(0), {}), std::nullopt, thread.argument<int>(1),
                  thread.argument<Extent>(2), 3);
}

constexpr auto kTransferBuiltins = std::to_array<exec::Builtin>({
    {"cudaMemcpyAsync", api_call<memcpy_async>},
    {"cudaMemcpy2DAsync", api_call<memcpy_2d_async>},
    {"cudaMemcpy3DAsync", api_call<memcpy_3d_async>},
    {"cudaMemsetAsync", api_call<memset_async>},
    {"cudaMemset2DAsync", api_call<memset_2d_async>},
    {"cudaMemset3DAsync", api_call<memset_3d_async>},
});

}  // namespace

std::span<const exec::Builtin> transfer_builtins() {
  return kTransferBuiltins;
}

}  // namespace margay::devrt

#include "device/copy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "device/allocations.h"
#include "device/capture.h"

namespace margay::device {
namespace {

using sched::Extent;
using sched::Region;

enum class Role : std::uint8_t { kSource, kDestination };

constexpr std::uint64_t kLargestPitch = INT32_MAX;
// With a larger pageable source the call waits for its stream, as an H100's was seen to at 4 MiB.
constexpr std::uint64_t kLargestStaged = 2 << 20;

std::string_view name_of(Role role) {
  return role == Role::kSource ? "source" : "destination";
}

[[noreturn]] void fail_on_range(const Region& region, std::uint64_t bytes, Role role, const std::string& problem,
                                std::string remedy) {
  throw CallFailure{
      {.failure = {Status::kInvalidValue, fmt::format("the {} {}", name_of(role), problem), std::move(remedy)},
       .kind = sched::FailureKind::kTransfer,
       .address = region.address,
       .bytes = bytes,
       .writes = role == Role::kDestination}};
}

void find_allocation(Region& region, Side side, const Extent& extent, Role role) {
  const std::uint64_t bytes = region.span(extent);
  region.allocation = space().find(region.address);
  if (const memory::Allocation* holder = region.allocation.get()) {
    if (holder->contains(region.address, bytes)) return;
    fail_on_range(region, bytes, role,
                  fmt::format("is {} at offset {} of a {} of {}", counted(bytes, "byte"),
                              with_commas(region.address - holder->address), describe(holder->kind),
                              counted(holder->size, "byte")),
                  "check the size, which is in bytes");
  }
  if (!region.address) fail_on_range(region, bytes, role, "is null", "allocate it first");
  if (memory::AddressSpace::in_window(region.address)) {
    fail_on_range(region, bytes, role, "lies in no live allocation", "check that it has not been freed");
  }
  if (side == Side::kDevice) {
    fail_on_range(region, bytes, role, "is pageable host memory, where the call needs device memory",
                  "check the order of the pointers and the direction, or use cudaMemcpyDefault");
  }
}

Region resolve(const Place& place, const Extent& extent, Role role) {
  const bool flat = extent.height == 1 && extent.depth == 1 && place.y == 0 && place.z == 0;
  if (!flat && (place.pitch < extent.width || place.pitch > kLargestPitch)) {
    fail(Status::kInvalidPitchValue,
         fmt::format("the {}'s pitch of {} does not suit rows of {}", name_of(role), with_commas(place.pitch),
                     counted(extent.width, "byte")),
         "give both in bytes");
  }
  require(flat || place.x <= place.pitch - extent.width, "the rows reach beyond the pitch");
  if (extent.depth > 1 || place.z != 0) {
    require(place.rows >= extent.height && place.y <= place.rows - extent.height,
            "the rows reach beyond the height of a slice");
  }
  Region region;
  region.pitch = flat ? std::max(place.pitch, extent.width) : place.pitch;
  region.slice_pitch = size_product(region.pitch, std::max(place.rows, extent.height));
  region.address = place.address + (place.x + (place.y * region.pitch) + (place.z * region.slice_pitch));
  find_allocation(region, place.side, extent, role);
  return region;
}

bool is_pinned(const Region& region) {
  return region.allocation && (is_page_locked(region.allocation->kind));
}
bool is_host_visible(const Region& region) {
  return !region.allocation || is_host_visible(region.allocation->kind);
}

// The program may reuse a pageable source as soon as the call returns.
void stage_source(Copy& copy) {
  const Extent& extent = copy.extent;
  const Region from = *copy.source;
  const std::shared_ptr<std::byte[]> staged(new std::byte[extent.width * extent.height * extent.depth]);
  std::byte* row = staged.get();
  for (std::uint64_t z = 0; z < extent.depth; ++z) {
    for (std::uint64_t y = 0; y < extent.height; ++y, row += extent.width) {
      std::memcpy(row, from.bytes() + (z * from.slice_pitch) + (y * from.pitch), extent.width);
    }
  }
  copy.source = {
      .address = Address::of(staged.get()), .pitch = extent.width, .slice_pitch = extent.width * extent.height};
  copy.staging = staged;
}

// A GPU ends a transfer in an idle stream sooner than a worker would wake, and programs lean on that unawares. Tools
// must not be told of a synchronisation that CUDA does not promise, though, and a seed decides all order by itself.
bool run_if_idle(Stream& stream, Copy& copy, bool host_waits) {
  if (config().seed || (!host_waits && !config().tools.empty())) return false;
  const std::vector<sched::WorkPtr> after = stream.frontier();
  if (!std::ranges::all_of(after, &sched::Work::is_complete)) return false;
  stream.last = make_work(stream.gpu(), std::move(copy));
  note_if_beside_capture(stream, *stream.last);
  stream.context.note_submitted(stream);
  scheduler().run_now(stream.last, after);
  return true;
}

void run(Stream& stream, Copy copy, bool host_waits) {
  if (copy.empty()) return;
  if (!run_if_idle(stream, copy, host_waits)) {
    const bool borrows = !host_waits && copy.source && !copy.source->allocation && !copy.reads_source_late;
    const bool stages = borrows && copy.extent.width * copy.extent.height * copy.extent.depth <= kLargestStaged;
    if (stages) stage_source(copy);
    stream.submit(make_work(stream.gpu(), std::move(copy)));
    if (host_waits) {
      wait_for(stream.last);
    } else if (borrows && !stages) {
      wait_unseen(stream.last);
    } else {
      stream.pace();
    }
  }
  if (!host_waits) return;
  stream.gpu().printf_buffer.flush();
  stream.context.device.notice_fault();
}

}  // namespace

bool is_host(const Region& region) {
  return !region.allocation || is_pinned(region);
}

Copy describe_copy(const Place& to, const Place& from, const Extent& extent) {
  Copy copy = {.source = Region{}, .extent = extent, .call = Call::current().name(), .host_stack = stack_for_tools()};
  if (copy.empty()) return copy;
  copy.destination = resolve(to, extent, Role::kDestination);
  copy.source = resolve(from, extent, Role::kSource);
  for (const Region* region : {&copy.destination, &*copy.source}) {
    if (!region->allocation || region->allocation->kind != memory::Kind::kHeap) continue;
    fail(Status::kInvalidValue, "the host cannot copy to or from memory that a kernel got from malloc or new",
         "let a kernel move the data to a buffer from cudaMalloc");
  }
  return copy;
}

Copy describe_fill(const Place& to, sched::Fill fill, const Extent& extent) {
  Copy copy = {.fill = fill, .extent = extent, .call = Call::current().name(), .host_stack = stack_for_tools()};
  if (copy.empty()) return copy;
  require(to.address.value() % fill.value_bytes == 0, "the destination is not aligned to the size of its elements");
  if (extent.height > 1) {
    require(to.pitch >= extent.width && to.pitch % fill.value_bytes == 0, "the pitch does not suit the rows");
  }
  copy.destination = resolve(to, extent, Role::kDestination);
  return copy;
}

void refresh(Copy& copy) {
  const auto refresh_side = [&](Region& region, Role role) {
    if (region.allocation && region.allocation->released) find_allocation(region, Side::kAny, copy.extent, role);
  };
  refresh_side(copy.destination, Role::kDestination);
  if (copy.source) refresh_side(*copy.source, Role::kSource);
}

void copy_synchronously(Copy copy) {
  const StreamPtr stream = default_stream();
  forbid_if_capturing(*stream);
  const bool host_waits = is_host_visible(copy.destination) || (copy.source && is_host_visible(*copy.source));
  copy.returns_once_staged = copy.source && !copy.source->allocation && !is_host_visible(copy.destination) &&
                             copy.destination.allocation->device == stream->gpu().ordinal;
  run(*stream, std::move(copy), host_waits);
}

void copy_async(Stream& stream, Copy copy) {
  if (stream.capture) {
    if (!copy.empty()) capture_node(stream, std::move(copy));
    return;
  }
  const bool host_waits =
      copy.source && (!copy.destination.allocation || (is_host(copy.destination) && is_host(*copy.source)));
  run(stream, std::move(copy), host_waits);
}

void copy_between(Context& to, Context& from, Copy copy) {
  const StreamPtr stream = default_stream();
  for (Context* context : {&to, &from}) {
    if (context != &stream->context) stream->mark(context->legacy_stream()->frontier());
  }
  copy_synchronously(std::move(copy));
  for (Context* context : {&to, &from}) {
    if (context != &stream->context && context->active()) context->legacy_stream()->mark({&stream->last, 1});
  }
}

}  // namespace margay::device

#include "exec/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "exec/cluster.h"

namespace margay::exec {
namespace {

using ptx::Space;

Region locate_shared(const Warp& warp, std::uint64_t window, std::uint64_t address) {
  Block& block = warp.block();
  const unsigned rank = rank_named_by(address, block.rank_in_cluster());
  if (rank >= block.cluster().size()) return {};
  Block& owner = block.cluster().block(rank);
  Region region{.space = Space::kShared,
                .base = owner.shared_memory(),
                .origin = window + (static_cast<std::uint32_t>(address) & ~kSharedOffsetMask),
                .owner = &owner,
                .end = owner.shared_bytes()};
  if (block.tag() != 0) narrow_to_variable(warp.launch(), address & kSharedOffsetMask, region);
  return region;
}

// The blocks of a cluster may pass each other the addresses that mapa makes.
std::uint64_t shared_window(const Block& block, std::uint64_t address) {
  const bool names_rank = static_cast<std::uint32_t>(address) >> kRankShift != 0;
  for (unsigned rank = 0; names_rank && rank < block.cluster().size(); ++rank) {
    if (block.cluster().block(rank).tag() == tag_of(address)) return window_of(Space::kShared, tag_of(address));
  }
  return window_of(Space::kShared, block.tag());
}

// Narrows a thread's stack to the parameters or the variables of the frame at `offset`.
void narrow_to_frame(const Frame* frame, std::uint64_t offset, Region& region) {
  while (frame->local_base > offset) frame = frame->caller;
  const program::Code& code = *frame->code;
  const bool in_variables = offset - frame->local_base >= code.variables_offset;
  region.begin = frame->local_base + (in_variables ? code.variables_offset : 0);
  region.end = region.begin + (in_variables ? code.variable_bytes : code.parameter_bytes);
  if (!in_variables) return;
  for (const program::Slot& gap : code.local_gaps) {
    const std::uint64_t start = frame->local_base + gap.offset;
    if (offset < start + gap.size) {
      region.end = start;
      return;
    }
    region.begin = start + gap.size;
  }
}

Region locate_local(const Warp& warp, const Frame& frame, const AccessRequest& request, std::uint32_t offset,
                    unsigned lane) {
  Region region{.space = Space::kLocal, .base = warp.local_memory(), .end = frame.local_base + frame.code->frame_bytes};
  if (request.space == Space::kGeneric) {
    region.origin = window_of(Space::kLocal, warp.local_tag());
    region.lane_step = warp.local_tag() != 0 ? std::uint64_t{1} << kTagShift : 0;
  }
  // The compiler's own accesses to parameters are in bounds by construction.
  const program::Instruction* instruction = request.instruction;
  const bool trusted = instruction != nullptr && instruction->frame_relative;
  if (const DynamicStack* dynamic = warp.existing_dynamic_stack();
      dynamic != nullptr && offset >= DynamicStack::kBase) {
    region.begin = DynamicStack::kBase;
    region.end = region.begin + dynamic->tops[lane];
    const auto bytes = reinterpret_cast<std::uintptr_t>(dynamic->bytes.data());
    region.base = reinterpret_cast<std::byte*>(bytes - interleaved(DynamicStack::kBase, 0));
  } else if (warp.local_tag() != 0 && !trusted) {
    narrow_to_frame(&frame, offset, region);
  }
  return region;
}

std::string_view verb_of(AccessKind kind) {
  if (kind == AccessKind::kAtomic) return "an atomic";
  return kind == AccessKind::kRead ? "a read" : "a write";
}

std::string where_in_global(const memory::AddressSpace& space, Address address, std::uint64_t bytes) {
  if (address.value() < memory::kNullPageBytes) return "goes through a null pointer";
  const memory::AllocationPtr near = space.nearest(address);
  if (!near) return memory::AddressSpace::in_window(address) ? "is in no live allocation" : "is not device memory";
  const std::string object = fmt::format("a {} of {}", describe(near->kind), counted(near->size, "byte"));
  if (address < near->address) return fmt::format("is {} before {}", counted(near->address - address, "byte"), object);
  if (near->contains(address, bytes)) {
    return fmt::format("is in {} on device {}, to which the kernel's device has no access", object, near->device);
  }
  if (address - near->address < near->size) return "runs off the end of " + object;
  return fmt::format("is {} past the end of {}", counted(address - near->address - near->size, "byte"), object);
}

}  // namespace

Region locate_in_window(const Warp& warp, const Frame& frame, const AccessRequest& request, std::uint64_t address,
                        unsigned lane) {
  const bool generic = request.space == Space::kGeneric;
  switch (generic ? space_of(address) : request.space) {
    case Space::kShared:
      return locate_shared(warp, generic ? shared_window(warp.block(), address) : 0, address);
    case Space::kLocal:
      return locate_local(warp, frame, request, static_cast<std::uint32_t>(address), lane);
    case Space::kParam:
      if (request.kind != AccessKind::kRead) return {};
      return {.space = Space::kParam,
              .base = warp.launch().parameters.data(),
              .origin = generic ? window_of(Space::kParam, warp.block().tag()) : 0,
              .end = warp.launch().parameters.size()};
    default:
      return {};
  }
}

[[gnu::noinline]] Region locate_by_low_half(Warp& warp, const AccessRequest& request, std::uint64_t address) {
  if (request.space != Space::kConst || address > UINT32_MAX) return {};
  const auto* entry = warp.environment().translations.find(0, memory::kConstantBank + address, request.bytes);
  if (entry == nullptr) return {};
  return {.base = entry->bytes,
          .origin = entry->address - memory::kConstantBank,
          .allocation = entry->allocation,
          .end = entry->reach};
}

[[gnu::noinline]] bool raise_access_fault(Warp& warp, const AccessRequest& request, std::uint64_t address,
                                          unsigned lane) {
  const bool generic = request.space == Space::kGeneric;
  const Space space = generic ? space_of(address) : request.space;
  const bool windowed = window_of(space, 0) != 0;
  Fault fault{.kind = FaultKind::kBadAddress,
              .status = Status::kIllegalAddress,
              .instruction = request.instruction,
              .lane = lane,
              .access = request.kind,
              .space = space,
              .address = windowed ? static_cast<std::uint32_t>(address) : address,
              .bytes = request.bytes};

  AccessRequest reading = request;
  reading.kind = AccessKind::kRead;
  reading.bytes = 1;
  const Region region = locate(warp, reading, address, lane);
  const std::uint64_t own_window = region.origin + (lane * region.lane_step);
  // A negative index borrows from the tag, and is only out of bounds.
  const bool foreign = generic && windowed && warp.block().tag() != 0 && region.base != nullptr &&
                       tag_of(address) != tag_of(own_window) && static_cast<std::int32_t>(address) >= 0;
  const bool constant = space == Space::kParam || (region.allocation != nullptr && region.allocation->read_only);
  std::string problem;
  if (foreign) {
    fault.kind = FaultKind::kForeignAddress;
    problem =
        fmt::format("is in the {} memory of another {}", to_string(space), space == Space::kLocal ? "thread" : "block");
  } else if (address % request.alignment != 0 && region.base != nullptr) {
    fault.kind = FaultKind::kMisaligned;
    fault.status = Status::kMisalignedAddress;
    problem = fmt::format("is not aligned to {} bytes", request.alignment);
  } else if (constant && request.kind != AccessKind::kRead) {
    fault.kind = FaultKind::kReadOnly;
    problem = "is in read-only memory";
  } else {
    problem = windowed ? fmt::format("is outside the {} memory that the thread has", to_string(space))
                       : where_in_global(warp.environment().space, Address(address), request.bytes);
  }
  fault.message = fmt::format("{} of {} at {:#x} {}", verb_of(request.kind), counted(request.bytes, "byte"),
                              fault.address, problem);
  return warp.raise(fault);
}

SpinLock& strong_access_order(const memory::Allocation& allocation) {
  constexpr std::size_t kStripes = 251;  // a prime, since addresses are aligned
  struct alignas(64) Stripe {
    SpinLock mutex;
  };
  static constinit std::array<Stripe, kStripes> stripes;
  // Several mappings may share their bytes.
  return stripes[allocation.kind == memory::Kind::kMapped ? 0 : allocation.address.value() % kStripes].mutex;
}

void copy_from(const Access& access, unsigned lane, void* to) {
  auto* const bytes = static_cast<std::byte*>(to);
  if (access.space != Space::kLocal) {
    std::memcpy(bytes, access.at(lane), access.bytes);
    return;
  }
  for (std::uint32_t i = 0; i < access.bytes; ++i) bytes[i] = *access.at(lane, i);
}

void copy_to(const Access& access, unsigned lane, const void* from) {
  const auto* const bytes = static_cast<const std::byte*>(from);
  if (access.space != Space::kLocal) {
    std::memcpy(access.at(lane), bytes, access.bytes);
    return;
  }
  for (std::uint32_t i = 0; i < access.bytes; ++i) *access.at(lane, i) = bytes[i];
}

bool read_lane(Warp& warp, const AccessRequest& request, std::uint64_t address, unsigned lane, void* to) {
  PerLane<std::uint64_t> addresses{};
  addresses[lane] = address;
  return access_lanes(
      warp, request, addresses, lane_bit(lane), [&](const Access& access) { copy_from(access, lane, to); },
      [&](unsigned) { std::memset(to, 0, request.bytes); });
}

bool write_lane(Warp& warp, const AccessRequest& request, std::uint64_t address, unsigned lane, const void* from) {
  PerLane<std::uint64_t> addresses{};
  addresses[lane] = address;
  return access_lanes(
      warp, request, addresses, lane_bit(lane), [&](const Access& access) { copy_to(access, lane, from); },
      [](unsigned) {});
}

}  // namespace margay::exec

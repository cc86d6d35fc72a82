// The one way from guest addresses to bytes. Every address is translated and checked in software, so guest code
// cannot reach anything but its own objects, and every access that passes is announced to the observers.
//
// The first lane's address finds a region; one pass over the warp finds the lanes that fit it; the rest go round again.
// That path is always inlined, so that it is compiled for the CPU level of the handler that uses it.
#pragma once

#include <mutex>
#include <span>

#include "base/spin_lock.h"
#include "exec/block.h"
#include "exec/dismissals.h"
#include "exec/generic_address.h"
#include "exec/polled_words.h"
#include "exec/runs.h"

namespace margay::exec {

struct AccessRequest {
  const program::Instruction* instruction = nullptr;
  AccessKind kind = AccessKind::kRead;
  ptx::Space space = ptx::Space::kGeneric;
  std::uint32_t bytes = 0;
  std::uint32_t alignment = 1;  // a power of two
  isa::Order order = isa::Order::kWeak;
  isa::Scope scope = isa::Scope::kGpu;
  std::uint32_t first_byte = 0;  // as in Access
  isa::Proxy proxy = isa::Proxy::kGeneric;

  // What the instruction's MemoryForm says.
  static AccessRequest of(const program::Instruction& instruction, AccessKind kind) {
    const isa::MemoryForm& memory = instruction.memory;
    return {&instruction, kind, memory.space, memory.bytes(), memory.bytes(), memory.order, memory.scope};
  }
};

// A range of one space that a thread may touch. An address is `origin + lane * lane_step + offset`.
struct Region {
  ptx::Space space = ptx::Space::kGlobal;
  // These three pointers lie apart: copied in pairs into an Access, they would stall on the stores that made them.
  std::byte* base = nullptr;
  std::uint64_t origin = 0;
  memory::Allocation* allocation = nullptr;
  std::uint64_t lane_step = 0;
  Block* owner = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool holds(std::uint64_t offset, std::uint64_t bytes) const {
    return offset >= begin && offset < end && bytes <= end - offset;
  }
};

// Narrows a block's shared memory to the variable at `offset`.
[[gnu::always_inline]] inline void narrow_to_variable(const Launch& launch, std::uint64_t offset, Region& region) {
  const program::SharedLayout& layout = launch.kernel().shared;
  region.end = program::SharedLayout::kReservedBytes;
  if (offset >= layout.dynamic_offset) {
    region.begin = layout.dynamic_offset;
    region.end = region.begin + launch.shape().dynamic_shared;
    return;
  }
  for (const auto& [variable, start] : layout.placements) {
    if (start > offset) break;
    region.begin = start;
    region.end = region.begin + variable->size;
  }
}

// The region around one lane's address in shared, local or parameter space, or through their generic windows.
// An address in none gives a region that it does not fit. `frame` is the lane's.
Region locate_in_window(const Warp& warp, const Frame& frame, const AccessRequest& request, std::uint64_t address,
                        unsigned lane);

// The same for a constant address of which the program has kept only 32 bits, as it may.
Region locate_by_low_half(Warp& warp, const AccessRequest& request, std::uint64_t address);

// Raises the fault of a lane whose address fits no region. Returns whether to carry on without it.
bool raise_access_fault(Warp& warp, const AccessRequest& request, std::uint64_t address, unsigned lane);

// Held around a strong access to the allocation and its announcement. Few allocations share one.
SpinLock& strong_access_order(const memory::Allocation& allocation);

// For TranslationCache::find.
inline std::size_t hint_for(const program::Instruction* instruction) {
  return reinterpret_cast<std::uintptr_t>(instruction) / sizeof *instruction;
}

[[gnu::always_inline]] inline Region locate(Warp& warp, const AccessRequest& request, std::uint64_t address,
                                            unsigned lane) {
  const bool global = request.space == ptx::Space::kGeneric
                          ? space_of(address) == ptx::Space::kGlobal
                          : request.space == ptx::Space::kGlobal || request.space == ptx::Space::kConst;
  if (!global) return locate_in_window(warp, warp.frame(), request, address, lane);
  const auto* entry = warp.environment().translations.find(hint_for(request.instruction), address, request.bytes);
  if (entry == nullptr) return locate_by_low_half(warp, request, address);
  if (request.kind != AccessKind::kRead && entry->allocation->read_only) return {};
  return {.base = entry->bytes, .origin = entry->address, .allocation = entry->allocation, .end = entry->reach};
}

// Fills in the offsets, and the lanes of `lanes` that fit the region with their pattern.
[[gnu::always_inline]] inline void fit_lanes(const Region& region, const AccessRequest& request,
                                             const PerLane<std::uint64_t>& addresses, LaneMask lanes,
                                             PerLane<std::uint64_t>& offsets, Access& access) {
  const std::uint64_t bytes = request.bytes;
  access.lanes = 0;
  if (region.end - region.begin < bytes) return;
  const std::uint64_t room = region.end - region.begin - bytes;
  const std::uint64_t misaligned = request.alignment - 1;
  const auto fits = [&](std::uint64_t offset) {
    return offset - region.begin <= room && ((region.origin + offset) & misaligned) == 0;
  };

  const unsigned first = first_lane(lanes);
  if (lanes == lane_bit(first)) {
    offsets[first] = addresses[first] - region.origin - (first * region.lane_step);
    access.lanes = fits(offsets[first]) ? lanes : 0;
    access.pattern = Pattern::kContiguous;
    return;
  }
  std::uint64_t origin = region.origin;
  for (unsigned lane = 0; lane < kWarpSize; ++lane, origin += region.lane_step)
    offsets[lane] = addresses[lane] - origin;
  const std::uint64_t leader = offsets[first];
  const auto counts = [&](std::uint64_t lane) { return 0 - ((std::uint64_t{lanes} >> lane) & 1); };
  std::uint64_t not_uniform = 0;
  for (std::uint64_t lane = 0; lane < kWarpSize; ++lane) not_uniform |= (offsets[lane] ^ leader) & counts(lane);
  if (not_uniform == 0) {
    access.lanes = fits(leader) ? lanes : 0;
    access.pattern = Pattern::kUniform;
    return;
  }
  std::uint64_t not_contiguous = 0;
  std::uint64_t outside = 0;  // in its top bit
  std::uint64_t expected = leader - (first * bytes);
  for (std::uint64_t lane = 0; lane < kWarpSize; ++lane, expected += bytes) {
    const std::uint64_t from_begin = offsets[lane] - region.begin;
    not_contiguous |= (offsets[lane] ^ expected) & counts(lane);
    outside |= (from_begin | (room - from_begin)) & counts(lane);
  }
  access.lanes = lanes;
  access.pattern = not_contiguous == 0 ? Pattern::kContiguous : Pattern::kScattered;
  if (outside >> 63 == 0 && (not_uniform & misaligned) == 0 && fits(leader)) return;
  for (const unsigned lane : Lanes(lanes)) {
    if (!fits(offsets[lane])) access.lanes &= ~lane_bit(lane);
  }
}

// `begin` is that of the access's region.
[[gnu::always_inline]] inline void announce_access(Warp& warp, const Access& access, std::uint64_t begin) {
  Subscriptions::Subscribers observers = warp.block().subscriptions.to(FrequentEvent::kAccess);
  if ((observers.left & (observers.left - 1)) == 0) {
    if (observers.left != 0) (*observers)->on_access(warp, access);
    return;
  }
  Dismissals& dismissals = *warp.environment().dismissals;
  const std::uint64_t object = access.allocation != nullptr
                                   ? access.allocation->address.value()
                                   : (static_cast<std::uint64_t>(access.space) << kWindowShift) | (begin << kRankShift);
  const auto key = Dismissals::Key::of(access, object, warp.launch().origin->id);
  for (observers.left &= ~dismissals.of(key); observers.left != 0; ++observers) {
    (*observers)->on_access(warp, access);
    if (!access.is_dismissed) [[likely]]
      continue;
    access.is_dismissed = false;
    dismissals.add(key, lane_bit(first_lane(observers.left)));
  }
}

struct NoRescue {
  bool operator()(unsigned /*lane*/) const { return false; }
};

// Announces each part of the access and gives it to `move`, which moves the bytes. Lanes that a tool has chosen to
// carry on without go to `skip`. A lane that does not fit is first offered to `rescue`, which says whether it has dealt
// with it. Returns false if the block has failed.
template <class Move, class Skip, class Rescue = NoRescue>
[[gnu::always_inline]] inline bool access_lanes(Warp& warp, const AccessRequest& request,
                                                const PerLane<std::uint64_t>& addresses, LaneMask lanes, Move move,
                                                Skip skip, Rescue rescue = {}) {
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> offsets;
  while (lanes != 0) {
    const unsigned leader = first_lane(lanes);
    const Region region = locate(warp, request, addresses[leader], leader);
    Access access{.instruction = request.instruction,
                  .kind = request.kind,
                  .space = region.space,
                  .order = request.order,
                  .scope = request.scope,
                  .proxy = request.proxy,
                  .bytes = request.bytes,
                  .first_byte = request.first_byte,
                  .offsets = offsets.data(),
                  .base = region.base,
                  .allocation = region.allocation,
                  .owner = region.owner};
    fit_lanes(region, request, addresses, lanes, offsets, access);
    if (!has_lane(access.lanes, leader)) [[unlikely]] {
      lanes &= ~lane_bit(leader);
      if (rescue(leader)) continue;
      if (!raise_access_fault(warp, request, addresses[leader], leader)) return false;
      skip(leader);
      continue;
    }
    std::unique_lock<SpinLock> in_order;
    if (warp.environment().observed()) {
      if (access.pattern == Pattern::kScattered && region.space != ptx::Space::kLocal)
        access.adjoining = adjoining_lanes<std::uint64_t>(offsets, request.bytes);
      if (request.order != isa::Order::kWeak && region.space == ptx::Space::kGlobal) {
        in_order = std::unique_lock(strong_access_order(*region.allocation));
      }
      announce_access(warp, access, region.begin);
    }
    if (request.kind != AccessKind::kRead && request.order == isa::Order::kWeak && region.space != ptx::Space::kLocal) {
      ++warp.activity.effects;
    }
    if (request.order != isa::Order::kWeak && warp.environment().polled_words != nullptr) [[unlikely]]
      warp.environment().polled_words->note(access);
    move(access);
    lanes &= ~access.lanes;
  }
  return true;
}

// The addresses of a load, store or atomic: its first source plus its displacement.
[[gnu::always_inline]] inline void compute_addresses(const Warp& warp, const program::Instruction& instruction,
                                                     PerLane<std::uint64_t>& addresses) {
  const isa::Operand& base = instruction.source(0);
  const ptx::Space space = instruction.memory.space;
  const std::uint64_t displacement =
      instruction.displacement + (instruction.frame_relative ? warp.frame().local_base : 0);
  if (base.lane_bytes() == 4) {
    const auto* row = base.row<const std::uint32_t>(warp.registers());
    const auto narrow = static_cast<std::uint32_t>(displacement);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = row[lane] + narrow;
  } else {
    const auto* row = base.row<const std::uint64_t>(warp.registers());
    const std::uint64_t width = window_of(space, 0) != 0 ? UINT32_MAX : UINT64_MAX;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = (row[lane] + displacement) & width;
  }
}

// Copy one lane's part of an access.
void copy_from(const Access& access, unsigned lane, void* to);
void copy_to(const Access& access, unsigned lane, const void* from);

// One lane's access of `request.bytes`, for cold paths. A read that is left out gives zeros.
bool read_lane(Warp& warp, const AccessRequest& request, std::uint64_t address, unsigned lane, void* to);
bool write_lane(Warp& warp, const AccessRequest& request, std::uint64_t address, unsigned lane, const void* from);

}  // namespace margay::exec

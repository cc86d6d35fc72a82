#include "jit/announcements.h"

#include <algorithm>
#include <cstring>

#include "base/cpu_level.h"
#include "exec/access.h"
#include "jit/callbacks.h"
#include "jit/plan.h"
#include "sched/threads.h"

namespace margay::jit {
namespace {

using program::Instruction;

// With no lane active, a load may read anything.
std::uint64_t point_at_staging(Context& context, const RegularAccess& regular, std::uint64_t bytes) {
  const auto [least, most] = std::ranges::minmax(std::span(context.addresses).first(regular.bases));
  const std::uint64_t room = context.staging.size() - bytes;
  if (most - least > room || most - least + (regular.highest - regular.lowest) > room) return kNotAnnounced;
  return reinterpret_cast<std::uintptr_t>(context.staging.data()) - least - regular.lowest;
}

// A load reads the places of idle lanes too. If some of those are outside the region, it reads from a copy.
[[gnu::noinline]] std::uint64_t copy_for_load(Context& context, const exec::Access& access, std::uint64_t origin,
                                              std::uint64_t lowest) {
  for (const unsigned lane : Lanes(access.lanes)) {
    std::memcpy(&context.staging[access.offsets[lane] - lowest], access.at(lane), access.bytes);
  }
  return reinterpret_cast<std::uintptr_t>(context.staging.data()) - lowest - origin;
}

// Whether the active lanes fit a region that some idle ones do not. A load then needs room for a copy.
[[gnu::noinline]] bool active_lanes_fit(const Context& context, exec::Region region, const exec::Access& access,
                                        std::uint64_t span) {
  if (access.kind == exec::AccessKind::kRead && span > context.staging.size() - access.bytes) return false;
  for (const unsigned lane : Lanes(access.lanes)) {
    if (!region.holds(access.offsets[lane], access.bytes)) return false;
  }
  return true;
}

exec::AccessKind access_kind_of(const Instruction& instruction) {
  if (instruction.kind == isa::Kind::kAtomic) return exec::AccessKind::kAtomic;
  return instruction.kind == isa::Kind::kLoad ? exec::AccessKind::kRead : exec::AccessKind::kWrite;
}

// With observers, the warp has always started and has all its frames.
exec::Warp& observed_warp(const Context& context) {
  return *context.block->warp(context.warp->index);
}

exec::Region allocation_region(const memory::TranslationCache::Entry& entry) {
  return {.base = entry.bytes, .origin = entry.address, .allocation = entry.allocation, .end = entry.reach};
}

exec::Region own_shared_region(const Context& context, std::uint64_t offset) {
  exec::Region region{
      .space = ptx::Space::kShared, .base = context.shared, .owner = context.block, .end = context.shared_bytes};
  if (context.block->tag() != 0) exec::narrow_to_variable(context.block->launch(), offset, region);
  return region;
}

exec::Access access_in(const exec::Region& region, const Instruction& instruction, LaneMask lanes,
                       const PerLane<std::uint64_t>& offsets) {
  return {.instruction = &instruction,
          .kind = access_kind_of(instruction),
          .space = region.space,
          .order = instruction.memory.order,
          .scope = instruction.memory.scope,
          .lanes = lanes,
          .bytes = instruction.memory.bytes(),
          .offsets = offsets.data(),
          .base = region.base,
          .allocation = region.allocation,
          .owner = region.owner};
}

void tell_observers(Context& context, exec::Warp& warp, const exec::Access& access, const exec::Region& region) {
  warp.running().next = access.instruction + 1;
  exec::announce_access(warp, access, region.begin);
  context.traced = !warp.tracers().empty();
}

template <unsigned Bases>
std::uint64_t announce_in(Context& context, exec::Warp& warp, const exec::Region& region, const RegularAccess& regular,
                          LaneMask active) {
  constexpr unsigned kLanesOfBase = kWarpSize / Bases;
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> offsets;
  std::int64_t least = INT64_MAX;
  std::int64_t most = INT64_MIN;
  std::uint64_t low_bits = 0;
  for (unsigned segment = 0; segment < Bases; ++segment) {
    const std::uint64_t base = context.addresses[segment] - region.origin;
    for (unsigned lane = segment * kLanesOfBase; lane < (segment + 1) * kLanesOfBase; ++lane)
      offsets[lane] = base + regular.offsets[lane];
    least = std::min(least, static_cast<std::int64_t>(base));
    most = std::max(most, static_cast<std::int64_t>(base));
    low_bits |= context.addresses[segment];
  }
  exec::Access access = access_in(region, context.instructions[regular.instruction], active, offsets);
  if ((low_bits & (access.bytes - 1)) != 0) return kNotAnnounced;
  access.pattern = regular.pattern_at<Bases>(offsets, access.bytes);
  access.adjoining = regular.adjoining;
  const std::uint64_t lowest = static_cast<std::uint64_t>(least) + regular.lowest;
  const std::uint64_t highest = static_cast<std::uint64_t>(most) + regular.highest;
  const bool all_fit = lowest >= region.begin && lowest <= highest && region.holds(highest, access.bytes);
  if (!all_fit && !active_lanes_fit(context, region, access, highest - lowest)) return kNotAnnounced;

  tell_observers(context, warp, access, region);
  if (!all_fit && access.kind == exec::AccessKind::kRead) return copy_for_load(context, access, region.origin, lowest);
  return reinterpret_cast<std::uintptr_t>(region.base) - region.origin;
}

template <unsigned Bases>
std::uint64_t first_address(const Context& context, const RegularAccess& regular, LaneMask active) {
  const unsigned leader = first_lane(active);
  return context.addresses[Bases == 1 ? 0 : leader * Bases / kWarpSize] + regular.offsets[leader];
}

// For any access, and with or without observers.
template <unsigned Bases>
[[gnu::noinline]] std::uint64_t announce_anywhere(Context& context, const RegularAccess& regular, LaneMask active) {
  const Instruction& instruction = context.instructions[regular.instruction];
  exec::Warp& warp = started_warp(context, *context.warp);
  const std::uint64_t address = first_address<Bases>(context, regular, active);
  const auto request = exec::AccessRequest::of(instruction, access_kind_of(instruction));
  const exec::Region region = exec::locate(warp, request, address, first_lane(active));
  if (region.base == nullptr || (region.space != ptx::Space::kGlobal && region.space != ptx::Space::kShared))
    return kNotAnnounced;
  if (regular.slot && region.allocation != nullptr) warp.environment().translations.point_slot(*regular.slot, address);
  return announce_in<Bases>(context, warp, region, regular, active);
}

// The two usual places come first, each by a path short enough to stay in the processor's registers.
template <unsigned Bases>
std::uint64_t announce_from(Context& context, const RegularAccess& regular, LaneMask active) {
  if (!context.plan->target.observed) return announce_anywhere<Bases>(context, regular, active);
  const Instruction& instruction = context.instructions[regular.instruction];
  exec::Warp& warp = observed_warp(context);
  const std::uint64_t address = first_address<Bases>(context, regular, active);
  if (instruction.memory.space == ptx::Space::kShared) {
    if (address < context.shared_bytes)
      return announce_in<Bases>(context, warp, own_shared_region(context, address), regular, active);
  } else if (address >> exec::kWindowShift == 0) {
    const auto* const entry = warp.environment().translations.find(exec::hint_for(&instruction), address, 1);
    if (entry != nullptr && (instruction.kind == isa::Kind::kLoad || entry->writable_reach != 0))
      return announce_in<Bases>(context, warp, allocation_region(*entry), regular, active);
  }
  return announce_anywhere<Bases>(context, regular, active);
}

std::uint64_t announce(Context& context, std::uint32_t number, LaneMask active) try {
  const RegularAccess& regular = context.plan->accesses[number];
  context.traced = false;
  if (active == 0) return point_at_staging(context, regular, context.instructions[regular.instruction].memory.bytes());
  if (regular.bases == 1) return announce_from<1>(context, regular, active);
  if (regular.bases == 2) return announce_from<2>(context, regular, active);
  return announce_from<kMostSegments>(context, regular, active);
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

// As exec::fit_lanes tells it.
exec::Pattern pattern_of(const PerLane<std::uint32_t>& offsets, LaneMask lanes, std::uint32_t bytes) {
  const std::uint32_t leader = offsets[first_lane(lanes)];
  const std::uint32_t of_lane_0 = leader - (first_lane(lanes) * bytes);
  std::uint32_t not_uniform = 0;
  std::uint32_t not_contiguous = 0;
  for (std::uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const std::uint32_t counts = 0 - ((lanes >> lane) & 1);
    not_uniform |= (offsets[lane] ^ leader) & counts;
    not_contiguous |= (offsets[lane] ^ (of_lane_0 + (lane * bytes))) & counts;
  }
  if (not_contiguous == 0) return exec::Pattern::kContiguous;
  return not_uniform == 0 ? exec::Pattern::kUniform : exec::Pattern::kScattered;
}

// The offsets have 31 bits.
bool all_lie_in(const exec::Region& region, const PerLane<std::uint32_t>& offsets, LaneMask lanes,
                std::uint32_t bytes) {
  const auto least = static_cast<std::uint32_t>(region.begin);
  const auto most = static_cast<std::uint32_t>(region.end) - bytes;
  std::uint32_t outside = 0;  // in its top bit
  for (std::uint32_t lane = 0; lane < kWarpSize; ++lane)
    outside |= ((offsets[lane] - least) | (most - offsets[lane])) & (lanes << (kWarpSize - 1 - lane));
  return outside >> (kWarpSize - 1) == 0;
}

// Compiled code has tested the access against the whole allocation, or all of the block's shared memory.
bool announce_scattered(Context& context, std::uint32_t index, LaneMask active, std::uint32_t slot) try {
  context.traced = false;
  if (active == 0) return true;
  const Instruction& instruction = context.instructions[index];
  const std::uint32_t bytes = instruction.memory.bytes();
  const bool is_shared = instruction.memory.space == ptx::Space::kShared;
  const exec::Region region = is_shared ? own_shared_region(context, context.offsets[first_lane(active)])
                                        : allocation_region(context.translations[slot]);
  if (is_shared && !all_lie_in(region, context.offsets, active, bytes)) return false;

  alignas(isa::kRowAlignment) PerLane<std::uint64_t> offsets;
  std::ranges::copy(context.offsets, offsets.begin());
  exec::Access access = access_in(region, instruction, active, offsets);
  access.pattern = pattern_of(context.offsets, active, bytes);
  if (access.pattern == exec::Pattern::kScattered) access.adjoining = exec::adjoining_lanes(context.offsets, bytes);
  tell_observers(context, observed_warp(context), access, region);
  return true;
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

bool announce_collective(Context& context, std::uint32_t index, LaneMask active) try {
  exec::Warp& warp = observed_warp(context);
  const Instruction& collective = context.instructions[index];
  std::byte* const registers = context.warp->registers;
  const LaneMask members =
      collective.operands[collective.operand_count - 1].row<LaneMask>(registers)[first_lane(active)];
  const exec::Subscriptions& subscriptions = context.block->subscriptions;
  warp.running().next = &collective + 1;
  for (exec::Observer* observer : subscriptions.to(exec::FrequentEvent::kCollectiveArrive))
    observer->on_collective_arrive(warp, collective, active, members);
  for (exec::Observer* observer : subscriptions.to(exec::FrequentEvent::kCollective))
    observer->on_collective(warp, collective, active, registers, collective.operands);
  return warp.tracers().empty();
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

std::uint64_t find_local_range(Context& context, std::uint32_t offset) {
  const exec::Warp& warp = observed_warp(context);
  const exec::Region region = exec::locate_in_window(warp, warp.frame(), {.space = ptx::Space::kLocal}, offset, 0);
  return (region.begin << 32) | (region.end - region.begin);
}

}  // namespace

void install_announcements(Context& context) {
  context.announce = ForCpu<announce>::best();
  context.announce_scattered = ForCpu<announce_scattered>::best();
  context.announce_collective = announce_collective;
  context.find_local_range = find_local_range;
}

}  // namespace margay::jit

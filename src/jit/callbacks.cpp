#include "jit/callbacks.h"

#include <algorithm>
#include <cstring>

#include "base/cpu_level.h"
#include "exec/access.h"
#include "exec/flow_observer.h"
#include "exec/handlers/handlers.h"
#include "exec/watch.h"
#include "jit/runner.h"
#include "jit/subnormal_mode.h"
#include "sched/threads.h"

namespace margay::jit {
namespace {

using program::Instruction;

// No exception can pass through compiled code.
bool handle(Context& context, std::uint32_t index, LaneMask active) try {
  if (active == 0) return true;
  exec::Warp& warp = started_warp(context, *context.warp);
  const Instruction& instruction = context.instructions[index];
  warp.running().next = &instruction + 1;
  const bool only_moves = instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kStore;
  const SubnormalMode usual(context.plan->flushes && !only_moves, false);
  if (instruction.kind == isa::Kind::kCompute) {
    exec::run_watched(warp, instruction, active);
    return warp.tracers().empty();
  }
  const exec::After after = exec::handler_of(instruction)(warp, instruction, active);
  return after == exec::After::kContinue && warp.tracers().empty();
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

bool call(Context& context, std::uint32_t index, LaneMask active, std::uint64_t uniform_target) try {
  return context.runner->call(context.instructions[index], active, Address(uniform_target));
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

void compute_as_usual(Context& context, std::uint32_t index, LaneMask active) {
  const Instruction& instruction = context.instructions[index];
  const SubnormalMode usual(true, false);
  instruction.function(context.warp->registers, instruction.operands, active, instruction.modes);
}

bool point_slot(Context& context, std::uint32_t slot, std::uint64_t address) try {
  return context.block->environment().translations.point_slot(slot, address);
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

void report_reach(Context& context, std::uint32_t index, LaneMask lanes) try {
  if (context.flow_observer == nullptr) return;
  context.flow_observer->on_reach(started_warp(context, *context.warp), context.instructions[index], lanes);
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

void report_jump(Context& context, std::uint32_t index, LaneMask lanes, LaneMask taken) {
  if (context.flow_observer == nullptr || taken == 0) return;
  context.flow_observer->on_jump(started_warp(context, *context.warp), context.instructions[index], lanes, taken);
}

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
[[gnu::noinline]] bool active_lanes_fit(const Context& context, const exec::Region& region, const exec::Access& access,
                                        std::uint64_t span) {
  if (access.kind == exec::AccessKind::kRead && span > context.staging.size() - access.bytes) return false;
  for (const unsigned lane : Lanes(access.lanes)) {
    if (!region.holds(access.offsets[lane], access.bytes)) return false;
  }
  return true;
}

template <unsigned Bases>
[[gnu::always_inline]] inline std::uint64_t announce_from(Context& context, const RegularAccess& regular,
                                                          LaneMask active) {
  constexpr unsigned kLanesOfBase = kWarpSize / Bases;
  const Instruction& instruction = context.instructions[regular.instruction];
  exec::Warp& warp = started_warp(context, *context.warp);
  const bool loads = instruction.kind == isa::Kind::kLoad;
  const auto request = exec::AccessRequest::of(instruction, loads ? exec::AccessKind::kRead : exec::AccessKind::kWrite);
  const unsigned leader = first_lane(active);
  const std::uint64_t address = context.addresses[leader / kLanesOfBase] + regular.offsets[leader];
  const exec::Region region = exec::locate(warp, request, address, leader);
  if (region.base == nullptr || (region.space != ptx::Space::kGlobal && region.space != ptx::Space::kShared))
    return kNotAnnounced;

  if (regular.slot && region.allocation != nullptr) warp.environment().translations.point_slot(*regular.slot, address);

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
  if ((low_bits & (request.bytes - 1)) != 0) return kNotAnnounced;
  const std::uint64_t lowest = static_cast<std::uint64_t>(least) + regular.lowest;
  const std::uint64_t highest = static_cast<std::uint64_t>(most) + regular.highest;
  const exec::Access access{.instruction = &instruction,
                            .kind = request.kind,
                            .space = region.space,
                            .pattern = regular.pattern_at<Bases>(offsets, request.bytes),
                            .order = request.order,
                            .scope = request.scope,
                            .lanes = active,
                            .bytes = request.bytes,
                            .offsets = offsets.data(),
                            .base = region.base,
                            .allocation = region.allocation,
                            .owner = region.owner};
  const bool all_fit = lowest >= region.begin && lowest <= highest && region.holds(highest, request.bytes);
  if (!all_fit && !active_lanes_fit(context, region, access, highest - lowest)) return kNotAnnounced;

  warp.running().next = &instruction + 1;
  for (exec::Observer* observer : warp.block().subscriptions.to(exec::FrequentEvent::kAccess))
    observer->on_access(warp, access);
  context.traced = !warp.tracers().empty();
  if (loads && !all_fit) return copy_for_load(context, access, region.origin, lowest);
  return reinterpret_cast<std::uintptr_t>(region.base) - region.origin;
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

}  // namespace

exec::Warp& started_warp(Context& context, const WarpContext& warp) {
  exec::Warp* started = context.block->warp(warp.index);
  if (started == nullptr) {
    context.queued_for = nullptr;
    started = &context.block->start_warp(warp.index, std::move(*warp.spare));
  }
  if (context.runner->has_deferred_frames()) context.runner->make_deferred_frames(*started);
  return *started;
}

void install_callbacks(Context& context) {
  context.handle = handle;
  context.call = call;
  context.report_reach = report_reach;
  context.report_jump = report_jump;
  context.compute = compute_as_usual;
  context.point_slot = point_slot;
  context.announce = ForCpu<announce>::best();
}

}  // namespace margay::jit

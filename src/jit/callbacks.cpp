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

bool call(Context& context, std::uint32_t index, LaneMask active) try {
  return context.runner->call(context.instructions[index], active);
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
std::uint64_t copy_for_load(Context& context, const exec::Access& access, std::uint64_t origin, std::int64_t lowest) {
  for (const unsigned lane : Lanes(access.lanes)) {
    std::memcpy(&context.staging[access.offsets[lane] - lowest], access.at(lane), access.bytes);
  }
  return reinterpret_cast<std::uintptr_t>(context.staging.data()) - lowest - origin;
}

std::uint64_t announce(Context& context, std::uint32_t number, LaneMask active) try {
  const RegularAccess& regular = context.plan->accesses[number];
  const Instruction& instruction = context.instructions[regular.instruction];
  context.traced = false;
  if (active == 0) return point_at_staging(context, regular, instruction.memory.bytes());
  exec::Warp& warp = started_warp(context, *context.warp);
  const bool loads = instruction.kind == isa::Kind::kLoad;
  const auto request = exec::AccessRequest::of(instruction, loads ? exec::AccessKind::kRead : exec::AccessKind::kWrite);
  const unsigned leader = first_lane(active);
  const std::uint64_t address = context.addresses[leader * regular.bases / kWarpSize] + regular.offsets[leader];
  const exec::Region region = exec::locate(warp, request, address, leader);
  if (region.base == nullptr || (region.space != ptx::Space::kGlobal && region.space != ptx::Space::kShared))
    return kNotAnnounced;

  if (regular.slot && region.allocation != nullptr) warp.environment().translations.point_slot(*regular.slot, address);

  alignas(isa::kRowAlignment) PerLane<std::uint64_t> offsets;
  std::int64_t lowest = INT64_MAX;
  std::int64_t highest = INT64_MIN;
  std::uint64_t low_bits = 0;
  for (unsigned first = 0; first < kWarpSize; first += kShortestSegment) {
    const std::uint64_t base = context.addresses[first * regular.bases / kWarpSize];
    for (unsigned lane = first; lane < first + kShortestSegment; ++lane)
      offsets[lane] = base - region.origin + regular.offsets[lane];
    lowest = std::min(lowest, static_cast<std::int64_t>(base - region.origin + regular.lowest));
    highest = std::max(highest, static_cast<std::int64_t>(base - region.origin + regular.highest));
    low_bits |= base;
  }
  const auto fits = [&](std::uint64_t offset) {
    return offset >= region.begin && offset < region.end && request.bytes <= region.end - offset;
  };
  const bool all_fit = fits(lowest) && fits(highest);
  if ((low_bits & (request.bytes - 1)) != 0) return kNotAnnounced;
  if (!all_fit) {
    if (loads && static_cast<std::uint64_t>(highest) - lowest > context.staging.size() - request.bytes)
      return kNotAnnounced;
    for (const unsigned lane : Lanes(active)) {
      if (!fits(offsets[lane])) return kNotAnnounced;
    }
  }

  const exec::Access access{.instruction = &instruction,
                            .kind = request.kind,
                            .space = region.space,
                            .pattern = regular.pattern_at(offsets, request.bytes),
                            .order = request.order,
                            .scope = request.scope,
                            .lanes = active,
                            .bytes = request.bytes,
                            .offsets = offsets.data(),
                            .base = region.base,
                            .allocation = region.allocation,
                            .owner = region.owner};
  warp.running().next = &instruction + 1;
  for (exec::Observer* observer : warp.environment().observers) observer->on_access(warp, access);
  context.traced = !warp.tracers().empty();
  if (loads && !all_fit) return copy_for_load(context, access, region.origin, lowest);
  return reinterpret_cast<std::uintptr_t>(region.base) - region.origin;
} catch (const std::exception&) {
  sched::refuse_for_exception();
}

}  // namespace

exec::Warp& started_warp(Context& context, const WarpContext& warp) {
  if (exec::Warp* const started = context.block->warp(warp.index)) return *started;
  context.queued_for = nullptr;
  return context.block->start_warp(warp.index, std::move(*warp.spare));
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

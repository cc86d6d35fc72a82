// mbarrier operations. Observers see them as the atomics that they are: an arrival releases, and a test that succeeds
// acquires. A cluster stays on one worker, so they need no host atomics.
#include "exec/handlers/mbarriers.h"

#include <fmt/core.h>

#include "exec/async_copies.h"
#include "exec/cluster.h"
#include "exec/handlers/handlers.h"
#include "isa/asynchronous.h"

namespace margay::exec {
namespace {

using isa::Mbarrier;
using isa::MbarrierModes;
using isa::MbarrierOp;
using program::Instruction;

MbarrierRecord& mbarrier_at(const Access& access, unsigned lane) {
  return access.owner->cluster().mbarriers.at(*access.owner, static_cast<std::uint32_t>(access.offsets[lane]));
}

void announce(Warp& warp, const MbarrierEvent& event) {
  for (Observer* observer : warp.environment().observers) observer->on_mbarrier(warp, event);
}

// Gives each lane and its mbarrier to `visit`.
template <class Visit>
void for_each_mbarrier(Warp& warp, const AccessRequest& request, const PerLane<std::uint64_t>& addresses,
                       LaneMask lanes, Visit visit) {
  const auto move = [&](const Access& access) {
    if (access.space == ptx::Space::kShared) return visit(access);
    warp.raise({FaultKind::kIllegalInstruction, Status::kInvalidAddressSpace, request.instruction,
                first_lane(access.lanes), "an mbarrier is not in shared memory"});
  };
  access_lanes(warp, request, addresses, lanes, move,
               [&](unsigned lane) { clear_results(warp, *request.instruction, lane); });
}

bool advance_copies(Warp& warp, const MbarrierRecord& mbarrier) {
  AsyncCopies* const copies = warp.block().cluster().async_copies.get();
  return copies != nullptr && copies->advance(mbarrier);
}

// The lanes of an access that name the same mbarrier and the same phase as its first of `lanes`.
LaneMask lanes_alike(const Access& access, LaneMask lanes, const isa::Operand& phase, std::byte* registers) {
  const unsigned first = first_lane(lanes);
  LaneMask alike = 0;
  for (const unsigned lane : Lanes(lanes)) {
    const bool same =
        access.offsets[lane] == access.offsets[first] && phase.get(registers, lane) == phase.get(registers, first);
    alike |= same ? lane_bit(lane) : 0;
  }
  return alike;
}

After test(Warp& warp, const Instruction& instruction, LaneMask active) {
  const PerLane<std::uint64_t> addresses = addresses_in(warp, instruction, 0, instruction.memory.space);
  const bool by_parity = MbarrierModes::from(instruction.modes).op == MbarrierOp::kTestParity;
  ++warp.activity.polls;
  LaneMask complete = 0;
  LaneMask held_back = 0;
  HeldPhases& held = warp.block().cluster().held_phases;
  const bool holds_phases = !warp.block().tensor_memory.allocations().empty();
  bool advanced = false;
  std::erase_if(warp.mbarrier_waits, [&](const MbarrierWait& wait) { return (wait.lanes & active) != 0; });
  AccessRequest request = AccessRequest::of(instruction, AccessKind::kRead);
  request.order = isa::Order::kRelaxed;
  for_each_mbarrier(warp, request, addresses, active, [&](const Access& access) {
    for (LaneMask left = access.lanes; left != 0;) {
      const unsigned lane = first_lane(left);
      const LaneMask lanes = lanes_alike(access, left, instruction.source(1), warp.registers());
      left &= ~lanes;
      const std::uint64_t operand = instruction.source(1).get(warp.registers(), lane);
      const std::uint64_t awaited = by_parity ? operand & 1 : Mbarrier::from(operand).parity;
      const MbarrierRecord& mbarrier = mbarrier_at(access, lane);
      while (!holds_phases && mbarrier.state().parity == awaited && advance_copies(warp, mbarrier)) advanced = true;
      const bool has_ended = mbarrier.state().parity != awaited;
      const bool is_held =
          holds_phases && (has_ended ? held.hides(warp, mbarrier) : mbarrier.copies_done != mbarrier.copies_issued);
      const bool passes = has_ended && !is_held;
      if (is_held) held_back |= lanes;
      if (holds_phases && !passes) held.note_failed_test(mbarrier);
      if (passes) complete |= lanes;
      if (!passes) warp.mbarrier_waits.push_back({lanes, &mbarrier});
      announce(warp, {passes ? MbarrierEvent::kPassed : MbarrierEvent::kFailed, instruction, lane, mbarrier});
    }
  });
  if (warp.block().failure()) return After::kFail;
  if (warp.environment().observed() && isa::acquires(instruction.memory.order)) {
    for_each_mbarrier(warp, AccessRequest::of(instruction, AccessKind::kRead), addresses, complete,
                      [](const Access&) {});
  }
  fill_row(instruction.operands[0], warp.registers(), active & ~held_back,
           [&](unsigned lane) { return has_lane(complete, lane) ? isa::kTrue : 0; });
  if (held_back != 0) return wait_and_retry(warp, instruction, held_back);
  if (advanced) return signal(warp);
  // A try_wait would block, so a loop that gives up after a few must let the others run.
  return holds_phases && complete != active ? After::kEndTurn : After::kContinue;
}

void misuse(Warp& warp, const Instruction& instruction, unsigned lane, std::string message) {
  warp.raise({FaultKind::kIllegalInstruction, Status::kLaunchFailure, &instruction, lane, std::move(message)});
}

void arrive(Warp& warp, const Instruction& instruction, unsigned lane, MbarrierRecord& mbarrier, MbarrierModes modes,
            std::uint64_t operand) {
  const std::uint64_t count = modes.op == MbarrierOp::kArrive ? operand : 1;
  const std::uint64_t bytes = modes.op == MbarrierOp::kArriveExpectingBytes ? operand : 0;
  Mbarrier& state = mbarrier.state();
  // The arrival may belong to the next phase, which copies that a GPU has long finished would have begun.
  while (count > state.pending && advance_copies(warp, mbarrier)) {
  }
  if (instruction.result_count != 0)
    instruction.operands[0].set(warp.registers(), lane, std::bit_cast<std::uint64_t>(state));
  mbarrier.note(warp, instruction, lane, {.arrivals = count, .expected_bytes = bytes});
  state.bytes += static_cast<std::int64_t>(bytes);
  if (modes.drops) state.expected -= count;
  if (const std::uint64_t pending = state.pending; !mbarrier.arrive(count)) {
    misuse(warp, instruction, lane, fmt::format("an arrival counts {} on an mbarrier that awaits {}", count, pending));
  }
}

void update(Warp& warp, const Instruction& instruction, unsigned lane, MbarrierRecord& mbarrier) {
  const MbarrierOp op = MbarrierModes::from(instruction.modes).op;
  const std::uint64_t operand = instruction.source_count() > 1 ? instruction.source(1).get(warp.registers(), lane) : 1;
  if (operand > Mbarrier::kMostCount) {
    return misuse(warp, instruction, lane,
                  fmt::format("an mbarrier counts up to {}, and is given {}", Mbarrier::kMostCount, operand));
  }
  switch (op) {
    case MbarrierOp::kInit:
    case MbarrierOp::kInvalidate:
      while (advance_copies(warp, mbarrier)) {
      }
      if (op == MbarrierOp::kInit) mbarrier.set_up(warp, instruction, lane, operand);
      mbarrier.live = op == MbarrierOp::kInit;
      return announce(
          warp, {mbarrier.live ? MbarrierEvent::kSetUp : MbarrierEvent::kInvalidated, instruction, lane, mbarrier});
    case MbarrierOp::kExpectBytes:
      mbarrier.note(warp, instruction, lane, {.expected_bytes = operand});
      mbarrier.add_bytes(static_cast<std::int64_t>(operand));
      break;
    case MbarrierOp::kCompleteBytes:
      mbarrier.note(warp, instruction, lane, {.copied_bytes = operand});
      mbarrier.add_bytes(-static_cast<std::int64_t>(operand));
      break;
    case MbarrierOp::kArriveAfterCopies:
      ++mbarrier.state().pending;
      break;
    case MbarrierOp::kArriveAfterCopiesNoInc:
      mbarrier.note(warp, instruction, lane, {.arrivals = 1});
      break;
    default:
      arrive(warp, instruction, lane, mbarrier, MbarrierModes::from(instruction.modes), operand);
  }
  announce(warp, {MbarrierEvent::kUpdated, instruction, lane, mbarrier});
}

void arrive_after_copies(Warp& warp, const Access& access) {
  AsyncCopies& copies = warp.block().cluster().started_async_copies();
  if (access.pattern == Pattern::kUniform)
    return copies.arrive_on(mbarrier_at(access, first_lane(access.lanes)), warp, access.lanes);
  for (const unsigned lane : Lanes(access.lanes)) copies.arrive_on(mbarrier_at(access, lane), warp, lane_bit(lane));
}

// Announces that an instruction of another kind releases through the mbarrier at `address`, and gives that to `visit`.
template <class Visit>
void release_through(Warp& warp, const Instruction& instruction, ptx::Space space, std::uint64_t address, unsigned lane,
                     Visit visit) {
  const AccessRequest request{.instruction = &instruction,
                              .kind = AccessKind::kAtomic,
                              .space = space,
                              .bytes = sizeof(Mbarrier),
                              .alignment = sizeof(Mbarrier),
                              .order = isa::Order::kRelease,
                              .scope = isa::Scope::kCluster};
  PerLane<std::uint64_t> addresses{};
  addresses[lane] = address;
  for_each_mbarrier(warp, request, addresses, lane_bit(lane),
                    [&](const Access& access) { visit(mbarrier_at(access, lane)); });
}

After mbarrier_operation(Warp& warp, const Instruction& instruction, LaneMask active) {
  const MbarrierOp op = MbarrierModes::from(instruction.modes).op;
  if (op == MbarrierOp::kTestToken || op == MbarrierOp::kTestParity) return test(warp, instruction, active);
  const AccessKind kind = op == MbarrierOp::kInit ? AccessKind::kWrite : AccessKind::kAtomic;
  const PerLane<std::uint64_t> addresses = addresses_in(warp, instruction, 0, instruction.memory.space);
  for_each_mbarrier(warp, AccessRequest::of(instruction, kind), addresses, active, [&](const Access& access) {
    for (const unsigned lane : Lanes(access.lanes)) {
      if (!warp.block().failure()) update(warp, instruction, lane, mbarrier_at(access, lane));
    }
    if (op >= MbarrierOp::kArriveAfterCopies) arrive_after_copies(warp, access);
  });
  return warp.block().failure() ? After::kFail : signal(warp);
}

}  // namespace

PerLane<std::uint64_t> addresses_in(const Warp& warp, const Instruction& instruction, unsigned index,
                                    ptx::Space space) {
  const auto* const row = instruction.source(index).row<const std::uint64_t>(warp.registers());
  const std::uint64_t width = space == ptx::Space::kShared ? UINT32_MAX : UINT64_MAX;
  PerLane<std::uint64_t> addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = row[lane] & width;
  return addresses;
}

void complete_on_mbarrier(Warp& warp, ptx::Space space, std::uint64_t address, unsigned lane, AsyncCopy copy) {
  const Instruction& instruction = *copy.place.instruction;
  release_through(warp, instruction, space, address, lane, [&](MbarrierRecord& mbarrier) {
    mbarrier.note(warp, instruction, lane, {.copied_bytes = copy.bytes});
    ++mbarrier.copies_issued;
    warp.block().cluster().started_async_copies().complete_on(mbarrier, std::move(copy));
    announce(warp, {MbarrierEvent::kPromised, instruction, lane, mbarrier});
  });
}

void commit_to_mbarrier(Warp& warp, const Instruction& instruction, std::uint32_t address, unsigned lane) {
  release_through(warp, instruction, ptx::Space::kShared, address, lane, [&](MbarrierRecord& mbarrier) {
    arrive(warp, instruction, lane, mbarrier, {.op = MbarrierOp::kArrive}, 1);
    warp.block().cluster().held_phases.note_commit(warp, mbarrier);
    announce(warp, {MbarrierEvent::kUpdated, instruction, lane, mbarrier});
  });
}

void add_mbarrier_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kMbarrier, mbarrier_operation);
}

}  // namespace margay::exec

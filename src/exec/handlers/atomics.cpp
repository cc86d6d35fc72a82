// atom and red, lane by lane. Only global memory needs the host's atomics: a cluster stays on one worker.
#include <atomic>
#include <cstring>

#include "base/cpu_level.h"
#include "exec/access.h"
#include "exec/handlers/handlers.h"

namespace margay::exec {
namespace {

using isa::AtomicOp;
using isa::Bits128;
using program::Instruction;

// Replaces the cell with `combine(cell)`. The last call of that has the value that was replaced.
template <class T, class Combine>
void update(T* cell, bool shared_with_other_workers, Combine combine) {
  T old = shared_with_other_workers ? std::atomic_ref(*cell).load() : *cell;
  T wanted = combine(old);
  if (shared_with_other_workers) {
    // Writing nothing when nothing changes keeps spinners from stealing the cache line.
    while (wanted != old && !std::atomic_ref(*cell).compare_exchange_weak(old, wanted)) wanted = combine(old);
  } else {
    *cell = wanted;
  }
}

template <class T>
void apply(const Access& access, const Instruction& instruction, std::byte* registers, bool& changed) {
  using Lane = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const isa::Combine combine = instruction.site->combine;
  const unsigned elements = instruction.memory.elements;
  for (unsigned i = 0; i < elements; ++i) {
    const auto* b = instruction.source(1 + i).row<const Lane>(registers);
    const auto* c = instruction.operands[instruction.operand_count - elements + i].row<const Lane>(registers);
    auto* result = instruction.result_count > 0 ? instruction.operands[i].row<Lane>(registers) : nullptr;
    // Lanes that have one address take their turns within one of the host's atomics.
    for (LaneMask rest = access.lanes; rest != 0;) {
      const LaneMask lanes = access.pattern == Pattern::kUniform ? rest : lane_bit(first_lane(rest));
      PerLane<T> olds;
      bool has_changed = false;
      const auto next = [&](T cell) {
        has_changed = false;
        for (const unsigned lane : Lanes(lanes)) {
          olds[lane] = cell;
          cell = static_cast<T>(combine(cell, static_cast<T>(b[lane]), static_cast<T>(c[lane]), access.space));
          has_changed = has_changed || cell != olds[lane];
        }
        return cell;
      };
      auto* const cell = reinterpret_cast<T*>(access.at(first_lane(lanes), i * sizeof(T)));
      update(cell, access.space == ptx::Space::kGlobal, next);
      for (const unsigned lane : Lanes(result != nullptr ? lanes : 0)) result[lane] = olds[lane];
      changed = changed || has_changed;
      rest &= ~lanes;
    }
  }
}

[[gnu::target("cx16"), gnu::noinline]] Bits128 compare_and_swap(std::byte* cell, Bits128 expected, Bits128 wanted) {
  return __sync_val_compare_and_swap(reinterpret_cast<Bits128*>(cell), expected, wanted);
}

void apply_wide(const Access& access, const Instruction& instruction, std::byte* registers, bool& changed) {
  const auto* b = instruction.source(1).row<const Bits128>(registers);
  const auto* wanted = instruction.operands[instruction.operand_count - 1].row<const Bits128>(registers);
  for (const unsigned lane : Lanes(access.lanes)) {
    Bits128 expected = b[lane];
    Bits128 old = compare_and_swap(access.at(lane), expected, wanted[lane]);
    while (instruction.memory.atomic == AtomicOp::kExch && old != expected) {
      expected = old;
      old = compare_and_swap(access.at(lane), expected, wanted[lane]);
    }
    changed = changed || (old == expected && old != wanted[lane]);
    instruction.operands[0].row<Bits128>(registers)[lane] = old;
  }
}

After atomic(Warp& warp, const Instruction& instruction, LaneMask active) {
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> addresses;
  compute_addresses(warp, instruction, addresses);
  ++warp.activity.polls;
  bool changed = false;
  const auto move = [&](const Access& access) {
    if (access.space == ptx::Space::kLocal) {
      warp.raise({FaultKind::kIllegalInstruction, Status::kInvalidAddressSpace, &instruction, first_lane(access.lanes),
                  "an atomic operation is on local memory"});
      return;
    }
    // A locked instruction waits out its cache miss before the next can begin.
    if (access.space == ptx::Space::kGlobal && access.pattern == Pattern::kScattered) {
      for (const unsigned lane : Lanes(access.lanes)) __builtin_prefetch(access.base + access.offsets[lane], 1);
    }
    switch (instruction.memory.element_bytes) {
      case 2:
        return apply<std::uint16_t>(access, instruction, warp.registers(), changed);
      case 4:
        return apply<std::uint32_t>(access, instruction, warp.registers(), changed);
      case 8:
        return apply<std::uint64_t>(access, instruction, warp.registers(), changed);
      default:
        return apply_wide(access, instruction, warp.registers(), changed);
    }
  };
  access_lanes(warp, AccessRequest::of(instruction, AccessKind::kAtomic), addresses, active, move,
               [&](unsigned lane) { clear_results(warp, instruction, lane); });
  if (warp.block().failure()) return After::kFail;
  return changed ? signal(warp) : After::kContinue;
}

}  // namespace

void add_atomic_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kAtomic, ForCpu<atomic>::best());
}

}  // namespace margay::exec

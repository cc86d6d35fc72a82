#include "check/uninitialized/warp_tracker.h"

#include <algorithm>

#include "check/uninitialized/product_taints.h"
#include "check/uninitialized/tensor_taints.h"
#include "exec/call_slots.h"
#include "isa/launch_control.h"
#include "isa/warp.h"

namespace margay::check {
namespace {

using exec::Access;
using exec::Warp;
using isa::Bits128;
using isa::Operand;
using program::Instruction;

// Where byte `index` of an access lies among the instruction's data registers.
struct BytePlace {
  unsigned element;
  unsigned shift;
};

BytePlace place_of_byte(const Instruction& instruction, std::uint32_t index) {
  const unsigned size = instruction.kind == isa::Kind::kMatrixMemory
                            ? instruction.operands[instruction.result_count > 0 ? 0 : 1].lane_bytes()
                            : instruction.memory.element_bytes;
  return {index / size, 8 * (index % size)};
}

Taint worst_of(const std::vector<Taint>& taints) {
  Taint worst;
  for (const Taint taint : taints) worst = worst.with(taint);
  return worst;
}

void load_taints(ShadowRegisters& registers, const Instruction& instruction, unsigned lane,
                 std::span<const Taint> taints, std::uint32_t first) {
  for (std::uint32_t index = 0; index < taints.size(); ++index) {
    const auto [element, shift] = place_of_byte(instruction, first + index);
    if (element < instruction.result_count)
      registers.add(instruction.operands[element], lane, Bits128{taints[index].bits()} << shift,
                    taints[index].in_bits(UINT8_MAX));
  }
}

}  // namespace

void WarpTracker::on_warp_start(Warp& warp) {
  WarpShadow& shadow = warp.attachments.find_or_attach<WarpShadow>();
  shadow.frames.clear();
  shadow.traced = false;
  shadow.local.reset(0, true);
  warp.attachments.find_or_attach<exec::CallSlots>().watched = false;
  warp.attachments.find_or_attach<exec::LocalStates>();
  start_frame(warp, warp.frame(), warp.live());
  start_registers(warp, warp.frame(), warp.live());
  if (warp.launch().attachments.find<ParameterTaints>() != nullptr) start_tracing(warp);
}

void WarpTracker::on_call(Warp& warp, exec::Frame& frame, LaneMask lanes) {
  start_frame(warp, frame, lanes);
  start_registers(warp, frame, lanes);
}

void WarpTracker::start_registers(Warp& warp, const exec::Frame& frame, LaneMask lanes) {
  for (const auto& [row, use] : frame.code->unset_registers) {
    const Taint taint = origins_.of_register(warp, frame, frame.code->instructions[use], first_lane(lanes));
    if (!taint) continue;
    start_tracing(warp);
    ShadowRegisters& registers = shadow_of(warp).registers_of(frame);
    for (const unsigned lane : Lanes(lanes)) registers.add(row, lane, kEveryBit, taint);
  }
}

void WarpTracker::on_return(Warp& warp, exec::Frame& frame, LaneMask lanes) {
  WarpShadow& shadow = shadow_of(warp);
  end_frame(warp, frame, lanes);
  if (ShadowRegisters* registers = shadow.find(frame)) registers->clear_all(lanes);
  std::erase_if(shadow.frames, [](const auto& entry) { return entry.second.empty(); });
}

void WarpTracker::on_exit(Warp& warp, LaneMask lanes) {
  if (lanes == warp.live()) return;
  for (exec::Frame* frame = &warp.frame(); frame != nullptr; frame = frame->caller) on_return(warp, *frame, lanes);
}

ShadowRegisters& WarpTracker::start_tracing(Warp& warp) {
  WarpShadow& shadow = shadow_of(warp);
  if (!std::exchange(shadow.traced, true)) warp.trace(*this, true);
  return shadow.registers_of(warp.frame());
}

void WarpTracker::check_use(Warp& warp, const Instruction& instruction, const ShadowRegisters& registers,
                            const Operand& row, LaneMask active, std::string_view use) {
  const LaneMask lanes = registers.tainted_lanes(row) & active;
  if (lanes == 0) return;
  const unsigned lane = first_lane(lanes);
  origins_.report(
      registers.taint_of(row, lane), [&] { return Place::of(warp, instruction, lane); }, use, lane_count(lanes));
}

void WarpTracker::check_uses(Warp& warp, const Instruction& instruction, const ShadowRegisters& registers,
                             LaneMask active) {
  const auto check = [&](unsigned sources, std::string_view use) {
    for (unsigned i = 0; i < std::min(sources, instruction.source_count()); ++i) {
      check_use(warp, instruction, registers, instruction.source(i), active, use);
    }
  };
  if (instruction.guard != Instruction::kUnguarded) {
    check_use(warp, instruction, registers, Operand::in_register(instruction.guard, 4), warp.running().lanes,
              "decides a branch");
  }
  switch (instruction.kind) {
    case isa::Kind::kAsyncCopy:
      return check(2, "is used as an address");
    case isa::Kind::kLoad:
    case isa::Kind::kStore:
    case isa::Kind::kAtomic:
    case isa::Kind::kMatrixMemory:
    case isa::Kind::kMbarrier:
    case isa::Kind::kTensorAllocation:
    case isa::Kind::kTensorMemory:
    case isa::Kind::kTexture:
      return check(1, "is used as an address");
    case isa::Kind::kBranchIndexed:
    case isa::Kind::kCall:
    case isa::Kind::kBarrier:
      return check(instruction.source_count(), "decides a branch");
    default:
      return;
  }
}

void WarpTracker::on_instruction(Warp& warp, const Instruction& instruction, LaneMask active) {
  WarpShadow& shadow = shadow_of(warp);
  if (ShadowRegisters* const registers = shadow.find(warp.frame())) {
    check_uses(warp, instruction, *registers, active);
    if (instruction.kind == isa::Kind::kCompute) {
      registers->propagate(instruction, warp.registers(), active);
    } else if (instruction.kind == isa::Kind::kAddressSpace) {
      registers->clear_results(instruction, active & ~registers->tainted_sources(instruction));
      for (const unsigned lane : Lanes(registers->tainted_lanes(instruction.source(0)) & active)) {
        registers->add(instruction.operands[0], lane, kEveryBit, registers->taint_of(instruction.source(0), lane));
      }
    } else if (instruction.kind == isa::Kind::kWarpgroupProduct) {
      if (active != 0) propagate_product(*registers, warp, instruction, active);
    } else if (instruction.kind != isa::Kind::kCollective) {
      registers->clear_results(instruction, active);
    }
    if (registers->empty()) on_return(warp, warp.frame(), 0);
  }
  if (warp.launch().attachments.find<ParameterTaints>() != nullptr) {
    if (instruction.kind == isa::Kind::kLoadParameter) load_parameter(warp, instruction, active);
  } else if (shadow.frames.empty()) {
    shadow.traced = false;
    warp.trace(*this, false);
  }
}

void WarpTracker::load_parameter(Warp& warp, const Instruction& instruction, LaneMask active) {
  const std::span all(warp.launch().attachments.find<ParameterTaints>()->bytes);
  for (const unsigned lane : Lanes(active)) {
    load_taints(start_tracing(warp), instruction, lane,
                all.subspan(instruction.displacement, instruction.memory.bytes()), 0);
  }
}

void WarpTracker::on_collective(Warp& warp, const Instruction& collective, LaneMask lanes, std::byte* registers,
                                const Operand* operands) {
  WarpShadow& shadow = shadow_of(warp);
  if (operands != collective.operands) {
    meet_across(warp, collective, lanes, registers, operands);
    return;
  }
  if (ShadowRegisters* const own = shadow.find(warp.frame())) own->propagate(collective, registers, lanes);
  const auto [strays, taint] = stray_lanes(warp, collective, lanes, registers, operands);
  for (const unsigned lane : Lanes(strays)) start_tracing(warp).add(operands[0], lane, UINT32_MAX, taint);
}

std::pair<LaneMask, Taint> WarpTracker::stray_lanes(Warp& warp, const Instruction& collective, LaneMask lanes,
                                                    std::byte* registers, const Operand* operands) {
  if (collective.site->flow != isa::Flow::kShuffle || lanes == kAllLanes) return {};
  LaneMask strays = 0;
  Taint taint;
  for (const unsigned lane : Lanes(lanes)) {
    const unsigned source = isa::shuffle_source(registers, operands, collective.modes, lane);
    if (has_lane(lanes, source)) continue;
    // Lanes that meet from several places may be in other frames than the running one.
    if (!taint && warp.running().lanes != 0 && collective.site->function == warp.frame().function)
      taint = origins_.of_shuffle(warp, collective, lane, source, lanes);
    if (!taint) return {};
    strays |= lane_bit(lane);
  }
  return {strays, taint};
}

// Lanes that had to wait for each other meet in scratch rows. Their shadows are gathered and dealt out in the same way.
void WarpTracker::meet_across(Warp& warp, const Instruction& collective, LaneMask lanes, std::byte* registers,
                              const Operand* operands) {
  WarpShadow& shadow = shadow_of(warp);
  const auto [strays, stray_taint] = stray_lanes(warp, collective, lanes, registers, operands);
  if (shadow.frames.empty() && strays == 0) return;
  const Operand& last = operands[collective.operand_count - 1];
  ShadowRegisters scratch(last.register_offset() + (last.lane_bytes() * kWarpSize));
  const auto copy = [](const ShadowRegisters& from, const Operand& from_row, ShadowRegisters& to, const Operand& to_row,
                       LaneMask among) {
    for (const unsigned lane : Lanes(from.tainted_lanes(from_row) & among))
      to.add(to_row, lane, from.undefined_bits(from_row, lane), from.taint_of(from_row, lane));
  };
  warp.for_each_group([&](const exec::Group& group) {
    const ShadowRegisters* const own = (group.lanes & lanes) != 0 ? shadow.find(*group.frame) : nullptr;
    for (unsigned i = collective.result_count; own != nullptr && i < collective.operand_count; ++i)
      copy(*own, group.waits_at->operands[i], scratch, operands[i], group.lanes);
  });
  Instruction on_scratch = collective;
  on_scratch.operands = operands;
  scratch.propagate(on_scratch, registers, lanes);
  for (const unsigned lane : Lanes(strays)) scratch.add(operands[0], lane, UINT32_MAX, stray_taint);
  warp.for_each_group([&](const exec::Group& group) {
    if ((group.lanes & lanes) == 0) return;
    ShadowRegisters& own = shadow.registers_of(*group.frame);
    own.clear_results(*group.waits_at, group.lanes);
    for (unsigned i = 0; i < collective.result_count; ++i)
      copy(scratch, operands[i], own, group.waits_at->operands[i], group.lanes);
  });
  std::erase_if(shadow.frames, [](const auto& entry) { return entry.second.empty(); });
  if (!shadow.frames.empty() && !std::exchange(shadow.traced, true)) warp.trace(*this, true);
}

// Programs read the index before they know whether it is good, so only a use of it is a finding.
void WarpTracker::on_cancel_response(Warp& warp, const Instruction& request, unsigned lane, bool cancelled) {
  if (cancelled) return;
  shadow_of(warp).in_flight[lane].assign(sizeof(isa::CancelResponse::first_block),
                                         origins_.of_failed_cancel(warp, request, lane));
}

void WarpTracker::on_access(Warp& warp, const Access& access) {
  const AccessShadow shadow(warp, access);
  if (access.kind == exec::AccessKind::kRead) {
    // on_tensor_memory knows which bytes of its tiles an instruction uses.
    if (!shadow.all_defined() && access.instruction->kind != isa::Kind::kTensorMemory) read(warp, access, shadow);
  } else if (access.instruction->kind == isa::Kind::kAtomic) {
    update(warp, access, shadow);
  } else {
    write(warp, access, shadow);
  }
}

void WarpTracker::on_tensor_memory(Warp& warp, const exec::TensorEvent& event) {
  follow_tensor_memory(warp, event, origins_, [&]() -> ShadowRegisters& { return start_tracing(warp); });
}

// The lane's bytes, with those that were unset now coming from here.
std::vector<Taint> WarpTracker::read_taints(Warp& warp, const Access& access, const AccessShadow& shadow,
                                            unsigned lane) {
  std::vector<Taint> taints(access.bytes);
  std::optional<Taint> from_here;
  for (std::uint32_t index = 0; index < access.bytes; ++index) {
    taints[index] = shadow.at(lane, index);
    if (taints[index] != Taint::unset()) continue;
    if (!from_here) from_here = origins_.of_load(warp, access, lane);
    taints[index] = *from_here;
  }
  return taints;
}

void WarpTracker::read(Warp& warp, const Access& access, const AccessShadow& shadow) {
  const Instruction& instruction = *access.instruction;
  for (const unsigned lane : Lanes(shadow.undefined_lanes())) {
    std::vector<Taint> taints = read_taints(warp, access, shadow, lane);
    const Taint worst = worst_of(taints);
    if (!worst) continue;
    if (instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kMatrixMemory) {
      load_taints(start_tracing(warp), instruction, lane, taints, access.first_byte);
    } else if (instruction.kind == isa::Kind::kWarpgroupProduct) {
      taint_product(start_tracing(warp), warp, access, lane, taints);
    } else if (access.proxy == isa::Proxy::kTensorMap) {
      origins_.report(worst, [&] { return Place::of(warp, instruction, lane); }, "is used as a tensor map", 1);
    } else if (instruction.kind == isa::Kind::kAsyncCopy) {
      shadow_of(warp).in_flight[lane] = std::move(taints);
    } else if (instruction.kind == isa::Kind::kCall) {
      const program::Function* callee = warp.frame().code->calls[instruction.target].callee;
      const bool prints = callee != nullptr && callee->name() == "vprintf";
      origins_.report(
          worst, [&] { return Place::of(warp, instruction, lane); },
          prints ? "is printed" : "is passed to the device runtime", 1);
    } else if (instruction.kind == isa::Kind::kTexture) {
      for (const Operand& result : std::span(instruction.operands, instruction.result_count))
        start_tracing(warp).add(result, lane, kEveryBit, worst);
    }
  }
}

void WarpTracker::store_taint(Warp& warp, const Access& access, const AccessShadow& shadow, unsigned lane,
                              std::uint32_t index, Taint taint) {
  if (!taint) return;
  if (access.space == ptx::Space::kLocal) warp.attachments.find<exec::CallSlots>()->watched = true;
  if (access.allocation == nullptr || !memory::is_host_visible(access.allocation->kind)) {
    shadow.set(lane, index, taint);
  } else if (taint.is_computed() && place_of_byte(*access.instruction, access.first_byte + index).shift == 0) {
    origins_.report(taint, [&] { return Place::of(warp, *access.instruction, lane); }, "reaches the host", 1);
  }
}

void WarpTracker::write(Warp& warp, const Access& access, const AccessShadow& shadow) {
  shadow.define(access.lanes);
  const Instruction& instruction = *access.instruction;
  WarpShadow& own = shadow_of(warp);
  if (instruction.kind == isa::Kind::kAsyncCopy) {
    for (const unsigned lane : Lanes(access.lanes)) {
      const std::vector<Taint> taints = std::exchange(own.in_flight[lane], {});
      for (std::uint32_t index = 0; index < std::min<std::size_t>(taints.size(), access.bytes); ++index) {
        store_taint(warp, access, shadow, lane, index, taints[index]);
      }
    }
    return;
  }
  const bool stores_registers = instruction.kind == isa::Kind::kStore || instruction.kind == isa::Kind::kMatrixMemory;
  const ShadowRegisters* const registers = own.traced && stores_registers ? own.find(warp.frame()) : nullptr;
  if (registers == nullptr) return;
  for (const unsigned lane : Lanes(registers->tainted_sources(instruction) & access.lanes)) {
    for (std::uint32_t index = 0; index < access.bytes; ++index) {
      const auto [element, shift] = place_of_byte(instruction, access.first_byte + index);
      const Operand& row = instruction.source(1 + element);
      const auto bits = static_cast<std::uint8_t>(registers->undefined_bits(row, lane) >> shift);
      if (bits != 0) store_taint(warp, access, shadow, lane, index, registers->taint_of(row, lane).in_bits(bits));
    }
  }
}

// An atomic gives the cell's old value, and leaves one that is computed from that and from its operands.
void WarpTracker::update(Warp& warp, const Access& access, const AccessShadow& shadow) {
  const Instruction& instruction = *access.instruction;
  const auto operand_taint = [&](unsigned lane) {
    const ShadowRegisters* const registers = shadow_of(warp).find(warp.frame());
    return registers != nullptr ? registers->taint_of(instruction.operands[instruction.operand_count - 1], lane)
                                : Taint();
  };
  if (!shadow_of(warp).traced && shadow.undefined_lanes() == 0) return;
  for (const unsigned lane : Lanes(access.lanes)) {
    Taint old;
    if (!shadow.all_defined()) {
      const std::vector<Taint> taints = read_taints(warp, access, shadow, lane);
      old = worst_of(taints);
      if (old) load_taints(start_tracing(warp), instruction, lane, taints, 0);
    }
    const Taint left = instruction.memory.atomic == isa::AtomicOp::kExch ? operand_taint(lane)
                                                                         : old.with(operand_taint(lane)).computed();
    shadow.define(lane_bit(lane));
    for (std::uint32_t index = 0; index < access.bytes; ++index) store_taint(warp, access, shadow, lane, index, left);
  }
}

}  // namespace margay::check

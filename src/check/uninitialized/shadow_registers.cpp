#include "check/uninitialized/shadow_registers.h"

#include <span>

#include "check/trial.h"
#include "isa/warp.h"

namespace margay::check {
namespace {

using isa::Bits128;
using isa::Flow;
using isa::Operand;
using program::Instruction;

}  // namespace

ShadowRegisters::ShadowRegisters(std::uint32_t register_bytes)
    : lanes_(register_bytes / kNarrowRowBytes), taints_(register_bytes / kNarrowRowBytes) {
  bits_.reserve(register_bytes);
}

LaneMask ShadowRegisters::tainted_sources(const Instruction& instruction) const {
  LaneMask lanes = 0;
  for (unsigned i = 0; i < instruction.source_count(); ++i) lanes |= tainted_lanes(instruction.source(i));
  return lanes;
}

Taint ShadowRegisters::taint_of(const Operand& row, unsigned lane) const {
  return has_lane(tainted_lanes(row), lane) ? taints_[index_of(row)][lane] : Taint();
}

Taint ShadowRegisters::taint_of_sources(const Instruction& instruction, unsigned lane) const {
  Taint taint;
  for (unsigned i = 0; i < instruction.source_count(); ++i) taint = taint.with(taint_of(instruction.source(i), lane));
  return taint;
}

Bits128 ShadowRegisters::undefined_bits(const Operand& row, unsigned lane) const {
  return has_lane(tainted_lanes(row), lane) ? lane_bits(row, bits_.data(), lane) : 0;
}

void ShadowRegisters::clear(const Operand& row, LaneMask lanes) {
  LaneMask& tainted = lanes_[index_of(row)];
  if (tainted != 0 && (tainted & ~lanes) == 0) --tainted_rows_;
  tainted &= ~lanes;
}

void ShadowRegisters::clear_results(const Instruction& instruction, LaneMask lanes) {
  for (const Operand& result : std::span(instruction.operands, instruction.result_count)) clear(result, lanes);
}

void ShadowRegisters::clear_all(LaneMask lanes) {
  for (std::uint32_t index = 0; index < lanes_.size(); ++index)
    clear(Operand::in_register(index * kNarrowRowBytes, 4), lanes);
}

void ShadowRegisters::add(const Operand& row, unsigned lane, Bits128 bits, Taint taint) {
  if (bits == 0 || !taint) return;
  set_lane_bits(row, bits_.data(), lane, undefined_bits(row, lane) | bits);
  taints_[index_of(row)][lane] = taint_of(row, lane).with(taint);
  if (lanes_[index_of(row)] == 0) ++tainted_rows_;
  lanes_[index_of(row)] |= lane_bit(lane);
}

void ShadowRegisters::propagate(const Instruction& instruction, std::byte* registers, LaneMask active) {
  const LaneMask affected = tainted_sources(instruction) & active;
  const Flow flow = instruction.site->flow;
  if (affected == 0) {
    clear_results(instruction, active);
  } else if (flow == Flow::kSelect) {
    propagate_select(instruction, registers, active);
  } else if (flow != Flow::kCompute || instruction.kind == isa::Kind::kCollective) {
    propagate_by_trial(instruction, registers, active);
  } else {
    // A trial would miss that x == 42 depends on x.
    PerLane<Taint> taints;
    for (const unsigned lane : Lanes(affected)) taints[lane] = taint_of_sources(instruction, lane).computed();
    clear_results(instruction, active);
    for (const Operand& result : std::span(instruction.operands, instruction.result_count)) {
      for (const unsigned lane : Lanes(affected)) add(result, lane, kEveryBit, taints[lane]);
    }
  }
}

// The instruction itself chooses between a 0 and a 1, which tells which source it takes.
void ShadowRegisters::propagate_select(const Instruction& instruction, std::byte* registers, LaneMask active) {
  Trial trial(instruction, registers);
  for (const unsigned lane : Lanes(active)) {
    trial.put(1, lane, 0);
    trial.put(2, lane, 1);
  }
  trial.run(active);
  for (const unsigned lane : Lanes(active)) {
    const Operand& chosen = instruction.source(trial.get(0, lane) == 0 ? 0 : 1);
    const Taint condition = taint_of(instruction.source(2), lane).computed();
    const Taint taint = condition.with(taint_of(chosen, lane));
    const Bits128 bits = condition ? kEveryBit : undefined_bits(chosen, lane);
    clear(instruction.operands[0], lane_bit(lane));
    add(instruction.operands[0], lane, bits, taint);
  }
}

void ShadowRegisters::propagate_by_trial(const Instruction& instruction, std::byte* registers, LaneMask active) {
  const unsigned results = instruction.result_count;
  Trial trial(instruction, registers);
  // `ones` is the source whose undefined bits are set rather than cleared, or else none or all of them.
  constexpr unsigned kNone = UINT8_MAX + 1;
  constexpr unsigned kAll = kNone + 1;
  const auto run = [&](unsigned ones) {
    for (unsigned i = results; i < instruction.operand_count; ++i) {
      for (const unsigned lane : Lanes(tainted_lanes(instruction.operands[i]))) {
        const Bits128 undefined = undefined_bits(instruction.operands[i], lane);
        trial.put(i, lane,
                  ones == i || ones == kAll ? trial.get(i, lane) | undefined : trial.get(i, lane) & ~undefined);
      }
    }
    trial.run(active);
  };
  std::vector<PerLane<Bits128>> baseline(results);
  std::vector<PerLane<Bits128>> differences(results);
  const auto compare = [&](unsigned ones) {
    run(ones);
    for (unsigned i = 0; i < results; ++i) {
      for (const unsigned lane : Lanes(active)) {
        if (ones == kNone) baseline[i][lane] = trial.get(i, lane);
        differences[i][lane] |= baseline[i][lane] ^ trial.get(i, lane);
      }
    }
  };
  compare(kNone);
  compare(kAll);
  // Two undefined sources could cancel, as in an exclusive or.
  for (unsigned i = results; i < instruction.operand_count && instruction.site->flow == Flow::kBitwise; ++i) {
    if (tainted_lanes(instruction.operands[i]) != 0) compare(i);
  }

  const Flow flow = instruction.site->flow;
  const Taint any = taint_of_sources(instruction, first_lane(tainted_sources(instruction) & active)).computed();
  PerLane<Taint> taints;
  for (const unsigned lane : Lanes(active)) {
    const unsigned from =
        flow == Flow::kShuffle ? isa::shuffle_source(registers, instruction.operands, instruction.modes, lane) : lane;
    taints[lane] = flow == Flow::kCompute ? any : taint_of_sources(instruction, from);
  }
  clear_results(instruction, active);
  for (unsigned i = 0; i < results; ++i) {
    for (const unsigned lane : Lanes(active)) add(instruction.operands[i], lane, differences[i][lane], taints[lane]);
  }
}

}  // namespace margay::check

#include "debug/why/thread_log.h"

#include <algorithm>

#include "debug/engine/search.h"
#include "exec/call_slots.h"
#include "exec/generic_address.h"
#include "isa/warp.h"

namespace margay::debug {
namespace {

using program::Instruction;

std::uint64_t low_bits_of(const isa::Operand& row, std::byte* registers, unsigned lane) {
  return row.lane_bytes() > 8 ? row.row<std::uint64_t>(registers)[2 * lane] : row.get(registers, lane);
}

// A reduction or a product of matrices reads all lanes. Its own is taken, unless another's is worse.
unsigned worst_lane(unsigned own_lane, const isa::Operand& row, ptx::Type type, std::byte* registers, LaneMask lanes) {
  unsigned worst = own_lane;
  const auto badness = [&](unsigned lane) { return finiteness_of(type, low_bits_of(row, registers, lane)); };
  for (const unsigned lane : Lanes(lanes)) {
    if (badness(lane) > badness(worst)) worst = lane;
  }
  return worst;
}

}  // namespace

unsigned element_bytes_of(const Instruction& access) {
  if (access.kind != isa::Kind::kMatrixMemory) return access.memory.element_bytes;
  return access.operands[access.result_count > 0 ? 0 : 1].lane_bytes();
}

void ThreadLog::add(const Thread& thread, Tick tick) {
  const Instruction& instruction = *thread.instruction;
  Step& step = steps_.emplace_back(Step{.tick = tick,
                                        .instruction = &instruction,
                                        .depth = thread.frame->depth,
                                        .user = thread.levels()[thread.user_level()]});
  for (unsigned i = 0; i < instruction.source_count(); ++i) {
    const isa::Operand& row = instruction.source(i);
    const Step* const maker = maker_of(step.depth, row);
    step.sources.push_back({low_bits_of(row, thread.warp->registers(), thread.lane), thread.lane,
                            holds_unset(*thread.warp, row, thread.lane), maker});
    step.varies = step.varies || (row.is_register() && (maker == nullptr || maker->varies));
  }
  if (instruction.kind == isa::Kind::kLoadParameter) {
    step.varies = true;
    step.passes_argument = true;
    step.touches.push_back({.address = exec::window_of(ptx::Space::kParam, 0) + instruction.displacement,
                            .bytes = instruction.memory.bytes()});
  }
  // A collective has its results only when its lanes have met.
  if (instruction.kind != isa::Kind::kCollective) note_results(step);
}

void ThreadLog::note_results(const Step& step) {
  rows_.resize(std::max<std::size_t>(rows_.size(), step.depth + 1));
  for (const isa::Operand& result : std::span(step.instruction->operands, step.instruction->result_count))
    rows_[step.depth][result.register_offset()] = &step;
}

void ThreadLog::add_access(const Thread& thread, const exec::Access& access) {
  Step& step = steps_.back();
  const std::uint64_t start =
      access.allocation != nullptr ? access.allocation->address.value() : exec::window_of(access.space, 0);
  Step::Touch touch{.kind = access.kind,
                    .address = start + access.offsets[thread.lane],
                    .block = access.owner != nullptr ? access.owner->rank() : 0,
                    .bytes = access.bytes,
                    .first_byte = access.first_byte};
  for (unsigned i = 0; access.kind == exec::AccessKind::kAtomic && i < std::min(access.bytes, 8U); ++i)
    touch.old_bits |= std::to_integer<std::uint64_t>(*access.at(thread.lane, i)) << (8 * i);

  const bool reads = access.kind != exec::AccessKind::kWrite;
  step.varies = step.varies || (reads && access.space != ptx::Space::kLocal);
  for (std::uint64_t byte = touch.address; access.space == ptx::Space::kLocal && touch.holds(byte); ++byte) {
    const Step*& maker = local_bytes_[byte];
    if (reads) touch.makers.push_back(maker);
    step.varies = step.varies || (reads && (maker == nullptr || maker->varies));
    if (access.kind != exec::AccessKind::kRead) maker = &step;
  }

  step.passes_argument = exec::accesses_call_slot(*thread.frame->code, *step.instruction);
  if (!step.passes_argument) {
    const bool moves_registers = step.instruction->kind != isa::Kind::kAsyncCopy;
    const unsigned size = moves_registers ? std::min(element_bytes_of(*step.instruction), touch.bytes) : touch.bytes;
    Scope scope(device_, thread, step.user);
    for (unsigned offset = 0; size > 0 && offset < touch.bytes; offset += size)
      touch.names.push_back(name_of_memory(scope, touch.address + offset, size));
  }
  step.touches.push_back(std::move(touch));
}

void ThreadLog::add_collective(unsigned own_lane, LaneMask lanes, std::byte* registers, const isa::Operand* operands,
                               Tick tick) {
  if (steps_.empty() || steps_.back().instruction->kind != isa::Kind::kCollective) return;
  Step& step = steps_.back();
  const Instruction& instruction = *step.instruction;
  const bool shuffles = instruction.site->flow == isa::Flow::kShuffle;
  for (unsigned i = 0; i < (shuffles ? 1 : instruction.source_count()); ++i) {
    const isa::Operand& row = operands[instruction.result_count + i];
    const ptx::Type type = program::source_type(instruction.site->operation, i, instruction.source_count());
    const unsigned lane = shuffles ? isa::shuffle_source(registers, operands, instruction.modes, own_lane)
                                   : worst_lane(own_lane, row, type, registers, lanes);
    if (lane != own_lane) step.sources[i] = {low_bits_of(row, registers, lane), lane};
  }
  step.met = tick;
  step.varies = true;
  note_results(step);
}

void ThreadLog::begin_frame(std::uint32_t depth) {
  rows_.resize(std::min<std::size_t>(rows_.size(), depth));
}

void ThreadLog::clear() {
  steps_.clear();
  rows_.clear();
  local_bytes_.clear();
}

const Step* ThreadLog::maker_of(std::uint32_t depth, const isa::Operand& row) const {
  return row.is_register() ? maker_of({.in_register = true, .address = row.register_offset(), .depth = depth})
                           : nullptr;
}

const Step* ThreadLog::maker_of(const Subject& subject) const {
  if (subject.in_register && subject.depth >= rows_.size()) return nullptr;
  const auto& makers = subject.in_register ? rows_[subject.depth] : local_bytes_;
  const auto found = makers.find(subject.address - (subject.in_register ? subject.address % isa::kRowAlignment : 0));
  return found != makers.end() ? found->second : nullptr;
}

}  // namespace margay::debug

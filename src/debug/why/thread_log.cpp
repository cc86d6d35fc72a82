#include "debug/why/thread_log.h"

#include <algorithm>
#include <ranges>

#include "check/trial.h"
#include "debug/engine/search.h"
#include "exec/call_slots.h"
#include "exec/generic_address.h"
#include "isa/warp.h"

namespace margay::debug {
namespace {

using program::Instruction;

// A bulk copy is too long to name all that it moves. Smaller copies and matrices are named by the half, which is
// their usual element.
constexpr unsigned kMostNamedBytes = 32;
constexpr unsigned kNamedPartBytes = 2;

std::uint64_t low_bits_of(const isa::Operand& row, std::byte* registers, unsigned lane) {
  return row.lane_bytes() > 8 ? row.row<std::uint64_t>(registers)[2 * lane] : row.get(registers, lane);
}

std::uint64_t address_of(const exec::Access& access, unsigned lane) {
  const std::uint64_t start =
      access.allocation != nullptr ? access.allocation->address.value() : exec::window_of(access.space, 0);
  return start + access.offsets[lane];
}

// Zero times infinity is a NaN too. So if a result is still not finite when all the sources but one element are zero,
// that element spoils it. This needs to know neither the layout of the fragments nor their types.
void find_blames(Step& step, unsigned own_lane, std::byte* registers) {
  const Instruction& product = *step.instruction;
  const ptx::Type type = product.site->operation.type.value_or(ptx::Type::kB32);
  const unsigned mask = product.operand_count - 1;
  check::Trial trial(product, registers);
  const auto is_spoilt = [&](unsigned result) {
    return finiteness_of(type, static_cast<std::uint64_t>(trial.get(result, own_lane))) != isa::Finiteness::kFinite;
  };
  trial.run(kAllLanes);
  std::vector<unsigned> spoilt;
  std::ranges::copy_if(std::views::iota(0U, unsigned{product.result_count}), std::back_inserter(spoilt), is_spoilt);
  for (unsigned i = product.result_count; i < mask && !spoilt.empty(); ++i) {
    for (const unsigned lane : Lanes(kAllLanes)) trial.put(i, lane, 0);
  }
  // The accumulators come last, and a lane's own are the likeliest.
  for (unsigned turn = 0; turn < kWarpSize && !spoilt.empty(); ++turn) {
    const unsigned lane = (own_lane + turn) % kWarpSize;
    for (unsigned i = mask; i-- > product.result_count && !spoilt.empty();) {
      const std::uint64_t bits = low_bits_of(product.operands[i], registers, lane);
      trial.put(i, lane, bits);
      trial.run(kAllLanes);
      trial.put(i, lane, 0);
      std::erase_if(spoilt, [&](unsigned result) {
        if (is_spoilt(result)) step.blames.push_back({result, i - product.result_count, lane, bits});
        return is_spoilt(result);
      });
    }
  }
}

}  // namespace

bool is_matrix_product(const Instruction& instruction) {
  return instruction.kind == isa::Kind::kCollective && instruction.site->hardware == isa::Hardware::kTensorCores &&
         instruction.source_count() > 2;
}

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
  Step::Touch touch{.kind = access.kind,
                    .address = address_of(access, thread.lane),
                    .block = access.owner != nullptr ? access.owner->rank() : 0,
                    .bytes = access.bytes,
                    .first_byte = access.first_byte};
  for (unsigned i = 0; access.kind == exec::AccessKind::kAtomic && i < std::min(access.bytes, 8U); ++i)
    touch.old_bits |= std::to_integer<std::uint64_t>(*access.at(thread.lane, i)) << (8 * i);

  const bool reads = access.kind != exec::AccessKind::kWrite;
  step.varies = step.varies || (reads && access.space != ptx::Space::kLocal);
  const auto link_bytes = [&](auto& makers) {
    for (std::uint64_t byte = touch.address; touch.holds(byte); ++byte) {
      const auto found = makers.find(byte);
      if (reads) touch.makers.push_back(found != makers.end() ? found->second : nullptr);
      if (reads) step.varies = step.varies || found == makers.end() || found->second->varies;
      if (access.kind != exec::AccessKind::kRead) makers[byte] = &step;
    }
  };
  block_ = &thread.warp->block();
  const bool moves_registers = step.instruction->kind != isa::Kind::kAsyncCopy;
  if (access.space == ptx::Space::kLocal) {
    link_bytes(local_bytes_);
  } else if (moves_registers && (access.owner == nullptr || access.owner == block_)) {
    link_bytes(open_bytes_);
  } else if (access.kind != exec::AccessKind::kRead) {
    forget_overwritten(access, lane_bit(thread.lane));
  }

  step.passes_argument = exec::accesses_call_slot(*thread.frame->code, *step.instruction);
  if (!step.passes_argument && touch.bytes <= kMostNamedBytes) {
    const bool has_elements = moves_registers && step.instruction->kind != isa::Kind::kMatrixMemory;
    const unsigned size = std::min(has_elements ? element_bytes_of(*step.instruction) : kNamedPartBytes, touch.bytes);
    Scope scope(device_, thread, step.user);
    for (unsigned offset = 0; size > 0 && offset < touch.bytes; offset += size)
      touch.names.push_back(name_of_memory(scope, touch.address + offset, size));
  }
  step.touches.push_back(std::move(touch));
}

void ThreadLog::add_collective(unsigned own_lane, std::byte* registers, const isa::Operand* operands, Tick tick) {
  if (steps_.empty() || steps_.back().instruction->kind != isa::Kind::kCollective) return;
  Step& step = steps_.back();
  const Instruction& instruction = *step.instruction;
  if (instruction.site->flow == isa::Flow::kShuffle) {
    const unsigned lane = isa::shuffle_source(registers, operands, instruction.modes, own_lane);
    if (lane != own_lane) step.sources[0] = {low_bits_of(operands[instruction.result_count], registers, lane), lane};
  } else if (is_matrix_product(instruction) && operands == instruction.operands) {
    find_blames(step, own_lane, registers);
  }
  step.met = tick;
  step.varies = true;
  note_results(step);
}

void ThreadLog::forget_overwritten(const exec::Access& access, LaneMask lanes) {
  const bool is_open =
      access.space == ptx::Space::kGlobal || (access.space == ptx::Space::kShared && access.owner == block_);
  if (open_bytes_.empty() || !is_open || access.kind == exec::AccessKind::kRead) return;
  for (const unsigned lane : Lanes(lanes)) {
    const std::uint64_t address = address_of(access, lane);
    open_bytes_.erase(open_bytes_.lower_bound(address), open_bytes_.lower_bound(address + access.bytes));
  }
}

void ThreadLog::begin_frame(std::uint32_t depth) {
  rows_.resize(std::min<std::size_t>(rows_.size(), depth));
}

const Step* ThreadLog::maker_of(std::uint32_t depth, const isa::Operand& row) const {
  if (!row.is_register() || depth >= rows_.size()) return nullptr;
  const auto found = rows_[depth].find(row.register_offset());
  return found != rows_[depth].end() ? found->second : nullptr;
}

}  // namespace margay::debug

#include "jit/translate/extent.h"

#include <algorithm>

namespace margay::jit {
namespace {

using program::Instruction;
using ptx::Space;

// Of a displacement or an offset. Within this, no sum of them overflows.
constexpr std::int64_t kFarthest = 1 << 24;
// Accesses share a test if they are so close that they are almost surely in one object.
constexpr std::int64_t kWidestSharedTest = 1 << 16;

bool is_near(std::int64_t distance) {
  return distance > -kFarthest && distance < kFarthest;
}

}  // namespace

bool is_plain_access(const Instruction& instruction) {
  const isa::MemoryForm& memory = instruction.memory;
  return (instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kStore) &&
         (memory.order == isa::Order::kWeak || memory.space == Space::kShared) && memory.element_bytes <= 8 &&
         is_near(instruction.displacement) && instruction.displacement % memory.bytes() == 0;
}

bool has_regular_offsets(const Shape& address, unsigned bytes) {
  return address.offsets == nullptr || std::ranges::all_of(*address.offsets, [&](std::int64_t offset) {
           return is_near(offset) && offset % bytes == 0;
         });
}

Extent find_extent(Emitter& emitter, const Shape& address) {
  const Instruction& first = emitter.instruction();
  Extent extent{first.displacement, first.displacement, 1, false, emitter.index};
  const isa::Operand& base = first.source(0);
  for (std::uint32_t index = emitter.index; index < emitter.flow().blocks()[emitter.block].end; ++index) {
    const Instruction& next = emitter.translation.code.instructions[index];
    const auto is_base = [&](const isa::Operand& operand) {
      return base.is_register() && operand.is_register() && row_of(operand) == row_of(base);
    };
    const unsigned bytes = next.memory.bytes();
    if (index == emitter.index || (is_plain_access(next) && !is_guarded(next) && is_base(next.source(0)) &&
                                   next.memory.space == first.memory.space)) {
      if (std::abs(next.displacement - first.displacement) > kWidestSharedTest || !has_regular_offsets(address, bytes))
        break;
      extent = {std::min(extent.begin, next.displacement), std::max(extent.end, next.displacement + bytes),
                std::max(extent.alignment, bytes), extent.writes || next.kind == isa::Kind::kStore, index};
    }
    if (is_guarded(first) || std::ranges::any_of(std::span(next.operands, next.result_count), is_base)) break;
  }
  if (address.offsets != nullptr) {
    extent.begin += std::ranges::min(*address.offsets);
    extent.end += std::ranges::max(*address.offsets);
  }
  return extent;
}

TestedRange* find_tested(Emitter& emitter) {
  const Instruction& access = emitter.instruction();
  const isa::Operand& base = access.source(0);
  if (!base.is_register() || !is_plain_access(access) || is_guarded(access)) return nullptr;
  for (TestedRange& range : emitter.tested) {
    if (range.row == row_of(base) && range.space == access.memory.space && emitter.index <= range.until) return &range;
  }
  return nullptr;
}

}  // namespace margay::jit

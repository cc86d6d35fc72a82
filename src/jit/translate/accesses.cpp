// Loads and stores whose address is linear: one test of the range that the whole warp spans, and then vector
// moves. Where the test fails the interpreter takes over, so every fault is its own.
#include <algorithm>

#include "jit/translate/linear.h"
#include "jit/translate/moves.h"
#include "jit/translate/scattered.h"
#include "jit/translate/windows.h"
#include "program/program.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using program::Instruction;
using ptx::Space;

// Of a displacement or an offset. Within this, no sum of them overflows.
constexpr std::int64_t kFarthest = 1 << 24;
// Accesses share a test if they are so close that they are almost surely in one object.
constexpr std::int64_t kWidestSharedTest = 1 << 16;
constexpr std::int64_t kCacheLine = 64;
// How many warps or segments ahead to prefetch. Square blocks follow more streams, which crowd the cache if each is
// long.
constexpr std::int64_t kWarpsAhead = 8;
constexpr std::int64_t kSegmentsAhead = 4;

bool is_near(std::int64_t distance) {
  return distance > -kFarthest && distance < kFarthest;
}

bool is_plain_access(const Instruction& instruction) {
  const isa::MemoryForm& memory = instruction.memory;
  return (instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kStore) && !is_guarded(instruction) &&
         (memory.order == isa::Order::kWeak || memory.space == Space::kShared) && memory.element_bytes <= 8 &&
         is_near(instruction.displacement) && instruction.displacement % memory.bytes() == 0;
}

bool has_regular_offsets(const Shape& address, unsigned bytes) {
  return address.offsets == nullptr || std::ranges::all_of(*address.offsets, [&](std::int64_t offset) {
           return is_near(offset) && offset % bytes == 0;
         });
}

// The bytes that some accesses touch, counted from a base.
struct Extent {
  std::int64_t begin;
  std::int64_t end;
  unsigned alignment;
  bool writes;
  std::uint32_t last_instruction;
};

// Takes in the accesses later in the block that have the same address register.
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
    if (index == emitter.index ||
        (is_plain_access(next) && is_base(next.source(0)) && next.memory.space == first.memory.space)) {
      if (std::abs(next.displacement - first.displacement) > kWidestSharedTest || !has_regular_offsets(address, bytes))
        break;
      extent = {std::min(extent.begin, next.displacement), std::max(extent.end, next.displacement + bytes),
                std::max(extent.alignment, bytes), extent.writes || next.kind == isa::Kind::kStore, index};
    }
    if (std::ranges::any_of(std::span(next.operands, next.result_count), is_base)) break;
  }
  if (address.offsets != nullptr) {
    extent.begin += std::ranges::min(*address.offsets);
    extent.end += std::ranges::max(*address.offsets);
  }
  return extent;
}

// As 64-bit guest addresses. One in shared space has 32 bits, and may lie below zero until its displacement is added.
Parts bases_of(Emitter& emitter, const Value& address) {
  Parts bases = address.parts;
  for (ir::Value& base : bases) {
    if (emitter.instruction().memory.space == Space::kShared) base = emitter.ir.resize(base, Scalar::kI32, true);
    base = emitter.ir.resize(base, Scalar::kI64, true);
  }
  return bases;
}

// A warp runs too briefly for the processor to look ahead to the next one, which mostly wants the bytes that follow.
void prefetch(Emitter& emitter, const Shape& address, const Parts& pointers) {
  const std::int64_t bytes = emitter.instruction().memory.bytes();
  const std::int64_t stride = address.offset(1) - address.offset(0);
  if (stride != bytes) return;
  const std::int64_t length = stride * kWarpSize / std::ssize(pointers);
  const std::int64_t distance = length * (pointers.size() == 1 ? kWarpsAhead : kSegmentsAhead);
  for (const ir::Value& pointer : pointers) {
    for (std::int64_t offset = 0; offset < length; offset += kCacheLine)
      emitter.ir.prefetch(emitter.ir.at(pointer, distance + offset));
  }
}

Parts test_range(Emitter& emitter, const Value& address) {
  const Instruction& instruction = emitter.instruction();
  const isa::Operand& operand = instruction.source(0);
  const Space space = instruction.memory.space;
  for (const TestedRange& range : emitter.tested) {
    if (operand.is_register() && range.row == row_of(operand) && range.space == space && emitter.index <= range.until)
      return range.pointers;
  }
  ir::Builder& ir = emitter.ir;
  const Extent extent = find_extent(emitter, address.shape);
  const Parts bases = bases_of(emitter, address);
  const Window window = window_for(emitter, extent.writes, [&] { return bases[0]; });
  const ir::Value room = room_for(emitter, window, extent.end - extent.begin);

  ir::Value fits = ir::constant({Scalar::kBool}, 1);
  ir::Value low_bits = ir::i64(0);
  Parts pointers;
  for (const ir::Value& base : bases) {
    const ir::Value offset = ir.binary("sub", base, window.address);
    fits = ir.binary("and", fits, ir.compare("icmp ult", ir.binary("add", offset, ir::i64(extent.begin)), room));
    low_bits = ir.binary("or", low_bits, base);
    pointers.push_back(ir.at(window.bytes, offset));
  }
  if (address.shape.zero_bits < std::countr_zero(extent.alignment)) {
    fits = ir.binary("and", fits,
                     ir.compare("icmp eq", ir.binary("and", low_bits, ir::i64(extent.alignment - 1)), ir::i64(0)));
  }
  leave_unless_inside(emitter, window, fits);
  if (window.slot) prefetch(emitter, address.shape, pointers);
  if (operand.is_register()) emitter.tested.push_back({row_of(operand), extent.last_instruction, space, pointers});
  return pointers;
}

Parts announce(Emitter& emitter, const Value& address) {
  ir::Builder& ir = emitter.ir;
  Parts bases = bases_of(emitter, address);
  for (std::size_t i = 0; i < bases.size(); ++i)
    emitter.set(offsetof(Context, addresses) + (i * sizeof(std::uint64_t)), bases[i]);
  std::vector<RegularAccess>& accesses = emitter.translation.plan.accesses;
  accesses.emplace_back(emitter.index, emitter.instruction(), address.shape,
                        emitter.translation.plan.shapes.segments());
  emitter.rows.flush(emitter.live());
  // Observers may read what a store is about to write.
  const Instruction& instruction = emitter.instruction();
  for (unsigned i = 1; i < instruction.source_count(); ++i) {
    if (instruction.source(i).is_register()) emitter.rows.expose(row_of(instruction.source(i)));
  }
  emitter.rows.forget_flushed_vectors();
  const ir::Value distance = ir.call({Scalar::kI64}, emitter.get(offsetof(Context, announce), Scalar::kPointer),
                                     {emitter.member(0), ir::i32(accesses.size() - 1), emitter.lanes});
  emitter.leave_unless(ir.compare("icmp ne", distance, ir::i64(kNotAnnounced)));
  for (ir::Value& base : bases) base = ir.cast("inttoptr", ir.binary("add", base, distance), Scalar::kPointer);
  return bases;
}

// The lanes' copies of a word of local memory lie side by side, like a row.
bool translate_local(Emitter& emitter, const Value& address) {
  const Instruction& instruction = emitter.instruction();
  if (!address.shape.is_uniform() || emitter.target().observed || instruction.memory.element_bytes < 4) return false;
  ir::Builder& ir = emitter.ir;
  const ir::Value base = emitter.get(offsetof(Context, local_base), Scalar::kI32);
  ir::Value offset =
      ir.binary("add", ir.resize(address.parts[0], Scalar::kI32, false), ir::i32(instruction.displacement));
  if (instruction.frame_relative) offset = ir.binary("add", offset, base);
  offset = ir.cast("zext", offset, Scalar::kI64);

  const unsigned bytes = instruction.memory.bytes();
  const ir::Value end =
      ir.binary("add", ir.cast("zext", base, Scalar::kI64), ir::i64(emitter.translation.code.frame_bytes));
  const ir::Value inside = ir.compare("icmp ule", ir.binary("add", offset, ir::i64(bytes)), end);
  emitter.leave_unless(
      ir.binary("and", inside, ir.compare("icmp eq", ir.binary("and", offset, ir::i64(bytes - 1)), ir::i64(0))));
  move_local(emitter, ir.at(emitter.get_of_warp(offsetof(WarpContext, local), Scalar::kPointer),
                            ir.binary("mul", offset, ir::i64(kWarpSize))));
  return true;
}

// Built with -G, most generic addresses are of the stack, and would never pass the test.
bool may_be_local(const Emitter& emitter) {
  return emitter.instruction().memory.space == Space::kGeneric && emitter.translation.function.unit().module().debug;
}

bool translate_regular(Emitter& emitter, const Value& address) {
  const Instruction& instruction = emitter.instruction();
  if (!is_plain_access(instruction) || !address.shape.is_linear()) return false;
  if (!has_regular_offsets(address.shape, instruction.memory.bytes()) || !can_move(emitter, address.shape))
    return false;
  move_regular(emitter, address.shape,
               emitter.target().observed ? announce(emitter, address) : test_range(emitter, address));
  return true;
}

// Other workers make a global load or store a matter of order. And a signal wakes the warp's waiting lanes, of which
// there are none while compiled code runs the kernel itself.
bool may_be_strong(const Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  return !emitter.target().observed && emitter.translation.function.syntax().is_kernel &&
         (instruction.kind == isa::Kind::kAtomic || instruction.memory.space == Space::kShared);
}

}  // namespace

bool translate_access(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  const bool strong = instruction.memory.order != isa::Order::kWeak;
  if (is_guarded(instruction) || instruction.memory.element_bytes > 8 || (strong && !may_be_strong(emitter)))
    return false;
  const Value address = emitter.source(0);
  const Space space = instruction.memory.space;
  if (space == Space::kLocal) return is_plain_access(instruction) && translate_local(emitter, address);
  const bool narrow_address = !address.shape.wide && space != Space::kShared;
  if (space == Space::kParam || narrow_address || may_be_local(emitter)) return false;
  if (!translate_regular(emitter, address) && !translate_scattered(emitter)) return false;

  if (instruction.kind == isa::Kind::kStore) emitter.note(strong ? kSignalled : kStored);
  if (instruction.kind == isa::Kind::kLoad && strong) emitter.note(kPolled);
  return true;
}

}  // namespace margay::jit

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
  return (instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kStore) &&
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

// Gives the distance from guest addresses to bytes, or kNotAnnounced.
ir::Value call_announce(Emitter& emitter, const Value& address, const Parts& bases, std::optional<std::uint32_t> slot) {
  for (std::size_t i = 0; i < bases.size(); ++i)
    emitter.set(offsetof(Context, addresses) + (i * sizeof(std::uint64_t)), bases[i]);
  Plan& plan = emitter.translation.plan;
  plan.outlives_turn = true;
  plan.accesses.emplace_back(emitter.index, emitter.instruction(), address.shape, plan.shapes.segments()).slot = slot;
  return emitter.ir.call({Scalar::kI64}, emitter.get(offsetof(Context, announce), Scalar::kPointer),
                         {emitter.member(0), ir::i32(plan.accesses.size() - 1), emitter.active()});
}

Parts pointers_at(Emitter& emitter, Parts bases, const ir::Value& distance) {
  ir::Builder& ir = emitter.ir;
  emitter.leave_unless(ir.compare("icmp ne", distance, ir::i64(kNotAnnounced)));
  for (ir::Value& base : bases) base = ir.cast("inttoptr", ir.binary("add", base, distance), Scalar::kPointer);
  return bases;
}

// Whether the whole warp's extent lies in the window, and is aligned.
ir::Value fits_window(Emitter& emitter, const Window& window, const Extent& extent, const Shape& address,
                      const Parts& bases) {
  ir::Builder& ir = emitter.ir;
  const ir::Value room = room_for(emitter, window, extent.end - extent.begin);
  ir::Value fits = ir::constant({Scalar::kBool}, 1);
  ir::Value low_bits = ir::i64(0);
  for (const ir::Value& base : bases) {
    const ir::Value offset = ir.binary("sub", base, window.address);
    fits = ir.binary("and", fits, ir.compare("icmp ult", ir.binary("add", offset, ir::i64(extent.begin)), room));
    low_bits = ir.binary("or", low_bits, base);
  }
  if (address.zero_bits >= std::countr_zero(extent.alignment)) return fits;
  return ir.binary("and", fits,
                   ir.compare("icmp eq", ir.binary("and", low_bits, ir::i64(extent.alignment - 1)), ir::i64(0)));
}

// A guard is often there to keep lanes from going out of bounds, so failing the test is no reason to leave.
Parts test_guarded(Emitter& emitter, const Value& address) {
  ir::Builder& ir = emitter.ir;
  const ir::Value distance{{Scalar::kPointer}, "%distance"};
  const Extent extent = find_extent(emitter, address.shape);
  const Parts bases = bases_of(emitter, address);
  const Window window = window_for(emitter, extent.writes, [&] { return bases[0]; });
  ir.store(ir.binary("sub", ir.cast("ptrtoint", window.bytes, Scalar::kI64), window.address), distance, 8);
  const ir::Label by_lane = ir.new_label();
  const ir::Label done = ir.new_label();
  emitter.prepare_to_branch();
  ir.expect(fits_window(emitter, window, extent, address.shape, bases), done, by_lane);
  ir.place(by_lane);
  emitter.aside([&] { ir.store(call_announce(emitter, address, bases, window.slot), distance, 8); });
  ir.jump(done);
  ir.place(done);
  return pointers_at(emitter, bases, ir.load({Scalar::kI64}, distance, 8));
}

// A pointer that came from memory may name another small object each time, as in a list or a virtual call.
void follow_pointer(Emitter& emitter, const Window& window, const ir::Value& fits, const ir::Value& address,
                    const ir::Label& test_again) {
  ir::Builder& ir = emitter.ir;
  const ir::Label missed = ir.new_label();
  const ir::Label done = ir.new_label();
  ir.expect(fits, done, missed);
  ir.place(missed);
  const ir::Value learnt = ir.call({Scalar::kI8}, emitter.get(offsetof(Context, point_slot), Scalar::kPointer),
                                   {emitter.member(0), ir::i32(*window.slot), address});
  ir.branch(emitter.any(learnt), test_again, done);
  ir.place(done);
}

Parts test_range(Emitter& emitter, const Value& address) {
  const Instruction& instruction = emitter.instruction();
  if (is_guarded(instruction)) return test_guarded(emitter, address);
  const isa::Operand& operand = instruction.source(0);
  const Space space = instruction.memory.space;
  for (const TestedRange& range : emitter.tested) {
    if (operand.is_register() && range.row == row_of(operand) && range.space == space && emitter.index <= range.until)
      return range.pointers;
  }
  ir::Builder& ir = emitter.ir;
  const Extent extent = find_extent(emitter, address.shape);
  Parts pointers = bases_of(emitter, address);
  // A caller may have to share a slot with its callee.
  const bool may_change =
      space == Space::kGeneric || (space != Space::kShared && !emitter.translation.code.calls.empty());
  const bool follows = may_change && address.shape.is_uniform();
  const ir::Label test = ir.new_label();
  if (follows) {
    emitter.prepare_to_branch();
    ir.jump(test);
    ir.place(test);
  }
  const Window window = window_for(emitter, extent.writes, [&] { return pointers[0]; });
  const ir::Value fits = fits_window(emitter, window, extent, address.shape, pointers);
  if (follows) follow_pointer(emitter, window, fits, ir.binary("add", pointers[0], ir::i64(extent.begin)), test);
  leave_unless_inside(emitter, window, fits);
  for (ir::Value& pointer : pointers) pointer = ir.at(window.bytes, ir.binary("sub", pointer, window.address));
  if (window.slot) prefetch(emitter, address.shape, pointers);
  if (operand.is_register()) emitter.tested.push_back({row_of(operand), extent.last_instruction, space, pointers});
  return pointers;
}

Parts announce(Emitter& emitter, const Value& address) {
  const Parts bases = bases_of(emitter, address);
  emitter.expose_stored_values();
  return pointers_at(emitter, bases, call_announce(emitter, address, bases, std::nullopt));
}

// A generic address that differs among the lanes mostly came from memory or as an argument, and may be of the stack or
// of a different object in each lane. So may an indexed one in code that was built with -G.
bool may_be_anywhere(const Emitter& emitter, const Value& address) {
  if (emitter.instruction().memory.space != Space::kGeneric) return false;
  if (address.shape.is_linear()) return address.shape.on_stack;
  return !address.indexed || emitter.translation.function.unit().module().debug;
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
  // Observers hear of strong accesses to global memory under a lock.
  const bool is_global_atomic = instruction.kind == isa::Kind::kAtomic && !emitter.target().observed;
  return emitter.translation.function.syntax().is_kernel &&
         (is_global_atomic || instruction.memory.space == Space::kShared);
}

}  // namespace

bool translate_access(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  const bool strong = instruction.memory.order != isa::Order::kWeak;
  if (instruction.memory.element_bytes > 8 || (strong && !may_be_strong(emitter))) return false;
  const Value address = emitter.source(0);
  const Space space = instruction.memory.space;
  const bool narrow_address = !address.shape.wide && space != Space::kShared;
  if (space == Space::kLocal || space == Space::kParam || narrow_address || may_be_anywhere(emitter, address))
    return false;
  if (!translate_regular(emitter, address) && !translate_scattered(emitter)) return false;

  if (instruction.kind == isa::Kind::kStore) emitter.note(strong ? kSignalled : kStored);
  if (instruction.kind == isa::Kind::kLoad && strong) emitter.note(kPolled);
  return true;
}

}  // namespace margay::jit

// Where a thread is and where its variables are: special registers, parameters and addresses.
#include "exec/generic_address.h"
#include "isa/memory.h"
#include "jit/translate/linear.h"
#include "program/kernel.h"
#include "program/special_registers.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using program::Special;

constexpr unsigned kWarpBits = 5;

Value triple(Emitter& emitter, std::size_t offset, unsigned axis, unsigned zero_bits = 0) {
  return Values::uniform(emitter.get(offset + (axis * sizeof(std::uint32_t)), Scalar::kI32), zero_bits);
}

Value first_thread(Emitter& emitter, unsigned axis, unsigned zero_bits = 0) {
  const std::size_t offset = offsetof(WarpContext, tid) + (axis * sizeof(std::uint32_t));
  return Values::uniform(emitter.get_of_warp(offset, Scalar::kI32), zero_bits);
}

std::optional<Value> thread_index(Emitter& emitter, unsigned axis) {
  const Layout layout = emitter.target().layout;
  if (layout == Layout::kIrregular) return std::nullopt;
  const unsigned segment = segment_lanes(layout);
  if (axis == 0) {
    const Value first = segment == kWarpSize ? first_thread(emitter, 0, kWarpBits) : Values::constant(0, false);
    return with_offsets(emitter, first, [&](unsigned lane) { return lane % segment; });
  }
  const Value first = first_thread(emitter, axis);
  return with_offsets(emitter, first, [&](unsigned lane) { return axis == 1 ? lane / segment : 0; });
}

Value block_size(Emitter& emitter, unsigned axis) {
  const Layout layout = emitter.target().layout;
  if (axis == 0 && segment_lanes(layout) != kWarpSize) return Values::constant(segment_lanes(layout), false);
  return triple(emitter, offsetof(Context, ntid), axis, axis == 0 && layout == Layout::kWholeWarps ? kWarpBits : 0);
}

std::optional<Value> read_special(Emitter& emitter, Special special, unsigned axis) {
  if (is_of_lane_alone(special))
    return with_offsets(emitter, Values::constant(0, false),
                        [&](unsigned lane) { return value_in_lane(special, lane); });
  switch (special) {
    case Special::kTid:
      return thread_index(emitter, axis);
    case Special::kNtid:
      return block_size(emitter, axis);
    case Special::kCtaId:
      return triple(emitter, offsetof(Context, ctaid), axis);
    case Special::kNctaId:
      return triple(emitter, offsetof(Context, nctaid), axis);
    default:
      return std::nullopt;
  }
}

void finish(Emitter& emitter, const Value& value) {
  const bool wide = emitter.instruction().operands[0].lane_bytes() == 8;
  if (wide == value.shape.wide) return emitter.set_result(0, value);
  emitter.set_result(0, wide ? widen(emitter, value, false) : narrow(emitter, value));
}

std::optional<Value> convert_address(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const auto operation = static_cast<isa::AddressOp>(instruction.modes);
  Value address = emitter.source(0);
  if (address.shape.wide) address = narrow(emitter, address);
  if (operation == isa::AddressOp::kFromGeneric) return address;
  if (operation != isa::AddressOp::kToGeneric) return std::nullopt;
  const ptx::Space space = instruction.memory.space;
  Value window = Values::constant(exec::window_of(space, 0), true);
  if (emitter.target().tagged) {
    if (space == ptx::Space::kParam) return std::nullopt;
    const bool local = space == ptx::Space::kLocal;
    const std::size_t member = local ? offsetof(Context, local_window) : offsetof(Context, shared_window);
    window = with_offsets(emitter, Values::uniform(emitter.get(member, Scalar::kI64), exec::kTagShift),
                          [&](std::uint64_t lane) { return local ? lane << exec::kTagShift : 0; });
  }
  Value generic = add(emitter, window, widen(emitter, address, true));
  generic.shape.on_stack = generic.shape.is_linear() && space == ptx::Space::kLocal;
  return generic;
}

std::optional<Value> address(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  if (instruction.kind == isa::Kind::kAddressSpace) return convert_address(emitter);
  const Value displacement = Values::constant(instruction.displacement, true);
  if (instruction.kind == isa::Kind::kLocalAddress) {
    const Value base = Values::uniform(emitter.get(offsetof(Context, local_base), Scalar::kI32));
    return add(emitter, widen(emitter, base, false), displacement);
  }
  // A device function's variables lie elsewhere in each kernel that calls it.
  const program::Kernel* kernel = emitter.translation.function.kernel();
  if (kernel == nullptr) return std::nullopt;
  const program::SharedVariable& variable = *emitter.translation.code.shared_variables[instruction.target];
  Value offset = add(emitter, Values::constant(kernel->shared.offset_of(variable), true), displacement);
  if (!emitter.target().names_block) return offset;
  return add(emitter, Values::uniform(emitter.get(offsetof(Context, shared_origin), Scalar::kI64), exec::kRankShift),
             offset);
}

}  // namespace

bool translate_special(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const std::optional<Value> value = read_special(emitter, static_cast<Special>(instruction.modes), instruction.target);
  if (value) finish(emitter, *value);
  return value.has_value();
}

bool translate_address(Emitter& emitter) {
  const std::optional<Value> value = address(emitter);
  if (value) finish(emitter, *value);
  return value.has_value();
}

bool translate_parameter(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const unsigned bytes = instruction.memory.element_bytes;
  if (bytes > 8) return false;
  ir::Builder& ir = emitter.ir;
  const ir::Value parameters = emitter.get(offsetof(Context, parameters), Scalar::kPointer);
  for (unsigned i = 0; i < instruction.result_count; ++i) {
    const ir::Value pointer = ir.at(parameters, instruction.displacement + (std::int64_t{i} * bytes));
    const ir::Value element = ir.load_invariant({ir::integer_of(8 * bytes)}, pointer);
    const Scalar cell = bytes == 8 ? Scalar::kI64 : Scalar::kI32;
    emitter.set_result(i, Values::uniform(ir.resize(element, cell, ptx::is_signed(instruction.memory.type))));
  }
  return true;
}

}  // namespace margay::jit

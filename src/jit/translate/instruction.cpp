// Chooses among code written by hand, a formula, and a call to the interpreter's code, which serves for any
// instruction.
#include <algorithm>

#include "jit/translate/linear.h"
#include "program/special_registers.h"

namespace margay::jit {
namespace {

using isa::Kind;
using program::Instruction;

bool has_widest_operand(const Instruction& instruction) {
  return std::ranges::any_of(std::span(instruction.operands, instruction.operand_count),
                             [](const isa::Operand& operand) { return operand.lane_bytes() > 8; });
}

bool sources_are_uniform(Emitter& emitter) {
  for (unsigned i = 0; i < emitter.instruction().source_count(); ++i) {
    if (!emitter.source(i).shape.is_uniform()) return false;
  }
  return true;
}

bool has_source_on_stack(Emitter& emitter) {
  for (unsigned i = 0; i < emitter.instruction().source_count(); ++i) {
    if (emitter.source(i).shape.on_stack) return true;
  }
  return false;
}

bool unpack(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  if (instruction.site->operation.op != isa::Op::kMov || instruction.result_count != 2 ||
      instruction.source_count() != 1)
    return false;
  const Value whole = emitter.source(0);
  if (!whole.shape.wide) return false;
  emitter.set_result(0, narrow(emitter, whole));
  emitter.set_result(1, narrow(emitter, apply(emitter, "lshr", whole, Values::constant(32, true))));
  return true;
}

bool translate_inline(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  if (instruction.result_count != 1) return unpack(emitter) || translate_formula(emitter);
  for (const auto family :
       {translate_integer, translate_logic, translate_floating, translate_comparison, translate_conversion}) {
    std::optional<Value> result = family(emitter, instruction.site->operation);
    if (!result) continue;
    if (result->shape.is_linear() && result->shape.wide) result->shape.on_stack = has_source_on_stack(emitter);
    emitter.set_result(0, std::move(*result));
    return true;
  }
  return translate_formula(emitter);
}

// Such as the reciprocal of a constant divisor, which the interpreter's code would work out for every lane each time.
bool fold_constants(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  if (instruction.result_count != 1 || instruction.site->operation.cost != isa::Cost::kSpecial) return false;
  alignas(isa::kRowAlignment) std::array<std::byte, std::size_t{2} * kRowBytes> row{};
  const unsigned bytes = instruction.operands[0].lane_bytes();
  std::vector operands = {isa::Operand::in_register(0, bytes)};
  for (unsigned i = 0; i < instruction.source_count(); ++i) {
    const std::optional<std::uint64_t> literal = emitter.source(i).literal();
    if (!literal) return false;
    operands.push_back(isa::Operand::constant(*literal, instruction.source(i).lane_bytes()));
  }
  instruction.function(row.data(), operands.data(), kAllLanes, instruction.modes);
  emitter.set_result(0, Values::constant(operands[0].get(row.data(), 0), bytes == 8));
  return true;
}

void compute(Emitter& emitter) {
  if (has_widest_operand(emitter.instruction())) return emitter.call_function(false);
  watch_before(emitter);
  if (translate_inline(emitter)) return watch_inline_results(emitter);
  if (emitter.watches() == 0 && fold_constants(emitter)) return;
  const isa::LaneUse lanes = emitter.instruction().site->operation.lanes;
  const bool uniform =
      lanes == isa::LaneUse::kSameResults || (lanes == isa::LaneUse::kOwnLane && sources_are_uniform(emitter));
  if (emitter.watches() == program::kWatchNonFinite) return emitter.call_handler(uniform);
  emitter.call_function(uniform);
}

bool translate_counted(Emitter& emitter) {
  switch (emitter.instruction().kind) {
    case Kind::kLoad:
    case Kind::kStore:
    case Kind::kAtomic:
      return translate_local(emitter) || translate_access(emitter);
    case Kind::kLoadParameter:
      return translate_parameter(emitter);
    case Kind::kReadSpecial:
      return translate_special(emitter);
    case Kind::kLocalAddress:
    case Kind::kSharedAddress:
    case Kind::kAddressSpace:
      return translate_address(emitter);
    case Kind::kGridDependency:
      return !emitter.target().observed;
    default:
      return emitter.instruction().kind == Kind::kNothing;
  }
}

bool gives_uniform_results(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  if (instruction.kind == Kind::kReadSpecial)
    return program::is_same_in_all_lanes(static_cast<program::Special>(instruction.modes));
  const ptx::Space space = instruction.memory.space;
  const bool one_copy = space != ptx::Space::kLocal && space != ptx::Space::kGeneric;
  if (instruction.kind == Kind::kLoad) return one_copy && emitter.source(0).shape.is_uniform();
  return instruction.kind == Kind::kSharedAddress;
}

}  // namespace

void translate_instruction(Emitter& emitter) {
  const Instruction& instruction = emitter.instruction();
  if (instruction.kind == Kind::kCompute) return compute(emitter);
  test_run(emitter);
  if (instruction.kind == Kind::kCollective) return translate_collective(emitter);
  const bool counts = emitter.target().exact_budget;
  const ir::Value cost =
      counts ? emitter.ir.cast("zext", emitter.any(emitter.active()), ir::Scalar::kI32) : ir::Value{};
  if (!translate_counted(emitter)) return emitter.call_handler(gives_uniform_results(emitter));
  if (counts) emitter.spend(cost);
  const bool accesses =
      instruction.kind == Kind::kLoad || instruction.kind == Kind::kStore || instruction.kind == Kind::kAtomic;
  const bool is_local = instruction.frame_relative || instruction.memory.space == ptx::Space::kLocal;
  if (emitter.target().observed && accesses && !is_local) {
    const ir::Value traced = emitter.get(offsetof(Context, traced), ir::Scalar::kI8);
    emitter.leave_after_unless(emitter.ir.compare("icmp eq", traced, ir::like(traced, 0)));
  }
}

}  // namespace margay::jit

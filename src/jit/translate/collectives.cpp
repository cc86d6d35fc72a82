// Instructions with a member mask, when all the members are here. Otherwise the interpreter makes lanes wait.
#include "isa/warp.h"
#include "jit/translate/linear.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::Modifier;
using isa::Op;

void leave_unless_members_are_here(Emitter& emitter, const Value& members) {
  ir::Builder& ir = emitter.ir;
  const ir::Value active = emitter.active();
  const ir::Value named = members.shape.is_uniform() ? members.parts[0] : ir::i32(kAllLanes);
  const ir::Value elsewhere = ir.binary("xor", emitter.get_of_warp(offsetof(WarpContext, live), Scalar::kI32), active);
  emitter.leave_unless(ir.compare("icmp eq", ir.binary("and", named, elsewhere), ir::i32(0)));
}

// With constant operands, the interpreter's own rule tells each lane's partner.
std::optional<Offsets> partners_of(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  std::vector<isa::Operand> operands(instruction.operands, instruction.operands + instruction.operand_count);
  for (const unsigned position : {1, 2}) {
    const std::optional<std::uint64_t> literal = emitter.source(position).literal();
    if (!literal) return std::nullopt;
    operands[instruction.result_count + position] = isa::Operand::constant(*literal, 4);
  }
  Offsets partners{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    partners[lane] = isa::shuffle_source(nullptr, operands.data(), instruction.modes, lane);
  return partners;
}

bool shuffle(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  if (instruction.result_count == 2 && emitter.live_after().has(row_of(instruction.operands[1]))) return false;
  const std::optional<Offsets> partners = partners_of(emitter);
  if (!partners) return false;
  ir::Builder& ir = emitter.ir;
  const Value source = emitter.source(0);
  if (source.shape.is_uniform()) {
    emitter.set_result(0, source);
    return true;
  }
  const ir::Value whole = ir.concatenate(emitter.values.chunks(source));
  Value result{Shape::varying(false, source.shape.nans)};
  const unsigned width = emitter.values.chunk_lanes();
  for (unsigned lane = 0; lane < kWarpSize; lane += width) {
    result.parts.push_back(ir.shuffle(whole, whole, std::span(*partners).subspan(lane, width)));
  }
  if (std::ranges::count(*partners, partners->front()) == kWarpSize) {
    result = Values::uniform(ir.extract(emitter.values.with_exact_nans(result).parts[0], 0));
  }
  emitter.set_result(0, result);
  return true;
}

bool vote(Emitter& emitter, const isa::Operation& operation) {
  ir::Builder& ir = emitter.ir;
  const ir::Value ballot = ir.binary("and", emitter.values.bits(emitter.source(0)), emitter.lanes);
  if (operation.has(Modifier::kBallot)) {
    emitter.set_result(0, Values::uniform(ballot));
    return true;
  }
  if (!operation.has(Modifier::kAny) && !operation.has(Modifier::kAll)) return false;
  const ir::Value outcome =
      operation.has(Modifier::kAny) ? emitter.any(ballot) : ir.compare("icmp eq", ballot, emitter.lanes);
  Value result = Values::uniform(ir.cast("sext", outcome, Scalar::kI32));
  result.shape.boolean = true;
  emitter.set_result(0, result);
  return true;
}

}  // namespace

void translate_collective(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  const Value members = emitter.source(instruction.source_count() - 1);
  leave_unless_members_are_here(emitter, members);
  const isa::Operation& operation = instruction.site->operation;
  const Op op = operation.op;
  const bool uniform = members.shape.is_uniform() && operation.lanes == isa::LaneUse::kSameResults;
  if (!members.shape.is_uniform() || is_guarded(instruction) || emitter.watches() != 0)
    return emitter.call_handler(uniform);

  if (emitter.target().exact_budget) emitter.spend(ir::i32(1));
  const bool observed = emitter.target().observed;
  const ir::Value goes_on = observed ? emitter.invoke(offsetof(Context, announce_collective)) : ir::Value{};
  const bool is_inline =
      op == Op::kWarpBarrier || (op == Op::kShfl && shuffle(emitter)) || (op == Op::kVote && vote(emitter, operation));
  if (!is_inline) emitter.call_function(uniform);
  if (observed) emitter.leave_after_unless(goes_on);
}

}  // namespace margay::jit

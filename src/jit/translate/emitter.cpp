#include "jit/translate/emitter.h"

#include <span>

#include "base/invariant.h"
#include "jit/translate/subnormals.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using program::Instruction;

// AVX2 has registers for four rows. More than this many results are stored before a branch rather than on its way out.
constexpr unsigned kMostVectorsAcrossBranch = 2;

const ir::Value kContext{{Scalar::kPointer}, "%context"};
const ir::Value kWarp{{Scalar::kPointer}, "%warp"};

unsigned chunk_lanes_for(const Target& target) {
  return target.avx512 ? 16 : 8;
}

}  // namespace

Translation::Translation(const program::Function& source, Plan& result, bool muted)
    : function(source),
      code(source.code()),
      plan(result),
      ir(muted),
      values(ir, plan.shapes, chunk_lanes_for(plan.target)),
      // So that a function seldom shares slots with its callers.
      slots(source.syntax().is_kernel ? 0 : std::hash<std::string_view>()(source.name())) {}

Emitter::Emitter(Translation& shared, BlockId id, std::vector<Shape> stored, const RowSet& waiting_rows,
                 const ir::Value& running)
    : translation(shared),
      ir(shared.ir),
      values(shared.values),
      block(id),
      lanes(running),
      local_memory(get_of_warp(offsetof(WarpContext, local), Scalar::kPointer)),
      rows(ir, values, shared.plan.shapes, std::move(stored), waiting_rows, running),
      index(flow().blocks()[id].begin) {}

RowSet Emitter::live_after() const {
  return index + 1 < flow().blocks()[block].end ? flow().live_before(index + 1) : flow().live_out(block);
}

Value Emitter::read(const isa::Operand& operand) {
  const bool wide = operand.lane_bytes() == 8;
  return operand.is_register() ? rows.read(row_of(operand), wide) : Values::constant(operand.get(nullptr, 0), wide);
}

Value Emitter::guard() {
  if (!is_guarded(instruction())) return Values::constant(isa::kTrue, false);
  Value predicate = rows.read(instruction().guard / kRowBytes, false);
  if (!instruction().guard_inverted) return predicate;
  return values.select(predicate, Values::constant(0, false), Values::constant(isa::kTrue, false));
}

Value Emitter::under_guard(unsigned position, Value value) {
  const isa::Operand& result = instruction().operands[position];
  invariant(value.shape.wide == (result.lane_bytes() == 8), "a result is as wide as its register");
  if (!is_guarded(instruction()) || !rows.is_defined(row_of(result))) return value;
  return values.select(guard(), value, read(result));
}

void Emitter::set_result(unsigned position, Value value) {
  rows.write(row_of(instruction().operands[position]), under_guard(position, std::move(value)));
}

ir::Value Emitter::active() {
  return is_guarded(instruction()) ? ir.binary("and", lanes, values.bits(guard())) : lanes;
}

ir::Value Emitter::first_active_lane() {
  ir::Value some = active();
  if (is_guarded(instruction())) some = ir.select(any(some), some, lanes);
  return ir.intrinsic("cttz", {Scalar::kI32}, {some, ir::constant({Scalar::kBool}, 1)});
}

void Emitter::if_any_active(const std::function<void()>& emit) {
  if (!is_guarded(instruction())) return emit();
  const ir::Label some = ir.new_label();
  const ir::Label done = ir.new_label();
  ir.branch(any(active()), some, done);
  ir.place(some);
  aside(emit);
  ir.jump(done);
  ir.place(done);
}

ir::Value Emitter::member(std::size_t offset) {
  return ir.at(kContext, static_cast<std::int64_t>(offset));
}
ir::Value Emitter::get(std::size_t offset, Scalar scalar) {
  const bool is_fixed = offset < offsetof(Context, warp);
  return is_fixed ? ir.load_invariant({scalar}, member(offset)) : ir.load({scalar}, member(offset), 1);
}
void Emitter::set(std::size_t offset, const ir::Value& value) {
  ir.store(value, member(offset), 1);
}

ir::Value Emitter::get_of_warp(std::size_t offset, Scalar scalar) {
  return ir.load({scalar}, ir.at(kWarp, ir::i64(offset)), 1);
}
void Emitter::set_of_warp(std::size_t offset, const ir::Value& value) {
  ir.store(value, ir.at(kWarp, ir::i64(offset)), 1);
}

void Emitter::spend(const ir::Value& instructions) {
  set(offsetof(Context, budget), ir.binary("sub", get(offsetof(Context, budget), Scalar::kI32), instructions));
}

void Emitter::note(const ir::Value& bits) {
  set(offsetof(Context, activity), ir.binary("or", get(offsetof(Context, activity), Scalar::kI32), bits));
}

void Emitter::note(std::uint32_t bits) {
  note(is_guarded(instruction()) ? ir.select(any(active()), ir::i32(bits), ir::i32(0)) : ir::i32(bits));
}

void Emitter::record_exit(Exit exit, const RowSet& needed) {
  invariant(!untested, "watched results are tested before compiled code is left");
  rows.flush(needed);
  for (RowId row = 0; row < flow().rows(); ++row) {
    if ((needed.has(row) || rows.is_shared(row)) && !rows.stored(row).is_plain())
      exit.rows.push_back({row, rows.stored(row)});
  }
  std::vector<Exit>& exits = translation.plan.exits;
  set(offsetof(Context, lanes), lanes);
  ir.line("ret i32 " + std::to_string(exits.size()));
  exits.push_back(std::move(exit));
}

void Emitter::leave(Exit::Reason reason, std::uint32_t slot) {
  const bool returns = instruction().kind == isa::Kind::kReturn && !is_guarded(instruction());
  record_exit({.reason = reason, .returns = returns, .instruction = index, .block = block, .slot = slot}, live());
}

void Emitter::leave_after() {
  record_exit({.reason = Exit::Reason::kAfterward, .instruction = index + 1, .block = block}, live_after());
}

void Emitter::aside(const std::function<void()>& emit) {
  Rows saved = rows;
  emit();
  rows = std::move(saved);
}

void Emitter::prepare_to_branch() {
  test_run(*this);
  rows.flush_scalars(live());
  if (rows.unflushed_vectors(live()) > kMostVectorsAcrossBranch) rows.flush_vectors();
  rows.forget_flushed_vectors();
}

ir::Label Emitter::leave_unless(const ir::Value& condition, Exit::Reason reason, std::uint32_t slot) {
  const ir::Label on = ir.new_label();
  ir::Label out = ir.new_label();
  prepare_to_branch();
  ir.expect(condition, on, out);
  ir.place(out);
  aside([&] { leave(reason, slot); });
  ir.place(on);
  return out;
}

void Emitter::leave_after_unless(const ir::Value& condition) {
  const ir::Label on = ir.new_label();
  const ir::Label out = ir.new_label();
  rows.flush_scalars(live_after());
  ir.expect(condition, on, out);
  ir.place(out);
  aside([&] { leave_after(); });
  ir.place(on);
}

void Emitter::expose_operands() {
  test_run(*this);
  const Instruction& current = instruction();
  rows.flush(live());
  for (unsigned i = 0; i < current.operand_count; ++i) {
    if (!current.operands[i].is_register()) continue;
    const RowId row = row_of(current.operands[i]);
    if (i >= current.result_count || is_guarded(current) || rows.is_shared(row)) rows.expose(row);
  }
  rows.forget_flushed_vectors();
}

void Emitter::expose_stored_values() {
  rows.flush(live());
  for (unsigned i = 1; i < instruction().source_count(); ++i) {
    if (instruction().source(i).is_register()) rows.expose(row_of(instruction().source(i)));
  }
  rows.forget_flushed_vectors();
}

void Emitter::note_results(bool uniform) {
  for (const isa::Operand& result : std::span(instruction().operands, instruction().result_count)) {
    const RowId row = row_of(result);
    rows.note_written(row, result.lane_bytes() == 8);
    if (!uniform || is_guarded(instruction()) || result.lane_bytes() > 8) continue;
    const ir::Value offset = ir.binary("mul", first_active_lane(), ir::i32(result.lane_bytes()));
    const ir::Type type{ir::integer_of(8 * result.lane_bytes())};
    rows.write(row, Values::uniform(ir.load(type, ir.at(rows.address_of(row), offset), result.lane_bytes())));
  }
}

void Emitter::call_function(bool uniform) {
  const ir::Value mask = active();
  expose_operands();
  const ir::Label call = ir.new_label();
  const ir::Label done = ir.new_label();
  ir.branch(is_guarded(instruction()) ? any(mask) : ir::constant({Scalar::kBool}, 1), call, done);
  ir.place(call);
  const ir::Value instructions = get(offsetof(Context, instructions), Scalar::kPointer);
  const auto field = [&](std::size_t offset) {
    return ir.load({Scalar::kPointer}, ir.at(instructions, ir::i64((index * sizeof(Instruction)) + offset)), 8);
  };
  if (translation.plan.flushes && !may_call_when_flushing(instruction().site->operation)) {
    ir.call({}, get(offsetof(Context, compute), Scalar::kPointer), {kContext, ir::i32(index), mask});
  } else {
    ir.call({}, field(offsetof(Instruction, function)),
            {rows.address_of(0), field(offsetof(Instruction, operands)), mask, ir::i32(instruction().modes)});
  }
  ir.jump(done);
  ir.place(done);
  note_results(uniform);
}

ir::Value Emitter::invoke(std::size_t callback) {
  translation.plan.outlives_turn = true;
  const ir::Value mask = active();
  expose_operands();
  return any(ir.call({Scalar::kI8}, get(callback, Scalar::kPointer), {kContext, ir::i32(index), mask}));
}

void Emitter::call_handler(bool uniform) {
  if (target().exact_budget && instruction().kind != isa::Kind::kCompute)
    spend(ir.cast("zext", any(active()), Scalar::kI32));
  const ir::Value goes_on = invoke(offsetof(Context, handle));
  note_results(uniform);
  leave_after_unless(goes_on);
}

void Emitter::call_handler_aside() {
  aside([&] {
    invoke(offsetof(Context, handle));
    rows.flush(live());
  });
}

void Emitter::call_callee() {
  translation.plan.outlives_turn = true;
  const ir::Value mask = active();
  const bool is_indirect = translation.code.calls[instruction().target].callee == nullptr;
  ir::Value uniform_target = ir::i64(0);
  if (is_indirect && source(0).shape.is_uniform()) {
    uniform_target = ir.resize(source(0).parts[0], Scalar::kI64, false);
    leave_unless(any(uniform_target));
    rows.flush(live());
    rows.forget_flushed_vectors();
  } else {
    expose_operands();
  }
  const ir::Value returned = ir.call({Scalar::kI8}, get(offsetof(Context, call), Scalar::kPointer),
                                     {kContext, ir::i32(index), mask, uniform_target});
  leave_unless(any(returned), Exit::Reason::kInCall);
}

}  // namespace margay::jit

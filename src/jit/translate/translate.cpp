// The order of the blocks, and what passes between them.
//
// After a branch that may part the lanes, control goes to the earliest block at which any may be waiting, and passes
// over a block at which none is. Shapes flow along those edges, the ones that control really takes. The analysis is
// the translation itself, run with a muted builder until no block's entry changes, so the two cannot disagree.
#include "jit/translate/translate.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/invariant.h"
#include "isa/barriers.h"
#include "jit/translate/emitter.h"
#include "jit/translate/subnormals.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::Kind;
using program::Instruction;
using Frontier = std::set<BlockId>;

// The lanes that pass straight from one block to the next.
const ir::Value kArriving{{Scalar::kPointer}, "%arriving"};
const ir::Label kNextWarp = "next_warp";

constexpr std::string_view kPrologue = R"(entry:
  %arriving = alloca i32
  %lanes_left = alloca i32
  %changes = alloca i64
  %distance = alloca i64
  %source = alloca ptr
  %local_range = alloca i64
  store i64 0, ptr %local_range
{counters}  %waiting_at = getelementptr i8, ptr %context, i64 {waiting}
  %waiting = load ptr, ptr %waiting_at
  %unjudged_at = getelementptr i8, ptr %context, i64 {unjudged_passes}
  %unjudged = load i32, ptr %unjudged_at
  %warp_at = getelementptr i8, ptr %context, i64 {warp}
  %first = load ptr, ptr %warp_at
  br label %enter
next_warp:
  %next = getelementptr i8, ptr %warp, i64 {warp_bytes}
  store ptr %next, ptr %warp_at
  %end_at = getelementptr i8, ptr %context, i64 {end_of_queue}
  %end = load ptr, ptr %end_at
  %more = icmp ne ptr %next, %end
  br i1 %more, label %enter, label %end_of_round
end_of_round:
  ret i32 {end_of_round}
nowhere:
  unreachable
enter:
  %warp = phi ptr [%first, %entry], [%next, %next_warp]
  %registers_at = getelementptr i8, ptr %warp, i64 {registers}
  %registers = load ptr, ptr %registers_at
  %lanes_at = getelementptr i8, ptr %warp, i64 {lanes}
  %lanes = load i32, ptr %lanes_at
  store i32 %lanes, ptr %arriving
{resets}  %block_at = getelementptr i8, ptr %warp, i64 {block}
  %block = load i32, ptr %block_at
  switch i32 %block, label %nowhere [{cases} ])";

ir::Label label_of(BlockId block) {
  return "block" + std::to_string(block);
}
ir::Value waiting_at(ir::Builder& ir, BlockId block) {
  return ir.at({{Scalar::kPointer}, "%waiting"}, ir::i64(block * sizeof(LaneMask)));
}
// How many more passes the loop may make before it is asked whether it spins.
ir::Value passes_left(const program::Loop& loop) {
  return {{Scalar::kPointer}, "%passes" + std::to_string(loop.latch)};
}

// Each of its targets is compared with, and then visited.
constexpr std::size_t kLongestBranchTable = 64;

// Whether its handler reads no register and writes none.
bool is_simple_barrier(const Instruction& instruction) {
  return instruction.kind == Kind::kBarrier && !is_guarded(instruction) && instruction.result_count == 0 &&
         std::ranges::none_of(std::span(instruction.operands, instruction.operand_count), &isa::Operand::is_register);
}

// Its handler is done when it returns. It still ends the block, since it may free what an earlier access has tested.
bool calls_builtin(const program::Code& code, const Instruction& instruction) {
  // Lanes that must retry run the call again, and by then its guard would be dead.
  if (instruction.kind != Kind::kCall || is_guarded(instruction)) return false;
  const program::Function* const callee = code.calls[instruction.target].callee;
  return callee != nullptr && !callee->is_defined();
}

class Translator {
 public:
  Translator(const program::Function& function, Plan& plan) : function_(function), plan_(plan) {
    plan.entries.resize(flow_.blocks().size());
    plan.entries[0].reached = true;
    plan.flushes = is_worth_flushing(function.code(), plan.target);
    for (const program::Loop& loop : function.code().loops) {
      if (loop.may_poll) polling_loops_.emplace(flow_.block_of(loop.header), &loop);
    }
  }

  std::string run() {
    Translation analysis(function_, plan_, true);
    for (stale_.insert(0); !stale_.empty();) translate_block(analysis, stale_.extract(stale_.begin()).value());
    plan_.may_be_called = !function_.syntax().is_kernel && plan_.entries[0].rows.empty();
    plan_.exits.clear();
    plan_.accesses.clear();
    plan_.outlives_turn = false;

    Translation translation(function_, plan_, false);
    begin_function(translation.ir);
    for (BlockId block = 0; block < plan_.entries.size(); ++block) {
      if (plan_.entries[block].reached) translate_block(translation, block);
    }
    invariant(stale_.empty(), "the shapes that analysis settled on hold for the code that is written");
    return translation.ir.finish(fmt::format(
        R"(i32 @run(ptr dereferenceable({}) %context) nounwind "min-legal-vector-width"="512")", sizeof(Context)));
  }

 private:
  // The loop over the warps of the queue, around all the blocks.
  void begin_function(ir::Builder& ir) {
    std::string cases;
    for (BlockId block = 0; block < plan_.entries.size(); ++block) {
      if (plan_.entries[block].reached) cases += fmt::format(" i32 {}, label %{}", block, label_of(block));
    }
    std::string counters;
    std::string resets;
    for (const auto& [header, loop] : polling_loops_) {
      counters += fmt::format("  {} = alloca i32\n", passes_left(*loop).name);
      resets += fmt::format("  store i32 %unjudged, ptr {}\n", passes_left(*loop).name);
    }
    ir.line(fmt::format(
        kPrologue, fmt::arg("counters", counters), fmt::arg("resets", resets),
        fmt::arg("waiting", offsetof(Context, waiting)),
        fmt::arg("unjudged_passes", offsetof(Context, unjudged_passes)), fmt::arg("warp", offsetof(Context, warp)),
        fmt::arg("end_of_queue", offsetof(Context, end_of_queue)), fmt::arg("warp_bytes", sizeof(WarpContext)),
        fmt::arg("registers", offsetof(WarpContext, registers)), fmt::arg("lanes", offsetof(WarpContext, lanes)),
        fmt::arg("block", offsetof(WarpContext, block)), fmt::arg("end_of_round", kEndOfRound),
        fmt::arg("cases", cases)));
  }

  // If the warp is in step and all its lanes are here, it is to go on at `resume`, and the next warp runs.
  void pass_turn(Emitter& emitter, BlockId resume) const {
    if (!function_.syntax().is_kernel || !plan_.target.may_run_in_step()) return;
    ir::Builder& ir = emitter.ir;
    const ir::Label in_step = ir.new_label();
    const ir::Label alone = ir.new_label();
    ir.expect(ir.compare("icmp eq", emitter.lanes, emitter.get_of_warp(offsetof(WarpContext, in_step), Scalar::kI32)),
              in_step, alone);
    ir.place(in_step);
    emitter.set_of_warp(offsetof(WarpContext, block), ir::i32(resume));
    if (resume != 0) {
      const std::size_t count = offsetof(Context, at_barrier);
      emitter.set(count, ir.binary("add", emitter.get(count, Scalar::kI32), ir::i32(1)));
    }
    ir.jump(kNextWarp);
    ir.place(alone);
  }

  RowSet live_at(const Frontier& blocks) const {
    RowSet rows(flow_.rows());
    for (const BlockId block : blocks) rows.add(flow_.live_in(block));
    return rows;
  }

  void translate_block(Translation& translation, BlockId block) {
    ir::Builder& ir = translation.ir;
    const Frontier frontier = plan_.entries[block].frontier;
    const RowSet waiting_rows = live_at(frontier);
    ir.place(label_of(block));
    ir::Value lanes = ir.load({Scalar::kI32}, kArriving, 4);
    if (awaited_.contains(block)) {
      const ir::Value waiting = waiting_at(ir, block);
      lanes = ir.binary("or", lanes, ir.load({Scalar::kI32}, waiting, 4));
      ir.store(ir::i32(0), waiting, 4);
    }
    Emitter emitter(translation, block, shapes_at(block), waiting_rows, lanes);
    if (!frontier.empty()) {
      fork(emitter, emitter.any(lanes), nullptr, [&] { go_to(emitter, frontier, std::nullopt, lanes); });
    }
    const BasicBlock& extent = flow_.blocks()[block];
    if (plan_.target.reports_flow) {
      ir.call({}, emitter.get(offsetof(Context, report_reach), Scalar::kPointer),
              {emitter.member(0), ir::i32(extent.begin), lanes});
    }
    if (plan_.target.exact_budget) {
      const ir::Value budget = emitter.get(offsetof(Context, budget), Scalar::kI32);
      emitter.leave_unless(ir.compare("icmp sgt", budget, ir::i32(cost_of(extent.begin, extent.end))),
                           Exit::Reason::kHandOver);
    }
    for (; emitter.index + 1 < extent.end; ++emitter.index) translate_instruction(emitter);
    end_block(emitter, frontier);
  }

  std::vector<Shape> shapes_at(BlockId block) const {
    std::vector<Shape> shapes(flow_.rows());
    for (const ShapedRow& row : plan_.entries[block].rows) shapes[row.row] = row.shape;
    return shapes;
  }

  std::uint32_t cost_of(std::uint32_t begin, std::uint32_t end) const {
    const auto first = function_.code().instructions.begin();
    return std::count_if(first + begin, first + end,
                         [](const Instruction& each) { return each.kind != Kind::kCompute; });
  }

  // Each arm ends its IR block. Without `yes`, the emitter goes on in that arm.
  static void fork(Emitter& emitter, const ir::Value& condition, const std::function<void()>& yes,
                   const std::function<void()>& no) {
    const ir::Label yes_label = emitter.ir.new_label();
    const ir::Label no_label = emitter.ir.new_label();
    emitter.ir.branch(condition, yes_label, no_label);
    emitter.ir.place(no_label);
    emitter.aside(no);
    emitter.ir.place(yes_label);
    if (yes) emitter.aside(yes);
  }

  void end_block(Emitter& emitter, const Frontier& frontier) {
    const Instruction& last = emitter.instruction();
    if (last.kind != Kind::kCompute) test_run(emitter);
    const program::Code& code = function_.code();
    // Only the interpreter counts the rest as a seeded schedule needs.
    const bool free = !plan_.target.exact_budget;
    const bool polls = last.kind == Kind::kLatch && code.loops[last.modes].may_poll;
    if (polls && free) count_pass(emitter, code.loops[last.modes]);
    if (last.kind == Kind::kBranch || (last.kind == Kind::kLatch && (free || !polls))) return branch(emitter, frontier);
    if (last.kind == Kind::kBranchIndexed && free && !is_guarded(last) &&
        code.branch_tables[last.target].size() <= kLongestBranchTable)
      return branch_by_table(emitter, frontier);
    if (is_simple_barrier(last)) return barrier(emitter, frontier);
    // A call that only some lanes make again would report its block again.
    const bool reports_block = plan_.target.reports_flow && emitter.index == flow_.blocks()[emitter.block].begin;
    if (!ends_block(last.kind) || calls_builtin(code, last)) {
      translate_instruction(emitter);
    } else if (last.kind == Kind::kCall && free && !reports_block) {
      emitter.call_callee();
    } else {
      return hand_over(emitter, frontier);
    }
    test_run(emitter);
    emitter.rows.flush(flow_.live_out(emitter.block));
    go_to(emitter, frontier, emitter.block + 1, emitter.lanes);
  }

  static void count_pass(Emitter& emitter, const program::Loop& loop) {
    ir::Builder& ir = emitter.ir;
    const ir::Value left = ir.load({Scalar::kI32}, passes_left(loop), 4);
    emitter.leave_unless(emitter.any(left), Exit::Reason::kHandOver);
    ir.store(ir.binary("sub", left, ir::i32(1)), passes_left(loop), 4);
  }

  // All its targets lie ahead, since a way back goes through a latch.
  void branch_by_table(Emitter& emitter, Frontier frontier) {
    ir::Builder& ir = emitter.ir;
    const std::vector<std::uint32_t>& table = function_.code().branch_tables[emitter.instruction().target];
    const Value index = emitter.source(0);
    const auto lanes_where = [&](std::string_view relation, std::size_t number) {
      const auto compare = [&](const Parts& x) { return ir.compare(relation, x[0], ir::like(x[0], number)); };
      return ir.binary("and", emitter.lanes, emitter.values.bits(emitter.values.map({index}, compare)));
    };
    emitter.leave_unless(ir.compare("icmp eq", lanes_where("icmp uge", table.size()), ir::i32(0)));
    for (std::size_t number = 0; number < table.size(); ++number)
      frontier = with_waiting(emitter, frontier, flow_.block_of(table[number]), lanes_where("icmp eq", number));
    emitter.rows.flush(flow_.live_out(emitter.block));
    go_to(emitter, frontier, std::nullopt, emitter.lanes);
  }

  void branch(Emitter& emitter, const Frontier& frontier) {
    ir::Builder& ir = emitter.ir;
    const Instruction& instruction = emitter.instruction();
    const BlockId target = flow_.block_of(instruction.target);
    const BlockId next = emitter.block + 1;
    const bool loops = instruction.kind == Kind::kLatch;
    if (loops && !plan_.target.exact_budget) {
      const ir::Value budget = emitter.get(offsetof(Context, budget), Scalar::kI32);
      emitter.leave_unless(ir.compare("icmp sgt", budget, ir::i32(0)), Exit::Reason::kHandOver);
      emitter.spend(ir::i32(cost_of(instruction.target, emitter.index + 1)));
    }
    const Value guard = emitter.guard();
    const ir::Value taken = emitter.active();
    const ir::Value rest = ir.binary("xor", emitter.lanes, taken);
    if (plan_.target.exact_budget) emitter.spend(ir.cast("zext", emitter.any(taken), Scalar::kI32));
    emitter.rows.flush(flow_.live_out(emitter.block));
    if (plan_.target.reports_flow && (loops || is_guarded(instruction))) {
      ir.call({}, emitter.get(offsetof(Context, report_jump), Scalar::kPointer),
              {emitter.member(0), ir::i32(emitter.index), emitter.lanes, taken});
    }

    if (!is_guarded(instruction)) return go_to(emitter, frontier, target, emitter.lanes);
    if (guard.shape.is_uniform()) {
      const ir::Value holds = ir.compare("icmp slt", guard.parts[0], ir::i32(0));
      return fork(
          emitter, holds, [&] { go_to(emitter, frontier, target, emitter.lanes); },
          [&] { go_to(emitter, frontier, next, emitter.lanes); });
    }
    if (!loops) return go_to(emitter, with_waiting(emitter, frontier, target, taken), next, rest);
    fork(
        emitter, emitter.any(taken),
        [&] { go_to(emitter, with_waiting(emitter, frontier, next, rest), target, taken); },
        [&] { go_to(emitter, frontier, next, emitter.lanes); });
  }

  void barrier(Emitter& emitter, const Frontier& frontier) {
    emitter.rows.flush(flow_.live_out(emitter.block));
    reach(emitter, emitter.block + 1, frontier);
    const Instruction& instruction = emitter.instruction();
    const auto modes = isa::BarrierModes::from(instruction.modes);
    const bool usual =
        modes.op == isa::BarrierOp::kSync && !modes.counted && instruction.source(0).get(nullptr, 0) == 0;
    if (usual) pass_turn(emitter, emitter.block + 1);
    plan_.outlives_turn = true;
    plan_.entries[emitter.block + 1].barrier = static_cast<std::uint32_t>(plan_.exits.size());
    emitter.leave(Exit::Reason::kBarrier);
  }

  // The interpreter runs the instruction. The successors are told what it leaves in the rows, so that they can be
  // entered; whether it really fits is tested then.
  void hand_over(Emitter& emitter, Frontier frontier) {
    const Instruction& instruction = emitter.instruction();
    const bool uniform = emitter.guard().shape.is_uniform() && instruction.kind != Kind::kBranchIndexed;
    const ir::Value active = emitter.active();
    emitter.rows.flush(emitter.live());
    if (is_guarded(instruction)) {
      fork(emitter, emitter.any(active), nullptr, [&] { go_to(emitter, frontier, emitter.block + 1, emitter.lanes); });
    }
    const bool ends = instruction.kind == Kind::kExit && !is_guarded(instruction);
    if (ends) pass_turn(emitter, 0);
    emitter.leave(ends ? Exit::Reason::kEnd : Exit::Reason::kHandOver);

    emitter.ir.place(emitter.ir.new_label());
    for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
      emitter.rows.note_written(row_of(result), result.lane_bytes() == 8);
    }
    const std::vector<BlockId>& successors = flow_.blocks()[emitter.block].successors;
    for (const BlockId successor : successors) {
      if (!uniform && successor > emitter.block) frontier.insert(successor);
    }
    awaited_.insert(frontier.begin(), frontier.end());
    for (const BlockId successor : successors)
      emitter.aside([&] { go_to(emitter, frontier, successor, emitter.lanes); });
    if (successors.empty()) emitter.ir.line("unreachable");
  }

  Frontier with_waiting(Emitter& emitter, Frontier frontier, BlockId block, const ir::Value& lanes) {
    ir::Builder& ir = emitter.ir;
    const ir::Value waiting = waiting_at(ir, block);
    ir.store(ir.binary("or", ir.load({Scalar::kI32}, waiting, 4), lanes), waiting, 4);
    awaited_.insert(block);
    frontier.insert(block);
    return frontier;
  }

  // Sends `lanes` to `target`, and control to the earliest block that may have any.
  void go_to(Emitter& emitter, Frontier frontier, std::optional<BlockId> target, const ir::Value& lanes) {
    const BlockId next =
        frontier.empty() ? target.value_or(0) : std::min(*frontier.begin(), target.value_or(kMostBlocks));
    if (target && target != next) frontier = with_waiting(emitter, frontier, *target, lanes);
    emitter.ir.store(target == next ? lanes : ir::i32(0), kArriving, 4);
    const auto [first, end] = polling_loops_.equal_range(next);
    for (auto entered = first; entered != end && next > emitter.block; ++entered)
      emitter.ir.store(ir::i32(kUnjudgedPasses), passes_left(*entered->second), 4);
    reach(emitter, next, frontier);
    emitter.ir.jump(label_of(next));
  }

  // Widens the entry of `block` to admit these rows, and stores them as it then wants them.
  void reach(Emitter& emitter, BlockId block, const Frontier& frontier) {
    Entry& entry = plan_.entries[block];
    Frontier wider = entry.frontier;
    wider.insert(frontier.upper_bound(block), frontier.end());
    RowSet needed = live_at(frontier);
    needed.add(flow_.live_in(block));

    const std::vector<Shape> before = shapes_at(block);
    bool changed = !std::exchange(entry.reached, true) || wider != entry.frontier;
    entry.frontier = std::move(wider);
    entry.rows.clear();
    entry.undefined = RowSet(flow_.rows());
    for (RowId row = 0; row < flow_.rows(); ++row) {
      const Shape shape = needed.has(row) ? plan_.shapes.join(before[row], emitter.rows.stored(row)) : before[row];
      changed = changed || shape != before[row];
      if (shape.form == Shape::Form::kUndefined) {
        entry.undefined.add(row);
        continue;
      }
      entry.rows.push_back({row, shape});
      if (needed.has(row)) emitter.rows.reshape(row, shape);
    }
    if (changed) stale_.insert(block);
  }

  const program::Function& function_;
  Plan& plan_;
  const Flow& flow_ = plan_.flow;
  std::multimap<BlockId, const program::Loop*> polling_loops_;  // by header
  std::set<BlockId> stale_;
  std::set<BlockId> awaited_;  // the blocks that are in any frontier
};

}  // namespace

std::string translate(const program::Function& function, Plan& plan) {
  return Translator(function, plan).run();
}

}  // namespace margay::jit

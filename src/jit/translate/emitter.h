// What the translation of one instruction can use: its operands, its lanes, the interpreter's own code, and ways out.
#pragma once

#include <optional>

#include "jit/context.h"
#include "jit/translate/rows.h"
#include "program/function.h"

namespace margay::jit {

// What all blocks of a function share.
struct Translation {
  Translation(const program::Function& source, Plan& result, bool muted);

  const program::Function& function;
  const program::Code& code;
  Plan& plan;
  ir::Builder ir;
  Values values;
  std::uint32_t slots;  // the next of the translation cache's, which go one to each test of global addresses
};

// Guest bytes around the address in `row` that an earlier instruction of the block has tested.
struct TestedRange {
  RowId row;
  std::uint32_t until;  // the last instruction that the test covers
  ptx::Space space;
  Parts pointers;  // to the bytes of each base, or to the window of a scattered address

  // Of a scattered address: the displacements that the test covers, and where the first of them is in the window.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  Parts offsets;
  // The words that narrow loads have gathered, by their distance from `begin`, since anything but a load or arithmetic
  // was done.
  std::map<std::int64_t, Parts> words;
};

// Inline arithmetic whose results have yet to be tested for NaNs and infinities. See watches.cpp.
struct UntestedRun {
  struct Result {
    std::optional<RowId> row;  // while it is still there
    Value value;
  };
  std::uint32_t first;
  Rows rows_before;
  std::vector<Result> results;
};

class Emitter {
 public:
  Emitter(Translation& shared, BlockId id, std::vector<Shape> stored, const RowSet& waiting_rows,
          const ir::Value& running);

  const program::Instruction& instruction() const { return translation.code.instructions[index]; }
  const Target& target() const { return translation.plan.target; }
  const Flow& flow() const { return translation.plan.flow; }
  program::Watches watches() const { return instruction().watches & target().watches; }
  const RowSet& live() const { return flow().live_before(index); }
  RowSet live_after() const;

  Value read(const isa::Operand& operand);
  Value source(unsigned position) { return read(instruction().source(position)); }
  // Under the instruction's guard.
  void set_result(unsigned position, Value value);
  // What the result's row is to hold: `value` where the guard holds.
  Value under_guard(unsigned position, Value value);
  // True if there is none.
  Value guard();
  // The running lanes whose guard holds.
  ir::Value active();
  ir::Value any(const ir::Value& bits) { return ir.compare("icmp ne", bits, ir::like(bits, 0)); }
  // Or any running lane, if the guard holds in none.
  ir::Value first_active_lane();
  // Emits code that runs only if a lane is active. It must leave the rows alone.
  void if_any_active(const std::function<void()>& emit);

  // A member of the Context, by its offsetof.
  ir::Value member(std::size_t offset);
  ir::Value get(std::size_t offset, ir::Scalar scalar);
  void set(std::size_t offset, const ir::Value& value);
  // Likewise of the WarpContext.
  ir::Value get_of_warp(std::size_t offset, ir::Scalar scalar);
  void set_of_warp(std::size_t offset, const ir::Value& value);
  void spend(const ir::Value& instructions);
  // Adds to Context::activity.
  void note(const ir::Value& bits);
  // Only if a lane is active.
  void note(std::uint32_t bits);

  // These end the IR block: before the instruction, or after it.
  void leave(Exit::Reason reason, std::uint32_t slot = 0);
  void leave_after();
  // Gives its way out, which further tests may take for as long as no row has changed.
  ir::Label leave_unless(const ir::Value& condition, Exit::Reason reason = Exit::Reason::kUnexpected,
                         std::uint32_t slot = 0);
  void leave_after_unless(const ir::Value& condition);
  // Emits code off the main path, which must end its IR block. What it does to the rows is forgotten.
  void aside(const std::function<void()>& emit);
  // Keeps the code of a branch short.
  void prepare_to_branch();

  // The instruction's own LaneFunction, or its handler. `uniform` promises results that are the same in all lanes.
  void call_function(bool uniform);
  void call_handler(bool uniform);
  // For a store whose addresses have been tested: the handler, in a branch that rejoins. Flush before branching.
  void call_handler_aside();
  // Before an access is announced, since observers may read what it is about to write.
  void expose_stored_values();
  // Calls a member of the Context on the instruction and its active lanes, with its operands exposed. Gives its answer.
  ir::Value invoke(std::size_t callback);
  // A call to a device function.
  void call_callee();

  Translation& translation;
  ir::Builder& ir;
  Values& values;
  const BlockId block;
  const ir::Value lanes;
  // WarpContext::local, which only a call can change.
  const ir::Value local_memory;
  Rows rows;
  std::uint32_t index;
  std::vector<TestedRange> tested;
  std::optional<UntestedRun> untested;

 private:
  void record_exit(Exit exit, const RowSet& needed);
  void expose_operands();
  void note_results(bool uniform);
};

// The forms that are written by hand, because they keep shapes that a formula would lose. Each gives nothing for an
// operation that is not its own, or that has a modifier that it does not know.
std::optional<Value> translate_integer(Emitter& emitter, const isa::Operation& operation);
std::optional<Value> translate_logic(Emitter& emitter, const isa::Operation& operation);
std::optional<Value> translate_floating(Emitter& emitter, const isa::Operation& operation);
std::optional<Value> translate_comparison(Emitter& emitter, const isa::Operation& operation);
std::optional<Value> translate_conversion(Emitter& emitter, const isa::Operation& operation);

// These say whether they have translated the instruction.
bool translate_formula(Emitter& emitter);
bool translate_access(Emitter& emitter);
bool translate_local(Emitter& emitter);
bool translate_parameter(Emitter& emitter);
bool translate_special(Emitter& emitter);
bool translate_address(Emitter& emitter);
void translate_collective(Emitter& emitter);

// Around plain arithmetic, for what the launch watches. The run must be tested before any row is stored.
void watch_before(Emitter& emitter);
void watch_inline_results(Emitter& emitter);
void test_run(Emitter& emitter);

// Any instruction that does not end a basic block, and calls to built-ins.
void translate_instruction(Emitter& emitter);

}  // namespace margay::jit

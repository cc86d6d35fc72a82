#include "check/flow/value_flow.h"

#include <deque>
#include <set>
#include <span>

namespace margay::check::flow {
namespace {

using isa::Kind;
using isa::Operand;
using program::CodePlace;
using program::Instruction;

// Some tens of milliseconds. The uses that checkers look for lie close, and the walk takes the nearest first.
constexpr std::size_t kMostStates = 100'000;
// More than any chain of wrappers, and an end to recursion.
constexpr unsigned kDeepestCall = 32;

// The value, just before an instruction runs.
struct State {
  CodePlace place;
  bool in_frame = false;    // among the arguments or results of a call, and not in a register
  std::int64_t offset = 0;  // of the row, or in the frame
  std::uint32_t bytes = 0;  // in the frame
  bool is_direct = true;
  bool past_landmark = false;

  auto operator<=>(const State&) const = default;

  bool is_in(const Operand& row) const { return !in_frame && row.is_register() && row.register_offset() == offset; }
  bool is_in(const Instruction& access) const {
    return in_frame && access.frame_relative && access.displacement < offset + bytes &&
           offset < access.displacement + access.memory.bytes();
  }
};

bool passes_argument(const Instruction& instruction) {
  if (instruction.kind != Kind::kStore || !instruction.frame_relative) return false;
  const program::Code& code = code_of(instruction);
  return instruction.displacement < code.parameter_bytes || instruction.displacement >= code.callee_offset;
}

unsigned depth_of(CodePlace place) {
  unsigned depth = 0;
  for (const CodePlace* call = place.caller; call != nullptr; call = call->caller) ++depth;
  return depth;
}

class Walker {
 public:
  Walker(const Walk& walk, const std::function<bool(const Use&)>& wanted) : walk_(walk), wanted_(wanted) {}

  std::optional<bool> run() {
    spread_to_results({.place = walk_.producer}, true);
    for (; !pending_.empty() && !found_; pending_.pop_front()) {
      if (seen_.size() > kMostStates) return std::nullopt;
      step(pending_.front());
    }
    return found_;
  }

 private:
  void step(State state) {
    const Instruction& instruction = *state.place.instruction;
    const Operand guard = Operand::in_register(instruction.guard, sizeof(std::uint32_t));
    std::optional<bool> runs = true;
    if (is_guarded(instruction)) {
      if (state.is_in(guard)) offer(state, Use::kGuard);
      runs = known(instruction, guard);
      if (runs) runs = *runs != instruction.guard_inverted;
    }
    bool survives = true;
    if (runs.value_or(true)) survives = state.in_frame ? step_in_frame(state) : step_in_register(state);
    if (!survives && runs) return;
    state.past_landmark = state.past_landmark || state.place == walk_.landmark;
    for (const Index next : successors(code_of(instruction), index_of(instruction), runs)) {
      state.place.instruction = &code_of(instruction).instructions[next];
      add(state);
    }
  }

  // These two return false if the instruction overwrites the value.
  bool step_in_register(const State& state) {
    const Instruction& instruction = *state.place.instruction;
    for (unsigned source = 0; source < instruction.source_count(); ++source) {
      if (!state.is_in(instruction.source(source)) || is_passed_over(instruction, source)) continue;
      if (source > 0 && passes_argument(instruction)) {
        const std::uint32_t bytes = instruction.memory.element_bytes;
        const std::int64_t offset = instruction.displacement + (std::int64_t{source - 1} * bytes);
        add({after(state.place), true, offset, bytes, state.is_direct, state.past_landmark});
        continue;
      }
      offer(state, source);
      const bool copies = instruction.kind == Kind::kCompute && instruction.site->flow == isa::Flow::kCopy;
      const bool computes = instruction.kind == Kind::kCompute || instruction.kind == Kind::kCollective ||
                            instruction.kind == Kind::kAddressSpace || instruction.kind == Kind::kBarrier;
      if (computes) spread_to_results(state, state.is_direct && copies);
    }
    const std::span results(instruction.operands, instruction.result_count);
    return std::ranges::none_of(results, [&](const Operand& result) { return state.is_in(result); });
  }

  bool step_in_frame(const State& state) {
    const Instruction& instruction = *state.place.instruction;
    const program::Code& code = code_of(instruction);
    if (instruction.kind == Kind::kLoad && state.is_in(instruction)) spread_to_results(state, state.is_direct);
    if (instruction.kind == Kind::kStore) return !state.is_in(instruction);
    State moved = state;
    if (instruction.kind == Kind::kReturn && state.place.caller != nullptr && state.offset < code.parameter_bytes) {
      moved.place = after(*state.place.caller);
      moved.offset += code_of(*moved.place.instruction).callee_offset;
      add(moved);
    }
    if (instruction.kind != Kind::kCall || state.offset < code.callee_offset) return true;
    moved.offset -= code.callee_offset;
    const auto holds_it = [&](const program::Slot& slot) {
      return slot.offset <= moved.offset && moved.offset < slot.offset + slot.size;
    };
    if (std::ranges::none_of(code.calls[instruction.target].arguments, holds_it)) return false;
    const program::Function* const callee = callee_of(instruction);
    if (callee == nullptr || depth_of(state.place) >= kDeepestCall) {
      offer(state, 0);
    } else {
      moved.place = {callee->code().instructions.data(), state.place.intern()};
      add(moved);
    }
    return false;
  }

  // Whether a select takes its other source in this lane.
  bool is_passed_over(const Instruction& instruction, unsigned source) const {
    if (instruction.site->operation.op != isa::Op::kSelp || source > 1) return false;
    return known(instruction, instruction.source(2)) == (source == 1);
  }

  std::optional<bool> known(const Instruction& reader, const Operand& predicate) const {
    if (walk_.thread == nullptr) return std::nullopt;
    std::optional<bool> agreed;
    for (const unsigned lane : Lanes(walk_.lanes)) {
      const std::optional<bool> own = walk_.thread->predicate(reader, predicate, lane);
      if (!own || own != agreed.value_or(*own)) return std::nullopt;
      agreed = own;
    }
    return agreed;
  }

  static CodePlace after(CodePlace place) { return {place.instruction + 1, place.caller}; }

  void spread_to_results(const State& state, bool is_direct) {
    const Instruction& instruction = *state.place.instruction;
    for (const Operand& result : std::span(instruction.operands, instruction.result_count))
      add({after(state.place), false, result.register_offset(), 0, is_direct, state.past_landmark});
  }

  void add(const State& state) {
    if (seen_.insert(state).second) pending_.push_back(state);
  }

  void offer(const State& state, unsigned source) {
    found_ = found_ || wanted_({state.place, source, state.is_direct, state.past_landmark});
  }

  const Walk& walk_;
  const std::function<bool(const Use&)>& wanted_;
  std::set<State> seen_;
  std::deque<State> pending_;
  bool found_ = false;
};

}  // namespace

bool Use::has_effect() const {
  const Kind kind = instruction().kind;
  const bool stays_in_lane = kind == Kind::kCompute && instruction().site->operation.lanes == isa::LaneUse::kOwnLane;
  return source == kGuard || !(stays_in_lane || kind == Kind::kAddressSpace);
}

std::optional<bool> any_use(const Walk& walk, const std::function<bool(const Use&)>& wanted) {
  return Walker(walk, wanted).run();
}

}  // namespace margay::check::flow

#include "jit/translate/subnormals.h"

namespace margay::jit {
namespace {

// Putting the setting back for one instruction costs about as much as it saves on this many.
constexpr std::size_t kFlushingPerException = 4;

bool flushes_anyway(const isa::Operation& operation) {
  return operation.has(isa::Modifier::kFtz) && operation.names(ptx::Type::kF32);
}

// No half is subnormal in single precision, and nor is a product of two.
bool works_on_halves(const isa::Operation& operation) {
  const bool halves = operation.names(ptx::Type::kF16) || operation.names(ptx::Type::kF16x2);
  return halves && (operation.op == isa::Op::kCvt || !operation.names(ptx::Type::kF32));
}

bool needs_subnormals(const program::Instruction& instruction) {
  const isa::Operation& operation = instruction.site->operation;
  if (instruction.function == nullptr || !operation.names_real()) return false;
  if (operation.op == isa::Op::kMov || operation.op == isa::Op::kSelp) return false;
  const bool from_integer =
      operation.op == isa::Op::kCvt && !ptx::is_float(operation.second_type.value_or(ptx::Type::kF32));
  return !from_integer && !flushes_anyway(operation) && !works_on_halves(operation);
}

}  // namespace

// Observers would need the setting put back at every access.
bool is_worth_flushing(const program::Code& code, const Target& target) {
  const std::size_t flushing = std::ranges::count_if(code.instructions, [](const program::Instruction& instruction) {
    return is_basic_flushing_arithmetic(instruction.site->operation);
  });
  const std::size_t exceptions = std::ranges::count_if(code.instructions, needs_subnormals);
  return !target.observed && flushing > kFlushingPerException * exceptions;
}

bool is_basic_flushing_arithmetic(const isa::Operation& operation) {
  using enum isa::Op;
  const bool basic = operation.op == kAdd || operation.op == kSub || operation.op == kMul || operation.op == kFma;
  return basic && flushes_anyway(operation) && !operation.second_type &&
         operation.modifiers.are_among({isa::Modifier::kRn, isa::Modifier::kFtz});
}

bool may_inline_when_flushing(const isa::Operation& operation, const Formula& formula) {
  return !formula.reads_subnormals || flushes_anyway(operation) || works_on_halves(operation);
}

// The general conversion computes in double precision, whatever its types.
bool may_call_when_flushing(const isa::Operation& operation) {
  if (operation.op == isa::Op::kCvt) return false;
  const bool on_integers = operation.type && !operation.names_real() && operation.lanes == isa::LaneUse::kOwnLane;
  return on_integers || flushes_anyway(operation) || operation.op == isa::Op::kShfl;
}

}  // namespace margay::jit

// Marks the instructions that can make a NaN or an infinity.
//
// Choosing such a value from a constant is not making one: that is how programs mask scores and begin a search for a
// minimum. CUDA's math functions do it too, and nothing in PTX says where an inlined one begins. So the few whose bad
// results matter most are known by sequences that no program would write for itself, or by name where they are not
// inlined.
#include <algorithm>

#include "isa/non_finite.h"
#include "program/lowering/draft.h"

namespace margay::program::lowering {
namespace {

using isa::Op;
using ptx::Type;

// How far apart the steps of a known sequence may lie.
constexpr unsigned kLongestSequence = 4;
constexpr std::uint64_t kPowfGreatestExponent = 0x4318'0000;  // 152
constexpr std::string_view kPowHelper = "__internal_accurate_pow";
// What pow gives for a negative base. They are not the NAN of <math.h>.
constexpr std::uint64_t kPowNan32 = 0x7fff'ffff;
constexpr std::uint64_t kPowNan64 = 0xfff8'0000'0000'0000;

bool can_overflow(const isa::Operation& operation) {
  if (operation.op == Op::kCvt) {
    if (!operation.second_type) return false;
    return *operation.type != Type::kF64 && (*operation.type != Type::kF32 || operation.second_type == Type::kF64);
  }
  constexpr Op kArithmetic[] = {Op::kAdd, Op::kSub, Op::kMul, Op::kFma};
  return operation.cost == isa::Cost::kSpecial || operation.cost == isa::Cost::kDivide ||
         std::ranges::count(kArithmetic, operation.op) > 0;
}

bool is_product_of_matrices(const Step& step) {
  return step.instruction.kind == isa::Kind::kCollective && step.site.hardware == isa::Hardware::kTensorCores &&
         step.instruction.result_count <= kMostWatchedResults;
}

void watch(Step& step, Type real, MathCase math = MathCase::kNone) {
  step.instruction.watches |= kWatchNonFinite;
  step.site.watch.real = real;
  step.site.watch.math = math;
}

// What it means when a math function that was not inlined picks an infinity.
MathCase infinity_in(std::string_view function) {
  constexpr std::string_view kLogarithms[] = {"log", "log2", "log10", "log1p", "logf", "log2f", "log10f", "log1pf"};
  constexpr std::string_view kPowers[] = {"exp", "exp2", "exp10", "pow", "powf", kPowHelper};
  if (std::ranges::count(kLogarithms, function) > 0) return MathCase::kLogOfZero;
  return std::ranges::count(kPowers, function) > 0 ? MathCase::kPowOverflow : MathCase::kNone;
}

class MathFunctionFinder {
 public:
  explicit MathFunctionFinder(Draft& draft)
      : definitions_(find_definitions(draft)),
        own_case_(infinity_in(draft.function.name())),
        has_powf_(draft.function.name() == "powf") {
    has_pow_ = std::ranges::any_of(
        draft.code.calls, [](const Call& call) { return call.callee != nullptr && call.callee->name() == kPowHelper; });
  }

  void visit(Step& step, Type type) {
    if (is_log_of_negative(step)) watch(step, type, MathCase::kLogOfNegative);
    if (step.site.operation.op == Op::kSelp) visit_selection(step, type);
    if (own_case_ == MathCase::kNone) return;
    // With -G each choice is a branch, whose arm loads the constant and then copies it to the result.
    if (is_copy(step) && step.sources()[0].id && is_infinity(step.sources()[0], type)) watch(step, type, own_case_);
    if (adds_infinity(step, type)) watch(step, type, MathCase::kExpOverflow);
  }

  // After all steps have been visited.
  void watch_nan_of_pow(Step& step, Type type) const {
    const Op op = step.site.operation.op;
    if ((op != Op::kMov && op != Op::kSelp) || !(type == Type::kF32 ? has_powf_ : has_pow_)) return;
    const Value first = step.sources()[0];
    if (!first.id && first.bits == (type == Type::kF32 ? kPowNan32 : kPowNan64))
      watch(step, type, MathCase::kPowOfNegative);
  }

 private:
  void visit_selection(Step& step, Type type) {
    const Value chosen = step.sources()[0];
    const Value otherwise = step.sources()[1];
    const Value condition = step.sources()[2];
    // x == 0 ? -inf : result, after x * inf + inf has dealt with what is negative. A caller's minus may be folded in.
    if (is_infinity(chosen, type) && compares_with(condition, 0) && follows_log_of_negative(otherwise))
      watch(step, type, MathCase::kLogOfZero);
    // x < 0 ? 0 : x + inf
    Step* const sum = definition(otherwise);
    if (literal(chosen) == 0 && sum != nullptr && adds_infinity(*sum, type)) watch(*sum, type, MathCase::kExpOverflow);
    // |t| > 152 ? (t < 0 ? 0 : inf) : 2^t
    const Step* const limit = definition(chosen);
    if (compares_with(condition, kPowfGreatestExponent) && limit != nullptr && limit->site.operation.op == Op::kSelp &&
        is_infinity(limit->sources()[1], type)) {
      watch(step, type, MathCase::kPowOverflow);
      has_powf_ = true;
    }
  }

  static bool is_copy(const Step& step) { return step.site.operation.op == Op::kMov && step.operands.size() == 2; }

  // The one step that gives the value, looking through copies of registers.
  Step* definition(Value value) const {
    Step* step = nullptr;
    for (unsigned copies = 0; copies <= kLongestSequence && value.id; ++copies) {
      if (definitions_[*value.id].size() != 1) return nullptr;
      step = definitions_[*value.id].front();
      if (!is_copy(*step)) break;
      value = step->sources()[0];
    }
    return step;
  }

  std::optional<std::uint64_t> literal(Value value) const {
    if (const Step* step = definition(value); step != nullptr && is_copy(*step)) value = step->sources()[0];
    return value.id ? std::nullopt : std::optional(value.bits);
  }

  bool is_infinity(Value value, Type type) const {
    return isa::finiteness(type, literal(value).value_or(0), ptx::size_of(type)) == isa::Finiteness::kInfinite;
  }

  bool adds_infinity(const Step& step, Type type) const {
    return step.site.operation.op == Op::kAdd && literal(step.sources()[1]) == isa::infinity_bits(type);
  }

  bool compares_with(Value predicate, std::uint64_t bits) const {
    const Step* const test = definition(predicate);
    return test != nullptr && test->site.operation.op == Op::kSetp && literal(test->sources()[1]) == bits;
  }

  bool is_log_of_negative(const Step& step) const {
    const isa::Operation& operation = step.site.operation;
    if (operation.op != Op::kFma || !operation.type) return false;
    const std::uint64_t infinity = isa::infinity_bits(*operation.type);
    return literal(step.sources()[1]) == infinity && literal(step.sources()[2]) == infinity;
  }

  // Along first sources.
  bool follows_log_of_negative(Value value, unsigned steps_left = kLongestSequence) const {
    if (!value.id || steps_left == 0 || definitions_[*value.id].size() > 2) return false;
    return std::ranges::any_of(definitions_[*value.id], [&](const Step* step) {
      return is_log_of_negative(*step) ||
             (!step->sources().empty() && follows_log_of_negative(step->sources()[0], steps_left - 1));
    });
  }

  Definitions definitions_;
  MathCase own_case_;
  bool has_powf_;
  bool has_pow_ = false;
};

}  // namespace

void watch_reals(Draft& draft) {
  std::vector<std::pair<Step*, Type>> scalars;
  for (BasicBlock& block : draft.blocks) {
    for (Step& step : block.steps) {
      const isa::Operation& operation = step.site.operation;
      if (!operation.type || !ptx::is_float(*operation.type)) continue;
      const Type type = *operation.type;
      if (is_product_of_matrices(step)) watch(step, type == Type::kF16 ? Type::kF16x2 : type);
      if (step.instruction.kind != isa::Kind::kCompute || step.instruction.result_count != 1) continue;
      if (can_overflow(operation)) watch(step, type);
      if (type == Type::kF32 || type == Type::kF64) scalars.emplace_back(&step, type);
    }
  }
  if (scalars.empty()) return;
  MathFunctionFinder finder(draft);
  for (const auto& [step, type] : scalars) finder.visit(*step, type);
  for (const auto& [step, type] : scalars) finder.watch_nan_of_pow(*step, type);
}

}  // namespace margay::program::lowering

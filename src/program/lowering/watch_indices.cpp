// Marks the 32-bit sums and products whose results go on into a global address.
//
// It works backwards from each access, through what keeps the size of a number: sums, products, shifts, divisions and
// copies. A mask, a remainder or an exclusive or ends the search, since what wraps before those mostly does so on
// purpose.
#include "isa/memory.h"
#include "program/lowering/draft.h"

namespace margay::program::lowering {
namespace {

using isa::Modifier;
using isa::Op;

// How a register is used on the way to an address.
using Uses = std::uint8_t;
constexpr Uses kAsSigned = 1;
constexpr Uses kAsUnsigned = 2;
constexpr Uses kAsWide = 4;
constexpr Uses kDivided = 8;

// A program that scales by a constant scales by a smaller one, and a hash multiplies by a greater.
constexpr std::uint64_t kGreatestScale = 1 << 16;

Uses sign_of(std::optional<ptx::Type> type) {
  return type && ptx::is_signed(*type) ? kAsSigned : kAsUnsigned;
}

// Whether it can pass on an index at all.
bool is_integer_arithmetic(const Step& step) {
  const isa::Operation& operation = step.site.operation;
  return step.instruction.kind == isa::Kind::kCompute && step.instruction.result_count == 1 && operation.type &&
         !operation.names_real() && operation.modifiers.are_among({Modifier::kLo, Modifier::kHi, Modifier::kWide});
}

class IndexFinder {
 public:
  explicit IndexFinder(Draft& draft) : definitions_(find_definitions(draft)), uses_(draft.registers.size()) {}

  void add(const Value& value, Uses uses) {
    if (!value.id || (uses & ~uses_[*value.id]) == 0) return;
    uses_[*value.id] |= uses;
    pending_.push_back(*value.id);
  }

  void run() {
    while (!pending_.empty()) {
      const RegisterId id = pending_.back();
      pending_.pop_back();
      for (Step* step : definitions_[id]) {
        if (isa::converts_address(step->instruction.kind, step->instruction.modes)) add(step->sources()[0], uses_[id]);
        if (!is_integer_arithmetic(*step)) continue;
        pass_back(*step, uses_[id]);
        if (ptx::size_of(*step->site.operation.type) == 4 && step->results()[0].lane_bytes == 4) mark(*step, uses_[id]);
      }
    }
  }

 private:
  void pass_back(const Step& step, Uses uses) {
    const isa::Operation& operation = step.site.operation;
    const std::span<const Value> sources = step.sources();
    const auto as = [&](Uses how) { return static_cast<Uses>((uses & kDivided) | how); };
    const Uses own_sign = !sources.empty() && sources[0].lane_bytes == 8 ? kAsWide : sign_of(operation.type);
    switch (operation.op) {
      case Op::kCvt:
        if (sources[0].lane_bytes == 8) return add(sources[0], as(kAsWide));
        return add(sources[0], step.results()[0].lane_bytes == 8 ? as(sign_of(operation.second_type)) : uses);
      case Op::kMul:
      case Op::kMad:
        if (operation.has(Modifier::kHi)) return add(sources[0], own_sign | kDivided);  // a division by a constant
        for (const Value& factor : sources.first(2)) add(factor, operation.has(Modifier::kWide) ? as(own_sign) : uses);
        if (operation.op == Op::kMad) add(sources[2], uses);
        return;
      case Op::kDiv:
        return add(sources[0], own_sign | kDivided);
      case Op::kShr:
        // The top bits of an unsigned word are how hashes and phases index their tables.
        return add(sources[0], own_sign == kAsUnsigned ? as(own_sign) : own_sign | kDivided);
      case Op::kShl:
      case Op::kMov:
        return add(sources[0], uses);
      case Op::kAdd:
      case Op::kSub:
      case Op::kOr:
      case Op::kSelp:
        for (const Value& term : sources.first(2)) add(term, uses);
        return;
      default:
        return;
    }
  }

  static void mark(Step& step, Uses uses) {
    const isa::Operation& operation = step.site.operation;
    const Op op = operation.op;
    const bool multiplies = (op == Op::kMul || op == Op::kMad) && operation.has(Modifier::kLo);
    if (!multiplies && op != Op::kAdd && op != Op::kSub && op != Op::kShl) return;
    step.instruction.watches |= kWatchWrap;
    step.site.watch.index_is_signed = (uses & kAsUnsigned) == 0;
    const Value& factor = step.sources()[1];
    if (multiplies && (uses & kDivided) != 0 && (factor.id || factor.bits < kGreatestScale))
      step.instruction.watches |= kWatchWrapBeforeDivision;
  }

  Definitions definitions_;
  std::vector<Uses> uses_;
  std::vector<RegisterId> pending_;
};

}  // namespace

void watch_indices(Draft& draft) {
  IndexFinder finder(draft);
  for (const BasicBlock& block : draft.blocks) {
    for (const Step& step : block.steps) {
      const isa::Kind kind = step.instruction.kind;
      const ptx::Space space = step.instruction.memory.space;
      const bool accesses = kind == isa::Kind::kLoad || kind == isa::Kind::kStore || kind == isa::Kind::kAtomic;
      if (accesses && (space == ptx::Space::kGlobal || space == ptx::Space::kGeneric))
        finder.add(step.sources()[0], kAsWide);
    }
  }
  finder.run();
}

}  // namespace margay::program::lowering

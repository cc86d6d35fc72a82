// Follows pointers from variables and kernel parameters to the accesses that use them, at no cost when they run.
// Adding an integer keeps a pointer's root. Anything that mixes two roots is unknown, and stays so: compilers turn
// b + i into (a + i) + (b - a), and a checker must stay silent when it is unsure.
#include <algorithm>

#include "isa/memory.h"
#include "memory/address_space.h"
#include "program/lowering/draft.h"

namespace margay::program::lowering {
namespace {

using isa::Kind;
using isa::Op;
using Root = Provenance::Root;

// Nothing for an integer.
using Derivation = std::optional<Provenance>;
constexpr Derivation kInteger;
constexpr Derivation kUnknown = Provenance{};

Derivation sum(const Derivation& a, const Derivation& b) {
  if (!a || !b) return a ? a : b;
  if (a == kUnknown || b == kUnknown) return kUnknown;
  // Beside a variable's address, a parameter is an offset.
  if ((a->root == Root::kParameter) != (b->root == Root::kParameter)) return a->root == Root::kParameter ? b : a;
  const bool single_parameters = a->root == Root::kParameter && a->other == a->value && b->other == b->value;
  return single_parameters ? Provenance{Root::kParameter, a->value, b->value} : kUnknown;
}

class Tracer {
 public:
  explicit Tracer(Draft& draft) : draft_(draft), registers_(draft.registers.size()) {}

  void trace() {
    for (bool changed = true; changed;) {
      changed = false;
      for (const BasicBlock& block : draft_.blocks) {
        for (const Step& step : block.steps) changed = propagate(step) || changed;
      }
    }
    for (BasicBlock& block : draft_.blocks) {
      for (Step& step : block.steps) {
        const Kind kind = step.instruction.kind;
        if (kind != Kind::kLoad && kind != Kind::kStore && kind != Kind::kAtomic) continue;
        step.site.provenance = of(step.sources()[0]).value_or(Provenance{});
      }
    }
  }

 private:
  struct Known {
    bool written = false;
    Derivation derivation;
  };

  Derivation of(const Value& value) const {
    if (value.id) return registers_[*value.id].derivation;
    return memory::AddressSpace::in_window(Address(value.bits)) ? Derivation({Root::kAddress, value.bits}) : kInteger;
  }

  // Equal variables may have several indices.
  std::uint64_t first_index_of_shared(std::uint32_t index) const {
    const std::vector<const SharedVariable*>& variables = draft_.code.shared_variables;
    return std::ranges::find(variables, variables[index]) - variables.begin();
  }

  Derivation computed_by(const Step& step) const {
    const Op op = step.site.operation.op;
    const std::span<const Value> sources = step.sources();
    if (sources.empty() || op == Op::kMul || op == Op::kShl || op == Op::kShr || op == Op::kSetp) return kInteger;
    if (step.site.flow == isa::Flow::kCopy && step.operands.size() == 2) return of(sources[0]);
    if (op == Op::kOr && !sources[1].id && sources[1].bits == memory::kConstantBank) return of(sources[0]);
    if (op == Op::kAdd && sources.size() == 2) return sum(of(sources[0]), of(sources[1]));
    if (op == Op::kMad && sources.size() == 3) return of(sources[2]);
    if (op == Op::kSub && sources.size() == 2 && !of(sources[1])) return of(sources[0]);
    return std::ranges::any_of(sources, [&](const Value& source) { return of(source).has_value(); }) ? kUnknown
                                                                                                     : kInteger;
  }

  Derivation result_of(const Step& step, unsigned index) const {
    const Instruction& instruction = step.instruction;
    switch (instruction.kind) {
      case Kind::kCompute:
        return computed_by(step);
      case Kind::kSharedAddress:
        return Provenance{Root::kSharedVariable, first_index_of_shared(instruction.target)};
      case Kind::kLoadParameter:
        if (instruction.memory.element_bytes != sizeof(Address)) return kInteger;
        return Provenance{Root::kParameter, instruction.displacement + (index * sizeof(Address))};
      case Kind::kAddressSpace:
        return isa::converts_address(instruction.kind, instruction.modes) ? of(step.sources()[0]) : kUnknown;
      default:
        return kInteger;
    }
  }

  bool propagate(const Step& step) {
    bool changed = false;
    for (unsigned i = 0; i < step.results().size(); ++i) {
      Known& known = registers_[step.results()[i].id.value_or(0)];
      const Derivation result = result_of(step, i);
      const Derivation merged = !known.written || known.derivation == result ? result : kUnknown;
      changed = changed || !known.written || merged != known.derivation;
      known = {true, merged};
    }
    return changed;
  }

  Draft& draft_;
  std::vector<Known> registers_;
};

}  // namespace

void find_provenance(Draft& draft) {
  Tracer(draft).trace();
}

}  // namespace margay::program::lowering

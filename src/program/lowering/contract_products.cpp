// Fuses a mul with the adds that use it, where ptxas does. Its rules, as seen in what it makes for an H100:
//
//   - Never in a debug build, and never when either instruction names a rounding mode.
//   - Both have the same type and the same .ftz, and the mul has neither .sat nor a guard.
//   - Every use of the product, through any copies and negations, is such an add or sub in the same basic block.
//   - Of two products in one add, one that has no other use is fused, and otherwise the first operand.
//   - div.approx.ftz counts as a mul by the reciprocal.
#include <algorithm>
#include <unordered_map>

#include "isa/decode.h"
#include "program/lowering/draft.h"
#include "program/program.h"

namespace margay::program::lowering {
namespace {

using isa::Modifier;
using isa::Op;

// A mul, add or sub that may be fused.
struct Arithmetic {
  ptx::Type type;
  bool ftz = false;
  bool sat = false;
};

std::optional<Arithmetic> as_arithmetic(const Step& step, Op op) {
  const isa::Operation& operation = step.site.operation;
  if (operation.op != op || !operation.names_real() || operation.second_type) return std::nullopt;
  if (!operation.modifiers.are_among({Modifier::kFtz, Modifier::kSat})) return std::nullopt;
  return Arithmetic{*operation.type, operation.has(Modifier::kFtz), operation.has(Modifier::kSat)};
}

std::optional<Arithmetic> as_product(const Step& step) {
  constexpr isa::ModifierSet kFastDivision = {Modifier::kApprox, Modifier::kFtz};
  const isa::Operation& operation = step.site.operation;
  if (operation.op == Op::kDiv && operation.modifiers == kFastDivision) return Arithmetic{ptx::Type::kF32, true};
  return as_arithmetic(step, Op::kMul);
}

// Steps are named by their index in the block.
struct Product {
  struct Use {
    std::size_t step;
    unsigned source;
    bool negated;
  };

  std::size_t step;
  Arithmetic arithmetic;
  std::vector<std::size_t> copies;
  std::vector<Use> uses;
  bool needed_rounded = false;
};

class ProductFinder {
 public:
  ProductFinder(std::span<const Step> steps, const std::vector<bool>& crosses_blocks) {
    for (std::size_t index = 0; index < steps.size(); ++index) visit(steps[index], index);
    for (const auto& [id, holder] : holders_) products_[holder.product].needed_rounded |= crosses_blocks[id];
    std::erase_if(products_, [](const Product& product) { return product.needed_rounded || product.uses.empty(); });
  }

  std::vector<Product> take() { return std::move(products_); }

 private:
  struct Holder {
    std::size_t product;
    bool negated;
  };

  void visit(const Step& step, std::size_t index) {
    std::optional<Holder> produced;
    for (unsigned source = 0; source < step.sources().size(); ++source) {
      if (const Holder* holder = holder_of(step.sources()[source])) produced = read(step, index, source, *holder);
    }
    if (const auto arithmetic = as_product(step); arithmetic && !arithmetic->sat && !step.guard) {
      produced = {products_.size(), false};
      products_.push_back({index, *arithmetic});
    }
    for (const Value& result : step.results()) {
      if (const Holder* holder = holder_of(result); holder && step.guard)
        products_[holder->product].needed_rounded = true;
      holders_.erase(*result.id);
      if (produced) holders_[*result.id] = *produced;
    }
  }

  // Gives what the result holds, if the step passes the product on.
  std::optional<Holder> read(const Step& step, std::size_t index, unsigned source, Holder holder) {
    Product& product = products_[holder.product];
    const auto matches = [&](Op op) {
      const std::optional<Arithmetic> other = as_arithmetic(step, op);
      return other && other->type == product.arithmetic.type && other->ftz == product.arithmetic.ftz;
    };
    const bool copies = step.site.operation.op == Op::kMov && step.operands.size() == 2;
    if ((copies || matches(Op::kNeg)) && !step.guard) {
      product.copies.push_back(index);
      return Holder{holder.product, copies ? holder.negated : !holder.negated};
    }
    const bool used_twice = !product.uses.empty() && product.uses.back().step == index;
    if ((matches(Op::kAdd) || matches(Op::kSub)) && !used_twice) {
      product.uses.push_back({index, source, holder.negated});
    } else {
      product.needed_rounded = true;
    }
    return std::nullopt;
  }

  const Holder* holder_of(const Value& value) const {
    const auto found = value.id ? holders_.find(*value.id) : holders_.end();
    return found != holders_.end() ? &found->second : nullptr;
  }

  std::vector<Product> products_;
  std::unordered_map<RegisterId, Holder> holders_;
};

// The registers that some block reads before it has written them.
std::vector<bool> find_crossing_registers(const Draft& draft) {
  std::vector<bool> crosses(draft.registers.size());
  std::vector<const BasicBlock*> written_in(draft.registers.size());
  for (const BasicBlock& block : draft.blocks) {
    for (const Step& step : block.steps) {
      for (const Value& source : step.sources()) {
        if (source.id && written_in[*source.id] != &block) crosses[*source.id] = true;
      }
      for (const Value& result : step.results()) {
        if (!step.guard) written_in[*result.id] = &block;
      }
    }
  }
  return crosses;
}

class Fuser {
 public:
  Fuser(Draft& draft, std::vector<Step>& steps) : draft_(draft), steps_(steps) {}

  void fuse(const Product& product) {
    const auto is_taken = [&](const Product::Use& use) { return replacements_.contains(use.step); };
    if (std::ranges::any_of(product.uses, is_taken)) return;
    for (const std::size_t copy : product.copies) replacements_[copy] = {};
    std::vector<Step>& in_place_of_mul = replacements_[product.step];
    const Value a = preserved(product, 0, in_place_of_mul);
    const Value b = preserved(product, 1, in_place_of_mul);
    for (const Product::Use& use : product.uses) replace_add(product, use, a, b);
  }

  void finish() {
    std::vector<Step> steps;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const auto replacement = replacements_.find(index);
      if (replacement == replacements_.end()) {
        steps.push_back(std::move(steps_[index]));
      } else if (!replacement->second.empty()) {
        replacement->second.front().site.first_of_written = steps_[index].site.first_of_written;
        std::ranges::move(replacement->second, std::back_inserter(steps));
      }
    }
    steps_ = std::move(steps);
  }

 private:
  // A factor, or a copy of it if its register changes before the last add.
  Value preserved(const Product& product, unsigned source, std::vector<Step>& steps) {
    const Step& mul = steps_[product.step];
    const Value factor = mul.sources()[source];
    if (isa::Operation reciprocal = mul.site.operation; source == 1 && reciprocal.op == Op::kDiv) {
      reciprocal.op = Op::kRcp;
      return unary(mul, reciprocal, factor, steps);
    }
    const auto overwrites = [&](const Step& step) {
      return std::ranges::any_of(step.results(), [&](const Value& result) { return result.id == factor.id; });
    };
    if (std::none_of(&mul, &std::as_const(steps_)[product.uses.back().step], overwrites)) return factor;
    return unary(mul, {Op::kMov, factor.lane_bytes == 8 ? ptx::Type::kB64 : ptx::Type::kB32}, factor, steps);
  }

  void replace_add(const Product& product, Product::Use use, Value a, Value b) {
    const Step& add = steps_[use.step];
    const bool subtracts = add.site.operation.op == Op::kSub;
    const isa::Operation negation{Op::kNeg, product.arithmetic.type};
    std::vector<Step>& steps = replacements_[use.step];
    Value c = add.sources()[1 - use.source];
    if (subtracts && use.source == 0) c = unary(add, negation, c, steps);
    if (use.negated != (subtracts && use.source == 1)) a = unary(add, negation, a, steps);
    isa::Operation fused = add.site.operation;
    fused.op = Op::kFma;
    fused.modifiers.add(Modifier::kRn);
    steps.push_back(with_operation(add, fused, {add.results()[0], a, b, c}));
  }

  Value unary(const Step& model, const isa::Operation& operation, Value source, std::vector<Step>& steps) {
    const Value result{.id = static_cast<RegisterId>(draft_.registers.size()), .lane_bytes = source.lane_bytes};
    draft_.registers.push_back({.lane_bytes = source.lane_bytes});
    steps.push_back(with_operation(model, operation, {result, source}));
    steps.back().guard.reset();
    steps.back().instruction.guard_inverted = false;
    return result;
  }

  static Step with_operation(Step step, const isa::Operation& operation, std::vector<Value> operands) {
    const isa::Form form = isa::form_of(operation, operands.size());
    step.instruction.function = form.function;
    step.instruction.modes = form.modes;
    step.site.flow = form.flow;
    step.site.first_of_written = false;
    step.site.operation = form.operation;
    step.operands = std::move(operands);
    return step;
  }

  Draft& draft_;
  std::vector<Step>& steps_;
  std::unordered_map<std::size_t, std::vector<Step>> replacements_;
};

}  // namespace

void contract_products(Draft& draft) {
  if (draft.function.unit().module().debug) return;
  const std::vector<bool> crosses_blocks = find_crossing_registers(draft);
  for (BasicBlock& block : draft.blocks) {
    std::vector<Product> products = ProductFinder(block.steps, crosses_blocks).take();
    if (products.empty()) continue;
    std::ranges::sort(products, {}, [](const Product& product) {
      return std::tuple(product.uses.size() > 1, product.uses.front().step, product.uses.front().source);
    });
    Fuser fuser(draft, block.steps);
    for (const Product& product : products) fuser.fuse(product);
    fuser.finish();
  }
}

}  // namespace margay::program::lowering

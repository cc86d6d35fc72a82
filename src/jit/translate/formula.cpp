// Any instruction whose scalar function in isa is short: that function itself, inline. The steps that depend only on
// uniform sources, such as the reciprocal of a divisor, are computed once for the warp.
#include <fmt/core.h>
#include <algorithm>

#include "isa/one_lane.h"
#include "jit/translate/emitter.h"
#include "jit/translate/subnormals.h"
#include "jit/translate/table.h"

namespace margay::jit {
namespace {

// With more steps on vectors than this, a formula is compiled once and called: a call costs a tenth of running it, and
// each copy would add milliseconds to compiling.
constexpr std::size_t kMostInlinedSteps = 40;

const Formula* find_formula(const isa::ScalarResult& result) {
  const std::string_view name = result.one_lane->name();
  const std::span formulas = all_formulas();
  const auto found = std::ranges::lower_bound(formulas, name, {}, &Formula::name);
  return found != formulas.end() && found->name == name ? &*found : nullptr;
}

std::string for_lanes(std::string_view text, unsigned width) {
  const bool vector = width > 1;
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '{':
        if (vector) result += fmt::format("<{} x ", width);
        break;
      case '}':
        if (vector) result += '>';
        break;
      case '[':
        if (vector) result += "splat (";
        if (!vector) at = text.find(' ', at);
        break;
      case ']':
        if (vector) result += ')';
        break;
      case '#':
        if (vector) result += fmt::format("v{}", width);
        break;
      default:
        result += text[at];
    }
  }
  return result;
}

ir::Scalar cell_of(std::string_view type) {
  return type == "{i64}" ? ir::Scalar::kI64 : ir::Scalar::kI32;
}

// Writes a formula's steps for `width` lanes. Those on the `uniform` parameters alone are scalars, and each of them
// has a twin, with ".all" after its name, that is a vector.
class StepWriter {
 public:
  StepWriter(Emitter& emitter, const Formula& formula, unsigned width, std::uint32_t uniform)
      : emitter_(emitter), formula_(formula), width_(width), uniform_(uniform) {}

  ir::Value write() {
    for (unsigned i = 0; i < formula_.parameter_types.size(); ++i) {
      if (is_scalar(1U << i)) spread(fmt::format("%a{}", i), formula_.parameter_types[i]);
    }
    std::string name;
    for (const FormulaStep& step : formula_.steps) {
      const bool scalar = is_scalar(step.parameters);
      name = fmt::format("%s{}", &step - formula_.steps.data());
      emitter_.ir.line(name + " = " + operation_of(step, scalar ? 1 : width_));
      if (scalar) name = spread(name, step.type);
    }
    return {{cell_of(formula_.steps.back().type), width_}, name};
  }

 private:
  bool is_scalar(std::uint32_t parameters) const { return width_ > 1 && (parameters & ~uniform_) == 0; }

  std::string spread(const std::string& name, std::string_view type) {
    const std::string vector = for_lanes(type, width_);
    emitter_.ir.line(
        fmt::format("{0}.one = insertelement {1} poison, {2} {0}, i32 0", name, vector, for_lanes(type, 1)));
    emitter_.ir.line(fmt::format("{0}.all = shufflevector {1} {0}.one, {1} poison, <{2} x i32> zeroinitializer", name,
                                 vector, width_));
    scalars_.insert(name);
    return name + ".all";
  }

  std::string operation_of(const FormulaStep& step, unsigned width) {
    std::string text = for_lanes(step.operation, width);
    if (const std::size_t table = text.find("@table."); table != std::string::npos)
      text.replace(table, text.find('(', table) - table, define_lookup(emitter_, formula_.table, width));
    for (std::size_t at = text.find('%'); width > 1 && at != std::string::npos; at = text.find('%', at + 1)) {
      const std::size_t end = std::min(text.find_first_not_of("0123456789", at + 2), text.size());
      if (scalars_.contains(text.substr(at, end - at))) text.insert(end, ".all");
    }
    return text;
  }

  Emitter& emitter_;
  const Formula& formula_;
  unsigned width_;
  std::uint32_t uniform_;
  std::set<std::string> scalars_;
};

Value apply_formula(Emitter& emitter, const Formula& formula, bool is_predicate, std::vector<Value> sources) {
  ir::Builder& ir = emitter.ir;
  if (sources.size() < formula.parameter_types.size())
    sources.push_back(Values::constant(emitter.instruction().modes, false));
  return emitter.values.map(sources, [&](const Parts& parts) {
    const unsigned width = parts[0].type.width;
    // Constants are part of the function, so that LLVM folds them even if it is not inlined.
    std::uint32_t uniform = 0;
    std::string constants;
    Parts parameters;
    Parts arguments;
    for (unsigned i = 0; i < parts.size(); ++i) {
      const bool is_uniform = sources[i].shape.is_uniform();
      uniform |= is_uniform ? 1U << i : 0;
      if (const std::optional<std::uint64_t> literal = sources[i].literal()) {
        const std::string type = for_lanes(formula.parameter_types[i], 1);
        constants += fmt::format("%a{} = add {} {}, 0\n", i, type, ir::constant({sources[i].cell()}, *literal).name);
        continue;
      }
      arguments.push_back(is_uniform ? emitter.values.with_exact_nans(sources[i]).parts[0] : parts[i]);
      parameters.push_back({arguments.back().type, fmt::format("%a{}", i)});
    }
    const std::size_t vector_steps = std::ranges::count_if(
        formula.steps, [&](const FormulaStep& step) { return (step.parameters & ~uniform) != 0; });
    const ir::Type type{cell_of(formula.steps.back().type), width};
    const std::string function = ir.define_function(fmt::format("{} {} {} {}", formula.name, width, uniform, constants),
                                                    type, parameters, vector_steps <= kMostInlinedSteps, [&] {
                                                      ir.line(constants);
                                                      return StepWriter(emitter, formula, width, uniform).write();
                                                    });
    const ir::Value cell = ir.call(type, {{ir::Scalar::kPointer}, function}, arguments);
    return is_predicate ? ir.compare("icmp slt", cell, ir::like(cell, 0)) : cell;
  });
}

}  // namespace

bool translate_formula(Emitter& emitter) {
  const program::Instruction& instruction = emitter.instruction();
  // watches.cpp can test only the plain single- and double-precision results of the forms that are written by hand.
  if (emitter.watches() == program::kWatchNonFinite) return false;
  const std::span results = isa::scalar_results(instruction.function);
  if (results.empty() || results.size() != instruction.result_count) return false;
  std::vector<const Formula*> formulas;
  for (const isa::ScalarResult& result : results) {
    const Formula* const formula = formulas.emplace_back(find_formula(result));
    if (formula == nullptr) return false;
    if (emitter.translation.plan.flushes && !may_inline_when_flushing(instruction.site->operation, *formula))
      return false;
  }

  std::vector<Value> sources;
  sources.reserve(instruction.source_count());
  for (unsigned i = 0; i < instruction.source_count(); ++i) sources.push_back(emitter.source(i));
  // A result may be the guard itself, so all are blended before any is written.
  std::vector<Value> values;
  values.reserve(results.size());
  for (unsigned i = 0; i < results.size(); ++i)
    values.push_back(emitter.under_guard(i, apply_formula(emitter, *formulas[i], results[i].is_predicate, sources)));
  for (unsigned i = 0; i < results.size(); ++i) emitter.rows.write(row_of(instruction.operands[i]), values[i]);
  return true;
}

}  // namespace margay::jit

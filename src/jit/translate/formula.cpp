// Any instruction whose scalar function in isa is short: that function itself, inline.
#include <fmt/core.h>

#include "isa/one_lane.h"
#include "jit/translate/emitter.h"
#include "jit/translate/subnormals.h"

namespace margay::jit {
namespace {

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

Value apply_formula(Emitter& emitter, const Formula& formula, bool is_predicate, const std::vector<Value>& sources) {
  ir::Builder& ir = emitter.ir;
  return emitter.values.map(sources, [&](Parts arguments) {
    const unsigned width = arguments[0].type.width;
    if (arguments.size() < formula.parameter_count)
      arguments.push_back(ir::constant({ir::Scalar::kI32, width}, emitter.instruction().modes));
    const auto definition = [&] {
      return fmt::format("({}) alwaysinline {{\n{}}}\n", for_lanes(formula.parameters, width),
                         for_lanes(formula.body, width));
    };
    const ir::Type type{formula.wide ? ir::Scalar::kI64 : ir::Scalar::kI32, width};
    const ir::Value cell = ir.call_defined(type, formula.name, definition, arguments);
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

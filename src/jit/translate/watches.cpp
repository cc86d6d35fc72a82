// The tests of program/watch.h. Compiled code only suspects an event, and then leaves for the interpreter to look.
//
// Testing every floating-point result would cost several times the arithmetic. But a NaN or an infinity passes through
// every sum and product, so in a run of inline arithmetic only the ends of such chains are tested, together. No row is
// stored during the run, so on a suspicion the interpreter can do all of it again.
#include <algorithm>
#include <cmath>

#include "jit/translate/emitter.h"

namespace margay::jit {
namespace {

using isa::Op;

ir::Value none_of_lanes(Emitter& emitter, const ir::Value& suspects, const ir::Value& lanes) {
  return emitter.ir.compare("icmp eq", emitter.ir.binary("and", suspects, lanes), ir::i32(0));
}

// As exec's wrapping_lanes.
void leave_if_wraps(Emitter& emitter) {
  ir::Builder& ir = emitter.ir;
  const program::Instruction& instruction = emitter.instruction();
  const Op op = instruction.site->operation.op;
  const std::uint32_t bias = program::index_bias(instruction.site->watch.index_is_signed);
  const auto value_of = [&](const ir::Value& bits) {
    const ir::Value biased = ir.cast("zext", ir.binary("add", bits, ir::like(bits, bias)), ir::Scalar::kI64);
    return ir.binary("sub", biased, ir::like(biased, bias));
  };
  const auto exact_result = [&](const Parts& x) {
    const ir::Value a = value_of(x[0]);
    const ir::Value b = value_of(x[1]);
    if (op == Op::kAdd || op == Op::kSub) return ir.binary(op == Op::kAdd ? "add" : "sub", a, b);
    if (op == Op::kShl) return ir.binary("shl", a, ir.binary("and", b, ir::like(b, 31)));
    const ir::Value product = ir.binary("mul", a, b);
    return op == Op::kMad ? ir.binary("add", product, value_of(x[2])) : product;
  };
  std::vector<Value> sources;
  sources.reserve(instruction.source_count());
  for (unsigned i = 0; i < instruction.source_count(); ++i) sources.push_back(emitter.source(i));
  const Value suspects = emitter.values.map(std::move(sources), [&](const Parts& x) {
    const ir::Value exact = exact_result(x);
    ir::Value wraps =
        ir.compare("icmp ugt", ir.binary("add", exact, ir::like(exact, bias)), ir::like(exact, UINT32_MAX));
    if (emitter.watches() != program::kWatchWrapBeforeDivision) return wraps;
    const ir::Value factors = ir.binary("or", x[0], x[1]);
    return ir.binary("and", wraps, ir.compare("icmp ult", factors, ir::like(factors, program::kSmallFactorLimit)));
  });
  emitter.leave_unless(none_of_lanes(emitter, emitter.values.bits(suspects), emitter.active()),
                       Exit::Reason::kHandOver);
}

bool passes_on_non_finite(const program::Instruction& instruction) {
  const Op op = instruction.site->operation.op;
  return !is_guarded(instruction) && (op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kFma);
}

// Among the results of one width. Their sum serves for all: should it overflow, that is only a needless suspicion.
ir::Value non_finite_lanes(Emitter& emitter, const UntestedRun& run, ir::Scalar real) {
  ir::Builder& ir = emitter.ir;
  std::vector<Value> values;
  for (const UntestedRun::Result& result : run.results) {
    if (result.value.shape.bits() == ir::bits_of(real)) values.push_back(result.value);
  }
  if (values.empty()) return ir::i32(0);
  const auto test = [&](const Parts& x) {
    ir::Value sum = ir.cast("bitcast", x[0], real);
    for (const ir::Value& term : std::span(x).subspan(1)) sum = ir.binary("fadd", sum, ir.cast("bitcast", term, real));
    return ir.compare("fcmp ueq", ir.intrinsic("fabs", sum.type, {sum}), ir::real(sum.type, HUGE_VAL));
  };
  return emitter.values.bits(emitter.values.map_reals(std::move(values), test, Nans::kAsTheyAre));
}

}  // namespace

void watch_before(Emitter& emitter) {
  if (emitter.watches() == 0) return;
  if (emitter.watches() != program::kWatchNonFinite) return leave_if_wraps(emitter);
  if (emitter.untested) return;
  emitter.prepare_to_branch();
  emitter.untested = UntestedRun{emitter.index, emitter.rows};
}

void watch_inline_results(Emitter& emitter) {
  if (!emitter.untested) return;
  const program::Instruction& instruction = emitter.instruction();
  const bool watched = emitter.watches() == program::kWatchNonFinite;
  std::vector<UntestedRun::Result>& results = emitter.untested->results;
  const auto is_among = [](const UntestedRun::Result& result, const isa::Operand* operands, unsigned count) {
    return std::ranges::any_of(std::span(operands, count), [&](const isa::Operand& operand) {
      return operand.is_register() && row_of(operand) == result.row;
    });
  };
  if (watched && passes_on_non_finite(instruction)) {
    std::erase_if(results, [&](const UntestedRun::Result& result) {
      return is_among(result, &instruction.source(0), instruction.source_count());
    });
  }
  for (UntestedRun::Result& result : results) {
    if (is_among(result, instruction.operands, instruction.result_count)) result.row.reset();
  }
  if (watched) results.push_back({row_of(instruction.operands[0]), emitter.read(instruction.operands[0])});
}

void test_run(Emitter& emitter) {
  const std::optional<UntestedRun> run = std::exchange(emitter.untested, std::nullopt);
  if (!run || run->results.empty()) return;
  ir::Builder& ir = emitter.ir;
  const ir::Value singles = non_finite_lanes(emitter, *run, ir::Scalar::kF32);
  const ir::Value suspects = ir.binary("or", singles, non_finite_lanes(emitter, *run, ir::Scalar::kF64));
  const ir::Label on = ir.new_label();
  const ir::Label out = ir.new_label();
  ir.expect(none_of_lanes(emitter, suspects, emitter.lanes), on, out);
  ir.place(out);
  emitter.aside([&] {
    const std::uint32_t here = std::exchange(emitter.index, run->first);
    emitter.rows = run->rows_before;
    emitter.leave(Exit::Reason::kHandOver);
    emitter.index = here;
  });
  ir.place(on);
}

}  // namespace margay::jit

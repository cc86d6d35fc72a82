// The common forms of isa/floating.cpp. They beat its formulas by leaving NaNs loose, and .ftz to the processor.
#include "jit/translate/emitter.h"
#include "jit/translate/subnormals.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using isa::Modifier;
using isa::Op;

constexpr std::uint64_t kQuietBit = std::uint64_t{1} << 51;

class Reals {
 public:
  Reals(ir::Builder& ir, Scalar scalar, bool flushes)
      : ir_(ir), scalar_(scalar), cell_(ir::integer_of(ir::bits_of(scalar))), flushes_(flushes) {}

  ir::Value compute(Op op, Parts x) {
    for (ir::Value& source : x) {
      source = ir_.cast("bitcast", source, scalar_);
      // Or LLVM might do the arithmetic itself, or drop a multiplication by 1, and keep a subnormal.
      if (flushes_) source = ir_.intrinsic("arithmetic.fence", source.type, {source});
    }
    const ir::Type type = x[0].type;
    if (op == Op::kFma) return ir_.intrinsic("fma", type, {x[0], x[1], x[2]});
    if (op == Op::kSqrt) return ir_.intrinsic("sqrt", type, {x[0]});
    if (op == Op::kRcp) return ir_.binary("fdiv", ir::real(type, 1), x[0]);
    if (op == Op::kAbs) return unless_nan(x[0], ir_.intrinsic("fabs", type, {x[0]}));
    if (op == Op::kNeg) return unless_nan(x[0], ir_.binary("fsub", ir::real(type, -0.0), x[0]));
    if (op == Op::kMin || op == Op::kMax) return extreme(op == Op::kMin, x[0], x[1]);
    if (op == Op::kAdd || op == Op::kSub) return ir_.binary(op == Op::kAdd ? "fadd" : "fsub", x[0], x[1]);
    return ir_.binary(op == Op::kMul ? "fmul" : "fdiv", x[0], x[1]);
  }

 private:
  ir::Value is_nan(const ir::Value& a) { return ir_.compare("fcmp uno", a, a); }

  ir::Value on_bits(std::string_view operation, const ir::Value& a, const ir::Value& b) {
    const ir::Value a_bits = ir_.cast("bitcast", a, cell_);
    return ir_.cast("bitcast", ir_.binary(operation, a_bits, ir_.cast("bitcast", b, cell_)), scalar_);
  }

  // Any single-precision NaN will do.
  ir::Value unless_nan(const ir::Value& source, const ir::Value& result) {
    if (scalar_ == Scalar::kF32) return result;
    return ir_.select(is_nan(source), on_bits("or", source, ir::constant(source.type.with(cell_), kQuietBit)), result);
  }

  // As isa::extreme.
  ir::Value extreme(bool is_min, const ir::Value& a, const ir::Value& b) {
    const ir::Value winner = ir_.select(ir_.compare(is_min ? "fcmp olt" : "fcmp ogt", a, b), a, b);
    const ir::Value tie = on_bits(is_min ? "or" : "and", a, b);
    const ir::Value ordered = ir_.select(ir_.compare("fcmp oeq", a, b), tie, winner);
    const ir::Value without_b = scalar_ == Scalar::kF32 ? a : ir_.select(is_nan(a), unless_nan(b, b), a);
    return ir_.select(is_nan(b), without_b, ordered);
  }

  ir::Builder& ir_;
  Scalar scalar_;
  Scalar cell_;
  bool flushes_;
};

}  // namespace

std::optional<Value> translate_floating(Emitter& emitter, const isa::Operation& operation) {
  const Op op = operation.op;
  const bool single = operation.type == ptx::Type::kF32;
  if (!single && operation.type != ptx::Type::kF64) return std::nullopt;
  const bool flushes = emitter.translation.plan.flushes;
  const bool plain = !operation.second_type && operation.modifiers.are_among({Modifier::kRn});
  if (!(flushes ? is_basic_flushing_arithmetic(operation) : plain)) return std::nullopt;
  const unsigned count = emitter.instruction().source_count();
  const bool unary = op == Op::kAbs || op == Op::kNeg || op == Op::kSqrt || op == Op::kRcp;
  const bool binary =
      op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kDiv || op == Op::kMin || op == Op::kMax;
  if (!(unary || (binary && count == 2) || op == Op::kFma)) return std::nullopt;

  std::vector<Value> sources;
  sources.reserve(count);
  for (unsigned i = 0; i < count; ++i) sources.push_back(emitter.source(i));
  Reals reals(emitter.ir, single ? Scalar::kF32 : Scalar::kF64, flushes);
  return emitter.values.map_reals(
      std::move(sources), [&](const Parts& x) { return reals.compute(op, x); },
      single ? Nans::kLoose : Nans::kAsTheyAre);
}

}  // namespace margay::jit

// setp with one result and no predicate to combine it with, as compilers emit it.
#include <array>

#include "isa/compare.h"
#include "jit/translate/linear.h"

namespace margay::jit {
namespace {

using ptx::Type;

// LLVM's names for the sets of ordered relations, by isa::Relations.
constexpr auto kRelationNames = std::to_array<std::string_view>({"", "lt", "eq", "le", "gt", "ne", "ge"});

std::string real_relation(isa::Relations relations) {
  if (relations == isa::kOrdered) return "ord";
  if (relations == isa::kUnordered) return "uno";
  return ((relations & isa::kUnordered) != 0 ? "u" : "o") + std::string(kRelationNames[relations & isa::kOrdered]);
}

Value compare_reals(Emitter& emitter, isa::Relations relations, ir::Scalar scalar) {
  ir::Builder& ir = emitter.ir;
  const auto compare = [&](const Parts& x) {
    const ir::Value a = ir.cast("bitcast", x[0], scalar);
    return ir.compare("fcmp " + real_relation(relations), a, ir.cast("bitcast", x[1], scalar));
  };
  return emitter.values.map_reals({emitter.source(0), emitter.source(1)}, compare, Nans::kAsTheyAre);
}

// Whether a comparison falls between warps, as "threadIdx.x < 64" does, so that the bases decide it.
bool offsets_are_moot(std::string_view relation, const Value& a, const Value& b) {
  if (!is_separable(a.shape) || !b.shape.is_uniform() || relation == "eq" || relation == "ne") return false;
  unsigned zero_bits = b.shape.zero_bits;
  if (relation == "le" || relation == "gt") zero_bits = std::countr_one(b.literal().value_or(0));
  Shape coarser = a.shape;
  coarser.zero_bits = std::min({unsigned{a.shape.zero_bits}, zero_bits, a.shape.bits() - 1});
  return is_separable(coarser);
}

bool counts_up(const Shape& shape, unsigned segment) {
  if (!is_separable(shape) || shape.offsets == nullptr || shape.per_segment) return false;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (shape.offset(lane) != lane % segment) return false;
  }
  return true;
}

// Where each segment counts up from one base, as threadIdx.x does, the lanes below a bound are found without vectors.
Value compare_count(Emitter& emitter, std::string_view relation, bool is_signed, const ir::Value& base,
                    const ir::Value& bound, unsigned segment) {
  ir::Builder& ir = emitter.ir;
  const auto bit_at = [&](const ir::Value& distance) {
    const ir::Value position = ir.intrinsic("umin", distance.type, {distance, ir::like(distance, segment)});
    return ir.binary("shl", ir::i64(1), ir.resize(position, ir::Scalar::kI64, false));
  };
  const ir::Value distance = ir.binary("sub", bound, base);
  const ir::Value equal = ir.binary("and", bit_at(distance), ir::i64(lowest_lanes(segment)));
  const ir::Value ahead =
      ir.select(ir.compare(is_signed ? "icmp sgt" : "icmp ugt", bound, base), distance, ir::like(distance, 0));
  ir::Value bits = ir.binary("sub", bit_at(ahead), ir::i64(1));
  if (relation == "le" || relation == "gt") bits = ir.binary("or", bits, equal);
  if (relation == "eq" || relation == "ne") bits = equal;
  bits = ir.binary("mul", ir.cast("trunc", bits, ir::Scalar::kI32), ir::i32(kAllLanes / lowest_lanes(segment)));
  const bool opposite = relation == "ge" || relation == "gt" || relation == "ne";
  return Values::mask(opposite ? ir.binary("xor", bits, ir::i32(kAllLanes)) : bits);
}

std::optional<Value> compare_integers(Emitter& emitter, isa::Relations relations, Type type) {
  if (relations >= kRelationNames.size()) return std::nullopt;
  const std::string_view relation = kRelationNames[relations];
  Value a = extend(emitter, emitter.source(0), type);
  const Value b = extend(emitter, emitter.source(1), type);
  if (offsets_are_moot(relation, a, b)) a.shape.offsets = nullptr;
  const unsigned segment = segment_lanes(emitter.target().layout);
  if (counts_up(a.shape, segment) && b.shape.is_uniform()) {
    return compare_count(emitter, relation, ptx::is_signed(type), a.parts[0], b.parts[0], segment);
  }
  std::string name = "icmp ";
  if (relation != "eq" && relation != "ne") name += ptx::is_signed(type) ? 's' : 'u';
  name += relation;
  return emitter.values.map({a, b}, [&](const Parts& x) { return emitter.ir.compare(name, x[0], x[1]); });
}

}  // namespace

std::optional<Value> translate_comparison(Emitter& emitter, const isa::Operation& operation) {
  if (operation.op != isa::Op::kSetp || emitter.instruction().source_count() != 2) return std::nullopt;
  if (operation.has(isa::Modifier::kFtz) || (emitter.translation.plan.flushes && operation.names_real()))
    return std::nullopt;
  const std::optional<Type> type = operation.type;
  if (type == Type::kF32) return compare_reals(emitter, operation.relations, ir::Scalar::kF32);
  if (type == Type::kF64) return compare_reals(emitter, operation.relations, ir::Scalar::kF64);
  return ptx::is_float(*type) ? std::nullopt : compare_integers(emitter, operation.relations, *type);
}

}  // namespace margay::jit

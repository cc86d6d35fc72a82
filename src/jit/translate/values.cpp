#include "jit/translate/values.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "isa/floats.h"

namespace margay::jit {
namespace {

using Form = Shape::Form;
using ir::Scalar;

std::span<const std::int64_t> slice(const Offsets& offsets, unsigned first, unsigned count) {
  return std::span(offsets).subspan(first, count);
}

constexpr Offsets kLaneBits = [] {
  Offsets bits{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

}  // namespace

Value Values::constant(std::uint64_t bits, bool wide) {
  if (!wide) bits = static_cast<std::uint32_t>(bits);
  Value value = uniform(wide ? ir::i64(bits) : ir::i32(bits), std::countr_zero(bits));
  value.shape.constant = bits;
  value.shape.boolean = !wide && (bits == 0 || bits == isa::kTrue);
  const bool is_nan = std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  if (!wide && !is_nan) value.shape.nans = Nans::kCanonical;
  return value;
}

Value Values::uniform(const ir::Value& scalar, unsigned zero_bits) {
  Shape shape{.form = Form::kLinear, .wide = scalar.type.scalar == Scalar::kI64};
  shape.zero_bits = std::min(zero_bits, shape.bits());
  return {shape, {scalar}};
}

Value Values::with_offsets(const Value& base, const Offsets& offsets) {
  Value value = base;
  value.shape.offsets = shapes_.intern(offsets, base.shape.wide);
  if (value.shape.offsets != nullptr) {
    value.shape.boolean = false;
    value.shape.nans = Nans::kAsTheyAre;
  }
  return value;
}

Value Values::by_segments(const Value& value) {
  if (value.shape.per_segment || shapes_.segments() == 1) return value;
  Value result{shapes_.by_segments(value.shape)};
  for (unsigned lane = 0; lane < kWarpSize; lane += shapes_.segment_lanes()) {
    result.parts.push_back(ir_.binary("add", value.parts[0], ir::like(value.parts[0], value.shape.offset(lane))));
  }
  return result;
}

Parts Values::joined(Parts pieces) {
  if (pieces[0].type.width == chunk_lanes_) return pieces;
  Parts result;
  for (std::size_t i = 0; i < pieces.size(); i += 2) result.push_back(ir_.concatenate({pieces[i], pieces[i + 1]}));
  return result;
}

Parts Values::pieces(const Parts& chunks) {
  if (piece_lanes() == chunk_lanes_) return chunks;
  Parts result;
  for (const ir::Value& chunk : chunks) {
    for (const unsigned first : {0U, piece_lanes()}) result.push_back(ir_.slice(chunk, first, piece_lanes()));
  }
  return result;
}

Parts Values::chunks(const Value& value) {
  if (value.shape.form == Form::kVarying) return value.parts;
  Parts result;
  if (value.shape.form == Form::kMask) {
    for (const ir::Value& chunk : booleans(value)) result.push_back(ir_.cast("sext", chunk, Scalar::kI32));
    return result;
  }
  const auto lanes_of_base = std::min(chunk_lanes_, static_cast<unsigned>(kWarpSize / value.parts.size()));
  Parts bases;
  for (const ir::Value& base : value.parts) {
    const ir::Type type{value.cell(), lanes_of_base};
    bases.push_back(value.shape.constant ? ir::constant(type, *value.shape.constant) : ir_.splat(base, lanes_of_base));
  }
  bases = joined(std::move(bases));
  for (unsigned lane = 0; lane < kWarpSize; lane += chunk_lanes_) {
    const ir::Value& base = bases[lane * bases.size() / kWarpSize];
    const Offsets* offsets = value.shape.offsets;
    result.push_back(offsets == nullptr
                         ? base
                         : ir_.binary("add", base, ir::vector(value.cell(), slice(*offsets, lane, chunk_lanes_))));
  }
  return result;
}

ir::Value Values::truth(const ir::Value& part) {
  return part.type.scalar == Scalar::kBool ? part : ir_.compare("icmp slt", part, ir::like(part, 0));
}

Parts Values::booleans(const Value& predicate) {
  Parts result;
  if (predicate.shape.form != Form::kMask) {
    for (const ir::Value& chunk : chunks(predicate)) result.push_back(truth(chunk));
    return result;
  }
  if (predicate.is_vector()) return predicate.parts;
  const ir::Value everywhere = ir_.splat(predicate.parts[0], chunk_lanes_);
  for (unsigned lane = 0; lane < kWarpSize; lane += chunk_lanes_) {
    if (chunk_lanes_ == 16) {  // AVX-512 has registers for masks
      const ir::Value shifted = ir_.binary("lshr", predicate.parts[0], ir::i32(lane));
      result.push_back(ir_.bitcast(ir_.cast("trunc", shifted, Scalar::kI16), {Scalar::kBool, chunk_lanes_}));
      continue;
    }
    const ir::Value own = ir::vector(Scalar::kI32, slice(kLaneBits, lane, chunk_lanes_));
    result.push_back(ir_.compare("icmp eq", ir_.binary("and", everywhere, own), own));
  }
  return result;
}

ir::Value Values::bits(const Value& predicate) {
  const Shape& shape = predicate.shape;
  if (shape.form == Form::kMask && !predicate.is_vector()) return predicate.parts[0];
  ir::Value result = ir::i32(0);
  if (shape.is_linear() && shape.offsets == nullptr) {
    const auto lanes = static_cast<unsigned>(kWarpSize / predicate.parts.size());
    for (unsigned segment = 0; segment < predicate.parts.size(); ++segment) {
      const ir::Value& base = predicate.parts[segment];
      const ir::Value spread = shape.boolean ? base : ir_.binary("ashr", base, ir::i32(31));
      result = ir_.binary("or", result, ir_.binary("and", spread, ir::i32(lowest_lanes(lanes) << (segment * lanes))));
    }
    return result;
  }
  unsigned lane = 0;
  for (const ir::Value& chunk : booleans(predicate)) {
    const ir::Value few = ir_.cast("zext", ir_.bitcast(chunk, {ir::integer_of(chunk_lanes_)}), Scalar::kI32);
    result = ir_.binary("or", result, ir_.binary("shl", few, ir::i32(lane)));
    lane += chunk_lanes_;
  }
  return result;
}

ir::Value Values::canonical(const ir::Value& part) {
  const ir::Value real = ir_.cast("bitcast", part, Scalar::kF32);
  return ir_.select(ir_.compare("fcmp uno", real, real), ir::like(part, isa::kNan32), part);
}

Value Values::with_exact_nans(const Value& value) {
  if (value.shape.nans != Nans::kLoose) return value;
  Value result = value;
  result.shape.nans = Nans::kCanonical;
  for (ir::Value& part : result.parts) part = canonical(part);
  return result;
}

Value Values::convert(const Value& value, const Shape& shape) {
  const Value exact = shape.nans == Nans::kLoose ? value : with_exact_nans(value);
  if (shape.form == Form::kMask) return mask(bits(exact));
  if (shape.form == Form::kVarying) return {shape, chunks(exact)};
  return {shape, shape.per_segment ? by_segments(exact).parts : exact.parts};
}

Value Values::map(std::vector<Value> sources, const Operation& operation, Nans nans) {
  for (Value& source : sources) source = with_exact_nans(source);
  return map_reals(std::move(sources), operation, nans);
}

Value Values::map_reals(std::vector<Value> sources, const Operation& operation, Nans nans) {
  const bool uniform = std::ranges::all_of(sources, [](const Value& source) { return source.shape.is_uniform(); });
  const bool linear = std::ranges::all_of(sources, [&](const Value& source) {
    return source.shape.is_linear() && shapes_.by_segments(source.shape).offsets == nullptr;
  });
  for (Value& source : sources) {
    if (!linear) source.parts = chunks(source);
    if (linear && !uniform) source = by_segments(source);
  }

  Value result{{.form = linear ? Form::kLinear : Form::kVarying, .nans = nans, .per_segment = linear && !uniform}};
  for (std::size_t index = 0; index < sources[0].parts.size(); ++index) {
    Parts parts;
    parts.reserve(sources.size());
    for (const Value& source : sources) parts.push_back(source.parts[index]);
    result.parts.push_back(operation(parts));
  }
  const Scalar scalar = result.parts[0].type.scalar;
  result.shape.wide = ir::bits_of(scalar) == 64;
  if (scalar == Scalar::kBool && !linear) return {Shape::mask(), std::move(result.parts)};
  result.shape.boolean = scalar == Scalar::kBool;
  for (ir::Value& part : result.parts) part = ir_.cast(result.shape.boolean ? "sext" : "bitcast", part, result.cell());
  return linear ? with_exact_nans(result) : result;
}

Value Values::select(const Value& predicate, const Value& yes, const Value& no) {
  Shape shape = shapes_.join(yes.shape, no.shape);
  Value choice = predicate;
  if (predicate.shape.is_linear() && predicate.shape.offsets == nullptr && shape.is_linear()) {
    if (predicate.shape.per_segment) shape = shapes_.by_segments(shape);
    if (shape.per_segment) choice = by_segments(predicate);
  } else if (yes.shape.is_predicate() && no.shape.is_predicate()) {
    const ir::Value otherwise = bits(no);
    const ir::Value difference = ir_.binary("xor", bits(yes), otherwise);
    return mask(ir_.binary("xor", ir_.binary("and", difference, bits(predicate)), otherwise));
  } else {
    shape = Shape::varying(shape.wide, shape.nans);
    choice.parts = booleans(predicate);
  }
  Value result = convert(yes, shape);
  const Value other = convert(no, shape);
  for (std::size_t i = 0; i < result.parts.size(); ++i) {
    result.parts[i] = ir_.select(truth(choice.parts[i]), result.parts[i], other.parts[i]);
  }
  return result;
}

}  // namespace margay::jit

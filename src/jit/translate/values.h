// The value of a register in all 32 lanes, in the cheapest form that its shape allows.
#pragma once

#include <functional>

#include "jit/shape.h"
#include "jit/translate/ir.h"

namespace margay::jit {

using Parts = std::vector<ir::Value>;

// base + (index << shift), as compilers address an element of an array. It takes half the vectors that the sum does.
struct Indexed {
  ir::Value base;
  Parts indices;  // of 32 bits
  bool is_signed = false;
  unsigned shift = 0;
};

struct Value {
  Shape shape;
  // kLinear: the base, or one for each segment. kVarying: the chunks, which are native vectors of integers.
  // kMask: one integer with a bit for each lane, or chunks of booleans.
  Parts parts;
  // The same again, where that is known. LLVM drops `parts` if only this is used.
  std::optional<Indexed> indexed;

  ir::Scalar cell() const { return shape.wide ? ir::Scalar::kI64 : ir::Scalar::kI32; }
  // The constant that every lane has, if they do.
  std::optional<std::uint64_t> literal() const { return shape.is_uniform() ? shape.constant : std::nullopt; }
  bool is_vector() const { return !parts.empty() && parts[0].type.width > 1; }
};

class Values {
 public:
  // Gets one part of each source, all of one width.
  using Operation = std::function<ir::Value(const Parts& sources)>;

  Values(ir::Builder& ir, Shapes& shapes, unsigned chunk_lanes) : ir_(ir), shapes_(shapes), chunk_lanes_(chunk_lanes) {}

  unsigned chunk_lanes() const { return chunk_lanes_; }
  unsigned chunk_count() const { return kWarpSize / chunk_lanes_; }

  // A piece is a chunk, or half of one where segments are that short.
  unsigned piece_lanes() const { return std::min(chunk_lanes_, shapes_.segment_lanes()); }
  Parts pieces(const Parts& chunks);
  Parts joined(Parts pieces);

  static Value constant(std::uint64_t bits, bool wide);
  static Value uniform(const ir::Value& scalar, unsigned zero_bits = 0);
  static Value mask(const ir::Value& bits) { return {Shape::mask(), {bits}}; }
  // A uniform value plus a constant for each lane.
  Value with_offsets(const Value& base, const Offsets& offsets);

  // Computes once for the warp, once for each segment or once for each chunk, as the sources allow. A boolean result is
  // a predicate. With `nans` as kLoose the operation is single-precision arithmetic.
  Value map(std::vector<Value> sources, const Operation& operation, Nans nans = Nans::kAsTheyAre);
  // For an operation that treats all NaNs alike.
  Value map_reals(std::vector<Value> sources, const Operation& operation, Nans nans);
  Value select(const Value& predicate, const Value& yes, const Value& no);

  // The same value in `shape`, which is no more precise than its own.
  Value convert(const Value& value, const Shape& shape);
  Value by_segments(const Value& value);
  Value with_exact_nans(const Value& value);
  // As integers, with the NaNs as they happen to be.
  Parts chunks(const Value& value);
  // Of a predicate: a bit for each lane, and chunks of booleans.
  ir::Value bits(const Value& predicate);
  Parts booleans(const Value& predicate);

 private:
  ir::Value truth(const ir::Value& part);
  ir::Value canonical(const ir::Value& part);

  ir::Builder& ir_;
  Shapes& shapes_;
  unsigned chunk_lanes_;
};

}  // namespace margay::jit

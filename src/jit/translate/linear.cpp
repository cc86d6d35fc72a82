#include "jit/translate/linear.h"

#include <algorithm>
#include <bit>

namespace margay::jit {
namespace {

using ir::Scalar;

// Far larger than any element, and far from overflow.
constexpr unsigned kWidestIndexShift = 16;

Value base_of(Value value) {
  value.shape.offsets = nullptr;
  return value;
}

std::uint64_t offset_of(const Value& value, unsigned lane) {
  return value.shape.offset(lane);
}

Value aligned(Value value, unsigned zero_bits) {
  if (value.shape.is_linear()) value.shape.zero_bits = std::min(zero_bits, value.shape.bits());
  return value;
}

Value scale(Emitter& emitter, const Value& value, std::uint64_t factor) {
  const Shape& shape = value.shape;
  const Value base = shape.constant
                         ? Values::constant(*shape.constant * factor, shape.wide)
                         : aligned(apply(emitter, "mul", base_of(value), Values::constant(factor, shape.wide)),
                                   shape.zero_bits + std::countr_zero(factor));
  return with_offsets(emitter, base, [&](unsigned lane) { return offset_of(value, lane) * factor; });
}

// An operation that never mixes the bits of a separable value's base with those of its offsets.
Value on_each_half(Emitter& emitter, std::string_view operation, const Value& value, std::uint64_t operand) {
  const unsigned zero_bits = value.shape.zero_bits;
  const bool shifts = operation.ends_with("shr");
  const std::uint64_t low = zero_bits >= 63 ? INT64_MAX : (std::uint64_t{1} << zero_bits) - 1;
  const std::uint64_t for_base = shifts ? operand : operand & ~low;
  Value base = apply(emitter, operation, base_of(value), Values::constant(for_base, value.shape.wide));
  base = aligned(base, shifts ? zero_bits - std::min<std::uint64_t>(zero_bits, operand) : zero_bits);
  if (operation == "and" && for_base == 0) base = Values::constant(0, value.shape.wide);
  return with_offsets(emitter, base, [&](unsigned lane) {
    const std::uint64_t offset = offset_of(value, lane);
    if (shifts) return offset >> operand;
    if (operation == "and") return offset & operand;
    return operation == "or" ? offset | (operand & low) : offset ^ (operand & low);
  });
}

}  // namespace

bool is_separable(const Shape& shape) {
  if (!shape.is_linear() || shape.offsets == nullptr) return shape.is_linear();
  const auto [least, most] = std::ranges::minmax(*shape.offsets);
  return least >= 0 && static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(most))) <= shape.zero_bits;
}

Value apply(Emitter& emitter, std::string_view operation, const Value& a, const Value& b) {
  return emitter.values.map({a, b}, [&](const Parts& x) { return emitter.ir.binary(operation, x[0], x[1]); });
}

Value add(Emitter& emitter, const Value& a, const Value& b) {
  if (b.indexed && a.shape.is_uniform()) return add(emitter, b, a);
  if (!a.shape.is_linear() || !b.shape.is_linear()) {
    Value sum = apply(emitter, "add", a, b);
    if (a.indexed && b.shape.is_uniform()) {
      sum.indexed = a.indexed;
      sum.indexed->base = emitter.ir.binary("add", a.indexed->base, b.parts[0]);
    }
    return sum;
  }
  if (a.shape.per_segment != b.shape.per_segment)
    return add(emitter, emitter.values.by_segments(a), emitter.values.by_segments(b));
  const Value base =
      a.shape.constant && b.shape.constant
          ? Values::constant(*a.shape.constant + *b.shape.constant, a.shape.wide)
          : aligned(apply(emitter, "add", base_of(a), base_of(b)), std::min(a.shape.zero_bits, b.shape.zero_bits));
  return with_offsets(emitter, base, [&](unsigned lane) { return offset_of(a, lane) + offset_of(b, lane); });
}

Value multiply(Emitter& emitter, const Value& a, const Value& b) {
  if (a.shape.is_linear() && b.literal()) return scale(emitter, a, *b.literal());
  if (b.shape.is_linear() && a.literal()) return scale(emitter, b, *a.literal());
  Shapes& shapes = emitter.translation.plan.shapes;
  const auto zero_bits = [&](const Shape& shape) {
    return shape.is_linear() ? shapes.by_segments(shape).zero_bits : 0;
  };
  Value product = aligned(apply(emitter, "mul", a, b), zero_bits(a.shape) + zero_bits(b.shape));
  const std::uint64_t factor = b.literal().value_or(0);
  if (a.indexed && std::has_single_bit(factor) && a.indexed->shift + std::countr_zero(factor) <= kWidestIndexShift) {
    product.indexed = a.indexed;
    product.indexed->base = emitter.ir.binary("mul", a.indexed->base, b.parts[0]);
    product.indexed->shift += std::countr_zero(factor);
  }
  return product;
}

Value bitwise(Emitter& emitter, std::string_view operation, const Value& a, const Value& b) {
  if (b.literal() && is_separable(a.shape) && a.shape.zero_bits < a.shape.bits() - 1) {
    return on_each_half(emitter, operation, a, *b.literal());
  }
  if (b.literal() && is_separable(a.shape) && a.shape.constant == 0) {
    Value lower = a;
    lower.shape.zero_bits = a.shape.bits() - 2;
    if (is_separable(lower.shape)) return on_each_half(emitter, operation, lower, *b.literal());
  }
  return apply(emitter, operation, a, b);
}

Value widen(Emitter& emitter, const Value& value, bool is_signed) {
  ir::Builder& ir = emitter.ir;
  const auto each = [&](const Value& source) {
    return emitter.values.map({source}, [&](const Parts& x) { return ir.resize(x[0], Scalar::kI64, is_signed); });
  };
  const Shape& shape = value.shape;
  if (!shape.is_linear()) {
    const Value exact = emitter.values.with_exact_nans(value);
    Value wide = each(exact);
    wide.indexed = Indexed{ir::i64(0), emitter.values.chunks(exact), is_signed};
    return wide;
  }
  const std::int64_t lowest = is_signed ? INT32_MIN : 0;
  Value base = aligned(each(base_of(value)), shape.zero_bits);
  if (shape.constant)
    base = Values::constant(is_signed ? static_cast<std::int32_t>(*shape.constant) : *shape.constant, true);
  if (!is_separable(shape)) {
    const auto [least, most] = std::ranges::minmax(*shape.offsets);
    ir::Value fits = ir::constant({Scalar::kBool}, 1);
    for (const ir::Value& part : base.parts) {
      const ir::Value from_lowest = ir.binary("add", part, ir::i64(least - lowest));
      fits = ir.binary("and", fits, ir.compare("icmp ule", from_lowest, ir::i64(UINT32_MAX - (most - least))));
    }
    emitter.leave_unless(fits);
  }
  return with_offsets(emitter, base, [&](unsigned lane) { return shape.offset(lane); });
}

Value narrow(Emitter& emitter, const Value& value) {
  const auto each = [&](const Value& source) {
    return emitter.values.map({source}, [&](const Parts& x) { return emitter.ir.cast("trunc", x[0], Scalar::kI32); });
  };
  const Shape& shape = value.shape;
  if (!shape.is_linear()) return each(value);
  const Value base =
      shape.constant ? Values::constant(*shape.constant, false) : aligned(each(base_of(value)), shape.zero_bits);
  return with_offsets(emitter, base, [&](unsigned lane) { return shape.offset(lane); });
}

Value extend(Emitter& emitter, const Value& value, ptx::Type type) {
  const unsigned bits = 8 * ptx::size_of(type);
  if (bits >= 32) return value;
  if (!ptx::is_signed(type)) return bitwise(emitter, "and", value, Values::constant(lowest_lanes(bits), false));
  const Value spare = Values::constant(32 - bits, false);
  return apply(emitter, "ashr", apply(emitter, "shl", value, spare), spare);
}

}  // namespace margay::jit

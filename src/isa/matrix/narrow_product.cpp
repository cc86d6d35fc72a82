#include "isa/matrix/narrow_product.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/cpu_level.h"
#include "base/diagnostics.h"
#include "isa/float_formats.h"
#include "isa/interned.h"
#include "isa/matrix/vectors.h"

namespace margay::isa::matrix {
namespace {

using ptx::Type;

constexpr unsigned kRowsOfA = 16;
constexpr unsigned kColumnsOfB = 8;
constexpr unsigned kDeepest = 128;
constexpr unsigned kCapabilityWithKinds = 120;

// The bits of a byte that are not the element's are ignored.
double narrow_value(NarrowType type, unsigned byte) {
  switch (type) {
    case NarrowType::kE5m2:
      return kE5m2Format.value_of(byte);
    case NarrowType::kE4m3:
      return kE4m3Format.value_of(byte);
    case NarrowType::kE3m2:
      return kE3m2Format.value_of(byte);
    case NarrowType::kE2m3:
      return kE2m3Format.value_of(byte);
    case NarrowType::kE2m1InByte:
      return kE2m1Format.value_of(byte >> 2);
    case NarrowType::kE2m1:
      return kE2m1Format.value_of(byte);
    case NarrowType::kUe4m3:
      return std::fabs(kE4m3Format.value_of(byte));
    case NarrowType::kUe8m0:
      break;
  }
  return byte == UINT8_MAX ? NAN : std::ldexp(1.0, static_cast<int>(byte) - kSingleFormat.bias());
}

// The scales of one factor. A quad of lanes has those of two rows of A, in a pair of its lanes, or of one column of B.
class Scales {
 public:
  Scales(NarrowType type, std::byte* registers, const Operand* operands)
      : values_(values_of(type)),
        words_(operands[0].row<const U32>(registers)),
        first_byte_(operands[1].get(registers, 0)),
        chosen_(operands[2].get(registers, 0)) {}

  // `choices` is how many sets of lanes a quad has to choose from.
  void check_selectors(char factor, unsigned scales, unsigned choices) const {
    if (first_byte_ % scales == 0 && first_byte_ < sizeof(U32) && chosen_ < choices) return;
    refuse(
        fmt::format("mma with .block_scale selects the scale factors of {} by {{{}, {}}}, which PTX leaves undefined: "
                    "the byte must "
                    "be a multiple of {} below 4, and the thread must be below {}",
                    factor, first_byte_, chosen_, scales, choices));
  }

  double of_row(unsigned row, unsigned block) const { return at(row % 8, (2 * chosen_) + (row / 8), block); }
  double of_column(unsigned column, unsigned block) const { return at(column, chosen_, block); }

 private:
  double at(unsigned quad, unsigned member, unsigned block) const {
    const U32 word = words_[(quad * kQuadLanes) + member];
    return values_[static_cast<U8>(word >> (8 * (first_byte_ + block)))];
  }

  const ByteValues& values_;
  const U32* words_;
  unsigned first_byte_;
  unsigned chosen_;
};

// As in vectors.h, the outer index changes fastest.
using NarrowSums = std::array<std::array<double, kRowsOfA>, kColumnsOfB>;

class NarrowFactors {
 public:
  [[gnu::always_inline]] NarrowFactors(const NarrowProduct& product, std::byte* registers, const Operand* a,
                                       const Operand* metadata)
      : a_values_(values_of(product.a_type)), b_values_(values_of(product.b_type)), sparse_(product.sparse) {
    gather(product.a, registers, a, a_.data(), kRowsOfA);
    gather(product.b, registers, a + product.a.registers(), b_.data(), kColumnsOfB);
    if (!sparse_) return;
    sparsity_.expand(product.a.element(), product.shape.k / 2, metadata[0].row<U32>(registers),
                     metadata[1].get(registers, 0), a_.data());
  }

  // Over `count` inner indices from `first` on.
  [[gnu::always_inline]] NarrowSums product(unsigned first, unsigned count) const {
    NarrowSums sums{};
    for (unsigned k = first; k < first + count; ++k) {
      std::array<double, kRowsOfA> a;
      for (unsigned row = 0; row < kRowsOfA; ++row) a[row] = a_values_[static_cast<U8>(a_[(k * kRowsOfA) + row])];
      for (unsigned column = 0; column < kColumnsOfB; ++column) {
        const double b = b_values_[static_cast<U8>(b_[(k * kColumnsOfB) + column])];
        if (sparse_ && !std::isfinite(b)) [[unlikely]] {
          for (const unsigned row : Lanes(sparsity_.rows_with_column[k])) sums[column][row] += a[row] * b;
          continue;
        }
        for (unsigned row = 0; row < kRowsOfA; ++row) sums[column][row] += a[row] * b;
      }
    }
    return sums;
  }

 private:
  const ByteValues& a_values_;
  const ByteValues& b_values_;
  bool sparse_;
  std::array<U32, std::size_t{kDeepest} * kRowsOfA> a_;
  std::array<U32, std::size_t{kDeepest} * kColumnsOfB> b_;
  Sparsity sparsity_;
};

[[gnu::always_inline]] inline NarrowSums scaled_product(const NarrowProduct& product, const NarrowFactors& factors,
                                                        std::byte* registers, const Operand* scales) {
  const Scales of_a(product.scale_type, registers, scales);
  const Scales of_b(product.scale_type, registers, scales + 3);
  of_a.check_selectors('A', product.scales, kQuadLanes / 2);
  of_b.check_selectors('B', product.scales, kQuadLanes);
  const unsigned depth = product.shape.k / product.scales;
  NarrowSums sums{};
  for (unsigned block = 0; block < product.scales; ++block) {
    const NarrowSums part = factors.product(block * depth, depth);
    std::array<double, kRowsOfA> row_scales;
    for (unsigned row = 0; row < kRowsOfA; ++row) row_scales[row] = of_a.of_row(row, block);
    for (unsigned column = 0; column < kColumnsOfB; ++column) {
      const double scale = of_b.of_column(column, block);
      for (unsigned row = 0; row < kRowsOfA; ++row) sums[column][row] += part[column][row] * row_scales[row] * scale;
    }
  }
  return sums;
}

// A single is truncated and a half is rounded to nearest, as on the tensor cores that we have measured.
[[gnu::always_inline]] inline U32 accumulated(U32 before, double added, bool in_half) {
  if (in_half) return Half::narrow(rounded_to_odd(Half::widen(before) + added));
  return std::bit_cast<U32>(canonical(truncated_to_single(std::bit_cast<float>(before) + added)));
}

void multiply_narrow(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const NarrowProduct& product = Interned<NarrowProduct>::at(modes);
  const Operand* const a = operands + product.sums.registers();
  const Operand* const c = a + product.a.registers() + product.b.registers();
  const Operand* const after_c = c + product.sums.registers();
  const NarrowFactors factors(product, registers, a, after_c);
  const NarrowSums added = product.scales == 0
                               ? factors.product(0, product.shape.k)
                               : scaled_product(product, factors, registers, after_c + (product.sparse ? 2 : 0));

  std::array<U32, std::size_t{kRowsOfA} * kColumnsOfB> sums;
  gather(product.sums, registers, c, sums.data(), kRowsOfA);
  const bool in_half = product.sums.element() == Element::kF16;
  for (unsigned i = 0; i < sums.size(); ++i) sums[i] = accumulated(sums[i], added[i / kRowsOfA][i % kRowsOfA], in_half);
  scatter(product.sums, sums.data(), kRowsOfA, registers, operands, active);
}

enum class ProductKind : U8 { kF8f6f4, kMxf8f6f4, kMxf4, kMxf4nvf4 };

std::optional<NarrowType> take_factor_type(Spelling& spelling, bool in_bytes) {
  using enum NarrowType;
  if (!in_bytes) return spelling.take_one_of<NarrowType>({{"e2m1", kE2m1}});
  return spelling.take_one_of<NarrowType>(
      {{"e5m2", kE5m2}, {"e4m3", kE4m3}, {"e3m2", kE3m2}, {"e2m3", kE2m3}, {"e2m1", kE2m1InByte}});
}

bool take_scaling(Spelling& spelling, ProductKind kind, NarrowProduct& product) {
  const std::optional<NarrowType> type =
      spelling.take_one_of<NarrowType>({{"ue8m0", NarrowType::kUe8m0}, {"ue4m3", NarrowType::kUe4m3}});
  const std::optional<unsigned> count =
      spelling.take_one_of<unsigned>({{"scale_vec::1X", 1}, {"scale_vec::2X", 2}, {"scale_vec::4X", 4}});
  if (!spelling.take("block_scale") || !type || product.sums.element() != Element::kF32) return false;
  const unsigned usual = kind == ProductKind::kMxf8f6f4 ? 1 : 2;
  product.scale_type = *type;
  product.scales = count.value_or(usual);
  if (kind == ProductKind::kMxf4nvf4 && count == 4U) return true;
  return type == NarrowType::kUe8m0 && product.scales == usual && (count || kind != ProductKind::kMxf4nvf4);
}

Form narrow_form(const NarrowProduct& product) {
  const Type sum = product.sums.register_type();
  const Role word = source(Type::kB32);
  Form form{.kind = Kind::kCollective,
            .roles = {result(sum), word, word, source(sum)},
            .rows = (2 * product.sums.registers()) + product.a.registers() + product.b.registers(),
            .function = ForCpu<multiply_narrow>::best(),
            .modes = Interned<NarrowProduct>::add(product),
            .whole_warp = true,
            .hardware = Hardware::kTensorCores,
            .capability = kCapabilityWithKinds};
  if (product.sparse) {
    form.roles.insert(form.roles.end(), {word, word});
    form.rows += 2;
  }
  if (product.scales != 0) {
    form.roles.insert(form.roles.end(), {word, source(Type::kU16), word, source(Type::kU16)});
    form.rows += 6;
  }
  return form;
}

}  // namespace

const ByteValues& values_of(NarrowType type) {
  static const auto kTables = [] {
    std::array<ByteValues, static_cast<unsigned>(NarrowType::kUe4m3) + 1> tables;
    for (unsigned index = 0; index < tables.size(); ++index) {
      for (unsigned byte = 0; byte <= UINT8_MAX; ++byte)
        tables[index][byte] = narrow_value(static_cast<NarrowType>(index), byte);
    }
    return tables;
  }();
  return kTables[static_cast<unsigned>(type)];
}

const NarrowProduct* NarrowProduct::of(LaneFunction function, Modes modes) {
  return function == ForCpu<multiply_narrow>::best() ? &Interned<NarrowProduct>::at(modes) : nullptr;
}

std::optional<Form> decode_narrow_product(Spelling& spelling) {
  using enum ProductKind;
  const std::optional<ProductKind> kind = spelling.take_one_of<ProductKind>(
      {{"kind::f8f6f4", kF8f6f4}, {"kind::mxf8f6f4", kMxf8f6f4}, {"kind::mxf4", kMxf4}, {"kind::mxf4nvf4", kMxf4nvf4}});
  if (!kind || !spelling.take("sync") || !spelling.take("aligned")) return std::nullopt;
  if (take_layout(spelling) != true || take_layout(spelling) != false) return std::nullopt;
  const bool sparse = spelling.take("sp::ordered_metadata");
  const bool in_bytes = kind == kF8f6f4 || kind == kMxf8f6f4;
  const unsigned stored = in_bytes ? 32 : 64;
  const Shape shape{kRowsOfA, kColumnsOfB, sparse ? 2 * stored : stored};
  const std::optional<NarrowType> a = take_factor_type(spelling, in_bytes);
  const std::optional<NarrowType> b = take_factor_type(spelling, in_bytes);
  const std::optional<Element> sum = take_element(spelling);
  if (take_shape(spelling) != shape || !a || !b || take_element(spelling) != sum) return std::nullopt;
  if (sum != Element::kF32 && sum != Element::kF16) return std::nullopt;

  const Element container = in_bytes ? Element::kU8 : Element::kU4;
  NarrowProduct product{.shape = shape,
                        .a = {Use::kA, {shape.m, shape.n, stored}, container},
                        .b = {Use::kB, shape, container},
                        .sums = {Use::kAccumulator, shape, *sum},
                        .a_type = *a,
                        .b_type = *b,
                        .sparse = sparse};
  if (kind != kF8f6f4 && !take_scaling(spelling, *kind, product)) return std::nullopt;
  return narrow_form(product);
}

}  // namespace margay::isa::matrix

// The operands of tcgen05.mma, and where its matrices lie.
#include "isa/tcgen05/product.h"

#include <fmt/core.h>

namespace margay::isa::tcgen05 {
namespace {

constexpr const char* kCheckTheFields = "check its fields against the PTX manual's table for this .kind";

unsigned field_of(U64 bits, unsigned shift, unsigned width) {
  return static_cast<unsigned>((bits >> shift) & low_bits(width));
}

bool packs_nibbles(ProductKind kind) {
  return kind >= ProductKind::kMxf4;
}

std::optional<Input> input_numbered(ProductKind kind, unsigned number) {
  using enum Input;
  const auto among = [&](std::initializer_list<std::optional<Input>> inputs) {
    return number < inputs.size() ? std::data(inputs)[number] : std::nullopt;
  };
  if (kind == ProductKind::kF16) return among({kF16, kBf16});
  if (kind == ProductKind::kTf32) return among({{}, {}, kTf32});
  if (kind == ProductKind::kI8) return among({kU8, kS8});
  return packs_nibbles(kind) ? among({{}, kE2m1}) : among({kE4m3, kE5m2, {}, kE2m3, kE3m2, kE2m1});
}

std::optional<matrix::Element> sum_numbered(ProductKind kind, unsigned number) {
  if (kind == ProductKind::kI8) return number == 2 ? std::optional(matrix::Element::kS32) : std::nullopt;
  if (number == 1) return matrix::Element::kF32;
  return number == 0 && kind != ProductKind::kTf32 ? std::optional(matrix::Element::kF16) : std::nullopt;
}

// Of the instruction descriptor. CUTLASS gives a block-scaled product a sparsity selector too, which PTX ignores.
U32 reserved_bits(const Qualifiers& qualifiers) {
  constexpr U32 kSelector = 3;
  constexpr U32 kSaturates = 1U << 3;
  if (qualifiers.scales != 0) return (qualifiers.sparse ? 0 : kSelector) | kSaturates | (1U << 6) | (1U << 31);
  return (qualifiers.kind == ProductKind::kI8 ? 0 : kSaturates) | (1U << 6) | (1U << 23) | (1U << 29);
}

// Transposed 32-bit elements need that swizzle, and other transposed ones cannot have it.
bool has_valid_swizzle(const matrix::Tile& tile) {
  return !tile.transposed || (tile.element_bytes == 4) == (tile.descriptor.atomicity != tensor::Atomicity::k16Bytes);
}

}  // namespace

unsigned width_of(Input input) {
  // In the order of Input.
  constexpr auto kWidths = std::to_array<unsigned>({16, 16, 32, 8, 8, 8, 8, 6, 6, 4});
  return kWidths[static_cast<unsigned>(input)];
}

std::optional<Defect> defect_of_descriptor(U64 bits) {
  if (field_of(bits, 53, 8) != 0) {
    return Defect{fmt::format("the descriptor {:#018x} of shared memory has reserved bits set", bits),
                  "bits 53 to 60 must be 0"};
  }
  if (field_of(bits, 52, 1) != 0) return Defect{"a descriptor with an absolute leading address needs sm_103a"};
  const unsigned swizzle = field_of(bits, 61, 3);
  if (swizzle == 1 || swizzle % 2 == 0) return std::nullopt;
  return Defect{fmt::format("a descriptor of shared memory has swizzle mode {}, which does not exist", swizzle),
                "bits 61 to 63 are 0 for no swizzle, 2 for 128 bytes, 4 for 64 and 6 for 32"};
}

bool has_wgmma_descriptor(const Issued& issued) {
  const auto lacks_version = [&](unsigned source) { return field_of(issued.source(source), 46, 3) != 1; };
  if (issued.qualifiers.op == Op::kCopy) return lacks_version(1);
  if (issued.qualifiers.op != Op::kProduct) return false;
  return (!issued.qualifiers.a_in_tensor_memory && lacks_version(1)) || lacks_version(2);
}

Product::Product(const Issued& issued) : qualifiers(issued.qualifiers) {
  unsigned index = 0;
  const auto next = [&] { return issued.source(index++); };
  const auto next_descriptor = [&] {
    const U64 bits = next();
    if (!defect) defect = defect_of_descriptor(bits);
    return matrix::Descriptor::of_tcgen05(bits);
  };
  d_cell = Cell::at(next());
  if (qualifiers.a_in_tensor_memory) {
    a_cell = Cell::at(next());
  } else {
    a.tile.descriptor = next_descriptor();
  }
  b.tile.descriptor = next_descriptor();
  if (qualifiers.sparse) metadata_cell = Cell::at(next());
  read_instruction_descriptor(next());
  if (defect) return;
  if (qualifiers.scales != 0) {
    // CUTLASS keeps the byte's number in the top bits, so the lane means nothing.
    a.scales = {0, Cell::at(next()).column};
    b.scales = {0, Cell::at(next()).column};
  }
  for (unsigned word = 0; qualifiers.disables_lanes && word < blocks() * kQuarters; ++word) disabled_[word] = next();
  accumulates = next() != 0;
  if (qualifiers.has_last_operand && qualifiers.weight_stationary) read_zero_columns(next());
  if (qualifiers.has_last_operand && !qualifiers.weight_stationary) halvings = field_of(next(), 0, 4);
  check_layout();
}

void Product::reject(std::string message, std::string remedy) {
  if (!defect) defect = {std::move(message), std::move(remedy)};
}

void Product::read_instruction_descriptor(U32 bits) {
  const auto flag = [&](unsigned shift) { return field_of(bits, shift, 1) != 0; };
  const auto invalid = [&](const std::string& what) {
    reject(fmt::format("the instruction descriptor {:#010x} of tcgen05.mma has {}", bits, what), kCheckTheFields);
  };
  const ProductKind kind = qualifiers.kind;
  const bool scaled = qualifiers.scales != 0;
  const std::optional<Input> type_a = input_numbered(kind, field_of(bits, 7, 3));
  const std::optional<Input> type_b = input_numbered(kind, field_of(bits, 10, 3));
  const std::optional<matrix::Element> type_d =
      scaled ? matrix::Element::kF32 : sum_numbered(kind, field_of(bits, 4, 2));
  if (!type_a || !type_b || !type_d) return invalid("a type that its .kind does not take");
  if (flag(2) != qualifiers.sparse) return invalid("a sparsity bit that disagrees with .sp");
  if (packs_nibbles(kind) && flag(31)) return reject("a product with K = 96 needs sm_103a", "");
  if (const U32 reserved = bits & reserved_bits(qualifiers); reserved != 0)
    return invalid(fmt::format("the reserved bit {} set", std::countr_zero(reserved)));
  if (type_d == matrix::Element::kF16 && (type_a == Input::kBf16 || type_b == Input::kBf16))
    return invalid("bf16 inputs with f16 sums");
  if (kind == ProductKind::kI8 && (flag(13) || flag(14))) return invalid("a negation, which .kind::i8 cannot have");
  a.type = *type_a;
  b.type = *type_b;
  d = *type_d;
  satfinite = flag(3);
  negates = flag(13) != flag(14);
  n = field_of(bits, 17, 6) * 8;
  m = field_of(bits, 24, 5) * 16;
  if (!has_valid_shape()) return invalid(fmt::format("the shape {} by {}, which this form does not take", m, n));

  const unsigned element_bytes = std::max(1U, container_width() / 8);
  const unsigned bytes_of_b = (qualifiers.sparse ? 2 : 1) * matrix::kStoredRowBytes;
  a.tile = {a.tile.descriptor, 0, m / blocks(), matrix::kStoredRowBytes, flag(15), element_bytes};
  b.tile = {b.tile.descriptor, 0, n / blocks(), bytes_of_b, flag(16), element_bytes};
  if (packs_nibbles(kind) && (flag(15) || flag(16))) return invalid("a transpose, which packed nibbles cannot have");
  if (flag(16) && b.tile.outer_count * element_bytes % tensor::kChunkBytes != 0)
    return invalid("a transposed B whose rows are not whole multiples of 16 bytes in each block");
  if (flag(15) && qualifiers.a_in_tensor_memory) return invalid("a transpose of an A in tensor memory");
  if (!has_valid_swizzle(a.tile) || !has_valid_swizzle(b.tile)) {
    return reject("a transposed tile of tcgen05.mma has a swizzle that its type does not take",
                  "use swizzle mode 1, of 128 bytes in atoms of 32, for transposed tf32 and for no other transpose");
  }

  const unsigned selector = field_of(bits, 0, 2);
  if (container_width() > 8) metadata_cell.column += selector;
  if (qualifiers.sparse && !scaled && container_width() == 8 && selector != 0)
    return invalid("a sparsity selector, which must be 0 for this .kind");
  if (!scaled) return;
  a.first_scale = field_of(bits, 29, 2);
  b.first_scale = field_of(bits, 4, 2);
  scales_are_powers = flag(23);
  if (!scales_are_powers && qualifiers.scales != 4)
    invalid("ue4m3 scale factors, which need .scale_vec::4X or .block16");
  if (a.first_scale % qualifiers.scales != 0 || b.first_scale % qualifiers.scales != 0)
    invalid(fmt::format("a scale factor ID that is not a multiple of {}", qualifiers.scales));
}

// For each group of columns the mask alternates between a span that is used and one that is not.
void Product::read_zero_columns(U64 bits) {
  b.tile.first_outer = field_of(bits, 56, 6);
  if (const unsigned most = m == 32 ? 16 : 32; b.tile.first_outer > most) {
    return reject(fmt::format("the zero-column mask of tcgen05.mma.ws shifts B by {} columns", b.tile.first_outer),
                  fmt::format("with M = {} it may shift by at most {}", m, most));
  }
  if (b.tile.transposed && b.tile.first_outer * b.tile.element_bytes % tensor::kChunkBytes != 0)
    return reject("margay does not shift the columns of a transposed B by part of 16 bytes", "");
  if (field_of(bits, 39, 1) == 0) return;
  const unsigned skipped = field_of(bits, 40, 8) + 1;
  const unsigned used = field_of(bits, 48, 8) + 1;
  for (unsigned column = 0; column < n; ++column) {
    const unsigned group = column / columns_of_strip();
    const unsigned start = field_of(bits, 8 * group, 8) + (field_of(bits, 32 + group, 1) * used);
    zero_columns[column] = (start + (column % columns_of_strip())) % (used + skipped) >= used;
  }
}

bool Product::has_valid_shape() const {
  if (n == 0 || n > kMostWidth || m > kLanes * blocks() || !std::has_single_bit(m)) return false;
  if (qualifiers.weight_stationary)
    return m >= 32 && n >= 64 && std::has_single_bit(n) && !(qualifiers.sparse && n == kMostWidth);
  if (qualifiers.shifts_a && m < kLanes) return false;
  if (qualifiers.kind == ProductKind::kI8 && (qualifiers.pair || n > 32) && n % (16 * blocks()) != 0) return false;
  return m >= (qualifiers.scales != 0 && uses_half_the_lanes() ? kLanes : 64) * blocks() && n % (8 * blocks()) == 0;
}

bool Product::uses_half_the_lanes() const {
  return m / blocks() == 64 && !qualifiers.weight_stationary && (!qualifiers.pair || qualifiers.sparse);
}

void Product::check_layout() {
  if (d_cell.lane != 0 && !(d_cell.lane == kStripLanes && uses_half_the_lanes())) {
    reject(fmt::format("the sums of tcgen05.mma begin at lane {} of tensor memory", d_cell.lane),
           "give it the address of lane 0, or of lane 16 if the product uses half the lanes; only tcgen05.ld and "
           "tcgen05.st add the warp's lanes");
  }
  if ((qualifiers.a_in_tensor_memory && a_cell.lane != d_cell.lane) ||
      (qualifiers.sparse && metadata_cell.lane != d_cell.lane)) {
    reject("an operand of tcgen05.mma begins at another lane of tensor memory than its sums",
           "give A, the metadata and D the same lane");
  }
}

unsigned Product::container_width() const {
  return packs_nibbles(qualifiers.kind) ? 4 : std::max(8U, width_of(a.type));
}

unsigned Product::width_to_expand(const Factor& factor) const {
  return container_width() == 8 ? width_of(factor.type) : 8;
}

std::vector<Strip> Product::strips(unsigned member) const {
  std::vector<Strip> all;
  const unsigned rows = m / blocks();
  const bool half = uses_half_the_lanes();
  for (unsigned lane = d_cell.lane; lane < kLanes; lane += half ? kWarpSize : kStripLanes) {
    const LaneMask disabled = disabled_[(member * kQuarters) + (lane / kWarpSize)] >> (lane % kWarpSize);
    const LaneMask enabled = ~disabled & lowest_lanes(kStripLanes);
    if (enabled == 0) continue;
    all.push_back(half ? Strip{lane, lane / kWarpSize * kStripLanes, 0, enabled}
                       : Strip{lane, lane % rows, lane / rows * columns_of_strip(), enabled});
  }
  return all;
}

Area Product::a_of(const Strip& strip) const {
  return {{strip.first_lane, a_cell.column}, kStripLanes, matrix::kStoredRowBytes / sizeof(U32)};
}

Area Product::metadata_of(const Strip& strip) const {
  return {{strip.first_lane, metadata_cell.column}, kStripLanes, container_width() > 8 ? 1U : 2U};
}

Area Product::scales_of_a(const Strip& strip) const {
  return {a.scales.plus(strip.first_lane, strip.first_row / kWarpSize), kStripLanes, 1};
}

Cell Product::scales_of_b(const Strip& strip, unsigned column) const {
  return b.scales.plus((strip.first_lane / kWarpSize * kWarpSize) + (column % kWarpSize), column / kWarpSize);
}

std::vector<Area> Product::areas_read(unsigned member) const {
  std::vector<Area> areas;
  for (const Strip& strip : strips(member)) {
    if (qualifiers.a_in_tensor_memory) areas.push_back(a_of(strip));
    if (qualifiers.sparse) areas.push_back(metadata_of(strip));
    if (qualifiers.scales == 0) continue;
    areas.push_back(scales_of_a(strip));
    areas.push_back({scales_of_b(strip, 0), kWarpSize, (columns_of_strip() + kWarpSize - 1) / kWarpSize});
  }
  return areas;
}

std::vector<Area> Product::areas_written(unsigned member) const {
  std::vector<Area> areas;
  for (const Strip& strip : strips(member)) areas.push_back(sums_of(strip));
  if (qualifiers.shifts_a) areas.push_back(shifted_area(a_cell.column));
  return areas;
}

}  // namespace margay::isa::tcgen05

// The spellings of wgmma, and its descriptors.
#include "isa/matrix/warpgroup.h"

#include <fmt/core.h>

#include "isa/families.h"
#include "isa/interned.h"

namespace margay::isa {
namespace matrix {

Descriptor Descriptor::from(U64 bits) {
  using enum tensor::Swizzle;
  constexpr std::array kSwizzles = {kNone, k128Bytes, k64Bytes, k32Bytes};
  const auto bytes_at = [&](unsigned shift) {
    return static_cast<U32>((bits >> shift) & 0x3fff) * tensor::kChunkBytes;
  };
  return {bytes_at(0), bytes_at(16), bytes_at(32), static_cast<unsigned>(bits >> 49) & 7, kSwizzles[bits >> 62]};
}

// A matrix is made of bricks of eight rows, each as wide as the swizzle.
void Tile::find_chunks(U32* addresses) const {
  const Descriptor where = descriptor;  // a copy, which the stores below cannot change
  const unsigned span = span_of(where.swizzle);
  const int span_bits = std::countr_zero(span);
  const bool swapped = transposed && where.swizzle == tensor::Swizzle::kNone;
  const U32 to_brick_below = swapped ? where.leading_bytes : where.stride_bytes;
  const U32 to_brick_beside = swapped ? where.stride_bytes : where.leading_bytes;
  const auto add_rows = [&](unsigned first_row, unsigned rows, unsigned first_byte, unsigned bytes) {
    for (unsigned row = first_row; row < first_row + rows; ++row) {
      const U32 start = where.start + (row / 8 * to_brick_below) + (row % 8 * span);
      for (unsigned byte = first_byte; byte < first_byte + bytes; byte += tensor::kChunkBytes) {
        const U32 address = start + ((byte >> span_bits) * to_brick_beside) + (byte & (span - 1));
        *addresses++ = swizzled(address, where.swizzle, where.base_offset);
      }
    }
  };
  if (transposed) {
    add_rows(0, inner_bytes / 2, 2 * first_outer, 2 * outer_count);
  } else {
    add_rows(first_outer, outer_count, 0, inner_bytes);
  }
}

const WarpgroupProduct& WarpgroupProduct::from(Modes modes) {
  return Interned<WarpgroupProduct>::at(modes);
}

Tile WarpgroupProduct::tile_a(std::byte* rows, const Operand* operands, unsigned warp, unsigned lane) const {
  return {Descriptor::from(operands[first_a()].get(rows, lane)), warp % kWarpgroupWarps * kRowsOfWarp, kRowsOfWarp,
          kStoredRowBytes, can_transpose() && operands[transpose_a()].get(rows, lane) != 0};
}

Tile WarpgroupProduct::tile_b(std::byte* rows, const Operand* operands, unsigned lane) const {
  return {Descriptor::from(operands[descriptor_b()].get(rows, lane)), 0, n, (sparse ? 2 : 1) * kStoredRowBytes,
          can_transpose() && operands[transpose_b()].get(rows, lane) != 0};
}

}  // namespace matrix

namespace {

constexpr unsigned kCapabilityWithWarpgroups = 90;

bool types_fit(const matrix::WarpgroupProduct& product) {
  using enum matrix::Element;
  const bool is_byte = width_of(product.a) == 8 && width_of(product.b) == 8;
  if (is_integer(product.a) != is_integer(product.b) || (!is_byte && product.a != product.b)) return false;
  if (is_integer(product.a)) return product.d == kS32 && (is_byte || (product.a == kB1 && !product.sparse));
  if (product.a == kBf16 || product.a == kTf32) return product.d == kF32;
  return (is_byte || product.a == kF16) && (product.d == kF32 || product.d == kF16);
}

bool take_width(Spelling& spelling, matrix::WarpgroupProduct& product) {
  for (product.n = 8; product.n <= matrix::kMostColumns; product.n += 8) {
    if (spelling.take(fmt::format("m64n{}k{}", product.n, product.k()))) return true;
  }
  return false;
}

std::optional<Form> warpgroup_product(Spelling& spelling) {
  if (!spelling.take("mma_async") || !spelling.take("sync") || !spelling.take("aligned")) return std::nullopt;
  const std::array types = {matrix::take_element(spelling), matrix::take_element(spelling),
                            matrix::take_element(spelling)};
  if (!types[0] || !types[1] || !types[2] || spelling.operands().size() < 2) return std::nullopt;
  matrix::WarpgroupProduct product{.d = *types[0],
                                   .a = *types[1],
                                   .b = *types[2],
                                   .sparse = spelling.take("sp"),
                                   .a_in_registers = spelling.operands()[1].kind == ptx::Operand::Kind::kVector,
                                   .satfinite = is_integer(*types[0]) && spelling.take("satfinite")};
  if (!types_fit(product) || !take_width(spelling, product)) return std::nullopt;
  if (product.a == matrix::Element::kB1 && !(spelling.take("and") && spelling.take("popc"))) return std::nullopt;

  using ptx::Type;
  std::vector roles = {result(Type::kB32), source(product.a_in_registers ? Type::kB32 : Type::kB64),
                       source(Type::kB64)};
  if (product.sparse) roles.insert(roles.end(), 2, source(Type::kB32));
  roles.push_back(source(Type::kPred));
  roles.insert(roles.end(), product.first_c() - product.scale_a(), source(Type::kS32));
  return Form{.kind = Kind::kWarpgroupProduct,
              .roles = std::move(roles),
              .rows = product.first_c(),
              .modes = Interned<matrix::WarpgroupProduct>::add(product),
              .reads_results = true,
              .meeting = Meeting::kWarp,
              .memory = {.space = ptx::Space::kShared},
              .hardware = Hardware::kTensorCores,
              .capability = kCapabilityWithWarpgroups};
}

std::optional<Form> product_group(Spelling& spelling) {
  using matrix::GroupOp;
  const std::optional<GroupOp> op = spelling.take_one_of<GroupOp>(
      {{"fence", GroupOp::kFence}, {"commit_group", GroupOp::kCommit}, {"wait_group", GroupOp::kWait}});
  if (!op || !spelling.take("sync") || !spelling.take("aligned")) return std::nullopt;
  Form form{.kind = Kind::kProductGroup,
            .modes = static_cast<Modes>(*op),
            .meeting = op == GroupOp::kCommit ? Meeting::kWarpgroup : Meeting::kWarp};
  if (op == GroupOp::kWait) form.roles.push_back(source(ptx::Type::kU32));
  return form;
}

constexpr auto kWarpgroupOpcodes = std::to_array<Opcode>({
    {"wgmma", warpgroup_product},
    {"wgmma", product_group},
});

}  // namespace

std::span<const Opcode> warpgroup_opcodes() {
  return kWarpgroupOpcodes;
}

}  // namespace margay::isa

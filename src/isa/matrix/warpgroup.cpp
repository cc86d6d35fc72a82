// The spellings of wgmma, and its descriptors.
#include "isa/matrix/warpgroup.h"

#include <fmt/core.h>

#include "isa/families.h"
#include "isa/interned.h"

namespace margay::isa {
namespace matrix {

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

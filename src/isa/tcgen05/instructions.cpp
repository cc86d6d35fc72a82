#include "isa/tcgen05/instructions.h"

#include <array>

#include "isa/families.h"
#include "isa/interned.h"
#include "isa/tcgen05/layout.h"

namespace margay::isa {
namespace tcgen05 {
namespace {

using ptx::Type;

constexpr unsigned kCapabilityWithTensorMemory = 100;
constexpr unsigned kMostTransferRegisters = 128;

Form form_for(const Qualifiers& qualifiers, std::vector<Role> roles, unsigned rows = 0) {
  return {.kind = qualifiers.op <= Op::kRelinquish ? Kind::kTensorAllocation : Kind::kTensorMemory,
          .roles = std::move(roles),
          .rows = rows,
          .modes = Interned<Qualifiers>::add(qualifiers),
          .meeting = qualifiers.op < Op::kProduct ? Meeting::kWarp : Meeting::kNone,
          .hardware = Hardware::kTensorCores,
          .capability = kCapabilityWithTensorMemory};
}

bool take_group(Spelling& spelling, Qualifiers& qualifiers) {
  qualifiers.pair = spelling.take("cta_group::2");
  return qualifiers.pair || spelling.take("cta_group::1");
}

bool take_whole_warp(Spelling& spelling) {
  return spelling.take("sync") && spelling.take("aligned");
}

std::optional<Form> allocation(Spelling& spelling) {
  const std::optional<Op> op = spelling.take_one_of<Op>(
      {{"alloc", Op::kAllocate}, {"dealloc", Op::kFree}, {"relinquish_alloc_permit", Op::kRelinquish}});
  if (!op || !take_whole_warp(spelling)) return std::nullopt;
  Qualifiers qualifiers{.op = *op};
  if (!take_group(spelling, qualifiers)) return std::nullopt;
  if (op == Op::kRelinquish) return form_for(qualifiers, {});
  if (!spelling.take("b32")) return std::nullopt;
  if (op == Op::kAllocate) spelling.take("shared::cta");
  return form_for(qualifiers, {op == Op::kAllocate ? address() : source(Type::kB32), source(Type::kU32)});
}

std::optional<Form> load_or_store(Spelling& spelling) {
  using enum TransferShape;
  const std::optional<Op> op = spelling.take_one_of<Op>({{"ld", Op::kLoad}, {"st", Op::kStore}});
  const std::optional<TransferShape> shape = spelling.take_one_of<TransferShape>(
      {{"32x32b", k32x32}, {"16x64b", k16x64}, {"16x128b", k16x128}, {"16x256b", k16x256}, {"16x32bx2", k16x32Twice}});
  const std::optional<unsigned> repeats = spelling.take_one_of<unsigned>(
      {{"x1", 1}, {"x2", 2}, {"x4", 4}, {"x8", 8}, {"x16", 16}, {"x32", 32}, {"x64", 64}, {"x128", 128}});
  if (!op || !shape || !repeats || !take_whole_warp(spelling) || !spelling.take("b32")) return std::nullopt;
  const unsigned registers = *repeats * registers_of_one(*shape);
  if (registers > kMostTransferRegisters) return std::nullopt;

  const bool loads = op == Op::kLoad;
  std::vector roles = {address()};
  if (shape == k16x32Twice) roles.push_back(source(Type::kU32));
  const auto rows = static_cast<unsigned>(roles.size()) + registers;
  roles.insert(loads ? roles.begin() : roles.end(), loads ? result(Type::kB32) : source(Type::kB32));
  const bool packs = spelling.take(loads ? "pack::16b" : "unpack::16b");
  return form_for({.op = *op, .transfer_shape = *shape, .packs = packs}, std::move(roles), rows);
}

std::optional<Form> wait_or_fence(Spelling& spelling) {
  const std::optional<Op> op = spelling.take_one_of<Op>({{"wait::ld", Op::kWaitForLoads},
                                                         {"wait::st", Op::kWaitForStores},
                                                         {"fence::before_thread_sync", Op::kFenceBeforeSync},
                                                         {"fence::after_thread_sync", Op::kFenceAfterSync}});
  if (!op || (op < Op::kProduct && !take_whole_warp(spelling))) return std::nullopt;
  return form_for({.op = *op}, {});
}

std::optional<Form> commit(Spelling& spelling) {
  Qualifiers qualifiers{.op = Op::kCommit};
  if (!spelling.take("commit") || !take_group(spelling, qualifiers)) return std::nullopt;
  if (!spelling.take("mbarrier::arrive::one") || !spelling.take("b64")) return std::nullopt;
  spelling.take("shared::cluster");
  std::vector roles = {address()};
  if (spelling.take("multicast::cluster")) roles.push_back(source(Type::kU16));
  return form_for(qualifiers, std::move(roles));
}

std::optional<Form> shift(Spelling& spelling) {
  Qualifiers qualifiers{.op = Op::kShift};
  if (!spelling.take("shift") || !spelling.take("down") || !take_group(spelling, qualifiers)) return std::nullopt;
  return form_for(qualifiers, {address()});
}

std::optional<CopyShape> take_copy_shape(Spelling& spelling) {
  using enum CopyShape;
  if (spelling.take("64x128b")) {
    return spelling.take_one_of<CopyShape>(
        {{"warpx2::02_13", k64x128ToEveryOther}, {"warpx2::01_23", k64x128ToNeighbours}});
  }
  if (spelling.take("32x128b")) return spelling.take_one_of<CopyShape>({{"warpx4", k32x128}});
  return spelling.take_one_of<CopyShape>({{"128x256b", k128x256}, {"128x128b", k128x128}, {"4x256b", k4x256}});
}

std::optional<Form> copy_from_shared(Spelling& spelling) {
  Qualifiers qualifiers{.op = Op::kCopy};
  const std::optional<CopyShape> shape = take_copy_shape(spelling);
  if (!spelling.take("cp") || !shape || !take_group(spelling, qualifiers)) return std::nullopt;
  qualifiers.copy_shape = *shape;
  if (spelling.take("b8x16")) {
    const std::optional<unsigned> width = spelling.take_one_of<unsigned>({{"b6x16_p32", 6}, {"b4x16_p64", 4}});
    if (!width) return std::nullopt;
    qualifiers.source_width = *width;
  }
  return form_for(qualifiers, {address(), source(Type::kB64)});
}

// 0 if the spelling gives none that the kind takes.
unsigned take_scale_count(Spelling& spelling, ProductKind kind) {
  spelling.take("block_scale");
  const unsigned in_blocks_of_32 = kind == ProductKind::kMxf8f6f4 ? 1 : 2;
  const unsigned count = spelling
                             .take_one_of<unsigned>({{"scale_vec::1X", 1},
                                                     {"scale_vec::2X", 2},
                                                     {"scale_vec::4X", 4},
                                                     {"block16", 4},
                                                     {"block32", in_blocks_of_32}})
                             .value_or(in_blocks_of_32);
  return count == in_blocks_of_32 || (count == 4 && kind == ProductKind::kMxf4nvf4) ? count : 0;
}

std::optional<Form> product(Spelling& spelling) {
  using enum ProductKind;
  const std::optional<ProductKind> kind = spelling.take_one_of<ProductKind>({{"kind::f16", kF16},
                                                                             {"kind::tf32", kTf32},
                                                                             {"kind::f8f6f4", kF8f6f4},
                                                                             {"kind::i8", kI8},
                                                                             {"kind::mxf8f6f4", kMxf8f6f4},
                                                                             {"kind::mxf4", kMxf4},
                                                                             {"kind::mxf4nvf4", kMxf4nvf4}});
  const std::span operands = spelling.operands();
  if (!spelling.take("mma") || !kind || operands.size() < 2) return std::nullopt;
  Qualifiers qualifiers{.op = Op::kProduct,
                        .kind = *kind,
                        .sparse = spelling.take("sp"),
                        .weight_stationary = kind < kMxf8f6f4 && spelling.take("ws"),
                        .a_in_tensor_memory = operands[1].kind == ptx::Operand::Kind::kAddress};
  if (!take_group(spelling, qualifiers) || (qualifiers.pair && qualifiers.weight_stationary)) return std::nullopt;
  qualifiers.shifts_a = qualifiers.a_in_tensor_memory && spelling.take("ashift");
  // The collector is a cache of an operand, and changes no result.
  spelling.take_prefixed("collector::");

  std::vector roles = {address(), qualifiers.a_in_tensor_memory ? address() : source(Type::kB64), source(Type::kB64)};
  if (qualifiers.sparse) roles.push_back(address());
  roles.push_back(source(Type::kB32));
  if (kind >= kMxf8f6f4) {
    qualifiers.scales = take_scale_count(spelling, *kind);
    if (qualifiers.scales == 0) return std::nullopt;
    roles.insert(roles.end(), 2, address());
  }
  qualifiers.disables_lanes =
      roles.size() < operands.size() && operands[roles.size()].kind == ptx::Operand::Kind::kVector;
  if (qualifiers.disables_lanes) roles.push_back(source(Type::kB32));
  roles.push_back(source(Type::kPred));
  qualifiers.has_last_operand = roles.size() < operands.size() && (qualifiers.weight_stationary || kind <= kTf32);
  if (qualifiers.has_last_operand) roles.push_back(source(qualifiers.weight_stationary ? Type::kB64 : Type::kU32));
  const unsigned mask_words = (qualifiers.pair ? 2 : 1) * kQuarters;
  const auto rows = static_cast<unsigned>(roles.size()) + (qualifiers.disables_lanes ? mask_words - 1 : 0);
  return form_for(qualifiers, std::move(roles), rows);
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"tcgen05", allocation},
    {"tcgen05", load_or_store},
    {"tcgen05", wait_or_fence},
    {"tcgen05", commit},
    {"tcgen05", shift},
    {"tcgen05", copy_from_shared},
    {"tcgen05", product},
});

}  // namespace

bool may_use_tensor_memory(std::string_view body) {
  return body.find("tcgen05.") != std::string_view::npos;
}

bool may_use_block_pairs(std::string_view body) {
  return body.find("cta_group::2") != std::string_view::npos;
}

std::string_view name_of(Op op) {
  // In the order of Op.
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"tcgen05.alloc", "tcgen05.dealloc", "tcgen05.relinquish_alloc_permit", "tcgen05.ld", "tcgen05.st",
       "tcgen05.wait::ld", "tcgen05.wait::st", "tcgen05.mma", "tcgen05.cp", "tcgen05.shift", "tcgen05.commit",
       "tcgen05.fence::before_thread_sync", "tcgen05.fence::after_thread_sync"});
  return kNames[static_cast<unsigned>(op)];
}

const Qualifiers& Qualifiers::from(Modes modes) {
  return Interned<Qualifiers>::at(modes);
}

}  // namespace tcgen05

std::span<const Opcode> tensor_memory_opcodes() {
  return tcgen05::kOpcodes;
}

}  // namespace margay::isa

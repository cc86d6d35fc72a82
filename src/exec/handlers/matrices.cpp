// ldmatrix, stmatrix, wmma.load and wmma.store. Lowering has made the warp meet just before.
#include <cstring>

#include "base/cpu_level.h"
#include "exec/access.h"
#include "exec/handlers/handlers.h"
#include "isa/matrix/transfer.h"

namespace margay::exec {
namespace {

using isa::matrix::Transfer;
using program::Instruction;

// Drops the lanes whose row is misaligned from `rows`. Returns false if the block has failed.
bool check_row_alignment(Warp& warp, AccessRequest request, const PerLane<std::uint64_t>& bases, LaneMask& rows) {
  request.bytes = Transfer::kAddressedRowBytes;
  request.alignment = Transfer::kAddressedRowBytes;
  std::uint64_t all = 0;
  for (const std::uint64_t base : bases) all |= base;
  for (const unsigned lane : Lanes(all % request.alignment != 0 ? rows : 0)) {
    if (bases[lane] % request.alignment == 0) continue;
    if (!raise_access_fault(warp, request, bases[lane], lane)) return false;
    rows &= ~lane_bit(lane);
  }
  return true;
}

// `first` is lane 0's place in a row.
template <unsigned Bytes>
void move_lanes(const Access& access, std::byte* first, unsigned lane_bytes) {
  if (access.lanes == kAllLanes && access.kind == AccessKind::kRead && access.space != ptx::Space::kLocal) {
    const std::byte* const base = access.base;
    const std::uint64_t* const offsets = access.offsets;
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < kWarpSize; ++lane, first += lane_bytes)
      std::memcpy(first, base + offsets[lane], Bytes);
    return;
  }
  for (const unsigned lane : Lanes(access.lanes)) {
    std::byte* const cell = first + (lane * lane_bytes);
    if (access.space == ptx::Space::kLocal) [[unlikely]] {
      access.kind == AccessKind::kRead ? copy_from(access, lane, cell) : copy_to(access, lane, cell);
    } else if (access.kind == AccessKind::kRead) {
      std::memcpy(cell, access.at(lane), Bytes);
    } else {
      std::memcpy(access.at(lane), cell, Bytes);
    }
  }
}

[[gnu::always_inline]] inline bool move_piece(Warp& warp, const AccessRequest& request,
                                              const PerLane<std::uint64_t>& addresses, LaneMask lanes,
                                              const isa::Operand* fragment) {
  const unsigned lane_bytes = fragment->lane_bytes();
  const isa::Operand& row = fragment[request.first_byte / lane_bytes];
  std::byte* const first = row.row<std::byte>(warp.registers()) + (request.first_byte % lane_bytes);
  const auto move = [&](const Access& access) {
    if (access.bytes == 1) move_lanes<1>(access, first, lane_bytes);
    if (access.bytes == 2) move_lanes<2>(access, first, lane_bytes);
    if (access.bytes == 4) move_lanes<4>(access, first, lane_bytes);
    if (access.bytes == 8) move_lanes<8>(access, first, lane_bytes);
  };
  const auto skip = [&](unsigned lane) {
    if (request.kind == AccessKind::kRead) std::memset(first + (lane * lane_bytes), 0, request.bytes);
  };
  return access_lanes(warp, request, addresses, lanes, move, skip);
}

// Adds the bits that one byte of memory has of each lane's packed element.
bool unpack_piece(Warp& warp, const AccessRequest& request, const PerLane<std::uint64_t>& addresses, LaneMask lanes,
                  const Transfer::Piece& piece, unsigned width, const isa::Operand* fragment) {
  auto* const row = fragment[piece.first_byte / 4].row<std::uint32_t>(warp.registers());
  const auto unpack = [&](const Access& access) {
    for (const unsigned lane : Lanes(access.lanes)) {
      const auto byte = std::to_integer<std::uint32_t>(*access.at(lane));
      const std::uint32_t bits = (byte << 8 >> (8 + piece.shift[lane])) & ((1U << width) - 1);
      row[lane] |= bits << (8 * (piece.first_byte % 4));
    }
  };
  return access_lanes(warp, request, addresses, lanes, unpack, [](unsigned) {});
}

// ldmatrix on 16-bit elements, a row at a time, when no tool needs to know which lane gets what. Returns false, and
// does nothing, for any other transfer or if a row is amiss.
[[gnu::always_inline]] inline bool load_whole_rows(Warp& warp, const Instruction& instruction,
                                                   const PerLane<std::uint64_t>& bases, LaneMask active) {
  constexpr std::size_t kRowBytes = Transfer::kAddressedRowBytes;
  const Transfer& transfer = Transfer::from(instruction.modes);
  if (transfer.is_store || transfer.addressed_rows == 0 || transfer.element_bits != 16 || active != kAllLanes ||
      warp.environment().observed())
    return false;
  const AccessRequest request{&instruction, AccessKind::kRead, instruction.memory.space, kRowBytes, kRowBytes};
  const Region region = locate(warp, request, bases[0], 0);
  const LaneMask rows = lowest_lanes(transfer.addressed_rows);
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> offsets;
  Access access;
  fit_lanes(region, request, bases, rows, offsets, access);
  if (region.space != ptx::Space::kShared || access.lanes != rows) return false;

  const auto register_at = [&](std::size_t index) {
    return instruction.operands[index].row<std::byte>(warp.registers());
  };
  if (transfer.piece_bytes == sizeof(std::uint32_t)) {
    // Not transposed, so a register is its matrix's rows end to end.
    constexpr unsigned kSide = sizeof(PerLane<std::uint32_t>) / kRowBytes;
    for (unsigned row = 0; row < transfer.addressed_rows; ++row)
      std::memcpy(register_at(row / kSide) + (row % kSide * kRowBytes), region.base + offsets[row], kRowBytes);
    return true;
  }
  for (const Transfer::Piece& piece : transfer.pieces) {
    std::byte* const first = register_at(piece.first_byte / 4) + (piece.first_byte % 4);
    for (std::size_t lane = 0; lane < kWarpSize; ++lane)
      std::memcpy(first + (4 * lane), region.base + offsets[piece.row[lane]] + piece.byte_in_row[lane], 2);
  }
  return true;
}

After transfer_matrix(Warp& warp, const Instruction& instruction, LaneMask active) {
  const Transfer& transfer = Transfer::from(instruction.modes);
  std::byte* const registers = warp.registers();
  AccessRequest request = AccessRequest::of(instruction, transfer.is_store ? AccessKind::kWrite : AccessKind::kRead);

  // These are copies, since a load may overwrite their registers.
  PerLane<std::uint64_t> bases;
  compute_addresses(warp, instruction, bases);
  if (load_whole_rows(warp, instruction, bases, active)) return After::kContinue;
  PerLane<std::uint64_t> row_bytes;
  row_bytes.fill(std::uint64_t{transfer.default_stride} * transfer.element_bits / 8);
  const isa::Operand& stride = instruction.source(instruction.source_count() - 1);
  for (unsigned lane = 0; transfer.has_stride && lane < kWarpSize; ++lane)
    row_bytes[lane] = stride.get(registers, lane) * transfer.element_bits / 8;
  const LaneMask named_rows = lowest_lanes(transfer.addressed_rows);
  LaneMask good_rows = named_rows;
  if (!check_row_alignment(warp, request, bases, good_rows)) return After::kFail;

  const isa::Operand* const fragment = transfer.is_store ? &instruction.source(1) : instruction.operands;
  for (unsigned index = 0; transfer.packed_bits != 0 && index < transfer.registers; ++index)
    broadcast(fragment[index], registers, active, 0);
  for (const Transfer::Piece& piece : transfer.pieces) {
    PerLane<std::uint64_t> addresses;
    if (named_rows != 0) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = bases[piece.row[lane]];
    } else {
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        addresses[lane] = bases[lane] + (piece.row[lane] * row_bytes[lane]);
    }
    for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] += piece.byte_in_row[lane];
    LaneMask lanes = active;
    for (const unsigned lane : Lanes(good_rows != named_rows ? active : 0)) {
      if (has_lane(good_rows, piece.row[lane])) continue;
      lanes &= ~lane_bit(lane);
      if (!transfer.is_store) fragment[piece.first_byte / sizeof(std::uint32_t)].set(registers, lane, 0);
    }
    request.first_byte = piece.first_byte;
    const bool moved = transfer.packed_bits != 0
                           ? unpack_piece(warp, request, addresses, lanes, piece, transfer.packed_bits, fragment)
                           : move_piece(warp, request, addresses, lanes, fragment);
    if (!moved) return After::kFail;
  }
  for (unsigned index = transfer.registers; index < instruction.result_count; ++index) {
    const auto* original = fragment[index - transfer.registers].row<const std::uint32_t>(registers);
    fill_row(fragment[index], registers, active, [&](unsigned lane) { return original[lane]; });
  }
  return After::kContinue;
}

}  // namespace

void add_matrix_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kMatrixMemory, ForCpu<transfer_matrix>::best());
}

}  // namespace margay::exec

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

After transfer_matrix(Warp& warp, const Instruction& instruction, LaneMask active) {
  const Transfer& transfer = Transfer::from(instruction.modes);
  std::byte* const registers = warp.registers();
  AccessRequest request = AccessRequest::of(instruction, transfer.is_store ? AccessKind::kWrite : AccessKind::kRead);

  // These are copies, since a load may overwrite their registers.
  PerLane<std::uint64_t> bases;
  compute_addresses(warp, instruction, bases);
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

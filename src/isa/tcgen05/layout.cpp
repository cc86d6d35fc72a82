#include "isa/tcgen05/layout.h"

#include <cstring>

namespace margay::isa::tcgen05 {
namespace {

using tensor::kChunkBytes;

matrix::Tile tile_of_copy(CopyShape shape, U64 descriptor) {
  struct Size {
    unsigned rows;
    unsigned bytes;
  };
  // In the order of CopyShape.
  constexpr auto kSizes = std::to_array<Size>({{128, 32}, {128, 16}, {4, 32}, {64, 16}, {64, 16}, {32, 16}});
  const auto [rows, bytes] = kSizes[static_cast<unsigned>(shape)];
  return {matrix::Descriptor::of_tcgen05(descriptor), 0, rows, bytes, false};
}

}  // namespace

Transfer::Transfer(const Issued& issued, unsigned warp)
    : shape_(issued.qualifiers.transfer_shape),
      packs_(issued.qualifiers.packs),
      named_lane_(Cell::at(issued.source(0)).lane),
      first_{(warp % kQuarters * kWarpSize) + (named_lane_ % kWarpSize), Cell::at(issued.source(0)).column} {
  const bool has_halves = shape_ == TransferShape::k16x32Twice;
  if (has_halves) second_half_ = Cell::at(issued.source(1)).column;
  rows_ = issued.qualifiers.op == Op::kLoad ? issued.results : issued.sources.subspan(has_halves ? 2 : 1);
}

std::vector<Area> Transfer::areas() const {
  const unsigned columns = static_cast<unsigned>(rows_.size()) * (packs_ ? 2 : 1);
  if (shape_ != TransferShape::k16x32Twice) return {{first_, lanes(), columns * kWarpSize / lanes()}};
  return {{first_, lanes(), columns}, {first_.plus(0, second_half_), lanes(), columns}};
}

// It is the sum of a part for the thread and a part for the row.
Cell Transfer::cell_of(unsigned thread, unsigned row) const {
  const unsigned step = packs_ ? 2 : 1;
  switch (shape_) {
    case TransferShape::k32x32:
      return first_.plus(thread, step * row);
    case TransferShape::k16x64:
      return first_.plus((thread / 4) + (thread % 2 * 8), step * ((thread / 2 % 2) + (2 * row)));
    case TransferShape::k16x128:
      return first_.plus((thread / 4) + (row % 2 * 8), step * ((thread % 4) + (row / 2 * 4)));
    case TransferShape::k16x256:
      return first_.plus((thread / 4) + (row / 2 % 2 * 8), step * ((thread % 4 * 2) + (row % 2) + (row / 4 * 8)));
    case TransferShape::k16x32Twice:
      break;
  }
  return first_.plus(thread % 16, (thread / 16 * second_half_) + (step * row));
}

bool Transfer::moves_whole_rows(LaneMask active) const {
  return shape_ == TransferShape::k32x32 && !packs_ && active == kAllLanes;
}

PerLane<std::size_t> Transfer::indices_of_first_row() const {
  PerLane<std::size_t> indices;
  for (unsigned thread = 0; thread < kWarpSize; ++thread) indices[thread] = cell_of(thread, 0).index() - first_.index();
  return indices;
}

void Transfer::load(const U32* cells, std::byte* registers, LaneMask active) const {
  const PerLane<std::size_t> indices = indices_of_first_row();
  for (unsigned row = 0; row < rows_.size(); ++row) {
    const U32* const first = cells + cell_of(0, row).index();
    U32* const values = rows_[row].row<U32>(registers);
    if (moves_whole_rows(active)) {
      std::copy_n(first, kWarpSize, values);
      continue;
    }
    for (const unsigned thread : Lanes(active)) {
      const U32* const cell = first + indices[thread];
      values[thread] = packs_ ? halves(cell[0], cell[kLanes]) : cell[0];
    }
  }
}

void Transfer::store(U32* cells, std::byte* registers, LaneMask active) const {
  const PerLane<std::size_t> indices = indices_of_first_row();
  for (unsigned row = 0; row < rows_.size(); ++row) {
    U32* const first = cells + cell_of(0, row).index();
    const U32* const values = rows_[row].row<U32>(registers);
    if (moves_whole_rows(active)) {
      std::copy_n(values, kWarpSize, first);
      continue;
    }
    for (const unsigned thread : Lanes(active)) {
      U32* const cell = first + indices[thread];
      cell[0] = packs_ ? values[thread] & UINT16_MAX : values[thread];
      if (packs_) cell[kLanes] = values[thread] >> 16;
    }
  }
}

void expand_to_bytes(std::span<std::byte> chunks, unsigned width) {
  if (width == 8) return;
  const unsigned margin = width == 4 ? 2 : 0;
  for (std::size_t first = 0; first < chunks.size(); first += kChunkBytes) {
    Bits128 packed = 0;
    std::memcpy(&packed, &chunks[first], kChunkBytes);
    for (unsigned i = 0; i < kChunkBytes; ++i, packed >>= width)
      chunks[first + i] = static_cast<std::byte>((packed & low_bits(width)) << margin);
  }
}

Copy::Copy(const Issued& issued)
    : shape_(issued.qualifiers.copy_shape),
      source_width_(issued.qualifiers.source_width),
      first_(Cell::at(issued.source(0))),
      source_(tile_of_copy(shape_, issued.source(1))) {}

std::vector<Area> Copy::areas() const {
  const unsigned columns = source_.inner_bytes / sizeof(U32);
  if (shape_ != CopyShape::k4x256) return {{first_, kLanes, columns}};
  std::vector<Area> areas;
  for (unsigned lane = first_.lane % kWarpSize; lane < kLanes; lane += kWarpSize)
    areas.push_back({{lane, first_.column}, 1, columns});
  return areas;
}

std::optional<unsigned> Copy::row_for(unsigned lane) const {
  if (shape_ == CopyShape::k64x128ToNeighbours) return (lane / 64 * kWarpSize) + (lane % kWarpSize);
  if (shape_ != CopyShape::k4x256) return lane % source_.outer_count;
  return lane % kWarpSize == first_.lane % kWarpSize ? std::optional(lane / kWarpSize) : std::nullopt;
}

void Copy::write(std::span<std::byte> chunks, U32* cells) const {
  expand_to_bytes(chunks, source_width_);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const std::optional<unsigned> row = row_for(lane);
    for (unsigned byte = 0; row && byte < source_.inner_bytes; byte += sizeof(U32)) {
      const Cell cell{lane, first_.column + (byte / 4)};
      std::memcpy(cells + cell.index(), &chunks[(*row * source_.inner_bytes) + byte], sizeof(U32));
    }
  }
}

Area shifted_area(unsigned first_column) {
  return {{0, first_column}, kLanes, matrix::kStoredRowBytes / sizeof(U32)};
}

}  // namespace margay::isa::tcgen05

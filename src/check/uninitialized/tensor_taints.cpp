#include "check/uninitialized/tensor_taints.h"

#include "exec/cluster.h"
#include "isa/tcgen05/product.h"

namespace margay::check {
namespace {

namespace tcgen05 = isa::tcgen05;
using isa::tensor::kChunkBytes;
using tcgen05::Area;
using tcgen05::Cell;

constexpr unsigned kCellBytes = 4;

struct TensorShadow {
  ShadowMemory memory;
};

std::uint64_t offset_of_cell(Cell cell) {
  return cell.index() * kCellBytes;
}

class TensorFlow {
 public:
  TensorFlow(exec::Warp& warp, const exec::TensorEvent& event, Origins& origins)
      : warp_(warp),
        event_(event),
        origins_(origins),
        memory_(event.owner.attachments.find_or_attach<TensorShadow>().memory) {}

  void allocate() {
    if (memory_.size() == 0) memory_.reset(std::uint64_t{tcgen05::kCells} * kCellBytes, true);
    const Area& area = event_.writes.front();
    memory_.set(offset_of_cell(area.first), std::uint64_t{area.columns} * area.lanes * kCellBytes, Taint::unset());
  }

  void load(const std::function<ShadowRegisters&()>& registers) {
    if (std::ranges::all_of(event_.reads, [&](const Area& area) { return is_defined(area); })) return;
    for_each_byte([&](const isa::Operand& row, unsigned thread, unsigned shift, Cell cell, unsigned byte) {
      if (const Taint taint = taint_in(cell, byte, 1))
        registers().add(row, thread, isa::Bits128{UINT8_MAX} << shift, taint);
    });
  }

  void store() {
    for (const Area& area : event_.writes) define(area);
    const ShadowRegisters* const registers = shadow_of(warp_).find(warp_.frame());
    if (registers == nullptr || registers->tainted_sources(event_.instruction) == 0) return;
    for_each_byte([&](const isa::Operand& row, unsigned thread, unsigned shift, Cell cell, unsigned byte) {
      if (has_lane(registers->tainted_lanes(row), thread) &&
          ((registers->undefined_bits(row, thread) >> shift) & UINT8_MAX) != 0)
        memory_.set(offset_of_cell(cell) + byte, 1, registers->taint_of(row, thread));
    });
  }

  void copy() {
    for (const Area& area : event_.writes) define(area);
    const tcgen05::Copy copy(event_.issued);
    const unsigned column = event_.writes.front().first.column;
    const auto spoil = [&](unsigned chunk, unsigned element, Taint taint) {
      const unsigned row = copy.source().outer_of(chunk);
      const unsigned byte = ((chunk * kChunkBytes) + element) % copy.source().inner_bytes;
      for (unsigned lane = 0; lane < tcgen05::kLanes; ++lane) {
        if (copy.row_for(lane) == row)
          memory_.set(offset_of_cell({lane, column + (byte / kCellBytes)}) + (byte % kCellBytes), 1, taint);
      }
    };
    for_each_undefined(event_.owner, copy.source(), event_.issued.qualifiers.source_width, spoil);
  }

  void shift(const Area& area) {
    if (is_defined(area)) return;
    shift_down(area, [&](Cell to, Cell from) {
      for (unsigned byte = 0; byte < kCellBytes; ++byte)
        memory_.set(offset_of_cell(to) + byte, 1, memory_.at(offset_of_cell(from) + byte));
    });
  }

  void multiply(const tcgen05::Product& product) {
    const unsigned member = event_.owner.rank_in_cluster() % product.blocks();
    std::array<Taint, tcgen05::kLanes> rows;
    std::array<Taint, tcgen05::kMostWidth> columns;
    if (!product.qualifiers.a_in_tensor_memory) note_tile(event_.owner, product, product.a, rows.data());
    for (std::size_t each = 0; each < product.blocks(); ++each) {
      exec::Block& block = event_.owner.cluster().block(event_.owner.rank_in_cluster() - member + each);
      note_tile(block, product, product.b, &columns[each * product.b.tile.outer_count]);
    }
    const bool reads_are_defined =
        std::ranges::all_of(event_.reads, [&](const Area& area) { return is_defined(area); });
    for (const tcgen05::Strip& strip : product.strips(member)) {
      std::array<Taint, tcgen05::kStripLanes> of_rows;
      std::copy_n(&rows[strip.first_row], of_rows.size(), of_rows.begin());
      std::vector of_columns(&columns[strip.first_column], &columns[strip.first_column] + product.columns_of_strip());
      if (!reads_are_defined) note_cells(product, strip, of_rows, of_columns);
      for (unsigned column = 0; column < of_columns.size(); ++column) {
        if (product.zero_columns[strip.first_column + column]) of_columns[column] = {};
      }
      spoil_sums(product, strip, of_rows, of_columns);
    }
    if (product.qualifiers.shifts_a) shift(tcgen05::shifted_area(product.a_cell.column));
  }

 private:
  bool is_defined(const Area& area) const {
    for (unsigned column = 0; column < area.columns; ++column) {
      if (!memory_.is_defined(offset_of_cell(area.first.plus(0, column)), std::uint64_t{area.lanes} * kCellBytes))
        return false;
    }
    return true;
  }

  void define(const Area& area) {
    for (unsigned column = 0; column < area.columns; ++column)
      memory_.define(offset_of_cell(area.first.plus(0, column)), std::uint64_t{area.lanes} * kCellBytes);
  }

  // Of some bytes of a cell, with those that were unset now coming from here.
  Taint taint_in(Cell cell, unsigned first_byte = 0, unsigned bytes = kCellBytes) {
    Taint worst;
    for (unsigned byte = first_byte; byte < first_byte + bytes; ++byte) {
      const Taint taint = memory_.at(offset_of_cell(cell) + byte);
      if (taint == Taint::unset() && !from_here_) from_here_ = origins_.of_tensor_memory(warp_, event_, cell);
      worst = worst.with(taint == Taint::unset() ? *from_here_ : taint);
    }
    return worst;
  }

  // Of a load or a store: calls visit(register, thread, shift in the register, cell, byte of the cell).
  template <class Visit>
  void for_each_byte(Visit visit) const {
    const tcgen05::Transfer transfer(event_.issued, warp_.index());
    const unsigned bytes_of_cell = transfer.packs() ? kCellBytes / 2 : kCellBytes;
    for (unsigned row = 0; row < transfer.rows().size(); ++row) {
      for (const unsigned thread : Lanes(warp_.running().lanes)) {
        const Cell cell = transfer.cell_of(thread, row);
        for (unsigned byte = 0; byte < kCellBytes; ++byte)
          visit(transfer.rows()[row], thread, 8 * byte, cell.plus(0, byte / bytes_of_cell), byte % bytes_of_cell);
      }
    }
  }

  // Calls visit(chunk, byte, taint) for the undefined bytes that a tile has once elements of `width` bits have one
  // each.
  template <class Visit>
  void for_each_undefined(exec::Block& block, const isa::matrix::Tile& tile, unsigned width, Visit visit) {
    const ShadowMemory& shared = block.attachments.find<SharedShadow>()->memory;
    if (shared.all_defined()) return;
    std::vector<std::uint32_t> places(tile.chunks());
    tile.find_chunks(places.data());
    std::optional<Taint> from_here;
    for (unsigned chunk = 0; chunk < places.size(); ++chunk) {
      if (places[chunk] >= shared.size() || shared.is_defined(places[chunk], kChunkBytes * width / 8)) continue;
      for (unsigned byte = 0; byte < kChunkBytes; ++byte) {
        const std::uint64_t offset = places[chunk] + (byte * width / 8);
        const Taint taint = shared.at(offset);
        if (taint == Taint::unset() && !from_here) from_here = origin_in_shared(offset);
        if (taint) visit(chunk, byte, taint == Taint::unset() ? *from_here : taint);
      }
    }
  }

  Taint origin_in_shared(std::uint64_t offset) {
    PerLane<std::uint64_t> offsets{};
    offsets[event_.issued.lane] = offset;
    const exec::Access access{
        .instruction = &event_.instruction, .space = ptx::Space::kShared, .offsets = offsets.data()};
    return origins_.of_load(warp_, access, event_.issued.lane);
  }

  void note_tile(exec::Block& block, const tcgen05::Product& product, const tcgen05::Product::Factor& factor,
                 Taint* by_outer) {
    for_each_undefined(block, factor.tile, product.width_to_expand(factor),
                       [&](unsigned chunk, unsigned byte, Taint taint) {
                         Taint& outer = by_outer[factor.tile.outer_of(chunk, byte)];
                         outer = outer.with(taint);
                       });
  }

  // Adds what the strip's rows and columns take from tensor memory.
  void note_cells(const tcgen05::Product& product, const tcgen05::Strip& strip, std::span<Taint> rows,
                  std::span<Taint> columns) {
    const tcgen05::Qualifiers& qualifiers = product.qualifiers;
    const auto note_rows = [&](const Area& area, unsigned first_byte, unsigned bytes) {
      for (unsigned row = 0; row < rows.size(); ++row) {
        for (unsigned column = 0; column < area.columns; ++column)
          rows[row] = rows[row].with(taint_in(area.first.plus(row, column), first_byte, bytes));
      }
    };
    if (qualifiers.a_in_tensor_memory) note_rows(product.a_of(strip), 0, kCellBytes);
    if (qualifiers.sparse) note_rows(product.metadata_of(strip), 0, kCellBytes);
    if (qualifiers.scales == 0) return;
    note_rows(product.scales_of_a(strip), product.a.first_scale, qualifiers.scales);
    for (unsigned column = 0; column < columns.size(); ++column) {
      const Cell scales = product.scales_of_b(strip, column);
      columns[column] = columns[column].with(taint_in(scales, product.b.first_scale, qualifiers.scales));
    }
  }

  void spoil_sums(const tcgen05::Product& product, const tcgen05::Strip& strip, std::span<const Taint> rows,
                  std::span<const Taint> columns) {
    const Area area = product.sums_of(strip);
    const auto is_tainted = [](Taint taint) { return static_cast<bool>(taint); };
    if (std::ranges::none_of(rows, is_tainted) && std::ranges::none_of(columns, is_tainted)) {
      if (is_defined(area)) return;
      if (!product.accumulates && strip.enabled == lowest_lanes(area.lanes)) return define(area);
    }
    const unsigned sum_bytes = width_of(product.d) / 8;
    for (unsigned column = 0; column < area.columns; ++column) {
      for (const unsigned row : Lanes(strip.enabled)) {
        const Cell cell = area.first.plus(row, column);
        const Taint before = product.accumulates ? taint_in(cell, 0, sum_bytes) : Taint();
        memory_.set(offset_of_cell(cell), kCellBytes, before.with(rows[row]).with(columns[column]).computed());
      }
    }
  }

  exec::Warp& warp_;
  const exec::TensorEvent& event_;
  Origins& origins_;
  ShadowMemory& memory_;
  std::optional<Taint> from_here_;
};

}  // namespace

void follow_tensor_memory(exec::Warp& warp, const exec::TensorEvent& event, Origins& origins,
                          const std::function<ShadowRegisters&()>& registers) {
  TensorFlow flow(warp, event, origins);
  switch (event.op()) {
    case tcgen05::Op::kAllocate:
      return flow.allocate();
    case tcgen05::Op::kLoad:
      return flow.load(registers);
    case tcgen05::Op::kStore:
      return flow.store();
    case tcgen05::Op::kCopy:
      return flow.copy();
    case tcgen05::Op::kShift:
      return flow.shift(event.writes.front());
    case tcgen05::Op::kProduct:
      return flow.multiply(*event.product);
    default:
      return;
  }
}

}  // namespace margay::check

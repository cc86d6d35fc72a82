#include "isa/matrix/transfer.h"

#include <array>

#include "isa/families.h"
#include "isa/interned.h"
#include "isa/matrix/fragment.h"

namespace margay::isa {
namespace matrix {
namespace {

// Cuts a fragment into pieces: whole registers where their elements are neighbours in memory, and elements otherwise.
Transfer transfer_of(const Fragment& fragment, bool by_rows, bool is_store) {
  const unsigned width = width_of(fragment.element());
  const unsigned step = by_rows == fragment.runs_along_rows() ? fragment.elements_per_register() : 1;
  Transfer transfer{.is_store = is_store,
                    .piece_bytes = step * width / 8,
                    .registers = fragment.registers(),
                    .default_stride = by_rows ? fragment.columns() : fragment.rows(),
                    .element_bits = width};
  for (unsigned index = 0; index < fragment.elements(); index += step) {
    Transfer::Piece piece{.first_byte = index * width / 8};
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const Place place = fragment.place(lane, index);
      piece.row[lane] = by_rows ? place.row : place.column;
      piece.byte_in_row[lane] = (by_rows ? place.column : place.row) * width / 8;
    }
    transfer.pieces.push_back(piece);
  }
  return transfer;
}

std::optional<Form> form_of(Spelling& spelling, const Transfer& transfer, ptx::Type type, unsigned registers) {
  spelling.take("aligned");
  if (!spelling.take("sync")) return std::nullopt;
  Form form{.kind = Kind::kMatrixMemory,
            .roles = transfer.is_store ? std::vector{address(), source(type)} : std::vector{result(type), address()},
            .rows = 1 + registers + (transfer.has_stride ? 1 : 0),
            .modes = Interned<Transfer>::add(transfer),
            .flow = Flow::kCopy,
            .memory = {.space = spelling.take_space().value_or(ptx::Space::kGeneric),
                       .element_bytes = static_cast<U8>(transfer.piece_bytes)},
            .hardware = Hardware::kTensorCores};
  if (transfer.has_stride) form.roles.push_back(source(ptx::Type::kU32));
  return form;
}

std::optional<Form> decode_wmma(Spelling& spelling) {
  const bool is_store = spelling.take("store");
  if (!is_store && !spelling.take("load")) return std::nullopt;
  const std::optional<Use> use =
      spelling.take_one_of<Use>({{"a", Use::kA}, {"b", Use::kB}, {is_store ? "d" : "c", Use::kAccumulator}});
  const std::optional<bool> by_rows = take_layout(spelling);
  const std::optional<Shape> shape = take_shape(spelling);
  const std::optional<Element> element = take_element(spelling);
  if (!use || !by_rows || !shape || !element || (is_store && use != Use::kAccumulator)) return std::nullopt;
  const Fragment fragment(*use, *shape, *element);
  if (!fragment.is_valid() || fragment.registers() == 0 || fragment.registers() > 8) return std::nullopt;

  Transfer transfer = transfer_of(fragment, *by_rows, is_store);
  if (transfer.piece_bytes == 0) return std::nullopt;
  transfer.has_stride = spelling.operands().size() == 3;
  std::optional<Form> form = form_of(spelling, transfer, fragment.register_type(), wmma_registers(fragment, *use));
  if (form) form->capability = first_capability(*element);
  return form;
}

// Each register is an 8 by 8 matrix, held as an accumulator would be.
std::optional<Form> decode_rows(Spelling& spelling) {
  constexpr unsigned kSide = 8;
  const bool is_store = spelling.opcode() == "stmatrix";
  const std::optional<unsigned> count = spelling.take_one_of<unsigned>({{"x1", 1}, {"x2", 2}, {"x4", 4}});
  if (!count || !spelling.take("m8n8") || !spelling.take("b16")) return std::nullopt;

  const Fragment fragment(Use::kAccumulator, {kSide, kSide, kSide}, Element::kF16);
  Transfer transfer = transfer_of(fragment, !spelling.take("trans"), is_store);
  const std::size_t per_matrix = transfer.pieces.size();
  while (transfer.pieces.size() < *count * per_matrix) {
    Transfer::Piece piece = transfer.pieces[transfer.pieces.size() - per_matrix];
    piece.first_byte += sizeof(U32);
    for (U8& row : piece.row) row += kSide;
    transfer.pieces.push_back(piece);
  }
  transfer.registers = *count;
  transfer.addressed_rows = *count * kSide;
  std::optional<Form> form = form_of(spelling, transfer, ptx::Type::kB32, *count);
  if (form) form->capability = is_store ? 90 : 75;
  return form;
}

// Where memory has a byte of a lane's registers: in the row that a lane addresses, and at which of its 16 elements.
using ByteLayout = Place (*)(unsigned lane, unsigned byte);

Place in_m8n16(unsigned lane, unsigned byte) {
  return {(8 * (byte / 4)) + (lane / 4), (4 * (lane % 4)) + (byte % 4)};
}

Place in_m16n16_transposed(unsigned lane, unsigned byte) {
  return {(16 * (byte / 8)) + (4 * (lane % 4)) + (byte % 4), (8 * (byte / 4 % 2)) + (lane / 4)};
}

Place in_m16n8_transposed(unsigned lane, unsigned byte) {
  return {(8 * (byte / 4)) + (2 * (lane % 4)) + (byte % 2), (8 * (byte / 2 % 2)) + (lane / 4)};
}

// The byte of memory that holds this bit of each lane's element.
Transfer::Piece piece_with_bit(ByteLayout layout, unsigned byte, unsigned width, unsigned bit) {
  Transfer::Piece piece{.first_byte = byte};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const Place place = layout(lane, byte);
    const unsigned first_bit = place.column * width;
    piece.row[lane] = place.row;
    piece.byte_in_row[lane] = (first_bit + bit) / 8;
    piece.shift[lane] = static_cast<S8>(first_bit - (8 * piece.byte_in_row[lane]));
  }
  return piece;
}

// Blackwell's matrices of bytes. The manual gives their layouts only as pictures; these are CuTe's.
std::optional<Form> decode_byte_rows(Spelling& spelling) {
  const bool is_store = spelling.opcode() == "stmatrix";
  const std::optional<unsigned> count = spelling.take_one_of<unsigned>({{"x1", 1}, {"x2", 2}, {"x4", 4}});
  const bool unpacks = !is_store && spelling.take("b8x16");
  const std::optional<unsigned> width = unpacks ? spelling.take_one_of<unsigned>({{"b4x16_p64", 4}, {"b6x16_p32", 6}})
                                                : spelling.take_one_of<unsigned>({{"b8", 8}});
  ByteLayout layout = nullptr;
  if (spelling.take("trans")) {
    if (spelling.take(is_store ? "m16n8" : "m16n16")) layout = is_store ? in_m16n8_transposed : in_m16n16_transposed;
  } else if (unpacks && spelling.take("m8n16")) {
    layout = in_m8n16;
  }
  if (!count || !width || layout == nullptr) return std::nullopt;
  const unsigned registers = layout == in_m16n16_transposed ? 2 * *count : *count;
  if (registers > 4) return std::nullopt;

  Transfer transfer{.is_store = is_store,
                    .piece_bytes = 1,
                    .packed_bits = unpacks ? *width : 0,
                    .registers = registers,
                    .addressed_rows = 8 * registers};
  for (unsigned byte = 0; byte < registers * sizeof(U32); ++byte) {
    transfer.pieces.push_back(piece_with_bit(layout, byte, *width, 0));
    const Transfer::Piece rest = piece_with_bit(layout, byte, *width, *width - 1);
    if (rest != transfer.pieces.back()) transfer.pieces.push_back(rest);
  }
  std::optional<Form> form = form_of(spelling, transfer, ptx::Type::kB32, registers);
  if (form) form->capability = 100;
  return form;
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"ldmatrix", decode_rows},
    {"stmatrix", decode_rows},
    {"ldmatrix", decode_byte_rows},
    {"stmatrix", decode_byte_rows},
    {"wmma", decode_wmma},
});

}  // namespace

const Transfer& Transfer::from(Modes modes) {
  return Interned<Transfer>::at(modes);
}

}  // namespace matrix

std::span<const Opcode> matrix_memory_opcodes() {
  return matrix::kOpcodes;
}

}  // namespace margay::isa

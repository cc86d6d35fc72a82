// The spellings of mma and wmma.mma.
#include <array>

#include "isa/families.h"
#include "isa/interned.h"
#include "isa/matrix/narrow_product.h"
#include "isa/matrix/product.h"

namespace margay::isa {
namespace {

using matrix::Element;
using matrix::Product;
using matrix::Shape;
using matrix::Use;
using enum Element;

struct Types {
  Element d;
  Element a;
  Element b;
  Element c;
};

// wmma on halves names only the accumulators.
std::optional<Types> take_types(Spelling& spelling) {
  const std::array types = {matrix::take_element(spelling), matrix::take_element(spelling),
                            matrix::take_element(spelling), matrix::take_element(spelling)};
  if (types[3]) return Types{*types[0], *types[1], *types[2], *types[3]};
  if (types[1] && !types[2] && spelling.opcode() == "wmma") return Types{*types[0], kF16, kF16, *types[1]};
  return std::nullopt;
}

bool go_together(Types types) {
  if (width_of(types.a) != width_of(types.b) || is_integer(types.a) != is_integer(types.b)) return false;
  if (is_integer(types.a)) return types.a != kS32 && types.c == kS32 && types.d == kS32;
  if (types.a == kF64) return types.c == kF64 && types.d == kF64;
  const auto is_accumulator = [](Element element) { return element == kF16 || element == kF32; };
  return types.a != kF32 && is_accumulator(types.c) && is_accumulator(types.d);
}

Form on_tensor_cores(std::vector<Role> roles, unsigned rows, unsigned capability) {
  return {.kind = Kind::kCollective,
          .roles = std::move(roles),
          .rows = rows,
          .whole_warp = true,
          .hardware = Hardware::kTensorCores,
          .capability = capability};
}

Form quad_pair_form(Types types, bool a_by_rows, bool b_by_rows) {
  const matrix::QuadPairModes modes{a_by_rows, b_by_rows, types.c == kF16, types.d == kF16};
  const auto type = [](bool is_half) { return is_half ? ptx::Type::kB32 : ptx::Type::kF32; };
  Form form = on_tensor_cores(
      {result(type(modes.d_is_half)), source(ptx::Type::kB32), source(ptx::Type::kB32), source(type(modes.c_is_half))},
      (modes.d_is_half ? 4 : 8) + 4 + (modes.c_is_half ? 4 : 8), first_capability(kF16));
  form.function = matrix::quad_pair_products;
  form.modes = std::bit_cast<Modes>(modes);
  return form;
}

unsigned capability_of(const Product& product, bool is_wmma) {
  const Element element = product.a.element();
  const Shape shape = product.shape;
  if (element == kF64 && shape.m == 16) return 90;
  const bool on_turing = !product.sparse && (shape.m == 8 || (shape.k == 8 && element == kF16));
  const unsigned for_shape = on_turing ? 75 : 80;
  const unsigned for_and = element == kB1 && !product.xor_bits ? 80 : 0;
  return std::max({first_capability(element), is_wmma ? 0 : for_shape, for_and});
}

bool take_arithmetic(Spelling& spelling, Product& product) {
  const Element element = product.a.element();
  if (element == kF64) product.rounding = take_rounding(spelling).value_or(Rounding::kNearest);
  if (is_integer(element)) product.satfinite = spelling.take("satfinite");
  if (element != kB1) return true;
  product.xor_bits = spelling.take("xor");
  return (product.xor_bits || spelling.take("and")) && spelling.take("popc");
}

std::optional<Form> decode_product(Spelling& spelling) {
  const bool is_wmma = spelling.opcode() == "wmma";
  const bool sparse = !is_wmma && (spelling.take("sp") || spelling.take("sp::ordered_metadata"));
  spelling.take("aligned");
  const std::optional<Shape> shape = matrix::take_shape(spelling);
  const std::optional<bool> a_by_rows = matrix::take_layout(spelling);
  const std::optional<bool> b_by_rows = matrix::take_layout(spelling);
  const std::optional<Types> types = take_types(spelling);
  if (is_wmma && !spelling.take("mma")) return std::nullopt;
  if (!spelling.take("sync") || !shape || !b_by_rows || !types || !go_together(*types)) return std::nullopt;
  if (!is_wmma && !sparse && shape == Shape{8, 8, 4} && types->a == kF16) {
    return quad_pair_form(*types, *a_by_rows, *b_by_rows);
  }
  // A wmma fragment is the same whichever layout it was loaded from.
  if (!is_wmma && (!*a_by_rows || *b_by_rows)) return std::nullopt;

  Product product{.shape = *shape,
                  .a = {Use::kA, {shape->m, shape->n, sparse ? shape->k / 2 : shape->k}, types->a},
                  .b = {Use::kB, *shape, types->b},
                  .c = {Use::kAccumulator, *shape, types->c},
                  .d = {Use::kAccumulator, *shape, types->d},
                  .sparse = sparse};
  if (!product.a.is_valid() || !take_arithmetic(spelling, product)) return std::nullopt;
  // No fragment of A has more than four registers for every 16 rows, but in double precision.
  if (product.a.columns() * width_of(types->a) > (types->a == kF64 ? 1024 : 256)) return std::nullopt;
  if ((types->a == kF64 && shape->n != 8) || (sparse && (shape->n != 8 || shape->m != 16))) return std::nullopt;
  if (sparse && (types->a == kF64 || types->a == kB1 || product.a.registers() < 2)) return std::nullopt;

  if (width_of(types->a) == 8 || (is_wmma && types->a == kTf32)) product.batches = 2;
  product.first_a = product.d.registers();
  product.first_b = product.first_a + (is_wmma ? wmma_registers(product.a, Use::kA) : product.a.registers());
  product.first_c = product.first_b + (is_wmma ? wmma_registers(product.b, Use::kB) : product.b.registers());

  Form form = on_tensor_cores({result(product.d.register_type()), source(product.a.register_type()),
                               source(product.b.register_type()), source(product.c.register_type())},
                              product.first_c + product.c.registers(), capability_of(product, is_wmma));
  if (sparse) {
    form.roles.insert(form.roles.end(), 2, source(ptx::Type::kB32));
    form.rows += 2;
  }
  form.function = product_function(product);
  form.modes = Interned<Product>::add(product);
  return form;
}

void transpose(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  const U32* source_row = operands[1].row<U32>(registers);
  PerLane<U32> transposed;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const unsigned row = lane / 4;
    const auto element = [&](unsigned column) { return source_row[(4 * column) + (row / 2)] >> (16 * (row % 2)); };
    transposed[lane] = halves(element(2 * (lane % 4)), element((2 * (lane % 4)) + 1));
  }
  for (const unsigned lane : Lanes(active)) operands[0].set(registers, lane, transposed[lane]);
}

std::optional<Form> decode_movmatrix(Spelling& spelling) {
  for (const std::string_view modifier : {"sync", "aligned", "m8n8", "trans", "b16"}) {
    if (!spelling.take(modifier)) return std::nullopt;
  }
  Form form = on_tensor_cores({result(ptx::Type::kB32), source(ptx::Type::kB32)}, 2, 75);
  form.function = transpose;
  return form;
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"mma", decode_product},
    {"mma", matrix::decode_narrow_product},
    {"wmma", decode_product},
    {"movmatrix", decode_movmatrix},
});

}  // namespace

std::span<const Opcode> mma_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

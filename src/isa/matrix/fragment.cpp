#include "isa/matrix/fragment.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace margay::isa::matrix {
namespace {

struct ElementRow {
  std::string_view name;
  unsigned width;
  unsigned capability;
};

// In the order of Element.
constexpr auto kElements = std::to_array<ElementRow>({
    {"f16", 16, 70},
    {"bf16", 16, 80},
    {"tf32", 32, 80},
    {"e4m3", 8, 89},
    {"e5m2", 8, 89},
    {"f32", 32, 70},
    {"f64", 64, 80},
    {"s32", 32, 72},
    {"s8", 8, 72},
    {"u8", 8, 72},
    {"s4", 4, 75},
    {"u4", 4, 75},
    {"b1", 1, 75},
});

}  // namespace

std::optional<Element> take_element(Spelling& spelling) {
  for (const std::string_view modifier : spelling.left()) {
    const auto* row = std::ranges::find(kElements, modifier, &ElementRow::name);
    if (row != kElements.end() && spelling.take(modifier)) return static_cast<Element>(row - kElements.begin());
  }
  return std::nullopt;
}

unsigned width_of(Element element) {
  return kElements[static_cast<unsigned>(element)].width;
}

unsigned first_capability(Element element) {
  return kElements[static_cast<unsigned>(element)].capability;
}

std::optional<Shape> take_shape(Spelling& spelling) {
  return spelling.take_one_of<Shape>({
      {"m8n8k4", {8, 8, 4}},
      {"m8n8k16", {8, 8, 16}},
      {"m8n8k32", {8, 8, 32}},
      {"m8n8k128", {8, 8, 128}},
      {"m16n8k4", {16, 8, 4}},
      {"m16n8k8", {16, 8, 8}},
      {"m16n8k16", {16, 8, 16}},
      {"m16n8k32", {16, 8, 32}},
      {"m16n8k64", {16, 8, 64}},
      {"m16n8k128", {16, 8, 128}},
      {"m16n8k256", {16, 8, 256}},
      {"m16n16k8", {16, 16, 8}},
      {"m16n16k16", {16, 16, 16}},
      {"m32n8k16", {32, 8, 16}},
      {"m8n32k16", {8, 32, 16}},
  });
}

std::optional<bool> take_layout(Spelling& spelling) {
  return spelling.take_one_of<bool>({{"row", true}, {"col", false}});
}

// The hardware's products have 16 rows and 8 columns, so m8n32 is done as its transpose.
Fragment::Fragment(Use use, Shape shape, Element element) : element_(element) {
  const bool is_accumulator = use == Use::kAccumulator;
  transposed_ = is_accumulator ? shape.n == 32 : use == Use::kB;
  outer_ = transposed_ ? shape.n : shape.m;
  inner_ = is_accumulator ? shape.m * shape.n / outer_ : shape.k;
  run_ = is_accumulator ? 2 : elements_per_register();
  pairs_tiles_ = outer_ == 32 || (outer_ == 16 && use != Use::kB);
}

ptx::Type Fragment::register_type() const {
  if (element_ == Element::kF64) return ptx::Type::kF64;
  return element_ == Element::kF32 ? ptx::Type::kF32 : ptx::Type::kB32;
}

unsigned Fragment::elements_per_register() const {
  return std::max(32 / width_of(element_), 1U);
}

unsigned wmma_registers(const Fragment& fragment, Use use) {
  return use != Use::kAccumulator && fragment.element() == Element::kF16 ? 8 : fragment.registers();
}

}  // namespace margay::isa::matrix

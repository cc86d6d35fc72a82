#include "isa/matrix/fragment.h"

#include <algorithm>

namespace margay::isa::matrix {

std::optional<Element> take_element(Spelling& spelling) {
  for (const std::string_view modifier : spelling.left()) {
    const auto* row = std::ranges::find(kElements, modifier, &ElementRow::name);
    if (row != kElements.end() && spelling.take(modifier)) return static_cast<Element>(row - kElements.begin());
  }
  return std::nullopt;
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

ptx::Type Fragment::register_type() const {
  if (element_ == Element::kF64) return ptx::Type::kF64;
  return element_ == Element::kF32 ? ptx::Type::kF32 : ptx::Type::kB32;
}

unsigned wmma_registers(const Fragment& fragment, Use use) {
  return use != Use::kAccumulator && fragment.element() == Element::kF16 ? 8 : fragment.registers();
}

}  // namespace margay::isa::matrix

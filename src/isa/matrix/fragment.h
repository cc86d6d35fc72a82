// How the lanes of a warp share a matrix. PTX fixes this for mma, and leaves it open for wmma, where margay follows the
// H100: programs do rely on it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "isa/decode.h"
#include "isa/scalars.h"

namespace margay::isa::matrix {

enum class Element : U8 { kF16, kBf16, kTf32, kE4m3, kE5m2, kF32, kF64, kS32, kS8, kU8, kS4, kU4, kB1 };

struct ElementRow {
  std::string_view name;
  unsigned width;
  unsigned capability;
};

// In the order of Element.
inline constexpr auto kElements = std::to_array<ElementRow>({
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

std::optional<Element> take_element(Spelling& spelling);

constexpr unsigned width_of(Element element) {
  return kElements[static_cast<unsigned>(element)].width;
}

constexpr bool is_integer(Element element) {
  return element >= Element::kS32;
}

struct Shape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;

  bool operator==(const Shape&) const = default;
};

// Takes a modifier such as "m16n8k16". It gives only shapes that the largest product has room for.
std::optional<Shape> take_shape(Spelling& spelling);

// Whether the next layout is .row.
std::optional<bool> take_layout(Spelling& spelling);

struct Place {
  unsigned row = 0;
  unsigned column = 0;
};

enum class Use : U8 { kA, kB, kAccumulator };

// The outer index is the row of A or the column of B, and the inner one is the other. A matrix is cut into tiles of
// eight outer indices, each of which four lanes share, with a run of elements each.
class Fragment {
 public:
  Fragment() = default;
  // The hardware's products have 16 rows and 8 columns, so m8n32 is done as its transpose.
  constexpr Fragment(Use use, Shape shape, Element element) : element_(element) {
    const bool is_accumulator = use == Use::kAccumulator;
    transposed_ = is_accumulator ? shape.n == 32 : use == Use::kB;
    outer_ = transposed_ ? shape.n : shape.m;
    inner_ = is_accumulator ? shape.m * shape.n / outer_ : shape.k;
    run_ = is_accumulator ? 2 : elements_per_register();
    pairs_tiles_ = outer_ == 32 || (outer_ == 16 && use != Use::kB);
  }

  Element element() const { return element_; }
  ptx::Type register_type() const;
  unsigned rows() const { return transposed_ ? inner_ : outer_; }
  unsigned columns() const { return transposed_ ? outer_ : inner_; }
  unsigned outer_size() const { return outer_; }
  unsigned inner_size() const { return inner_; }
  unsigned run() const { return run_; }
  // For each lane.
  unsigned elements() const { return outer_ * inner_ / kWarpSize; }
  constexpr unsigned elements_per_register() const { return std::max(32 / width_of(element_), 1U); }
  unsigned registers() const { return elements() / elements_per_register(); }
  // Whether the matrix is made of whole tiles.
  bool is_valid() const { return outer_ >= 8 && inner_ >= 4 * run_; }
  // Whether the elements of a register are neighbours in a row, rather than in a column.
  bool runs_along_rows() const { return !transposed_; }

  // It is the sum of place(lane, 0) and place(0, index).
  Place place(unsigned lane, unsigned index) const {
    const auto [outer, inner] = indices(lane, index);
    return transposed_ ? Place{inner, outer} : Place{outer, inner};
  }
  // The same as the outer and the inner index.
  [[gnu::always_inline]] std::pair<unsigned, unsigned> indices(unsigned lane, unsigned index) const {
    // Every size is a power of two, and this runs for each product.
    const auto take = [&index](unsigned size) {
      return std::exchange(index, index >> std::countr_zero(size)) & (size - 1);
    };
    const unsigned in_run = take(run_);
    const unsigned stacked = pairs_tiles_ ? 2 : 1;
    const unsigned tile_in_stack = take(stacked);
    const unsigned stack = take(inner_ >> std::countr_zero(4 * run_));
    return {(lane / 4) + (8 * (tile_in_stack + (stacked * index))), in_run + (run_ * ((lane % 4) + (4 * stack)))};
  }

  bool operator==(const Fragment&) const = default;

 private:
  Element element_ = Element::kF32;
  unsigned outer_ = 0;
  unsigned inner_ = 0;
  unsigned run_ = 0;
  bool transposed_ = false;
  bool pairs_tiles_ = false;  // registers alternate between two tiles, one above the other
};

// wmma passes f16 operands in eight registers, repeating them as needed.
unsigned wmma_registers(const Fragment& fragment, Use use);

// The first capability whose tensor cores take this type.
unsigned first_capability(Element element);

}  // namespace margay::isa::matrix

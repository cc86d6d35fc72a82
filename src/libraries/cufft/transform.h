// The arithmetic of a plan, which Eigen's FFT does in double precision whatever the plan's types.
#pragma once

#include <functional>
#include <vector>

#include "libraries/types.h"

namespace margay::libraries::cufft {

// A signal is stored as lines along its last axis. One side of a real transform holds only half of each line.
struct Shape {
  std::vector<Size> lengths;  // the last axis last
  Size batch = 1;
  Type input = Type::kComplexFloat;
  Type output = Type::kComplexFloat;

  bool real() const { return input != output; }
  Size points() const;
  // How many elements a line has in an array of this type.
  Size line_length(Type type) const { return real() && is_complex(type) ? (lengths.back() / 2) + 1 : lengths.back(); }
};

struct Lines {
  // Lines are counted through all the batches.
  std::function<void*(Size line)> start;
  Size stride;
};

// `overlapping` if the output of one batch may lie on the input of another.
void transform(const Shape& shape, bool inverse, const Lines& input, const Lines& output, bool overlapping);

}  // namespace margay::libraries::cufft

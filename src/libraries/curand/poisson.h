// The Poisson distribution as cuRAND samples it: by Walker's alias method, and from a
// mean of 2,000 by rounding a normal distribution. The table is the one that a GPU's library makes, as recorded.
#pragma once

#include <cstdint>
#include <vector>

namespace margay::libraries::curand {

struct Poisson {
  explicit Poisson(double mean);

  bool has_table() const { return !thresholds.empty(); }
  std::uint32_t from_bits(std::uint32_t bits) const;
  std::uint32_t from_normal(float normal) const;

  double lambda;
  // For each value from `least` on whose probability a double can hold: a uniform number in that value's share of the
  // unit interval gives the value itself if it is below the threshold, and otherwise the alias.
  std::uint32_t least = 0;
  std::vector<double> thresholds;
  std::vector<std::uint32_t> aliases;
};

}  // namespace margay::libraries::curand

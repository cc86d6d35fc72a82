#include "libraries/curand/poisson.h"

#include <algorithm>
#include <cmath>

namespace margay::libraries::curand {
namespace {

constexpr double kLeastNormalLambda = 2000;

double probability(double lambda, std::uint32_t value) {
  int sign = 0;
  return std::exp((value * std::log(lambda)) - lambda - lgamma_r(value + 1.0, &sign));
}

}  // namespace

Poisson::Poisson(double mean) : lambda(mean) {
  if (lambda >= kLeastNormalLambda) return;
  least = static_cast<std::uint32_t>(lambda);
  while (least > 0 && probability(lambda, least - 1) > 0) --least;
  std::vector<double> left;
  while (const double next = probability(lambda, least + left.size())) left.push_back(next);

  const double share = 1.0 / static_cast<double>(left.size());
  for (std::uint32_t i = 0; i < left.size(); ++i) {
    thresholds.push_back((i + 1) * share);
    aliases.push_back(i);
  }
  // Each pass fills up the rare values from the lowest, out of the common values from the highest.
  std::size_t donors = left.size();
  for (bool filled = true; filled;) {
    filled = false;
    for (std::uint32_t i = 0; i < left.size(); ++i) {
      if (left[i] >= share) continue;
      while (donors > 0 && left[donors - 1] <= share) --donors;
      if (donors == 0) return;
      thresholds[i] = (i * share) + left[i];
      aliases[i] = donors - 1;
      left[donors - 1] -= share - left[i];
      left[i] = share;
      filled = true;
    }
  }
}

std::uint32_t Poisson::from_normal(float normal) const {
  const double shifted = (std::sqrt(lambda) * normal) + lambda + 0.5;
  return static_cast<std::uint32_t>(shifted);
}

std::uint32_t Poisson::from_bits(std::uint32_t bits) const {
  const double uniform = (bits + 1.0) * 0x1p-32;
  const auto count = static_cast<std::uint32_t>(thresholds.size());
  const std::uint32_t cell = std::min(static_cast<std::uint32_t>(uniform * count), count - 1);
  return least + (uniform < thresholds[cell] ? cell : aliases[cell]);
}

}  // namespace margay::libraries::curand

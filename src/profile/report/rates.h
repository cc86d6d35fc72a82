// A kernel's speed beside the card's peaks, and its place on the roofline.
#pragma once

#include "profile/model/kernel_times.h"

namespace margay::profile {

inline constexpr Table<Precision, std::string_view> kPrecisionNames = {{"single", "double", "tensor"}};

// In thousands of millions a second: of bytes, or of floating-point operations.
struct Rate {
  double achieved = 0;
  double peak = 0;

  double share() const { return peak == 0 ? 0 : achieved / peak; }
};

struct Rates {
  Rates(const KernelProfile& kernel, const KernelTime& time, const card::Card& card);

  double flops = 0;
  Precision precision = Precision::kSingle;  // whose operations would take the longest
  Rate arithmetic;
  Rate dram;
  Rate l2;
  // The roofline is that of DRAM or L2, whichever is nearer its peak.
  Bound level = Bound::kDram;
  double flops_per_byte = 0;
  double roof = 0;  // the most arithmetic that this intensity allows
};

// Of tensor cores, on halves.
double peak_gflops(Precision precision, const card::Card& card);

}  // namespace margay::profile

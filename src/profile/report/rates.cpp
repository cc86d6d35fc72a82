#include "profile/report/rates.h"

#include "profile/peaks.h"

namespace margay::profile {
namespace {

constexpr double kPerMicrosecondInGiga = 1e-3;

Flops flops_of(const KernelProfile& kernel) {
  if (!kernel.library) return kernel.flops;
  Flops flops;
  const Bound unit = kernel.library->unit;
  const Precision usual = unit == Bound::kFp64 ? Precision::kDouble : Precision::kSingle;
  flops[unit == Bound::kTensor ? Precision::kTensor : usual] = kernel.library->flops;
  return flops;
}

}  // namespace

double peak_gflops(Precision precision, const card::Card& card) {
  using sched::Arithmetic;
  constexpr Table<Precision, Arithmetic> kArithmetic = {{Arithmetic::kSingle, Arithmetic::kDouble, Arithmetic::kHalf}};
  return kPerMicrosecondInGiga * peak_flops_per_us(kArithmetic[precision], card);
}

Rates::Rates(const KernelProfile& kernel, const KernelTime& time, const card::Card& card) {
  const auto rate = [&](double amount) {
    return time.active_us() == 0 ? 0 : kPerMicrosecondInGiga * amount / time.active_us();
  };
  const Flops counts = flops_of(kernel);
  for (const Precision each : Flops::keys()) {
    flops += counts[each];
    if (counts[each] / peak_gflops(each, card) > counts[precision] / peak_gflops(precision, card)) precision = each;
  }
  arithmetic = {rate(flops), peak_gflops(precision, card)};
  dram = {rate(time.costs.dram_bytes), kPerMicrosecondInGiga * peak_dram_bytes_per_us(card)};
  l2 = {rate(time.costs.l2_bytes), kPerMicrosecondInGiga * peak_l2_bytes_per_us(card)};
  level = l2.share() > dram.share() ? Bound::kL2 : Bound::kDram;
  const double bytes = level == Bound::kL2 ? time.costs.l2_bytes : time.costs.dram_bytes;
  flops_per_byte = flops / std::max(bytes, 1.0);
  roof = std::min(arithmetic.peak, flops_per_byte * (level == Bound::kL2 ? l2 : dram).peak);
}

}  // namespace margay::profile

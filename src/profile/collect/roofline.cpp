#include "profile/collect/roofline.h"

#include <algorithm>

#include "profile/collect/load.h"

namespace margay::profile {
namespace {

using sched::Arithmetic;

// Multiply-adds in a cycle of one multiprocessor, from NVIDIA's descriptions of each architecture.
double single_rate(unsigned capability) {
  if (capability < 50) return 192;
  return capability == 60 || (capability >= 70 && capability <= 80) ? 64 : 128;
}

double half_rate(const card::Card& card) {
  if (!card.tensor_cores) return single_rate(card.capability);
  if (card.capability == 80) return 1024;
  if (card.capability == 90) return 2048;
  return card.capability / 10 == 10 ? 4096 : 512;
}

double double_rate(const card::Card& card) {
  constexpr int kSingleToDoubleRatio = 87;  // a cudaDeviceAttr
  const auto ratio = card.attributes.find(kSingleToDoubleRatio);
  const bool on_tensor_cores = card.capability == 80 || card.capability == 90;
  if (on_tensor_cores || ratio == card.attributes.end()) return single_rate(card.capability);
  return single_rate(card.capability) / std::max(ratio->second, 1);
}

double peak_rate(Arithmetic arithmetic, const card::Card& card) {
  switch (arithmetic) {
    case Arithmetic::kDouble:
      return double_rate(card);
    case Arithmetic::kTf32:
      return half_rate(card) / 2;
    case Arithmetic::kHalf:
      return half_rate(card);
    case Arithmetic::kByte:
      return half_rate(card) * 2;
    default:
      return single_rate(card.capability);
  }
}

}  // namespace

LibraryCalls estimate_roofline(const sched::Action& action, const card::Card& card) {
  LibraryCalls call = {.count = 1, .flops = action.floating_point_operations};
  for (const sched::Effect& effect : action.effects) {
    if (effect.fits()) call.bytes += effect.extent.bytes() * (effect.use == sched::Use::kUpdate ? 2 : 1);
  }
  const double flops_per_us = 2 * peak_rate(action.arithmetic, card) * card.multiprocessors * card.clock_khz / 1e3;
  const double arithmetic_us = call.flops / flops_per_us;
  const double memory_us = static_cast<double>(call.bytes) / dram_bytes_per_us(card);
  call.estimated_us = std::max(arithmetic_us, memory_us);
  call.memory_bound_us = memory_us >= arithmetic_us ? memory_us : 0;
  call.unit = action.arithmetic == Arithmetic::kSingle   ? "issue"
              : action.arithmetic == Arithmetic::kDouble ? "fp64"
                                                         : "tensor";
  return call;
}

}  // namespace margay::profile

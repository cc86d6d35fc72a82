#include "profile/peaks.h"

#include <algorithm>

#include "card/attributes.h"
#include "card/timing.h"

namespace margay::profile {
namespace {

using sched::Arithmetic;

// These rates are from NVIDIA's descriptions of each architecture.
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
  const auto ratio = card.attributes.find(card::attribute::kSingleToDoublePrecisionPerfRatio);
  const bool on_tensor_cores = card.capability == 80 || card.capability == 90;
  if (on_tensor_cores || ratio == card.attributes.end()) return single_rate(card.capability);
  return single_rate(card.capability) / std::max(ratio->second, 1);
}

}  // namespace

double multiply_adds_per_cycle(Arithmetic arithmetic, const card::Card& card) {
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

double peak_flops_per_us(Arithmetic arithmetic, const card::Card& card) {
  return 2 * multiply_adds_per_cycle(arithmetic, card) * card.multiprocessors * card.clock_khz / 1e3;
}

double peak_l2_bytes_per_us(const card::Card& card) {
  return card.timing->l2_transactions_per_cycle * kTransactionBytes * card.multiprocessors * card.clock_khz / 1e3;
}

// The bus moves data on both edges of its clock.
double peak_dram_bytes_per_us(const card::Card& card) {
  return 2 * (card.memory_clock_khz / 1e3) * card.memory_bus_bits / 8;
}

double dram_bytes_per_us(const card::Card& card) {
  return card.timing->dram_efficiency * peak_dram_bytes_per_us(card);
}

}  // namespace margay::profile

#include "profile/collect/caches.h"

#include <algorithm>

#include "profile/peaks.h"

namespace margay::profile {
namespace {

// Measured on an H100, whose L2 is two halves that hold copies of each other's lines: data of up to this share of its
// size stays from launch to launch, and from the second share on none does.
constexpr double kAlwaysKept = 0.6;
constexpr double kNeverKept = 0.85;

}  // namespace

void L2Cache::set_size(std::uint64_t bytes) {
  const Lock lock(mutex_);
  if (!sets_.empty()) return;
  bytes_ = static_cast<double>(std::max<std::uint64_t>(bytes, 1));
  sets_.resize(1 + static_cast<std::size_t>(kAlwaysKept * bytes_ / kTransactionBytes / kSampling / kWays));
}

void L2Cache::pass(std::span<const L2Transaction> sampled, DramTraffic& traffic) {
  if (sampled.empty()) return;
  const Lock lock(mutex_);
  for (const L2Transaction& transaction : sampled) {
    auto& ways = sets_[((transaction.segment * kSpread) >> 24) % sets_.size()];
    auto* way = std::ranges::find_if(ways, [&](const Way& each) { return each.segment == transaction.segment; });
    double moved = 0;
    if (way == ways.end()) {
      *--way = {transaction.segment};
      ++fills_;
      moved += transaction.reads ? kSampling : 0;
    }
    if (transaction.writes && !way->is_dirty) {
      way->is_dirty = true;
      moved += kSampling;
    }
    std::rotate(ways.begin(), way, way + 1);
    traffic.transactions += moved;
    traffic.at_random += transaction.is_random ? moved : 0;
  }
}

double L2Cache::cold_share() const {
  const Lock lock(mutex_);
  return miss_share(static_cast<double>(fills_) * kSampling * kTransactionBytes);
}

void L2Cache::forget(std::uint64_t bytes) {
  const Lock lock(mutex_);
  fills_ -= std::min(fills_, bytes / kTransactionBytes / kSampling);
}

double L2Cache::miss_share(double bytes) const {
  return std::clamp((bytes / bytes_ - kAlwaysKept) / (kNeverKept - kAlwaysKept), 0.0, 1.0);
}

}  // namespace margay::profile

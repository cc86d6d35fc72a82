#include "exec/subscriptions.h"

#include "base/invariant.h"
#include "exec/block.h"

namespace margay::exec {

void Subscriptions::follow(const Launch& launch, std::span<Observer* const> observers) {
  if (observers.data() == observers_.data() && launch.origin->id == grid_) return;
  invariant(observers.size() <= kWarpSize, "a mask has a bit for each observer");
  grid_ = launch.origin->id;
  observers_ = observers;
  wanted_.fill(lowest_lanes(observers.size()));
}

void Subscriptions::cancel(const Observer& observer, FrequentEvent event) {
  std::uint32_t& wanted = wanted_[static_cast<unsigned>(event)];
  for (const unsigned index : Lanes(wanted)) {
    if (observers_[index] != &observer) continue;
    wanted &= ~lane_bit(index);
    return;
  }
}

void Observer::unsubscribe(Block& block, FrequentEvent event) const {
  block.subscriptions.cancel(*this, event);
}

void Observer::unsubscribe(Warp& warp, FrequentEvent event) const {
  unsubscribe(warp.block(), event);
}

}  // namespace margay::exec

// Which observers still want each of the frequent events. A call that does nothing costs as much as a check.
#pragma once

#include <array>
#include <span>

#include "exec/launch.h"
#include "exec/observer.h"

namespace margay::exec {

class Subscriptions {
 public:
  // A snapshot, so an observer may unsubscribe while it is visited. It is its own iterator.
  struct Subscribers {
    Subscribers begin() const { return *this; }
    static std::default_sentinel_t end() { return {}; }
    bool operator==(std::default_sentinel_t /*end*/) const { return left == 0; }
    void operator++() { left &= left - 1; }
    Observer* operator*() const { return all[std::countr_zero(left)]; }

    Observer* const* all;
    std::uint32_t left;
  };

  // Subscribes all to everything, unless the launch is the same as before.
  void follow(const Launch& launch, std::span<Observer* const> observers);
  void cancel(const Observer& observer, FrequentEvent event);

  Subscribers to(FrequentEvent event) const { return {observers_.data(), wanted_[static_cast<unsigned>(event)]}; }

 private:
  GridId grid_{};
  std::span<Observer* const> observers_;
  // A bit for each observer.
  std::array<std::uint32_t, static_cast<unsigned>(FrequentEvent::kExit) + 1> wanted_{};
};

}  // namespace margay::exec

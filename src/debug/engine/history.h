// Going back in time. The program itself never does: it waits in the present while a copy replays the past.
//
// What the device does between two acts of the host depends on the seed alone. Each such era begins with a
// checkpoint. To go back, one copy scans an era for the last place to stop, and a second runs to that place and
// answers questions there. Going forwards, copies run until they reach the present, and the program takes over.
#pragma once

#include <deque>

#include "debug/engine/checkpoint.h"

namespace margay::debug {

// A moment, and a digest of the instructions that led to it, by which a replay that strays is noticed.
struct Moment {
  Tick tick = 0;
  std::uint64_t trail = 0;
};

class History {
 public:
  // Begins an era at `now`. `previous` is the last moment of the one before: the same, if the host has not acted.
  // Returns only in the program, with nothing, and in copies.
  std::optional<ReplayTask> begin_era(sched::Scheduler& scheduler, const Device& device, Moment previous, Moment now);

  bool in_past() const { return visited_.has_value(); }
  // Puts a question to the copy that stands in the past. These three throw Error, and are then in the present.
  Reply ask(const Request& request);
  // From the past, or from just before the tick `before` of the present.
  Reply go_back(Request request, Moment present, Tick before);
  // From the past. Without a stop, it has reached the present, and the step is as it stands there.
  Reply go_forward(Request request, Moment present);
  void return_to_present();

 private:
  struct Era {
    Channel channel;
    Tick first = 0;
    Moment last;
    bool continues = false;  // the host did not act between it and the one before
  };

  void forget_some(const memory::AddressSpace& space);
  Reply send(std::size_t era, const Request& request);
  Reply seek(std::size_t era, Stop stop);

  std::deque<Era> eras_;
  std::optional<std::size_t> visited_;  // the era of the copy that is alive
  Tick visited_tick_ = 0;
};

}  // namespace margay::debug

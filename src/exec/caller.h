// Who is making the API call at hand: a device thread, or else the host thread that asks.
#pragma once

#include "exec/warp.h"

namespace margay::exec {

struct Caller {
  Warp* warp = nullptr;
  const program::Instruction* instruction = nullptr;
  unsigned lane = 0;

  static const Caller& current();

  bool on_device() const { return warp != nullptr; }
  program::CodePlace place() const { return warp->place_of(*instruction); }
};

// Makes a device thread the current caller for as long as it lives.
class CallerScope {
 public:
  CallerScope(Warp& warp, const program::Instruction& instruction);
  ~CallerScope();
  CallerScope(const CallerScope&) = delete;
  CallerScope& operator=(const CallerScope&) = delete;

  void set_lane(unsigned lane) const { current_.lane = lane; }

 private:
  Caller& current_;
  Caller previous_;
};

}  // namespace margay::exec

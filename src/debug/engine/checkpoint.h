// A checkpoint is a fork of the worker, which sleeps. For each task it forks again, and that copy replays the
// schedule. A copy has no host threads and no files, and shares no memory that it could change, so nothing that it
// does is seen outside it.
#pragma once

#include <variant>

#include "debug/channel.h"
#include "debug/engine/device.h"
#include "sched/scheduler.h"

namespace margay::debug {

// What a copy wakes up with.
struct ReplayTask {
  Channel channel;
  Request request;
};

// Call it from the worker. In the program it returns the channel to the checkpoint, which ends when that closes, and
// which sends Reply::ended after each copy. In each copy it returns a task. Throws Error.
std::variant<Channel, ReplayTask> take_checkpoint(sched::Scheduler& scheduler, const Device& device);

}  // namespace margay::debug

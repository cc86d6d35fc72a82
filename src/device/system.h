// The process's emulated devices, as whoever sets them up sees them. They come into being with the first CUDA call
// that needs one, and are never destroyed: a program may call CUDA after main.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sched/scheduler.h"

namespace margay::device {

struct Config {
  std::string device;  // a card's name or a profile's path; if empty, the default for the program's PTX
  unsigned gpus = 1;
  unsigned threads = 0;  // 0: the cores that the process may use
  std::optional<std::uint64_t> seed;
  bool strict_arch = false;         // refuse PTX that is newer than the card, as its driver would
  std::vector<sched::Tool*> tools;  // never destroyed
  bool exact = false;               // see AddressSpace::make_exact
  exec::TierMaker make_tier;        // empty: the interpreter alone
  std::function<void()> on_first_work;
};

// Before the first API call.
void configure(Config config);

// Null until the devices exist. Takes no lock.
sched::Scheduler* existing_scheduler();

// Prints what kernels have printed and the host has yet to fetch. Takes no API lock.
void flush_printf();

// At a normal exit, after the program's own handlers. A GPU abandons pending work, and so does margay if there are no
// tools. If there are, it finishes the work, unless that is slow and the program is giving up on it. Then the tools get
// on_process_exit, whether or not the devices ever existed. Returns false if they have missed some work.
bool finish(int exit_status);

}  // namespace margay::device

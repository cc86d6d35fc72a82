// Runs the program and watches over all the processes that it starts.
//
// The run is over when the program has ended, and so has every process of it that has used CUDA; other daemons are left
// alone. On a timeout, SIGINT, SIGTERM or SIGHUP, the processes are asked where their grids stand, then sent the
// signal, then killed. Only margay's own descendants are ever signalled.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "cli/program.h"
#include "session/run_folder.h"

namespace margay::cli {

struct Supervision {
  std::optional<std::chrono::seconds> timeout;
  bool stop_on_interrupt = true;  // false when Ctrl-C belongs to a debugger inside the program
  // If set, is given each record of that section soon after it is written.
  std::string followed_section;
  std::function<void(const session::Record&)> on_record;
};

struct Ended {
  pid_t pid = 0;
  int exit_status = 0;  // the program's; 128 + the signal if it was killed
  int killed_by = 0;    // that signal
  int stopped_by = 0;   // the signal that made margay stop the run
  bool timed_out = false;

  bool was_stopped() const { return timed_out || stopped_by != 0; }
};

// Blocks SIGCHLD, and those of `signals` that are not ignored, as by nohup. Gives the set, for sigwaitinfo.
sigset_t watch_signals(std::initializer_list<int> signals);

Ended supervise(const Launch& launch, const session::RunFolder& folder, const Supervision& supervision);

}  // namespace margay::cli

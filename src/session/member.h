// A process's side of a run (see protocol.h): what a tool calls to get its options and to hand in its results.
// Any thread may call these. Outside a run, as in a unit test, there are no options and records go nowhere.
#pragma once

#include <functional>
#include <string_view>

#include "session/json.h"

namespace margay::session {

// The section of options that the command set for a tool, or null if the tool is off.
const Json* options(std::string_view section);

// Where the run keeps what later runs can use again. It can be written.
std::string cache_folder();

// Appends a record for the command. If it cannot be written the process ends, and the run fails with kExitRefused.
void record(std::string_view section, const Json& data);

// For a margay command that the program of another has started.
void record_in_outer_run(const Json& result);

// Runs when the process exits normally, after all of the program's destructors; last registered, first run. It does
// not run after a crash or at _exit, so record what cannot wait. A forked child runs it too. See also
// margay::on_ending.
void at_exit(std::function<void(int status)> handler);

// For a forked copy of the process that only replays it: from now on, records go nowhere.
void leave();

// For src/attach: enters the run, or throws Error, and leaves it.
void join();
void run_exit_handlers(int status);

}  // namespace margay::session

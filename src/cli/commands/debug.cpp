#include <csignal>

#include "cli/commands.h"
#include "cli/debug/terminal.h"

namespace margay::cli {
namespace {

int debug(const Arguments& arguments) {
  DebugSession session(arguments);
  Console console(session, print);
  // Without SA_RESTART, so that it also ends a wait for a command.
  struct sigaction action = {};
  action.sa_handler = [](int /*number*/) { Inferior::interrupt(); };
  sigaction(SIGINT, &action, nullptr);

  for (const std::string& file : arguments.all("command")) console.execute("source " + file);
  for (const std::string& command : arguments.all("ex")) {
    if (!console.has_quit()) console.execute(command);
  }
  if (!arguments.has("batch")) converse(console);
  const int verdict = session.inferior.exit().value_or(Inferior::Exit{}).verdict;
  return verdict == 0 && arguments.has("batch") && console.has_failed() ? kExitRefused : verdict;
}

}  // namespace

Command debug_command() {
  return {
      .name = "debug",
      .operands = kProgramOperands,
      .summary = "run it under the debugger",
      .description =
          "Debugs device code with gdb's commands, forwards and backwards, in any thread of any child grid; and host "
          "code in the same session, if there is a gdb. `why` traces a value back to its cause. Build with "
          "nvcc -G -g to see variables; a .cu file is compiled so. The schedule is that of --seed, 0 by default, so "
          "every run is the same. The program also stops at faults, refused launches and the checkers' findings. "
          "`help` lists the commands.",
      .options = with_job_options(
          {{"ex", "COMMAND", "run this debugger command first; may be repeated"},
           {"command", "FILE", "run the commands in this file, before those of --ex"},
           {"batch", "", "exit after those commands; with 125 rather than 0 if one of them failed"},
           {"no-check", "", "turn the checkers off, which is faster"},
           {"numerics", "", "also stop where a NaN or an infinity is made, if it reaches memory"},
           {"history-mb", "N", "memory for going back, in megabytes; default: a quarter of the machine's"},
           {"no-history", "", "keep no checkpoints: launches are faster, and there is no going back"}}),
      .examples = {{"margay debug tree.cu", "Compile with debug information, and debug."},
                   {"margay debug --batch --ex run --ex backtrace ./tree", "Show where it first goes wrong."},
                   {"margay debug --ex 'break tree.cu:31 if node == 7' --ex run ./tree", "Stop in one thread."}},
      .run = debug,
  };
}

}  // namespace margay::cli

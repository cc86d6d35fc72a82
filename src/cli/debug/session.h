// What the command line and the DAP server share: the breakpoints, running to the next stop, and the selected frame.
// Each question and each step goes to whichever has that frame: the debugger inside the program, or gdb.
#pragma once

#include "cli/debug/host/host.h"
#include "cli/debug/inferior.h"
#include "cli/debug/sources.h"

namespace margay::cli {

struct UserBreakpoint : debug::Breakpoint {
  bool temporary = false;
  bool enabled = true;
  bool on_device = true;
  bool on_host = false;
  std::uint64_t hits = 0;
  std::uint64_t to_ignore = 0;
  std::optional<debug::SourceLine> place;  // if the program's file has it
  std::string host_trouble;                // why gdb could not look for it
  std::vector<std::string> commands;
};

struct Halt {
  debug::Stop stop;
  std::vector<UserBreakpoint> causes;  // one for each hit; it may have been deleted since
};

// Everything here that can fail throws Error, and leaves the program as it was.
class DebugSession {
 public:
  explicit DebugSession(const Arguments& arguments);
  ~DebugSession();
  DebugSession(const DebugSession&) = delete;
  DebugSession& operator=(const DebugSession&) = delete;

  Inferior inferior;
  Sources sources;
  std::map<unsigned, UserBreakpoint> breakpoints;
  unsigned frame = 0;

  // Checks it, finds its place or its target, and numbers it.
  UserBreakpoint& add(UserBreakpoint breakpoint);

  // These give nothing if the program ends. `thread` takes the focus first.
  std::optional<Halt> run();
  std::optional<Halt> resume(debug::Motion motion, bool reverse, std::optional<debug::ThreadId> thread = std::nullopt);
  std::optional<Halt> visit(const debug::Stop& stop);
  void detach();

  // Whether the program has stopped with no thread of the device in focus.
  bool is_on_host() const { return !stop_.thread && !stop_.in_past; }

  // About the selected frame.
  debug::Reply ask(debug::Verb verb, std::string text = {}, std::string letters = {});
  debug::Reply ask(const debug::Request& request);

 private:
  void find_place(UserBreakpoint& breakpoint);
  // Gives gdb its breakpoints, and the request the device's.
  debug::Request with_breakpoints(debug::Request request);
  std::optional<Halt> settle(std::optional<debug::Reply> reply, debug::Request request);
  void take_in_host(debug::Stop& stop);
  Halt count_hits(debug::Stop stop, bool may_ignore);
  void forget_frame_watches();
  debug::Reply ask_device(const debug::Request& request);
  // The request's frame and those outside it, if it is in the host's machine code.
  std::vector<debug::Frame> host_calls(const debug::Request& request);

  Host host_;
  debug::Stop stop_;
  bool stopped_by_gdb_ = false;
  unsigned last_number_ = 0;
};

}  // namespace margay::cli

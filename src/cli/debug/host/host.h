// The host's side of a session, which is all the work of the user's gdb.
//
// gdb is started only when it is needed, and attaches to the process that uses CUDA: at once if there are breakpoints
// in host code, and otherwise when a host frame is first looked at. A program built by nvcc joins the session before
// main. Only the thread that meets a breakpoint stops, and the device then runs as far as it can (Stop::kWithHost).
// A thread that gdb has not stopped is held for just as long as one question takes.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "base/diagnostics.h"
#include "cli/debug/sources.h"
#include "debug/protocol.h"
#include "session/json.h"

namespace margay::cli {

class Gdb;

// Everything here that can fail throws Error.
class Host {
 public:
  // There is no gdb, it may not attach, or the frame has returned.
  class Unreachable : public Error {
   public:
    using Error::Error;
  };
  // A frame in the backtrace of the debugger inside the program, and those outside it. Empty at a stop of gdb's.
  using Calls = std::span<const debug::Frame>;
  using AskDevice = std::function<debug::Reply(const debug::Request&)>;

  Host(std::string program, Sources& sources, bool is_checked);
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  // host.cpp
  // Where gdb would put a breakpoint, if that is in the user's host code.
  std::optional<debug::SourceLine> find(const std::string& place);
  // They take effect when the program next runs.
  void set_breakpoints(std::vector<debug::Breakpoint> wanted);
  // A process has joined the session, and waits; or with 0, has left it.
  void change_process(pid_t pid);
  bool is_attached() const { return is_attached_; }
  void detach();

  // -1 while there is nothing to hear.
  int descriptor() const;
  void listen();
  // Whether a thread stands at a stop of gdb's. It also moves on any step that is under way.
  bool has_stopped();
  void interrupt();
  // Fills in a stop of the kind kWithHost.
  void describe(debug::Stop& stop);
  void resume(debug::Motion motion, unsigned frame = 0, Calls calls = {});
  // The user has gone on from the device, so the end of a step is no longer a reason to stop.
  void abandon_step();

  // values.cpp
  debug::Reply answer(const debug::Request& request, Calls calls, const AskDevice& ask_device);

  std::function<void(const std::string&)> on_notice;
  // Just before gdb attaches, and once it has gone.
  std::function<void(bool attached)> on_attachment;

 private:
  struct Frame {
    debug::Frame shown;
    unsigned level = 0;  // as gdb counts
  };
  struct Standstill {
    std::string thread;
    debug::Stop stop;
  };
  struct Step {
    debug::Motion motion;
    std::optional<unsigned> left_line;  // while it is on its way out of code that is not the user's
  };
  // Keeps a frame's thread stopped.
  class Held {
   public:
    Held(Host& host, unsigned frame, Calls calls);
    ~Held();
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;

    // The options that choose the frame.
    std::string where() const;
    // The thread is not to go on as it was.
    void keep() { resumes_ = false; }

    std::string thread;
    unsigned level = 0;

   private:
    void let_go() noexcept;

    Host& host_;
    bool resumes_ = false;
  };

  // host.cpp
  Gdb& gdb();
  void attach();
  void insert_breakpoints();
  bool is_launch_stub(const debug::Frame& frame);
  std::optional<Standstill> judge(const session::Json& event);
  void find_silent_stop();
  bool step_goes_on(const std::string& thread);
  void begin_step(const std::string& thread, unsigned level);

  // frames.cpp
  // Those of the user's code, innermost first; if there are none, all.
  std::vector<Frame> frames_of(const std::string& thread, bool only_users = false);
  std::vector<debug::Frame> backtrace();
  // Gives gdb's name for the thread, and whether it was running.
  std::pair<std::string, bool> stop_thread(pid_t system_number);

  // values.cpp
  std::string for_gdb(std::string_view expression, const std::vector<debug::Item>& locals, const AskDevice& ask_device);
  debug::Reply answer_in_frame(const debug::Request& request, const std::string& where);
  std::vector<debug::Item> variables(const std::string& where, std::optional<bool> arguments);
  std::vector<debug::Item> parts_of(const std::string& expression, const std::string& where);
  debug::WatchTarget target_of(const std::string& expression, const std::string& where);
  std::string type_by(std::string_view command, const std::string& expression, const std::string& where);

  std::string program_;
  Sources& sources_;
  bool is_checked_;
  std::unique_ptr<Gdb> gdb_;
  pid_t pid_ = 0;
  bool is_attached_ = false;

  std::vector<debug::Breakpoint> wanted_;
  std::map<std::string, debug::Breakpoint> inserted_;  // by gdb's number
  std::optional<Standstill> standstill_;
  std::optional<Step> step_;
};

}  // namespace margay::cli

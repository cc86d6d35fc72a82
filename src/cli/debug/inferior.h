// The program that is being debugged, from outside: starting it, talking to the debugger inside it, and ending it.
//
// A child of this process supervises the run, as `margay run` would. Of the processes that use CUDA, one at a time is
// debugged; any other that starts meanwhile just runs.
#pragma once

#include <functional>
#include <optional>

#include "cli/job.h"
#include "cli/verdict.h"
#include "debug/channel.h"

namespace margay::cli {

class Host;

class Inferior {
 public:
  struct Exit {
    int status = 0;  // the program's own
    int signal = 0;
    int verdict = 0;  // what margay should exit with
  };
  // Served while the program runs.
  struct SideInput {
    int descriptor;
    std::function<void()> on_readable;
  };

  // Throws Error. There may be one at a time.
  explicit Inferior(const Arguments& arguments);
  ~Inferior();
  Inferior(const Inferior&) = delete;
  Inferior& operator=(const Inferior&) = delete;

  Launch& launch() { return job_.launch(); }
  bool alive() const { return supervisor_ != 0; }
  pid_t pid() const { return pid_; }
  // Of the latest run, if it ended by itself.
  const std::optional<Exit>& exit() const { return exit_; }

  // These give the answer, or nothing if the program ends first.
  std::optional<debug::Reply> start(const debug::Request& resume);
  std::optional<debug::Reply> send(const debug::Request& request);
  void kill();

  // Safe in a signal handler.
  static void interrupt();
  // One that was typed at the prompt is not meant for the next command.
  static void forget_interrupt();
  static void note_gdb(bool attached);

  Host* host = nullptr;                 // is told of each process, and heard while the program runs
  std::function<void()> prepare_child;  // runs in the supervisor, before the program starts
  std::function<void(const std::string&)> on_notice;
  std::vector<SideInput> side_inputs;

 private:
  [[noreturn]] void supervise(const debug::Descriptor& result);
  std::optional<debug::Reply> await(const debug::Request& resume);
  void announce_host_stop() const;
  void accept(const debug::Request& resume);
  void reap();

  Verdict verdict_;
  Job job_;
  session::SweptFolder folder_;
  debug::Descriptor listener_;
  debug::Descriptor result_;
  std::optional<debug::Channel> channel_;
  pid_t supervisor_ = 0;
  pid_t pid_ = 0;
  std::optional<Exit> exit_;
};

}  // namespace margay::cli

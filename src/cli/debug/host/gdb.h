// The user's gdb, as a child process that is driven through its machine interface. It is in non-stop mode, so that
// margay's own threads in the program can go on answering while one of the program's is stopped.
#pragma once

#include <deque>
#include <functional>

#include "cli/debug/host/gdb_record.h"
#include "debug/channel.h"

namespace margay::cli {

class Gdb {
 public:
  // Throws Error if there is none on PATH.
  explicit Gdb(const std::string& program);
  ~Gdb();
  Gdb(const Gdb&) = delete;
  Gdb& operator=(const Gdb&) = delete;

  // These throw Error, with gdb's own words.
  session::Json run(std::string_view command);
  // A command of gdb's command line, and what it prints. `where` has the options that choose a thread and a frame.
  std::string run_in_console(std::string_view command, std::string_view where = {});

  int descriptor() const { return socket_.get(); }
  // Waits for more output. Throws Error if gdb has ended.
  void read();

  std::deque<session::Json> stops;
  std::string complaint;  // the latest warning or error in gdb's log
  std::function<void(const std::string&)> on_console_text;

 private:
  debug::Descriptor socket_;
  pid_t pid_ = 0;
  std::string unread_;
  std::string console_text_;
  std::optional<GdbRecord> result_;
};

}  // namespace margay::cli

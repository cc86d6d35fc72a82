#include "cli/debug/host/gdb.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cli/program.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

// No start-up file is read, since one may print, page or stop where margay does not expect it.
constexpr std::array kGdbWords = {"gdb",
                                  "--nx",
                                  "--quiet",
                                  "--interpreter=mi3",
                                  "--init-eval-command=set debuginfod enabled off",
                                  "--init-eval-command=set confirm off",
                                  "--init-eval-command=set width 0",
                                  "--init-eval-command=set non-stop on",
                                  "--init-eval-command=set mi-async on"};

[[noreturn]] void become_gdb(const std::string& path, const std::string& program, int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid();  // so that Ctrl-C is margay's alone
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(socket, stream);
  std::vector<const char*> words(kGdbWords.begin(), kGdbWords.end());
  const std::string file = "--se=" + program;
  words.insert(words.end(), {file.c_str(), nullptr});
  execv(path.c_str(), const_cast<char* const*>(words.data()));
  _exit(kExitRefused);
}

}  // namespace

Gdb::Gdb(const std::string& program) {
  const std::optional<std::string> path = find_on_path("gdb");
  if (!path) throw Error("Host code is debugged by gdb, and there is none on PATH.");
  auto [near, far] = debug::Channel::make_pair();
  pid_ = fork();
  if (pid_ < 0) throw CannotStart(*path, errno);
  if (pid_ == 0) become_gdb(*path, program, far.socket().get());
  socket_ = std::move(near.socket());
}

Gdb::~Gdb() {
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Gdb::read() {
  std::array<char, 1 << 14> chunk = {};
  const ssize_t count = TEMP_FAILURE_RETRY(::read(socket_.get(), chunk.data(), chunk.size()));
  if (count <= 0) throw Error("gdb has ended. Margay needs version 9 or later.");
  unread_.append(chunk.data(), count);
  for (std::size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
    const std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    GdbRecord record = GdbRecord::parse(line);
    if (record.kind == '~') {
      if (on_console_text) on_console_text(record.text);
      if (!result_) console_text_ += record.text;
    } else if (record.kind == '&') {
      if (record.text != "\n") complaint = std::move(record.text);
    } else if (record.kind == '*' && record.text == "stopped") {
      stops.push_back(std::move(record.fields));
    } else if (record.kind == '^') {
      result_ = std::move(record);
    }
  }
}

session::Json Gdb::run(std::string_view command) {
  result_.reset();
  console_text_.clear();
  const std::string line = std::string(command) + "\n";
  TEMP_FAILURE_RETRY(send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL));
  while (!result_) read();
  if (result_->text == "error") throw Error(result_->fields.value("msg", "gdb has refused."));
  return result_->fields;
}

std::string Gdb::run_in_console(std::string_view command, std::string_view where) {
  run(fmt::format("-interpreter-exec {} console {}", where, gdb_quoted(command)));
  return console_text_;
}

}  // namespace margay::cli

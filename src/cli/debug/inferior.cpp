#include "cli/debug/inferior.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "cli/debug/host/host.h"
#include "memory/storage.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

using debug::Reply;
using debug::Request;
using debug::Verb;

constexpr std::array kEndingSignals = {SIGTERM, SIGHUP, SIGPIPE};
// For a program that has been told to end, before its supervisor is told too.
constexpr int kMillisecondsToEnd = 300;
// Unless --history-mb says otherwise, the history may take this share of the machine's memory.
constexpr std::uint64_t kShareForHistory = 4;
constexpr std::uint64_t kMostHistoryMegabytes = 1 << 30;

// For signal handlers.
debug::Flags* flags = nullptr;
std::atomic<bool> abandoned = false;
std::vector<std::string> paths_to_remove;

void end_by(int signal_number) {
  for (const std::string& path : paths_to_remove) {
    if (unlink(path.c_str()) != 0) rmdir(path.c_str());
  }
  (void)signal(signal_number, SIG_DFL);
  (void)raise(signal_number);
}

void replace_handler(int signal_number, sighandler_t from, sighandler_t to) {
  if (const sighandler_t old = signal(signal_number, to); old != from) (void)signal(signal_number, old);
}

std::uint64_t history_bytes(const Arguments& arguments) {
  if (arguments.has("no-history")) return 0;
  const std::optional<std::uint64_t> megabytes = arguments.number("history-mb", 1, kMostHistoryMegabytes);
  return megabytes ? *megabytes << 20 : memory::machine_memory_bytes() / kShareForHistory;
}

}  // namespace

Inferior::Inferior(const Arguments& arguments)
    : verdict_(arguments),
      job_(arguments, {arguments.has("no-debug") ? "-lineinfo" : "-G"}),
      listener_(debug::listen_in(folder_.path())) {
  if (arguments.has("numerics") && arguments.has("no-check"))
    throw Error("--numerics needs the checkers. Leave out --no-check");
  // Without the debugger nothing in the program connects, so it runs to its end as under `margay run`.
  if (!arguments.has("no-debug")) {
    job_.options(session::kDeviceSection)["seed"] = arguments.number("seed").value_or(0);
    job_.options(debug::kSection) = {{"folder", folder_.path()},
                                     {"front_end", getpid()},
                                     {"check", !arguments.has("no-check")},
                                     {"numerics", arguments.has("numerics")},
                                     {"history_bytes", history_bytes(arguments)}};
  }
  flags = &debug::map_flags(folder_.path());
  sem_init(&flags->changed, 1, 0);
  paths_to_remove = {folder_.path() + "/" + debug::kSocketFile, folder_.path() + "/" + debug::kFlagsFile,
                     folder_.path()};
  for (const int number : kEndingSignals) replace_handler(number, SIG_DFL, end_by);
}

Inferior::~Inferior() {
  kill();
  for (const int number : kEndingSignals) replace_handler(number, end_by, SIG_DFL);
}

void Inferior::interrupt() {
  if (flags != nullptr && flags->interrupted.exchange(true)) abandoned = true;
}

void Inferior::forget_interrupt() {
  flags->interrupted = false;
}

void Inferior::note_gdb(bool attached) {
  flags->gdb_attached = attached;
}

std::optional<Reply> Inferior::start(const Request& resume) {
  kill();
  exit_.reset();
  pid_ = 0;
  flags->interrupted = false;
  flags->host_stopped = false;
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw CannotStart(launch().path, errno);
  result_ = debug::Descriptor(ends[0]);
  {
    const debug::Descriptor result(ends[1]);
    const pid_t child = fork();
    if (child < 0) throw CannotStart(launch().path, errno);
    if (child == 0) supervise(result);
    supervisor_ = child;
  }
  return await(resume);
}

void Inferior::supervise(const debug::Descriptor& result) {
  for (const int number : kEndingSignals) replace_handler(number, end_by, SIG_DFL);
  // The terminal sends Ctrl-C to the program as well.
  (void)signal(SIGINT, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  Exit exit{.status = kExitRefused, .verdict = kExitRefused};
  try {
    if (prepare_child) prepare_child();
    const Outcome outcome = job_.run();
    exit = {outcome.ended.exit_status, outcome.ended.killed_by, verdict_.give(outcome, session::Json::object())};
  } catch (const std::exception& error) {
    exit.status = exit.verdict = report_failure(error);
  }
  _exit(write(result.get(), &exit, sizeof exit) > 0 ? 0 : kExitRefused);
}

std::optional<Reply> Inferior::send(const Request& request) {
  if (request.verb == Verb::kResume || request.verb == Verb::kDetach) flags->host_stopped = false;
  if (channel_) channel_->send(request);
  const bool goes_on = request.verb == Verb::kResume && !request.reverse;
  return await(goes_on ? Request{.breakpoints = request.breakpoints} : Request{.verb = Verb::kDetach});
}

void Inferior::announce_host_stop() const {
  try {
    if (!host->has_stopped()) return;
    // Without a channel, it has become another program.
    if (!channel_) return host->detach();
    if (!flags->host_stopped.exchange(true)) sem_post(&flags->changed);
  } catch (const Error& error) {
    on_notice(fmt::format("gdb: {}\n", error.what()));
  }
}

// `resume` is for a process that has yet to connect.
std::optional<Reply> Inferior::await(const Request& resume) {
  abandoned = false;
  while (alive()) {
    if (resume.verb == Verb::kResume) announce_host_stop();
    std::vector<pollfd> inputs = {{channel_ ? channel_->socket().get() : -1, POLLIN},
                                  {listener_.get(), POLLIN},
                                  {result_.get(), POLLIN},
                                  {host->descriptor(), POLLIN}};
    const std::size_t own = inputs.size();
    for (const SideInput& side : side_inputs) inputs.push_back({side.descriptor, POLLIN});
    if (poll(inputs.data(), inputs.size(), -1) < 0) {
      if (abandoned && !channel_) kill();
      if (alive() && !channel_)
        on_notice("The program is not using CUDA yet, and will stop when it does. Interrupt again to kill it.\n");
      continue;
    }
    // What the program printed before it stopped comes first.
    const auto side = std::find_if(inputs.begin() + static_cast<std::ptrdiff_t>(own), inputs.end(),
                                   [](const pollfd& each) { return each.revents != 0; });
    if (side != inputs.end()) {
      std::function(side_inputs[side - inputs.begin() - own].on_readable)();
    } else if (inputs[3].revents != 0) {
      host->listen();
    } else if (channel_ && inputs[0].revents != 0) {
      std::optional<Reply> reply = channel_->receive_reply();
      if (!reply) {
        channel_.reset();
      } else if (reply->is_notice) {
        on_notice(reply->text);
      } else {
        flags->interrupted = false;
        if (reply->stop && reply->stop->reason == debug::Stop::Reason::kWithHost) flags->host_stopped = false;
        return reply;
      }
    } else if (inputs[1].revents != 0) {
      accept(resume);
    } else {
      reap();
    }
  }
  return std::nullopt;
}

void Inferior::accept(const Request& resume) {
  debug::Channel channel(debug::Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(channel.socket().get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) return;
  if (channel_) {
    on_notice(fmt::format("[Process {} uses CUDA too, and runs without the debugger]\n", peer.pid));
  } else if (resume.verb == Verb::kResume) {
    try {
      if (host->is_attached()) host->detach();
      host->change_process(peer.pid);
    } catch (const Error& error) {
      on_notice(fmt::format("{}\n", error.what()));
    }
    channel.send(resume);
    channel_ = std::move(channel);
    pid_ = peer.pid;
  }
}

void Inferior::reap() {
  Exit exit;
  const bool told = TEMP_FAILURE_RETRY(read(result_.get(), &exit, sizeof exit)) == sizeof exit;
  exit_ = told ? exit : Exit{.status = kExitRefused, .verdict = kExitRefused};
  TEMP_FAILURE_RETRY(waitpid(std::exchange(supervisor_, 0), nullptr, 0));
  channel_.reset();
  host->change_process(0);
}

void Inferior::kill() {
  if (!alive()) return;
  if (channel_) {
    // If it is running, it must stop before it listens.
    flags->interrupted = true;
    channel_->send(Request{.verb = Verb::kKill});
    pollfd ended = {result_.get(), POLLIN};
    poll(&ended, 1, kMillisecondsToEnd);
  }
  ::kill(supervisor_, SIGTERM);
  // A thread that gdb has stopped would not take the signal.
  if (channel_ && host->is_attached()) ::kill(pid_, SIGKILL);
  host->change_process(0);
  reap();
  exit_.reset();
}

}  // namespace margay::cli

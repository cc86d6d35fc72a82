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

#include "session/protocol.h"

namespace margay::cli {
namespace {

using debug::Reply;
using debug::Request;
using debug::Verb;

constexpr std::array kEndingSignals = {SIGTERM, SIGHUP, SIGPIPE};
// For a program that has been told to end, before its supervisor is told too.
constexpr int kMillisecondsToEnd = 300;

// For signal handlers.
std::atomic<bool>* interrupt_flag = nullptr;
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

}  // namespace

Inferior::Inferior(const Arguments& arguments)
    : verdict_(arguments),
      job_(arguments, {arguments.has("no-debug") ? "-lineinfo" : "-G"}),
      listener_(debug::listen_in(folder_.path())) {
  // Without the debugger nothing in the program connects, so it runs to its end as under `margay run`.
  if (!arguments.has("no-debug")) {
    job_.options(session::kDeviceSection)["seed"] = arguments.number("seed").value_or(0);
    job_.options(debug::kSection) = {
        {"folder", folder_.path()}, {"check", !arguments.has("no-check")}, {"history", !arguments.has("no-history")}};
  }
  interrupt_flag = &debug::map_interrupt_flag(folder_.path());
  paths_to_remove = {folder_.path() + "/" + debug::kSocketFile, folder_.path() + "/" + debug::kInterruptFile,
                     folder_.path()};
  for (const int number : kEndingSignals) replace_handler(number, SIG_DFL, end_by);
}

Inferior::~Inferior() {
  kill();
  for (const int number : kEndingSignals) replace_handler(number, end_by, SIG_DFL);
}

void Inferior::interrupt() {
  if (interrupt_flag != nullptr && interrupt_flag->exchange(true)) abandoned = true;
}

std::optional<Reply> Inferior::start(const Request& resume) {
  kill();
  exit_.reset();
  pid_ = 0;
  *interrupt_flag = false;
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
  *interrupt_flag = false;
  if (channel_) channel_->send(request);
  const bool goes_on = request.verb == Verb::kResume && !request.reverse;
  return await(goes_on ? Request{.breakpoints = request.breakpoints} : Request{.verb = Verb::kDetach});
}

// `resume` is for a process that has yet to connect.
std::optional<Reply> Inferior::await(const Request& resume) {
  abandoned = false;
  while (alive()) {
    std::vector<pollfd> inputs = {
        {channel_ ? channel_->socket().get() : -1, POLLIN}, {listener_.get(), POLLIN}, {result_.get(), POLLIN}};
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
    } else if (channel_ && inputs[0].revents != 0) {
      std::optional<Reply> reply = channel_->receive_reply();
      if (!reply) {
        channel_.reset();
      } else if (reply->is_notice) {
        on_notice(reply->text);
      } else {
        *interrupt_flag = false;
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
}

void Inferior::kill() {
  if (!alive()) return;
  if (channel_) {
    // If it is running, it must stop before it listens.
    *interrupt_flag = true;
    channel_->send(Request{.verb = Verb::kKill});
    pollfd ended = {result_.get(), POLLIN};
    poll(&ended, 1, kMillisecondsToEnd);
  }
  ::kill(supervisor_, SIGTERM);
  reap();
  exit_.reset();
}

}  // namespace margay::cli

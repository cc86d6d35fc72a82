// Commands that run the program, and what is said when it stops.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <iomanip>
#include <sstream>

#include "cli/debug/console.h"

namespace margay::cli {
namespace {

using debug::Motion;
using Reason = debug::Stop::Reason;

Motion motion_named(std::string_view name) {
  static const std::map<std::string_view, Motion> kMotions = {
      {"continue", Motion::kContinue},    {"step", Motion::kStep},     {"next", Motion::kNext},
      {"until", Motion::kUntil},          {"finish", Motion::kFinish}, {"stepi", Motion::kStepInstruction},
      {"nexti", Motion::kNextInstruction}};
  return kMotions.at(name);
}

}  // namespace

void Console::set_arguments(std::string_view text) {
  std::vector<std::string> words = {session_.inferior.launch().words.front()};
  std::istringstream stream{std::string(text)};
  for (std::string word; stream >> std::ws && !stream.eof(); words.push_back(word)) {
    if (stream.peek() == '<' || stream.peek() == '>')
      throw Error("The program shares margay's input and output: redirect those instead.");
    stream >> std::quoted(word, stream.peek() == '\'' ? '\'' : '"');
  }
  session_.inferior.launch().words = std::move(words);
}

void Console::run(const Call& call) {
  if (!call.text.empty()) set_arguments(call.text);
  if (call.name == "start") set_break({.name = "tbreak", .text = debug::LineSpec::kEveryKernel});
  last_stop_.reset();
  chain_.clear();
  report(session_.run(), Motion::kContinue, false);
}

void Console::move(const Call& call) {
  constexpr std::string_view kReverse = "reverse-";
  const bool reverse = call.name.starts_with(kReverse);
  const Motion motion = motion_named(call.name.substr(reverse ? kReverse.size() : 0));
  const std::int64_t count = number_in(call.text, 1);
  if (!session_.inferior.alive()) throw Error("The program is not being run.");
  if (motion == Motion::kContinue && !is_in_commands_) write_("Continuing.\n");
  if (motion == Motion::kFinish && last_stop_ && last_stop_->depth + last_stop_->frame_number > session_.frame + 1) {
    const debug::Frame from = session_.ask(debug::Verb::kBacktrace).frames.at(session_.frame);
    write_(fmt::format("{} #{}  {}\n", reverse ? "Run back to call of" : "Run till exit from", session_.frame,
                       describe(from)));
  }
  for (std::int64_t left = count; left > 0; --left) {
    const std::optional<Halt> halt = session_.resume(motion, reverse);
    const bool as_asked =
        halt && halt->stop.reason == (motion == Motion::kContinue ? Reason::kBreakpoint : Reason::kStep);
    if (motion != Motion::kContinue || !as_asked || left == 1) report(halt, motion, reverse);
    if (!as_asked) return;
  }
}

void Console::advance(const Call& call) {
  if (call.text.empty() && call.name == "until") {
    move(call);
    return;
  }
  if (!session_.inferior.alive()) throw Error("The program is not being run.");
  const std::string place = place_named(call.text);
  const UserBreakpoint& goal = session_.add({{.subject = place}, true});
  const unsigned number = goal.number;
  if (session_.sources.has_code() && !goal.place) {
    session_.breakpoints.erase(number);
    throw Error(fmt::format("No code at {}.", call.text));
  }
  if (last_stop_ && last_stop_->thread && !goal.on_host) {
    const auto [grid, block, thread] = *last_stop_->thread;
    session_.breakpoints.at(number).condition =
        fmt::format("$thread == {} && $block == {} && $grid == {}", thread, block, grid);
  }
  const std::optional<Halt> halt = session_.resume(Motion::kContinue, false);
  session_.breakpoints.erase(number);
  report(halt, Motion::kContinue, false);
}

void Console::record(const Call& /*call*/) {
  write_("The history is kept anyway, unless margay is started with --no-history.\n");
}

void Console::end_program(const Call& call) {
  if (!session_.inferior.alive()) throw Error("The program is not being run.");
  if (call.name == "detach") {
    session_.detach();
    report_exit();
    return;
  }
  session_.inferior.kill();
  last_stop_.reset();
  write_("[Inferior 1 killed]\n");
}

void Console::info_program(const Call& /*call*/) {
  if (!session_.inferior.alive()) throw Error("The program is not being run.");
  write_(fmt::format("The program is process {}.\n", session_.inferior.pid()));
}

void Console::report_exit() {
  last_stop_.reset();
  const std::optional<Inferior::Exit>& exit = session_.inferior.exit();
  if (!exit) {
    write_("[Inferior 1 killed]\n");
  } else if (exit->signal != 0) {
    write_(fmt::format("Program terminated with signal {}, {}.\n", exit->signal, strsignal(exit->signal)));
  } else {
    write_(exit->status == 0 ? "[Inferior 1 exited normally]\n"
                             : fmt::format("[Inferior 1 exited with code {:02}]\n", exit->status));
  }
}

// Gives what goes before the frame, on its line.
std::string Console::report_hits(const Halt& halt, bool reverse) {
  std::string lead;
  for (std::size_t i = 0; i < halt.causes.size(); ++i) {
    const UserBreakpoint& cause = halt.causes[i];
    const debug::Hit& hit = halt.stop.hits[i];
    if (hit.expired) {
      write_(fmt::format("\n{} deleted because the program has left the block in\nwhich its expression is valid.\n",
                         title_of(cause)));
    } else if (cause.is_watch()) {
      write_(fmt::format("\n{}: {}\n\n", title_of(cause), cause.subject));
      // gdb names them in the order in which it meets them.
      const std::string change = fmt::format("Old value = {}\nNew value = {}\n", reverse ? hit.after : hit.before,
                                             reverse ? hit.before : hit.after);
      write_(hit.before == hit.after ? fmt::format("Value = {}\n", hit.after) : change);
    } else if (lead.empty()) {
      write_("\n");
      lead = title_of(cause) + ", ";
    }
    if (!hit.note.empty()) write_(hit.note + "\n");
  }
  return lead;
}

void Console::report(const std::optional<Halt>& halt, Motion motion, bool reverse) {
  due_.clear();
  if (!halt) {
    report_exit();
    return;
  }
  const debug::Stop& stop = halt->stop;
  const auto is_silent = [](const UserBreakpoint& cause) {
    return !cause.commands.empty() && cause.commands.front() == "silent";
  };
  for (const UserBreakpoint& cause : halt->causes)
    due_.insert(due_.end(), cause.commands.begin() + (is_silent(cause) ? 1 : 0), cause.commands.end());
  if (!halt->causes.empty() && std::ranges::all_of(halt->causes, is_silent)) {
    last_stop_ = stop;
    return;
  }
  if (stop.reason == Reason::kInterrupt) write_("\nProgram received signal SIGINT, Interrupt.\n");
  if (stop.reason == Reason::kStartOfHistory) write_("\nNo more reverse-execution history.\n");
  if (!stop.message.empty()) write_((stop.reason == Reason::kProblem ? "\n" : "") + stop.message + "\n");
  const bool same_thread = last_stop_ && last_stop_->thread == stop.thread;
  if (stop.thread && !same_thread) write_(fmt::format("[Switching focus to {}]\n", stop.focus));
  if (!stop.thread && !same_thread && last_stop_ && stop.frame) write_("[Switching focus to the host]\n");
  const std::string lead = report_hits(*halt, reverse);
  if (stop.frame) {
    const bool same_frame = same_thread && last_stop_->depth == stop.depth && current_.function == stop.frame->function;
    if (stop.reason != Reason::kStep || !same_frame || motion == Motion::kFinish)
      write_(lead + describe(*stop.frame) + "\n");
    show_line(*stop.frame);
    const bool by_instruction = motion == Motion::kStepInstruction || motion == Motion::kNextInstruction;
    if (stop.thread && (by_instruction || stop.frame->line == 0)) write_("=> " + stop.instruction + "\n");
  } else if (!lead.empty()) {
    write_(lead + "on the host\n");
  }
  if (stop.returned) write_("Value returned is " + remember(*stop.returned));
  last_stop_ = stop;
  for (const auto& [number, display] : displays_) show_display(number);
}

}  // namespace margay::cli

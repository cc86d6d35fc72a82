// Commands that make, change and list breakpoints, watchpoints and catchpoints.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/debug/console.h"
#include "debug/values/expression.h"

namespace margay::cli {
namespace {

using Kind = debug::Breakpoint::Kind;

// Takes "if EXPR" off the end of `text`.
std::string_view take_condition(std::string_view& text) {
  for (std::size_t at = text.find("if"); at != std::string_view::npos; at = text.find("if", at + 1)) {
    const std::string_view condition = text.substr(at + 2);
    const bool is_word = (at == 0 || text[at - 1] == ' ') && (condition.empty() || condition.find_first_of(" (") == 0);
    if (!is_word) continue;
    if (condition.empty()) throw Error("Argument required (boolean expression).");
    text = trimmed(text.substr(0, at));
    return trimmed(condition);
  }
  return {};
}

std::string side_of(const UserBreakpoint& breakpoint) {
  if (!breakpoint.on_host) return {};
  return breakpoint.on_device ? ", on the host and the device" : ", on the host";
}

std::string what_of(const UserBreakpoint& breakpoint) {
  if (breakpoint.kind == Kind::kLaunch || breakpoint.kind == Kind::kRefusal) {
    const std::string event = breakpoint.kind == Kind::kLaunch ? "launch" : "refusal";
    return breakpoint.subject.empty() ? event : event + " of " + breakpoint.subject;
  }
  if (breakpoint.is_watch()) return breakpoint.subject;
  if (breakpoint.subject == debug::LineSpec::kEveryKernel) return "in every kernel";
  return breakpoint.place ? "in " + to_string(*breakpoint.place) + side_of(breakpoint)
                          : "<PENDING> " + breakpoint.subject;
}

std::string why_pending(const debug::LineSpec& spec) {
  if (!spec.function.empty()) return fmt::format("Function \"{}\" not defined in the program's file.", spec.function);
  return fmt::format("No code for line {} in file \"{}\".", spec.line, base_name(spec.file));
}

}  // namespace

std::string title_of(const UserBreakpoint& breakpoint) {
  const char* kind = breakpoint.temporary ? "Temporary breakpoint" : "Breakpoint";
  if (!breakpoint.message.empty()) kind = "Dprintf";
  if (breakpoint.kind == Kind::kWatch) kind = "Watchpoint";
  if (breakpoint.kind == Kind::kReadWatch) kind = "Read watchpoint";
  if (breakpoint.kind == Kind::kAccessWatch) kind = "Access (read/write) watchpoint";
  if (breakpoint.kind < Kind::kLaunch) return fmt::format("{} {}", kind, breakpoint.number);
  return fmt::format("Catchpoint {} ({})", breakpoint.number, what_of(breakpoint));
}

// As a LineSpec that needs no current line.
std::string Console::place_named(std::string_view text) {
  if (text.empty() || text.starts_with('+') || text.starts_with('-')) {
    if (current_.line == 0) throw Error("No default breakpoint location now.");
    return fmt::format("{}:{}", current_.file,
                       current_.line + number_in(text.substr(text.starts_with('+') ? 1 : 0), 0));
  }
  if (text.find_first_not_of("0123456789") != std::string_view::npos) return std::string(text);
  const std::vector<std::string> files = listed_.file.empty() ? session_.sources.files() : std::vector{listed_.file};
  return files.empty() ? std::string(text) : fmt::format("{}:{}", files.front(), text);
}

void Console::add_breakpoint(UserBreakpoint breakpoint, std::string_view condition) {
  breakpoint.condition = with_stored_values(condition);
  const UserBreakpoint& added = session_.add(std::move(breakpoint));
  const std::string title = title_of(added);
  if (added.is_watch()) {
    write_(fmt::format("{}: {}\n", title, added.subject));
    if (!added.target) write_("Before the program runs, only global variables can be watched.\n");
  } else if (added.kind != Kind::kCode) {
    write_(title + "\n");
  } else if (added.subject == debug::LineSpec::kEveryKernel) {
    write_(title + " in every kernel.\n");
  } else if (added.place && added.place->line != 0) {
    write_(fmt::format("{} at {}: file {}, line {}{}.\n", title, added.place->function, base_name(added.place->file),
                       added.place->line, side_of(added)));
    if (added.on_host && !session_.sources.has_code())
      write_("On the host it takes effect when the program first calls CUDA.\n");
  } else if (added.place) {
    write_(fmt::format("{} at {}{}.\n", title, added.place->function, side_of(added)));
  } else {
    if (session_.sources.has_code()) write_(why_pending(debug::LineSpec::parse(added.subject)) + "\n");
    if (session_.sources.has_code() && session_.sources.files().empty())
      write_("The program has no line information: build it with -G.\n");
    if (!added.host_trouble.empty()) write_(added.host_trouble + "\n");
    write_(fmt::format("{} ({}) pending.\n", title, added.subject));
  }
}

void Console::set_break(const Call& call) {
  std::string_view text = call.text;
  const std::string_view condition = take_condition(text);
  add_breakpoint({{.subject = place_named(text)}, call.name != "break"}, condition);
}

void Console::set_dprintf(const Call& call) {
  const std::size_t quote = call.text.find('"');
  const std::string_view lead = trimmed(call.text.substr(0, quote));
  if (quote == std::string_view::npos || !lead.ends_with(',')) throw Error("Write dprintf PLACE,\"FORMAT\",EXPR...");
  const std::string place = place_named(trimmed(lead.substr(0, lead.size() - 1)));
  add_breakpoint({{.subject = place, .message = std::string(call.text.substr(quote))}}, {});
}

void Console::set_commands(const Call& call) {
  if (only_looks) throw Error("In an editor, use a logpoint.");
  if (session_.breakpoints.empty()) throw Error("No breakpoints specified.");
  collecting_ = call.text.empty() ? std::vector{session_.breakpoints.rbegin()->first} : numbers_in(call.text);
  for (const unsigned number : *collecting_) session_.breakpoints.at(number).commands.clear();
}

void Console::set_watch(const Call& call) {
  std::string_view text = call.text;
  const std::string_view condition = take_condition(text);
  // What has an address is always watched there.
  if (text.starts_with("-l ") || text.starts_with("-location ")) take_word(text);
  Kind kind = call.name == "rwatch" ? Kind::kReadWatch : Kind::kAccessWatch;
  if (call.name == "watch") kind = Kind::kWatch;
  UserBreakpoint watch{{.kind = kind, .subject = with_stored_values(text)}};
  if (session_.inferior.alive()) watch.target = session_.ask(debug::Verb::kWatchTarget, watch.subject).target;
  if (watch.target && watch.target->address) watch.subject = text;
  if (watch.target && !watch.target->address && kind != Kind::kWatch)
    throw Error("Only reads of memory can be watched, and this value is not in memory.");
  add_breakpoint(std::move(watch), condition);
}

void Console::set_catch(const Call& call) {
  std::string_view text = call.text;
  const std::string_view condition = take_condition(text);
  const std::string_view event = take_word(text);
  const bool refusal = event.starts_with("refus") || event.find("fail") != std::string_view::npos;
  if (!refusal && event != "launch")
    throw Error("Catch requires an event name: launch or refusal. Faults and findings always stop.");
  add_breakpoint(
      {{.kind = refusal ? Kind::kRefusal : Kind::kLaunch, .subject = std::string(text)}, call.name == "tcatch"},
      condition);
}

// "1 3-5"; all of them if there is no text.
std::vector<unsigned> Console::numbers_in(std::string_view text) const {
  std::vector<unsigned> numbers;
  if (text.starts_with("br")) take_word(text);
  if (text.empty()) {
    for (const auto& [number, breakpoint] : session_.breakpoints) numbers.push_back(number);
  }
  while (!text.empty()) {
    const std::string_view word = take_word(text);
    const std::size_t dash = word.find('-');
    const std::int64_t first = number_in(word.substr(0, dash), 0);
    const std::int64_t last = number_in(word.substr(dash + 1), 0);
    const std::size_t before = numbers.size();
    for (const auto& [number, breakpoint] : session_.breakpoints) {
      if (number >= first && number <= last) numbers.push_back(number);
    }
    if (numbers.size() == before) throw Error(fmt::format("No breakpoint number {}.", word));
  }
  return numbers;
}

void Console::change_breakpoints(const Call& call) {
  for (const unsigned number : numbers_in(call.text)) {
    if (call.name == "delete") {
      session_.breakpoints.erase(number);
    } else {
      session_.breakpoints.at(number).enabled = call.name == "enable";
    }
  }
}

void Console::clear(const Call& call) {
  const std::string subject = place_named(call.text);
  const std::optional<debug::SourceLine> place = session_.sources.find(debug::LineSpec::parse(subject));
  const std::size_t count = std::erase_if(session_.breakpoints, [&](const auto& each) {
    const UserBreakpoint& breakpoint = each.second;
    const bool same_line = place && breakpoint.place && to_string(*place) == to_string(*breakpoint.place);
    if (breakpoint.kind != Kind::kCode || (breakpoint.subject != subject && !same_line)) return false;
    write_(fmt::format("Deleted breakpoint {}\n", breakpoint.number));
    return true;
  });
  if (count == 0) throw Error(fmt::format("No breakpoint at {}.", subject));
}

void Console::condition(const Call& call) {
  std::string_view text = call.text;
  if (text.empty()) throw Error("Argument required (breakpoint number).");
  const unsigned number = numbers_in(std::to_string(number_in(take_word(text), 0))).front();
  const std::string condition = with_stored_values(text);
  if (!condition.empty() && session_.breakpoints.at(number).on_device) debug::parse_expression(condition);
  session_.breakpoints.at(number).condition = condition;
  if (condition.empty()) write_(fmt::format("Breakpoint {} now unconditional.\n", number));
}

void Console::ignore(const Call& call) {
  std::string_view text = call.text;
  const unsigned number = numbers_in(std::to_string(number_in(take_word(text), 0))).front();
  const std::int64_t count = std::max<std::int64_t>(number_in(text, 0), 0);
  session_.breakpoints.at(number).to_ignore = count;
  write_(fmt::format("Will ignore next {} crossings of breakpoint {}.\n", count, number));
}

void Console::info_breakpoints(const Call& call) {
  std::string text;
  for (const auto& [number, each] : session_.breakpoints) {
    if (call.name == "watchpoints" && !each.is_watch()) continue;
    const char* type = each.kind == Kind::kCode ? "breakpoint" : "catchpoint";
    if (!each.message.empty()) type = "dprintf";
    text += fmt::format("{:<8}{:<15}{:<5}{:<4}{}\n", number, each.is_watch() ? "watchpoint" : type,
                        each.temporary ? "del" : "keep", each.enabled ? "y" : "n", what_of(each));
    if (!each.condition.empty()) text += fmt::format("\tstop only if {}\n", each.condition);
    if (each.hits > 0)
      text += fmt::format("\tbreakpoint already hit {} time{}\n", each.hits, each.hits == 1 ? "" : "s");
    if (each.to_ignore > 0) text += fmt::format("\tWill ignore next {} crossings of breakpoint.\n", each.to_ignore);
    if (!each.message.empty()) text += fmt::format("        printf {}\n", each.message);
    for (const std::string& command : each.commands) text += fmt::format("        {}\n", command);
  }
  write_(text.empty() ? "No breakpoints or watchpoints.\n" : "Num     Type           Disp Enb What\n" + text);
}

}  // namespace margay::cli

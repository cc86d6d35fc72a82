// Every command: its names, its completion, what Enter does after it, and its help.
#include <fmt/core.h>

#include <array>

#include "cli/debug/console.h"

namespace margay::cli {

std::span<const Console::Entry> Console::commands() {
  using enum Takes;
  using enum Enter;
  // clang-format off
  static constexpr Entry kCommands[] = {
      {"run", "r", &Console::run, kText, kDoesNothing, "[ARGS...]", "start the program, or start it again"},
      {"start", "", &Console::run, kText, kDoesNothing, "[ARGS...]", "run to the first line of the first kernel"},
      {"continue", "c cont fg", &Console::move, kText, kRepeats, "[N]", "go on, to the Nth stop from here"},
      {"step", "s", &Console::move, kText, kRepeats, "[N]", "go to this thread's next line, into calls"},
      {"next", "n", &Console::move, kText, kRepeats, "[N]", "go to this thread's next line, over calls"},
      {"finish", "fin", &Console::move, kText, kRepeats, "", "go on until the selected frame returns"},
      {"stepi", "si", &Console::move, kText, kRepeats, "[N]", "go on by one PTX instruction"},
      {"nexti", "ni", &Console::move, kText, kRepeats, "[N]", "the same, over calls"},
      {"until", "u", &Console::advance, kPlace, kRepeats, "[PLACE]", "go to a later line, such as the one after a loop"},
      {"advance", "", &Console::advance, kPlace, kRepeats, "PLACE", "go on until this thread reaches a place"},
      {"reverse-continue", "rc", &Console::move, kText, kRepeats, "[N]", "go back to the last breakpoint or watched change"},
      {"reverse-step", "rs", &Console::move, kText, kRepeats, "[N]", "go back a line, into calls"},
      {"reverse-next", "rn", &Console::move, kText, kRepeats, "[N]", "go back a line, over calls"},
      {"reverse-finish", "", &Console::move, kText, kRepeats, "", "go back to the call of the selected frame"},
      {"reverse-stepi", "rsi", &Console::move, kText, kRepeats, "[N]", "go back one PTX instruction"},
      {"reverse-nexti", "rni", &Console::move, kText, kRepeats, "[N]", "the same, over calls"},
      {"why", "", &Console::why, kExpression, kDoesNothing, "[EXPR]", "show the lines that made a value, back to its cause"},
      {"follow", "", &Console::follow, kText, kDoesNothing, "N LETTER", "go on from link N of that chain by another operand"},
      {"visit", "", &Console::visit, kText, kDoesNothing, "N", "go back to the moment of link N"},
      {"record", "rec", &Console::record, kText, kDoesNothing, "", "does nothing: the history is kept anyway"},
      {"kill", "k", &Console::end_program, kText, kDoesNothing, "", "end the program"},
      {"detach", "", &Console::end_program, kText, kDoesNothing, "", "let the program run to its end without stopping"},

      {"break", "b br", &Console::set_break, kPlace, kDoesNothing, "[PLACE] [if EXPR]", "stop at FILE:LINE, LINE or FUNCTION; * is every kernel"},
      {"tbreak", "tb", &Console::set_break, kPlace, kDoesNothing, "[PLACE] [if EXPR]", "the same, once"},
      {"dprintf", "", &Console::set_dprintf, kPlace, kDoesNothing, "PLACE,\"FORMAT\",EXPR...", "print in each thread that comes there, and go on"},
      {"commands", "", &Console::set_commands, kText, kDoesNothing, "[N...]", "run the lines that follow, up to `end`, at each hit"},
      {"watch", "wa", &Console::set_watch, kExpression, kDoesNothing, "EXPR [if EXPR]", "stop when a value changes"},
      {"rwatch", "", &Console::set_watch, kExpression, kDoesNothing, "EXPR [if EXPR]", "stop when memory is read"},
      {"awatch", "", &Console::set_watch, kExpression, kDoesNothing, "EXPR [if EXPR]", "stop when memory is read or written"},
      {"catch", "", &Console::set_catch, kPlace, kDoesNothing, "launch|refusal [KERNEL]", "stop where a kernel is launched, or its launch refused"},
      {"tcatch", "", &Console::set_catch, kPlace, kDoesNothing, "launch|refusal [KERNEL]", "the same, once"},
      {"delete", "d del", &Console::change_breakpoints, kText, kDoesNothing, "[N...]", "delete these breakpoints, or all"},
      {"disable", "dis disa", &Console::change_breakpoints, kText, kDoesNothing, "[N...]", "turn them off"},
      {"enable", "en", &Console::change_breakpoints, kText, kDoesNothing, "[N...]", "turn them on"},
      {"clear", "cl", &Console::clear, kPlace, kDoesNothing, "[PLACE]", "delete the breakpoints at a place"},
      {"condition", "", &Console::condition, kExpression, kDoesNothing, "N [EXPR]", "change a breakpoint's condition"},
      {"ignore", "", &Console::ignore, kText, kDoesNothing, "N COUNT", "pass a breakpoint so many times"},

      {"print", "p inspect call", &Console::print, kExpression, kRepeats, "[/F] EXPR", "show a value; F is one of x d u o t c f z"},
      {"output", "", &Console::print, kExpression, kDoesNothing, "[/F] EXPR", "the same, bare"},
      {"lanes", "", &Console::print_lanes, kExpression, kRepeats, "[/F] EXPR", "show a value in each lane of the warp"},
      {"printf", "", &Console::print_formatted, kExpression, kDoesNothing, "\"FORMAT\", EXPR...", "show values as C would"},
      {"x", "", &Console::examine, kExpression, kGoesOn, "[/NFU] ADDRESS", "show N units of memory; U is one of b h w g"},
      {"display", "disp", &Console::display, kExpression, kDoesNothing, "[/F] [EXPR]", "show a value at every stop"},
      {"undisplay", "", &Console::undisplay, kText, kDoesNothing, "[N]", "no longer"},
      {"whatis", "", &Console::show_type, kExpression, kDoesNothing, "EXPR", "show a type's name"},
      {"ptype", "pt", &Console::show_type, kExpression, kDoesNothing, "EXPR", "show a type's members"},
      {"set", "", &Console::set, kExpression, kDoesNothing, "var NAME = EXPR", "change a variable or memory, or make a $name"},

      {"backtrace", "bt where", &Console::backtrace, kText, kDoesNothing, "[full] [N]", "show the calls, and the launches up to the host's"},
      {"frame", "f", &Console::frame, kText, kDoesNothing, "[N]", "select a frame"},
      {"up", "", &Console::frame, kText, kRepeats, "[N]", "select the caller"},
      {"down", "", &Console::frame, kText, kRepeats, "[N]", "select the callee"},
      {"focus", "cuda", &Console::focus, kText, kDoesNothing, "[grid G] [block X,Y,Z] ...", "show or change the focus; also thread, warp, lane"},
      {"thread", "t", &Console::focus, kText, kDoesNothing, "[X,Y,Z | apply ...]", "focus on a thread of this block; or apply all|N... COMMAND"},
      {"info", "i", &Console::info, kTopic, kDoesNothing, "TOPIC", "see `help info`"},
      {"list", "l", &Console::list, kPlace, kGoesOn, "[PLACE[,LINE]]", "show the source"},
      {"directory", "dir", &Console::directory, kText, kDoesNothing, "FOLDER", "look there too for sources that have moved"},
      {"disassemble", "disas", &Console::disassemble, kText, kDoesNothing, "[/s]", "show the function's PTX; /s names the lines"},

      {"host", "", &Console::host, kText, kDoesNothing, "COMMAND", "give a command to gdb, in the host's frame"},
      {"source", "", &Console::source, kText, kDoesNothing, "FILE", "run the commands in a file"},
      {"echo", "", &Console::echo, kText, kDoesNothing, "TEXT", "print text; \\n ends the line"},
      {"help", "h", &Console::help, kCommand, kDoesNothing, "[COMMAND]", "list the commands, or describe one"},
      {"quit", "q exit", &Console::quit, kText, kDoesNothing, "", "end the program and leave"},
  };
  // clang-format on
  return kCommands;
}

std::span<const Console::Entry> Console::topics() {
  using enum Takes;
  using enum Enter;
  // clang-format off
  static constexpr Entry kTopics[] = {
      {"locals", "lo", &Console::info_variables, kText, kDoesNothing, "", "the selected frame's variables"},
      {"args", "", &Console::info_variables, kText, kDoesNothing, "", "its parameters"},
      {"registers", "r all-registers", &Console::info_registers, kText, kDoesNothing, "[NAME...]", "its live PTX registers"},
      {"frame", "f", &Console::frame, kText, kDoesNothing, "", "its function and line"},
      {"stack", "s", &Console::backtrace, kText, kDoesNothing, "[N]", "the backtrace"},
      {"source", "line", &Console::info_source, kText, kDoesNothing, "", "the current file and line"},
      {"breakpoints", "b br", &Console::info_breakpoints, kText, kDoesNothing, "", "breakpoints of every kind"},
      {"watchpoints", "", &Console::info_breakpoints, kText, kDoesNothing, "", "only the watchpoints"},
      {"display", "", &Console::display, kText, kDoesNothing, "", "what is shown at every stop"},
      {"grids", "kernels launches launch tree", &Console::info_device, kText, kDoesNothing, "", "the live grids, as the tree of their launches"},
      {"blocks", "", &Console::info_device, kText, kDoesNothing, "", "the blocks that are running"},
      {"warps", "threads barriers", &Console::info_device, kText, kDoesNothing, "", "the warps of the block in focus, and what they wait for"},
      {"lanes", "", &Console::info_device, kText, kDoesNothing, "", "the lanes of the warp in focus"},
      {"devices", "", &Console::info_device, kText, kDoesNothing, "", "the device that runs the thread in focus"},
      {"pipelines", "mbarriers", &Console::info_device, kText, kDoesNothing, "", "the block's mbarriers, and its copies and products in flight"},
      {"tmem", "tensor-memory", &Console::info_device, kText, kDoesNothing, "[lane N] [column N]", "the block's tensor memory, as float, half, bfloat16, int or hex"},
      {"program", "inferiors proc", &Console::info_program, kText, kDoesNothing, "", "the process"},
  };
  // clang-format on
  return kTopics;
}

bool Console::runs_program(const Entry& entry) {
  return entry.run == &Console::run || entry.run == &Console::move || entry.run == &Console::advance ||
         entry.run == &Console::visit || entry.run == &Console::end_program;
}

void Console::refuse_if_only_gdbs(std::string_view word) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kAdvice = {{
      {"jump,return,signal,checkpoint,restart", "The commands that start with reverse- go back."},
      {"define,document,if,while,python,alias", "`commands` and `source` run lists of commands."},
      {"attach,file,target,core-file,generate-core-file,gcore", "Margay starts the program that it debugs."},
      {"hbreak,thbreak,rbreak,autostep", "`break` stops in any number of places."},
      {"layout,tui", "`margay dap` serves editors."},
      {"info sms,info contexts,info managed", "`info grids`, `info blocks` and `info warps` show the device."},
      {"handle,skip,show,shell,find,dump,info address,info symbol,info scope,info signals,info sharedlibrary,"
       "info functions,info variables,info types",
       "For the host, `host COMMAND` gives a command to gdb."},
  }};
  for (const auto& [names, advice] : kAdvice) {
    if (fmt::format(",{},", names).find(fmt::format(",{},", word)) != std::string::npos)
      throw Error(fmt::format("Margay does not support `{}`. {}", word, advice));
  }
}

void Console::help(const Call& call) {
  const auto row = [&](std::string_view prefix, const Entry& entry) {
    write_(fmt::format("  {:<34}{}\n", fmt::format("{}{} {}", prefix, entry.name, entry.usage), entry.help));
  };
  std::string_view text = call.text;
  if (text.empty() || text == "all") {
    for (const Entry& entry : commands()) row("", entry);
    write_("A command may be cut short while it is unambiguous. Enter repeats a step.\n");
    return;
  }
  const Entry& entry = find(commands(), take_word(text), "command");
  if (entry.name == "info") {
    for (const Entry& topic : topics()) row("info ", topic);
    return;
  }
  row("", entry);
  if (!entry.aliases.empty()) write_(fmt::format("  Also: {}\n", entry.aliases));
}

}  // namespace margay::cli

// From a line of text to a command.
#include "cli/debug/console.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <sstream>

#include "base/text.h"
#include "debug/values/format.h"

namespace margay::cli {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
constexpr unsigned kDeepestSource = 16;

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

}  // namespace

std::string_view take_name(std::string_view& line) {
  line = trimmed(line);
  const std::string_view name(line.begin(),
                              std::ranges::find_if(line, [](char c) { return !is_name_character(c) && c != '-'; }));
  line = trimmed(line.substr(name.size()));
  return name;
}

std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text = trimmed(text.substr(word.size()));
  return word;
}

std::int64_t number_in(std::string_view text, std::int64_t otherwise) {
  if (text.empty()) return otherwise;
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) throw Error(fmt::format("Invalid number \"{}\".", text));
  return number;
}

Console::Console(DebugSession& session, std::function<void(std::string_view)> write)
    : session_(session), write_(std::move(write)) {
  session_.inferior.on_notice = write_;
}

const Console::Entry& Console::find(std::span<const Entry> table, std::string_view word, std::string_view what) {
  std::vector<const Entry*> begun;
  std::vector<std::string> names;
  for (const Entry& entry : table) {
    if (entry.name == word) return entry;
    for (std::string_view aliases = entry.aliases; !aliases.empty();) {
      if (take_word(aliases) == word) return entry;
    }
    if (entry.name.starts_with(word) && !word.empty()) begun.push_back(&entry);
    names.emplace_back(entry.name);
  }
  if (begun.size() == 1) return *begun.front();
  if (begun.empty()) {
    throw Error(fmt::format("Undefined {}: \"{}\".  Try \"help\". The nearest is \"{}\".", what, word,
                            nearest_name(word, names)));
  }
  std::string candidates;
  for (const Entry* entry : begun) candidates += fmt::format("{}{}", candidates.empty() ? "" : ", ", entry->name);
  throw Error(fmt::format("Ambiguous {} \"{}\": {}.", what, word, candidates));
}

void Console::execute(std::string_view line) {
  to_repeat_.clear();
  if (collecting_) return collect(trimmed(line));
  bool goes_on = attempt(line);
  const std::string repeated = to_repeat_;
  // One that runs the program replaces the rest with those of the next stop.
  while (goes_on && !due_.empty() && !has_quit_) {
    const std::string command = std::move(due_.front());
    due_.pop_front();
    is_in_commands_ = true;
    goes_on = attempt(command);
    is_in_commands_ = false;
  }
  due_.clear();
  to_repeat_ = repeated;
}

bool Console::attempt(std::string_view line) {
  try {
    dispatch(line);
    return true;
  } catch (const Error& error) {
    has_failed_ = true;
    write_(std::string(error.what()) + "\n");
    return false;
  }
}

void Console::collect(std::string_view line) {
  if (line == "end") {
    collecting_.reset();
  } else if (!line.empty()) {
    for (const unsigned number : *collecting_) session_.breakpoints.at(number).commands.emplace_back(line);
  }
}

void Console::repeat() {
  execute(std::string(to_repeat_));
}

void Console::dispatch(std::string_view line) {
  line = trimmed(line);
  if (line.empty() || line.starts_with('#')) return;
  std::string_view text = line;
  const std::string_view word = take_name(text);
  refuse_if_only_gdbs(word);
  const Entry& entry = find(commands(), word.empty() ? line : word, "command");
  if (only_looks && runs_program(entry)) throw Error("Use the editor's own controls to run the program.");
  std::string_view letters;
  if (text.starts_with('/') && (entry.takes == Takes::kExpression || entry.name == "disassemble")) {
    text.remove_prefix(1);
    letters = take_name(text);
  }
  (this->*entry.run)({entry.name, letters, text});
  if (entry.enter != Enter::kDoesNothing) to_repeat_ = entry.enter == Enter::kRepeats ? line : entry.name;
}

void Console::info(const Call& call) {
  std::string_view text = call.text;
  std::string_view word = take_word(text);
  if (word == "cuda") word = take_word(text);
  if (word.empty()) {
    help({.text = "info"});
    return;
  }
  // cuda-gdb's names for the launches above the focus, and for those below it.
  if (word == "launch" && !text.empty()) word = take_word(text) == "trace" ? "stack" : "grids";
  refuse_if_only_gdbs(fmt::format("info {}", word));
  const Entry& topic = find(topics(), word, "info command");
  if (topic.usage.empty() && !text.empty()) throw Error(fmt::format("`info {}` takes no argument in margay.", word));
  (this->*topic.run)({topic.name, {}, text});
}

void Console::host(const Call& call) {
  std::string_view rest = call.text;
  const std::string_view word = take_name(rest);
  if (word.empty()) throw Error("Argument required (a command of gdb's).");
  // These would move the program unknown to margay, or wait for more lines.
  constexpr std::array<std::string_view, 13> kRefused = {"attach",   "jump",   "signal", "return", "target",
                                                         "file",     "starti", "define", "if",     "while",
                                                         "commands", "python", "q"};
  const auto is_refused = [&](const Entry& entry) {
    const bool is_named = entry.name.starts_with(word) && (word.size() > 2 || entry.aliases.starts_with(word));
    return is_named && (runs_program(entry) || entry.name == "quit");
  };
  if (std::ranges::count(kRefused, word) > 0 || std::ranges::any_of(commands(), is_refused))
    throw Error(fmt::format("`{}` cannot be given to gdb, since margay runs the program and reads the input.", word));
  write_(session_.ask(debug::Verb::kHostCommand, std::string(call.text)).text);
}

void Console::source(const Call& call) {
  if (source_depth_ == kDeepestSource) throw Error("Files of commands nest too deeply.");
  std::istringstream lines(session::read_file(std::string(call.text)));
  ++source_depth_;
  for (std::string line; !has_quit_ && std::getline(lines, line);) execute(line);
  --source_depth_;
  if (std::exchange(collecting_, std::nullopt))
    throw Error(fmt::format("{} ends before the `end` of its commands.", call.text));
}

void Console::echo(const Call& call) {
  write_(debug::unescaped(call.text));
}

void Console::quit(const Call& /*call*/) {
  has_quit_ = true;
}

std::vector<std::string> Console::complete(std::string_view line) {
  const std::size_t blank = line.find_last_of(" \t*&()[]+=,<>!|");
  const std::string_view begun = line.substr(blank + 1);
  std::vector<std::string> words;
  try {
    std::string_view rest = line;
    const Takes takes = blank == std::string_view::npos ? Takes::kCommand : find(commands(), take_name(rest), "").takes;
    if (takes == Takes::kCommand || takes == Takes::kTopic) {
      for (const Entry& entry : takes == Takes::kCommand ? commands() : topics()) words.emplace_back(entry.name);
    } else if (takes == Takes::kPlace && line.find(" if ") == std::string_view::npos) {
      words = session_.sources.functions();
      for (const std::string& file : session_.sources.files()) words.push_back(std::string(base_name(file)) + ":");
    } else if (takes != Takes::kText) {
      for (const debug::Item& item : session_.ask(debug::Verb::kNames).items) words.push_back(item.name);
    }
  } catch (const Error&) {
    return {};
  }
  std::erase_if(words, [&](const std::string& word) { return !word.starts_with(begun); });
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  for (std::string& word : words) word.erase(0, begun.size());
  return words;
}

}  // namespace margay::cli

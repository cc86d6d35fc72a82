// Commands that show and change values. The history ($1) and convenience variables ($name) are kept here, as text
// that is put into expressions, so that they outlast any one process.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "cli/debug/console.h"
#include "debug/values/format.h"

namespace margay::cli {
namespace {

using debug::Item;
using debug::Verb;

// "$", "$$2" or "$name", at the start of the text.
std::string_view dollar_word(std::string_view text) {
  const auto goes_on = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$'; };
  return text.starts_with('$') ? std::string_view(text.begin(), std::ranges::find_if_not(text, goes_on))
                               : std::string_view();
}

}  // namespace

std::string Console::with_stored_values(std::string_view expression) const {
  std::string text;
  while (!expression.empty()) {
    const std::string_view word = expression.substr(0, std::max<std::size_t>(dollar_word(expression).size(), 1));
    expression.remove_prefix(word.size());
    if (const auto found = convenience_.find(word); found != convenience_.end()) {
      text += found->second;
    } else if (word.starts_with('$') && word.find_first_not_of("$0123456789") == std::string_view::npos) {
      const std::int64_t count = std::ssize(history_);
      const std::int64_t number =
          word.starts_with("$$") ? count - number_in(word.substr(2), 1) : number_in(word.substr(1), count);
      if (number < 1 || number > count) throw Error(fmt::format("History has not yet reached ${}.", number));
      if (history_[number - 1].empty()) throw Error(fmt::format("${} has no value.", number));
      text += history_[number - 1];
    } else {
      text += word;
    }
  }
  return text;
}

Item Console::evaluate(std::string_view expression, std::string_view letters) {
  const std::string_view name = dollar_word(expression);
  const std::string_view rest = trimmed(expression.substr(name.size()));
  if (name.size() > 1 && rest.starts_with('=') && !rest.starts_with("==") && !is_register(name)) {
    Item item = evaluate(trimmed(rest.substr(1)), letters);
    if (item.literal.empty()) throw Error("That value cannot be kept.");
    convenience_[std::string(name)] = item.literal;
    return item;
  }
  const std::string text = with_stored_values(expression);
  if (session_.inferior.alive()) return session_.ask(Verb::kEvaluate, text, std::string(letters)).items.at(0);
  debug::Context nothing;
  const debug::Value value = debug::evaluate(debug::parse_expression(text), nothing);
  return {
      .value = format(value, nothing, {.letter = letters.empty() ? '\0' : letters.front(), .names_pointer_type = true}),
      .literal = debug::literal_for(spelling_of(*value.type), bytes_of(value, nothing))};
}

bool Console::is_register(std::string_view name) {
  try {
    session_.ask(Verb::kWhatIs, std::string(name));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string Console::remember(const Item& item) {
  history_.push_back(item.literal);
  return fmt::format("${} = {}\n", history_.size(), item.value);
}

void Console::print(const Call& call) {
  const Item item = evaluate(call.text.empty() ? "$" : call.text, call.letters);
  write_(call.name == "output" ? item.value : remember(item));
}

void Console::print_lanes(const Call& call) {
  const std::vector<Item> lanes =
      session_.ask(Verb::kAcrossLanes, with_stored_values(call.text), std::string(call.letters)).items;
  for (std::size_t first = 0, last = 0; first < lanes.size(); first = ++last) {
    const auto follows = [&](const Item& next) {
      return next.value == lanes[last].value && std::stoi(next.name) == std::stoi(lanes[last].name) + 1;
    };
    while (last + 1 < lanes.size() && follows(lanes[last + 1])) ++last;
    const std::string which =
        first == last ? "lane " + lanes[first].name : fmt::format("lanes {}-{}", lanes[first].name, lanes[last].name);
    write_(fmt::format("{}: {}\n", which, lanes[first].value));
  }
}

void Console::print_formatted(const Call& call) {
  write_(debug::format_message(
      call.text, [&](std::string_view expression, char letter) { return evaluate(expression, {&letter, 1}).value; }));
}

void Console::examine(const Call& call) {
  if (call.text.empty() && examine_next_.empty()) throw Error("Argument required (starting display address).");
  if (call.letters.ends_with('i')) {
    if (!last_stop_) throw Error("The program is not being run.");
    write_("=> " + last_stop_->instruction + "\n");
    return;
  }
  // The format stays until another is given; so does the count, when it goes on from the last address.
  std::string letters(call.letters);
  const std::size_t count_end = std::min(examine_letters_.find_first_not_of("0123456789"), examine_letters_.size());
  if (letters.find_first_not_of("0123456789") == std::string::npos) {
    letters += examine_letters_.substr(letters.empty() && call.text.empty() ? 0 : count_end);
  }
  const debug::Reply reply =
      session_.ask(Verb::kExamine, call.text.empty() ? examine_next_ : with_stored_values(call.text), letters);
  examine_letters_ = letters;
  examine_next_ = reply.items.at(0).literal;
  write_(reply.text);
}

void Console::show_type(const Call& call) {
  const Verb verb = call.name == "ptype" ? Verb::kFullType : Verb::kWhatIs;
  write_(fmt::format("type = {}\n", session_.ask(verb, with_stored_values(call.text)).text));
}

void Console::set(const Call& call) {
  // Scripts begin with these, and margay has nothing of the kind to turn off.
  constexpr std::array<std::string_view, 8> kIdleSettings = {"pagination", "confirm", "width",   "height",
                                                             "breakpoint", "style",   "verbose", "debuginfod"};
  std::string_view rest = call.text;
  const std::string_view word = take_word(rest);
  const bool assigns = rest.starts_with('=');
  if (word == "args" && !assigns) {
    set_arguments(rest);
  } else if (word == "cuda" && take_word(rest) == "break_on_launch") {
    std::erase_if(session_.breakpoints,
                  [](const auto& each) { return each.second.subject == debug::LineSpec::kEveryKernel; });
    if (rest != "none") set_break({.name = "break", .text = debug::LineSpec::kEveryKernel});
  } else if (word == "print" && !assigns) {
    write_("Margay has one way of printing values, so this changes nothing.\n");
  } else if (assigns || std::ranges::count(kIdleSettings, word) == 0) {
    if (call.text.find('=') == std::string_view::npos)
      throw Error(fmt::format("There is no setting \"{}\". To assign, write set var NAME = VALUE.", call.text));
    evaluate((word == "var" || word == "variable") && !assigns ? rest : call.text);
  }
}

void Console::display(const Call& call) {
  if (call.text.empty()) {
    for (const auto& [number, display] : displays_) show_display(number);
    return;
  }
  if (session_.inferior.alive()) {
    evaluate(call.text, call.letters);
  } else {
    debug::parse_expression(call.text);
  }
  displays_[++last_display_] = {std::string(call.letters), std::string(call.text)};
  show_display(last_display_);
}

void Console::undisplay(const Call& call) {
  if (call.text.empty()) displays_.clear();
  for (std::string_view text = call.text; !text.empty();) {
    const std::string_view word = take_word(text);
    if (displays_.erase(static_cast<unsigned>(number_in(word, 0))) == 0)
      throw Error(fmt::format("No display number {}.", word));
  }
}

void Console::show_display(unsigned number) {
  const auto& [letters, expression] = displays_.at(number);
  try {
    write_(fmt::format("{}: {}{} = {}\n", number, letters.empty() ? "" : "/" + letters + " ", expression,
                       evaluate(expression, letters).value));
  } catch (const Error&) {
    return;  // it is out of scope here
  }
}

void Console::info_variables(const Call& call) {
  if (!session_.inferior.alive()) throw Error("No frame selected.");
  const std::vector<Item> items = session_.ask(call.name == "args" ? Verb::kArguments : Verb::kLocals).items;
  for (const Item& item : items) write_(fmt::format("{} = {}\n", item.name, item.value));
  if (items.empty()) write_(call.name == "args" ? "No arguments.\n" : "No locals.\n");
}

void Console::info_registers(const Call& call) {
  if (!session_.inferior.alive()) throw Error("The program has no registers now.");
  std::string_view names = call.text;
  do {
    for (const Item& item : session_.ask(Verb::kRegisters, std::string(take_word(names))).items) {
      write_(fmt::format("{:<15}{:<20}{}\n", item.name, item.literal, item.value));
    }
  } while (!names.empty());
}

}  // namespace margay::cli

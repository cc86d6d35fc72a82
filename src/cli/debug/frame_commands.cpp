// Commands that show where the program is: frames, the focus, the device, and the source.
#include <fmt/core.h>

#include <algorithm>

#include "base/lanes.h"
#include "base/text.h"
#include "cli/debug/console.h"

namespace margay::cli {
namespace {

using debug::Verb;

constexpr std::int64_t kLinesToList = 10;

}  // namespace

std::string Console::describe(const debug::Frame& frame) {
  const std::string call = fmt::format("{} ({})", frame.function.empty() ? "??" : frame.function, frame.arguments);
  return frame.line == 0 ? call : fmt::format("{} at {}:{}", call, base_name(frame.file), frame.line);
}

std::string Console::source_line(const debug::Frame& frame) {
  const std::vector<std::string>* lines = session_.sources.lines_of(frame.file);
  const bool known = lines != nullptr && frame.line <= lines->size();
  return fmt::format("{}\t{}\n", frame.line, known ? (*lines)[frame.line - 1] : "in " + frame.file);
}

void Console::show_line(const debug::Frame& frame) {
  current_ = {frame.file, frame.line, frame.function};
  listed_ = {.file = frame.file};
  if (frame.line != 0) write_(source_line(frame));
}

void Console::backtrace(const Call& call) {
  if (!session_.inferior.alive()) throw Error("No stack.");
  bool full = false;
  std::int64_t limit = INT32_MAX;
  for (std::string_view text = call.text; !text.empty();) {
    const std::string_view word = take_word(text);
    full = full || word.ends_with("full");
    if (!word.ends_with("full")) limit = number_in(word, limit);
  }
  const std::vector<debug::Frame> frames = session_.ask(Verb::kBacktrace).frames;
  if (frames.empty()) throw Error("No stack.");
  const std::int64_t count = std::ssize(frames);
  for (std::int64_t i = limit < 0 ? std::max<std::int64_t>(count + limit, 0) : 0;
       i < (limit < 0 ? count : std::min(count, limit)); ++i) {
    const debug::Frame& frame = frames[i];
    if (!frame.heading.empty()) write_(fmt::format("    <{}>\n", frame.heading));
    write_(fmt::format("#{:<2} {}\n", i, describe(frame)));
    if (!full || (!frame.has_variables && frame.host_thread == 0)) continue;
    try {
      for (const debug::Item& item : session_.ask({.verb = Verb::kLocals, .frame = static_cast<unsigned>(i)}).items)
        write_(fmt::format("        {} = {}\n", item.name, item.value));
    } catch (const Host::Unreachable& trouble) {
      write_(fmt::format("        {}\n", trouble.what()));
    }
  }
  if (limit >= 0 && limit < count) write_("(More stack frames follow...)\n");
}

void Console::frame(const Call& call) {
  if (!session_.inferior.alive()) throw Error("No stack.");
  const std::vector<debug::Frame> frames = session_.ask(Verb::kBacktrace).frames;
  if (frames.empty()) throw Error("No stack.");
  const std::int64_t selected = session_.frame;
  std::int64_t number = number_in(call.text, call.name == "frame" ? selected : 1);
  if (call.name != "frame") {
    number =
        std::clamp<std::int64_t>(call.name == "up" ? selected + number : selected - number, 0, std::ssize(frames) - 1);
    if (number == selected)
      throw Error(call.name == "up" ? "Initial frame selected; you can't go up."
                                    : "Bottom (innermost) frame selected; you can't go down.");
  }
  if (number < 0 || number >= std::ssize(frames)) throw Error(fmt::format("No frame at level {}.", number));
  session_.frame = static_cast<unsigned>(number);
  write_(fmt::format("#{:<2} {}\n", number, describe(frames[number])));
  show_line(frames[number]);
}

// The threads are those of the block in focus, by rank.
void Console::apply_to_threads(std::string_view text) {
  if (session_.is_on_host())
    throw Error("`thread apply` is for the device's threads. `host info threads` lists the host's.");
  const auto number_of = [&](const char* expression) {
    return number_in(session_.ask({.verb = Verb::kEvaluate, .text = expression}).items.at(0).value, 0);
  };
  const std::int64_t threads = number_of("blockDim.x * blockDim.y * blockDim.z");
  const bool takes_all = text.starts_with("all ");
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  if (takes_all) {
    take_word(text);
    ranges.emplace_back(0, threads - 1);
  }
  while (text.find_first_of("0123456789") == 0) {
    const std::string_view word = take_word(text);
    const std::size_t dash = word.find('-');
    ranges.emplace_back(number_in(word.substr(0, dash), 0), std::min(number_in(word.substr(dash + 1), 0), threads));
  }
  if (ranges.empty() || text.empty()) throw Error("Write thread apply all COMMAND, or thread apply 0 3 8-11 COMMAND.");
  const auto turn_to = [&](std::int64_t rank) {
    return *session_.ask(Verb::kFocus, fmt::format("warp {} lane {}", rank / kWarpSize, rank % kWarpSize)).stop;
  };
  std::string_view first_word = text;
  if (runs_program(find(commands(), take_name(first_word), "command")))
    throw Error("`thread apply` cannot run the program: all its threads go on together.");
  const std::int64_t own = number_of("$thread");
  const unsigned own_frame = session_.frame;
  for (const auto& [first, last] : ranges) {
    for (std::int64_t rank = first; rank <= last; ++rank) {
      try {
        const debug::Stop stop = turn_to(rank);
        session_.frame = stop.frame_number;
        write_(fmt::format("\nThread {} ({}):\n", rank, stop.focus));
      } catch (const Error& error) {
        if (!takes_all) write_(fmt::format("\nThread {}: {}\n", rank, error.what()));
        continue;
      }
      attempt(text);
    }
  }
  turn_to(own);
  session_.frame = own_frame;
}

void Console::focus(const Call& call) {
  if (std::string_view rest = call.text; call.name == "thread" && take_word(rest) == "apply")
    return apply_to_threads(rest);
  const std::string words = fmt::format("{} {}", call.name == "thread" ? "thread" : "", call.text);
  const debug::Stop stop = session_.ask(Verb::kFocus, words).stop.value_or(debug::Stop{});
  if (call.text.find_first_of("0123456789") == std::string_view::npos || !stop.frame) {
    write_(stop.focus + "\n");
    return;
  }
  last_stop_ = stop;
  session_.frame = stop.frame_number;
  write_(fmt::format("[Switching focus to {}]\n#{:<2} {}\n", stop.focus, stop.frame_number, describe(*stop.frame)));
  show_line(*stop.frame);
}

void Console::info_device(const Call& call) {
  static const std::map<std::string_view, Verb> kVerbs = {{"grids", Verb::kGrids},      {"blocks", Verb::kBlocks},
                                                          {"warps", Verb::kWarps},      {"lanes", Verb::kLanes},
                                                          {"devices", Verb::kDevices},  {"pipelines", Verb::kPipelines},
                                                          {"tmem", Verb::kTensorMemory}};
  write_(session_.ask(kVerbs.at(call.name), std::string(call.text)).text);
}

void Console::info_source(const Call& /*call*/) {
  if (current_.file.empty()) throw Error("No current source file.");
  write_(fmt::format("Current source file is {}, at line {}.\n", current_.file, current_.line));
}

void Console::disassemble(const Call& call) {
  if (!call.text.empty() && call.text != current_.function)
    throw Error("Only the selected frame's function can be shown.");
  write_(session_.ask(Verb::kDisassemble, {}, std::string(call.letters)).text);
}

void Console::directory(const Call& call) {
  if (call.text.empty()) throw Error("Argument required (a folder).");
  session_.sources.folders.emplace_back(call.text);
}

// A place to list need have no code.
debug::SourceLine Console::line_named(std::string_view text) {
  const debug::LineSpec spec = debug::LineSpec::parse(place_named(text));
  if (!spec.function.empty()) {
    const std::optional<debug::SourceLine> place = session_.sources.find(spec);
    if (!place || place->line == 0) throw Error(fmt::format("Function \"{}\" not defined.", spec.function));
    return *place;
  }
  std::vector<std::string> files = session_.sources.files();
  files.insert(files.begin(), current_.file);
  const auto file = std::ranges::find_if(files, [&](const std::string& path) { return spec.names_file(path); });
  return {file != files.end() ? *file : spec.file, spec.line};
}

void Console::list(const Call& call) {
  const std::size_t comma = call.text.find(',');
  debug::SourceLine place = listed_;
  std::int64_t first = listed_.line;
  if (call.text == "-") {
    first = std::int64_t{first_listed_} - kLinesToList;
  } else if (!call.text.empty() && call.text != ".") {
    place = line_named(trimmed(call.text.substr(0, comma)));
    first = place.line - (comma == std::string_view::npos ? kLinesToList / 2 : 0);
  } else if (listed_.line == 0 || call.text == ".") {
    place = current_.line != 0 ? current_ : line_named(debug::LineSpec::kEveryKernel);
    first = place.line - (kLinesToList / 2);
  }
  first = std::max<std::int64_t>(first, 1);
  const std::string_view end = comma == std::string_view::npos ? "" : trimmed(call.text.substr(comma + 1));
  const std::vector<std::string>* lines = session_.sources.lines_of(place.file);
  if (lines == nullptr)
    throw Error(fmt::format("{}: No such file. `directory` names a folder to look in.", place.file));
  if (first > std::ssize(*lines)) {
    throw Error(
        fmt::format("Line number {} out of range; \"{}\" has {} lines.", first, base_name(place.file), lines->size()));
  }
  const std::int64_t last = std::min<std::int64_t>(number_in(end, first + kLinesToList - 1), std::ssize(*lines));
  for (std::int64_t line = first; line <= last; ++line) write_(fmt::format("{}\t{}\n", line, (*lines)[line - 1]));
  first_listed_ = static_cast<unsigned>(first);
  listed_ = {place.file, static_cast<unsigned>(std::max(last, first) + 1)};
}

}  // namespace margay::cli

#include "cli/report.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <utility>

#include "base/text.h"

namespace margay::cli {
namespace {

using session::Json;

// Template names run to thousands of characters.
constexpr std::size_t kLongestName = 80;
// Of a longer stack, these and the user's own frame.
constexpr std::size_t kFramesShownAtEachEnd = 4;
constexpr std::size_t kMostLaunchesShown = 8;

std::string short_name(const std::string& name) {
  if (name.size() <= kLongestName) return name;
  return name.substr(0, std::min(name.find('<'), kLongestName)) + "<...>";
}

std::string short_path(const std::string& path) {
  std::error_code error;
  const std::string here = std::filesystem::current_path(error).string() + "/";
  if (!error && path.starts_with(here)) return path.substr(here.size());
  const std::size_t include = path.rfind("/include/");
  return include == std::string::npos ? path : path.substr(include + std::string_view("/include/").size());
}

// "tree.cu:31", or the function if there is no line.
std::string position_text(const Json& place) {
  if (!place.value("file", "").empty())
    return printable(fmt::format("{}:{}", short_path(place["file"]), place.value("line", 0)));
  return place.value("function", "").empty() ? "an unknown place" : printable(short_name(place["function"]));
}

// "tree.cu:31 in refine"
std::string place_text(const Json& place) {
  return position_text(place) +
         (place.value("file", "").empty() ? "" : " in " + printable(short_name(place.value("function", ""))));
}

std::string triple(const Json& dim) {
  return fmt::format("({},{},{})", dim[0].dump(), dim[1].dump(), dim[2].dump());
}

std::string thread_text(const Json& place) {
  return fmt::format("thread {} of block {}", triple(place["thread"]), triple(place["block"]));
}

std::string shape_text(const Json& dim) {
  return dim[1] == 1 && dim[2] == 1 ? dim[0].dump() : triple(dim);
}

std::optional<std::string> source_line(const std::string& path, unsigned number) {
  std::error_code error;
  std::ifstream file(std::filesystem::is_regular_file(path, error) ? path : "");
  std::string line;
  while (number > 0 && std::getline(file, line)) --number;
  return file && number == 0 ? std::optional(printable(line)) : std::nullopt;
}

Json launch_path_of(const Json& location) {
  return location.value("background", false) ? Json::array() : location.value("launch_path", Json::array());
}

// One frame of a header above the only frame of the user's, as for atomicAdd, adds nothing to the source line.
bool is_worth_showing(const Json& stack, const Json& location) {
  return stack.size() > 2 ||
         (stack.size() == 2 && stack[0]["line"] == location["line"] && stack[0]["function"] == location["function"]);
}

// "write at scan.cu:14 and read at scan.cu:19"
std::string brief(const Json& finding) {
  std::vector<std::string> places;
  for (const Json& location : finding.value("locations", Json::array())) {
    if (!location.value("background", false))
      places.push_back(fmt::format("{} at {}", location.value("role", ""), position_text(location)));
  }
  return joined(places, " and ");
}

class Renderer {
 public:
  explicit Renderer(bool colour) : colour_(colour) {}

  // A finding is shown in full, and those that share its group as a line each.
  void add_findings(const Json& findings, bool note) {
    std::vector<std::vector<const Json*>> groups;
    std::map<Json, std::size_t> by_name;
    for (const Json& finding : findings) {
      const Json name = finding.value("group", Json(groups.size()));
      const auto [known, is_new] = by_name.try_emplace(name, groups.size());
      if (is_new) groups.emplace_back();
      groups[known->second].push_back(&finding);
    }
    for (const std::vector<const Json*>& group : groups) add_finding(*group[0], note, std::span(group).subspan(1));
  }

  void add_finding(const Json& finding, bool note, std::span<const Json* const> alike) {
    const std::string heading = (note ? "note: " : "") + finding.value("kind", "");
    accent_ = note ? kYellow : kRed;
    text_ += fmt::format("{}: {}\n", paint(accent_, heading), paint(kBold, printable(finding.value("message", ""))));
    const Json locations = finding.value("locations", Json::array());
    Json unshown_path = finding.value("launch_path", Json::array());
    for (std::size_t i = 0; i < locations.size(); ++i) {
      add_location(locations[i]);
      // Places in one grid share its launch path, which follows the last of them.
      const Json path = launch_path_of(locations[i]);
      if (i + 1 < locations.size() && launch_path_of(locations[i + 1]) == path) continue;
      add_launch_path(path);
      if (path == unshown_path) unshown_path.clear();
    }
    add_launch_path(unshown_path);
    for (const Json& detail : finding.value("details", Json::array())) add_remark("note", detail);
    if (const auto count = finding.value("count", std::uint64_t{1}); count > 1)
      add_remark("count", counted(count, "time"));
    for (const Json* other : alike) add_remark("also", brief(*other));
    if (finding.contains("reproduce")) add_remark("reproduce", finding["reproduce"]);
    if (!finding.value("hint", "").empty()) add_remark("hint", finding["hint"]);
    text_ += '\n';
  }

  std::string finish(const Json& result) && {
    if (lacks_device_lines_ && !is_python_) text_ += "margay: for lines in device code, build with nvcc -lineinfo\n";
    if (lacks_host_lines_ && !is_python_) text_ += "margay: for lines in host code, build with nvcc -g\n";
    for (const Json& caveat : result.value("caveats", Json::array()))
      text_ += fmt::format("margay: {}\n", printable(caveat));
    for (const Json& entry : result.value("unused_suppressions", Json::array()))
      text_ += fmt::format("margay: this suppression matched nothing: {}\n", printable(entry));
    const std::size_t findings = result["findings"].size();
    std::string summary = findings == 0 ? "no findings" : counted(findings, "finding");
    if (const std::size_t notes = result.value("notes", Json::array()).size()) summary += ", " + counted(notes, "note");
    if (const auto suppressed = result.value("suppressed", 0U)) summary += fmt::format(", {} suppressed", suppressed);
    if (const auto excused = result.value("excused", 0U))
      summary += fmt::format(", {} excused inside libraries (see --show-excused)", excused);
    if (!result.value("complete", true)) {
      summary += ", in a run that is incomplete";
    } else if (findings == 0 && !result.value("ran_on_device", true)) {
      summary += ", but nothing ran on the device";
    }
    return std::move(text_) + "margay: " + paint(findings == 0 ? kBold : kRed, summary) + "\n";
  }

 private:
  static constexpr std::string_view kBold = "1";
  static constexpr std::string_view kRed = "1;31";
  static constexpr std::string_view kYellow = "1;33";
  static constexpr std::string_view kBlue = "1;34";

  std::string paint(std::string_view style, std::string_view text) const {
    return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
  }

  void add_line(std::string_view gutter, std::string_view text) {
    text_ += fmt::format("{} {}\n", paint(kBlue, fmt::format("{:>7}", gutter)), text);
  }

  void add_remark(std::string_view title, const std::string& text) {
    add_line("=", fmt::format("{}: {}", paint(kBold, title), printable(text)));
  }

  void note_missing_lines(const Json& place, bool on_device) {
    // Under Python the lines that matter need no rebuild.
    if (place.value("file", "").ends_with(".py")) is_python_ = true;
    if (place.value("file", "").empty()) (on_device ? lacks_device_lines_ : lacks_host_lines_) = true;
  }

  void add_location(const Json& location) {
    const bool on_device = location.contains("thread");
    const bool background = location.value("background", false);
    note_missing_lines(location, on_device);
    add_line("-->", place_text(location) + ", " + (on_device ? thread_text(location) : "on the host"));
    const unsigned line = location.value("line", 0U);
    const std::string label = printable(location.value("label", ""));
    if (const std::optional<std::string> source = line > 0 ? source_line(location["file"], line) : std::nullopt) {
      const std::size_t indent = std::min(source->find_first_not_of(' '), source->size());
      const std::size_t column = std::clamp<std::size_t>(location.value("column", 1U) - 1, indent, source->size());
      add_line(fmt::format("{} |", line), *source);
      add_line("|", std::string(column, ' ') + paint(background ? kBlue : accent_, "^ " + label));
    } else if (!label.empty()) {
      add_line("|", label);
    }
    const Json stack = location.value("stack", Json::array());
    if (background || !is_worth_showing(stack, location)) return;
    std::uint64_t omitted = 0;
    bool has_shown_users = false;
    for (std::size_t i = 0; i < stack.size(); ++i) {
      const bool is_users = !has_shown_users && position_text(stack[i]) == position_text(location);
      has_shown_users = has_shown_users || is_users;
      omitted += stack[i].value("after_omitted", std::uint64_t{0});
      if (i >= kFramesShownAtEachEnd && stack.size() - i > kFramesShownAtEachEnd && !is_users) {
        ++omitted;
        continue;
      }
      if (omitted > 0)
        add_line("|", fmt::format("       ... {} ...", counted(std::exchange(omitted, 0), "more frame")));
      add_line("|", fmt::format("{} {}", i == 0 ? "stack:" : "      ", place_text(stack[i])));
    }
  }

  void add_launch_path(const Json& path) {
    std::optional<unsigned> last_depth;
    for (std::size_t i = path.size(); i-- > 0;) {
      if (i > 0 && path.size() - i > kMostLaunchesShown) continue;
      const Json& step = path[i];
      const unsigned depth = step.value("depth", 0U);
      const unsigned omitted = std::exchange(last_depth, depth).value_or(depth + 1) - depth - 1;
      if (omitted > 0) add_line("|", fmt::format("... {} ...", counted(omitted, "more level")));
      note_missing_lines(step, step.contains("by"));
      add_line("|", fmt::format("in {}<<<{}, {}>>>, launched at {} by {}", printable(short_name(step["kernel"])),
                                shape_text(step["grid"]), shape_text(step["block"]), position_text(step),
                                step.contains("by") ? thread_text(step["by"]) : "the host"));
    }
  }

  bool colour_;
  std::string_view accent_;
  std::string text_;
  bool lacks_device_lines_ = false;
  bool lacks_host_lines_ = false;
  bool is_python_ = false;
};

}  // namespace

bool wants_colour() {
  const char* const no_colour = std::getenv("NO_COLOR");
  const char* const terminal = std::getenv("TERM");
  if ((no_colour != nullptr && *no_colour != '\0') || (terminal != nullptr && std::string_view(terminal) == "dumb"))
    return false;
  return isatty(STDERR_FILENO) != 0;
}

std::string one_line(const Json& finding) {
  const Json& locations = finding["locations"];
  return fmt::format("{}{}: {}", finding.value("kind", ""), locations.empty() ? "" : " at " + place_text(locations[0]),
                     printable(finding.value("message", "")));
}

std::string render_report(const Json& result, bool colour) {
  Renderer renderer(colour);
  renderer.add_findings(result.value("notes", Json::array()), true);
  renderer.add_findings(result["findings"], false);
  return std::move(renderer).finish(result);
}

}  // namespace margay::cli

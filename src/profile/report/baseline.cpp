#include "profile/report/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/text.h"
#include "profile/names.h"
#include "profile/report/terminal.h"
#include "session/files.h"

namespace margay::profile {
namespace {

using session::Json;

constexpr std::size_t kMostChanges = 10;
constexpr std::size_t kMostCounters = 3;

// The overloads of one name, together.
struct Figures {
  std::string short_name;
  double running_us = 0;
  std::map<std::string_view, std::uint64_t> counters;
  std::string bound;
  Json hottest_line;
};

std::map<std::string, Figures> figures_of(const Json& result, std::span<const std::string> chosen) {
  std::map<std::string, Figures> all;
  for (const Json& kernel : result.at("kernels")) {
    const std::string name = kernel.at("name");
    if (!is_chosen(name, chosen)) continue;
    Figures& figures = all[name];
    figures.short_name = printable(kernel.value("short_name", name));
    figures.running_us += kernel.value("running_us", 0.0);
    figures.bound = printable(kernel.value("bound", ""));
    for (const std::string_view counter : kCounterNames) {
      if (kernel.contains(counter)) figures.counters[counter] += kernel[counter].get<std::uint64_t>();
    }
    for (const Json& line : kernel.at("lines")) {
      if (figures.hottest_line.is_null() ||
          line.value("estimated_us", 0.0) > figures.hottest_line.value("estimated_us", 0.0))
        figures.hottest_line = line;
    }
  }
  return all;
}

bool is_complete(const Json& result) {
  const Json notes = result.value("notes", Json::array());
  return result.value("complete", true) &&
         std::none_of(notes.begin(), notes.end(), [](const Json& note) { return note.at("kind") == "incomplete"; });
}

// Earlier releases had counters, but no time for each kernel.
bool has_kernel_times(const Json& result) {
  return std::ranges::all_of(result.at("kernels"), [](const Json& kernel) { return kernel.contains("running_us"); });
}

double percent_change(double before, double after) {
  return before == 0 ? 0 : 100 * (after - before) / before;
}

Json changed_counters(const Figures& before, const Figures& after) {
  Json changed = Json::object();
  for (const std::string_view name : kCounterNames) {
    const auto old = before.counters.find(name);
    if (old != before.counters.end() && old->second != after.counters.at(name))
      changed[name] = {{"before", old->second}, {"after", after.counters.at(name)}};
  }
  return changed;
}

// "sectors 4,096 -> 65,536, ...", those that changed by the largest factor first.
std::string counters_text(const Json& counters) {
  std::vector<std::pair<double, std::string>> changes;
  for (const auto& [name, change] : counters.items()) {
    const std::uint64_t before = change["before"];
    const std::uint64_t after = change["after"];
    changes.emplace_back(-std::abs(std::log1p(after) - std::log1p(before)),
                         fmt::format("{} {} -> {}", name, with_commas(before), with_commas(after)));
  }
  std::ranges::sort(changes);
  std::vector<std::string> texts;
  for (const auto& change : std::span(changes).first(std::min(changes.size(), kMostCounters)))
    texts.push_back(change.second);
  return joined(texts, ", ");
}

Json change_json(const std::string& name, const Figures* before, const Figures* after, bool timed) {
  Json change = {{"name", name},
                 {"short_name", (after != nullptr ? after : before)->short_name},
                 {"status", before == nullptr ? "new" : "gone"},
                 {"before_us", before != nullptr && timed ? Json(before->running_us) : Json()},
                 {"after_us", after != nullptr ? Json(after->running_us) : Json()},
                 {"percent", 0},
                 {"counters", Json::object()}};
  if (before == nullptr || after == nullptr) return change;
  change["percent"] = std::round(10 * percent_change(before->running_us, after->running_us)) / 10;
  change["counters"] = changed_counters(*before, *after);
  change["status"] = change["percent"] == 0 && change["counters"].empty() ? "same" : "changed";
  if (timed) change["bound"] = {{"before", before->bound}, {"after", after->bound}};
  return change;
}

std::string changes_text(const Json& baseline) {
  constexpr std::string_view kRow = "{:<32} {:>10} {:>10} {:>9}{}\n";
  const auto time_text = [](const Json& us) { return us.is_null() ? "-" : duration_text(us); };
  std::string text = fmt::format("\nChanges since {}, in running time without launches\n", printable(baseline["file"]));
  std::size_t changes = 0;
  for (const Json& change : baseline["kernels"]) {
    if (change["status"] == "same" || changes++ >= kMostChanges) continue;
    const bool compares = change.contains("bound");
    const Json bound = change.value("bound", Json());
    const std::string bounds =
        compares && bound["before"] != bound["after"]
            ? fmt::format("  bound: {} -> {}", bound["before"].get<std::string>(), bound["after"].get<std::string>())
            : "";
    text += fmt::format(
        kRow, "  " + cut_to(change["short_name"], kNameWidth), time_text(change["before_us"]),
        time_text(change["after_us"]),
        compares ? fmt::format("{:+.1f}%", change["percent"].get<double>()) : change["status"].get<std::string>(),
        bounds);
    if (!change["counters"].empty()) text += wrapped(counters_text(change["counters"]), "    ");
  }
  if (changes > kMostChanges)
    text += fmt::format("  and {}; --json has them all\n", counted(changes - kMostChanges, "more kernel"));
  if (const std::size_t same = baseline["kernels"].size() - changes; same != 0)
    text += fmt::format("  {} unchanged\n", counted(same, "kernel"));
  if (baseline["before_us"].is_null()) return text;
  return text + fmt::format(kRow, "  the whole run, with launches", time_text(baseline["before_us"]),
                            time_text(baseline["after_us"]),
                            fmt::format("{:+.1f}%", percent_change(baseline["before_us"], baseline["after_us"])), "");
}

Json slowdown(std::string_view subject, const Json& change, double most_percent, const Json& line) {
  Json locations = Json::array();
  if (!line.is_null())
    locations.push_back(
        {{"role", "hottest line"}, {"file", line["file"]}, {"line", line["line"]}, {"function", line["function"]}});
  return {{"kind", "slowdown"},
          {"message",
           fmt::format("{} takes {}, {:.1f}% more than the baseline's {}; the limit is {}%", subject,
                       duration_text(change["after_us"]), percent_change(change["before_us"], change["after_us"]),
                       duration_text(change["before_us"]), most_percent)},
          {"count", 1},
          {"locations", std::move(locations)},
          {"launch_path", Json::array()}};
}

}  // namespace

Baseline::Baseline(const std::string& path, std::optional<double> most_percent)
    : path_(path),
      most_percent_(most_percent),
      old_(std::make_unique<Json>(session::parse_json(session::read_file(path), path))) {
  constexpr std::string_view kRemedy = "Make one with margay profile --json FILE PROGRAM";
  try {
    // Whatever compare() will read is read now, before a long run.
    figures_of(*old_, {});
    old_->at("device").get<std::string>();
    old_->at("estimated_us").get<double>();
    old_->value("only_kernels", std::vector<std::string>());
    if (!is_complete(*old_))
      throw Error(fmt::format("{} is the profile of a run that did not finish. {}", path, kRemedy));
  } catch (const Json::exception&) {
    throw Error(fmt::format("{} is not a profile. {}", path, kRemedy));
  }
  if (most_percent && !has_kernel_times(*old_))
    throw Error(fmt::format("{} is from an older margay, and has no time for each kernel. {}", path, kRemedy));
}

Baseline::~Baseline() = default;

std::string Baseline::compare(const Report& report, Json& result) const {
  const auto refuse_to_compare = [&](const std::string& message) {
    result["errors"].push_back(message);
    return fmt::format("margay: error: {}\n", message);
  };
  if (report.launches == 0)
    return refuse_to_compare(fmt::format("no kernel ran, so there is nothing to compare with {}", path_));
  if (const std::string device = old_->at("device"); device != report.card.id) {
    return refuse_to_compare(fmt::format("{} is a profile for {}, and this run is for {}. Give the same --device",
                                         path_, printable(device), report.card.id));
  }
  const auto old_choice = old_->value("only_kernels", std::vector<std::string>());
  if (!old_choice.empty() && old_choice != report.only_kernels) {
    return refuse_to_compare(fmt::format("{} is a profile of only some kernels ({}). Give the same --kernel", path_,
                                         printable(joined(old_choice, ", "))));
  }
  const std::map<std::string, Figures> before = figures_of(*old_, report.only_kernels);
  const std::map<std::string, Figures> after = figures_of(result, {});
  const bool timed = has_kernel_times(*old_);
  std::vector<Json> changes;
  for (const auto& [name, figures] : after) {
    const auto old = before.find(name);
    changes.push_back(change_json(name, old != before.end() ? &old->second : nullptr, &figures, timed));
  }
  for (const auto& [name, figures] : before) {
    if (!after.contains(name)) changes.push_back(change_json(name, &figures, nullptr, timed));
  }
  std::ranges::sort(changes, std::greater{}, [](const Json& change) { return change["percent"].get<double>(); });

  const bool same_scope = timed && old_choice == report.only_kernels;
  const Json baseline = {{"file", path_},
                         {"before_us", same_scope ? old_->at("estimated_us") : Json()},
                         {"after_us", result["estimated_us"]},
                         {"kernels", changes}};
  result["baseline"] = baseline;
  std::string text = changes_text(baseline);
  if (!most_percent_) return text;

  Json findings = Json::array();
  for (const Json& change : changes) {
    if (change["percent"] <= *most_percent_) break;
    const Figures& kernel = after.at(change["name"]);
    findings.push_back(slowdown(fmt::format("`{}`", kernel.short_name), change, *most_percent_, kernel.hottest_line));
  }
  // This catches new kernels, and more launches.
  if (findings.empty() && same_scope && percent_change(baseline["before_us"], baseline["after_us"]) > *most_percent_)
    findings.push_back(slowdown("the whole run", baseline, *most_percent_, Json()));
  for (const Json& finding : findings) text += wrapped("slowdown: " + finding["message"].get<std::string>(), "");
  result["findings"] = std::move(findings);
  return text;
}

}  // namespace margay::profile

#include "check/reporter.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "check/frameworks.h"
#include "check/records.h"
#include "check/resolve.h"
#include "check/suppressions.h"
#include "session/member.h"

namespace margay::check {

using session::Json;

struct Reporter::Entry {
  std::size_t id = 0;
  bool shown = true;
  std::uint64_t handed_in = 0;
  std::uint64_t pending = 0;
  std::uint64_t taken = 0;
  Json finding;  // null for a note
  unsigned precedence = 0;
};

struct Reporter::Filters {
  std::vector<Suppression> suppressions;
  std::vector<std::string> kernels;
  bool show_excused = false;
  std::set<std::size_t> used;  // of the suppressions

  // Tells the command of each entry that matches for the first time.
  bool suppresses(const Json& finding) {
    bool any = false;
    for (std::size_t index = 0; index < suppressions.size(); ++index) {
      if (!matches(suppressions[index], finding)) continue;
      any = true;
      if (used.insert(index).second) session::record(kSection, {{"used_suppression", index}});
    }
    return any;
  }

  // Findings of the host belong to no kernel, and always pass.
  bool selects(const Json& finding) const {
    const Json& path = finding["launch_path"];
    return kernels.empty() || path.empty() || std::ranges::any_of(path, [&](const Json& step) {
             const std::string name = step["kernel"];
             return std::ranges::any_of(kernels, [&](const std::string& each) { return matches_name(each, name); });
           });
  }

  bool look_at_launch_paths() const {
    return !kernels.empty() ||
           std::ranges::count(suppressions, Suppression::Subject::kKernel, &Suppression::subject) > 0;
  }
};

Reporter::Reporter(const Json& options) : filters_(std::make_unique<Filters>()) {
  for (const std::string text : options.value("suppressions", Json::array())) {
    std::ranges::move(parse_suppressions(text, "suppressions"), std::back_inserter(filters_->suppressions));
  }
  filters_->kernels = options.value("kernels", std::vector<std::string>());
  filters_->show_excused = options.value("show_excused", false);
}

Reporter::~Reporter() = default;

bool Reporter::report(Key key, std::uint64_t count, const std::function<Finding()>& make) {
  Lock lock(mutex_);
  // One instruction may be hidden under one parent and not under another.
  if (filters_->look_at_launch_paths()) key.other += exec::lineage_of(make().shown_launch());
  if (const auto known = by_key_.find(key); known != by_key_.end()) {
    add_hits(*known->second, count);
    return known->second->shown;
  }
  Finding finding = make();
  adapt_to_framework(finding);
  if (finding.excused) finding.note = true;
  const Json resolved = resolve(finding);
  const bool selected = filters_->selects(resolved);
  const bool suppressed = filters_->suppresses(resolved);
  std::unique_ptr<Entry>& entry = by_identity_[fmt::format("{} {} {} {} {}", finding.note, finding.excused, selected,
                                                           suppressed, identity_of(resolved))];
  const bool is_new = !entry;
  if (is_new)
    entry = std::make_unique<Entry>(Entry{
        .id = by_identity_.size(), .shown = selected && !suppressed && (!finding.excused || filters_->show_excused)});
  by_key_[key] = entry.get();
  const bool takes_over = finding.precedence > entry->precedence;
  if (takes_over) entry->precedence = finding.precedence;
  if (!is_new) {
    if (takes_over && entry->shown) session::record(kSection, {{"id", entry->id}, {"instead", resolved}});
    add_hits(*entry, count);
    return entry->shown;
  }
  if (suppressed && !finding.note) session::record(kSection, {{"suppressed", true}});
  if (finding.excused && selected && !suppressed) session::record(kSection, {{"excused", identity_of(resolved)}});
  if (!entry->shown) return false;

  entry->handed_in = count;
  session::record(kSection, {{"id", entry->id}, {"count", count}, {"finding", resolved}, {"note", finding.note}});
  if (finding.note) return true;
  entry->finding = resolved;
  kinds_found_ |= 1U << static_cast<unsigned>(finding.kind);
  lock.unlock();
  if (on_finding) on_finding(finding);
  return true;
}

// The count goes in whenever it has doubled, so that after a crash it is at least half right.
void Reporter::add_hits(Entry& entry, std::uint64_t count) {
  entry.pending += count;
  if (entry.pending >= entry.handed_in) hand_in_count(entry);
}

void Reporter::hand_in_count(Entry& entry) {
  if (entry.pending == 0 || !entry.shown) return;
  entry.handed_in += entry.pending;
  session::record(kSection, {{"id", entry.id}, {"count", std::exchange(entry.pending, 0)}});
}

void Reporter::caveat(std::string_view topic, const std::string& text) {
  const Lock lock(mutex_);
  session::record(kSection, {{"topic", topic}, {"caveat", text}});
}

bool Reporter::has_found(Kind kind) const {
  return ((kinds_found_ >> static_cast<unsigned>(kind)) & 1) != 0;
}

Json Reporter::take_recent() {
  const Lock lock(mutex_);
  Json recent = Json::array();
  for (const auto& [identity, entry] : by_identity_) {
    const std::uint64_t hits = entry->handed_in + entry->pending - entry->taken;
    if (entry->finding.is_null() || hits == 0) continue;
    entry->taken += hits;
    recent.emplace_back(entry->finding)["count"] = hits;
  }
  return recent;
}

void Reporter::flush() {
  const Lock lock(mutex_);
  for (const auto& [identity, entry] : by_identity_) hand_in_count(*entry);
}

}  // namespace margay::check

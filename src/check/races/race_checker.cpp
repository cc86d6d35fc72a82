#include "check/races/race_checker.h"

#include <nlohmann/json.hpp>

#include "check/memory/pools.h"
#include "check/races/detector.h"
#include "check/races/explain.h"
#include "check/races/judge.h"
#include "memory/storage.h"

namespace margay::check {
namespace {

using races::Race;
using races::RacingAccess;
using races::Verdict;

// Leaves most of the machine to the program, its device memory and the shadows of that.
constexpr std::uint64_t kDefaultShareOfMemory = 8;

program::CodePlace code_of(const RacingAccess& access) {
  if (access.site != nullptr) return access.site->place;
  return access.work->place ? access.work->place->code : program::CodePlace{};
}

std::uint64_t host_hash_of(const RacingAccess& access) {
  return access.work->place ? access.work->place->host_stack.hash() : 0;
}

class ReportingSink final : public races::RaceSink {
 public:
  ReportingSink(Reporter& reporter, bool strict) : reporter_(reporter), strict_(strict) {}

  void on_race(const Race& race, const races::AccessSites& sites) override {
    const Verdict verdict = judge(race, strict_);
    if (verdict == Verdict::kAllowed) return;
    if (verdict == Verdict::kUnknown) {
      if (!told_of_polling_.exchange(true)) {
        reporter_.caveat("polled host",
                         "a kernel polled the host's memory, so what the host wrote while it ran was "
                         "not checked for races");
      }
      return;
    }
    const bool note = verdict != Verdict::kBug;
    // What is excused within one launch must not hide a race between two.
    const unsigned distance = race.earlier.work != race.later.work ? 3 : races::distance_of(race);
    const std::uint64_t variant = (distance * 8) + static_cast<unsigned>(verdict);
    const Key key{races::kind_of(race), code_of(race.earlier), code_of(race.later),
                  ((host_hash_of(race.earlier) + (3 * host_hash_of(race.later))) * 32) + variant};
    reporter_.report(key, race.count, [&] {
      Finding finding = explain(race, sites);
      if (race.allocation != nullptr) {
        explain_race_in_pool(finding, race.allocation->address + race.offset, race.earlier.work->annotations.get(),
                             race.later.work->annotations.get());
      }
      finding.note = note;
      finding.excused = verdict == Verdict::kExcused;
      if (note) finding.details.emplace_back("this works on today's hardware; --strict-races makes it a finding");
      return finding;
    });
  }

  void on_caveat(std::string_view topic, const std::string& text) override { reporter_.caveat(topic, text); }

 private:
  Reporter& reporter_;
  bool strict_;
  std::atomic<bool> told_of_polling_ = false;
};

}  // namespace

std::unique_ptr<sched::Tool> make_race_checker(const Context& context) {
  const std::uint64_t default_mib = (memory::machine_memory_bytes() / kDefaultShareOfMemory) >> 20;
  const races::Options options{.budget_bytes = context.options.value("race_memory_mib", default_mib) << 20,
                               .watches_host = context.options.value("host_races", true)};
  return std::make_unique<races::Detector>(
      options, std::make_unique<ReportingSink>(context.reporter, context.options.value("strict_races", false)));
}

}  // namespace margay::check

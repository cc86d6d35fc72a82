#include "check/sync/mbarrier_hangs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "check/statements.h"
#include "exec/cluster.h"
#include "exec/mbarrier_records.h"

namespace margay::check {
namespace {

using exec::MbarrierRecord;
using Supply = MbarrierRecord::Supply;

// A full and an empty barrier, which usually wait for each other.
constexpr std::size_t kMostMbarriersShown = 2;

std::string describe_amounts(const MbarrierRecord::Amounts& amounts) {
  std::vector<std::string> parts;
  if (amounts.arrivals != 0) parts.push_back("gives " + counted(amounts.arrivals, "arrival"));
  if (amounts.expected_bytes != 0) parts.push_back("expects " + counted(amounts.expected_bytes, "byte"));
  if (amounts.copied_bytes != 0) parts.push_back("copies " + counted(amounts.copied_bytes, "byte"));
  return joined(parts, " and ");
}

std::string line_of_supply(const Supply& supply) {
  return to_string(user_statement(supply.place));
}

// For one at which nothing has arrived in this phase.
std::optional<std::string> hint_for_missing_commit(const MbarrierRecord& mbarrier) {
  const exec::Cluster& cluster = mbarrier.owner->cluster();
  for (unsigned rank = 0; rank < cluster.size(); ++rank) {
    if (const std::optional<program::CodePlace>& place = cluster.block(rank).tensor_memory.uncommitted) {
      return fmt::format("put tcgen05.commit, with {}, after {} and in the same thread", mbarrier.name(),
                         to_string(user_statement(*place)));
    }
  }
  return std::nullopt;
}

// For one at which nothing has ever arrived, though a commit has at the same place in the even block of the pair.
std::optional<std::string> hint_for_missing_multicast(const MbarrierRecord& mbarrier) {
  if (mbarrier.phase != 0 || !mbarrier.supplies.empty()) return std::nullopt;
  const exec::Cluster& cluster = mbarrier.owner->cluster();
  const unsigned own_rank = mbarrier.owner->rank_in_cluster();
  for (const MbarrierRecord* twin : cluster.mbarriers.of(cluster.block(own_rank & ~1U))) {
    const auto commit = std::ranges::find_if(twin->last_supplies, &Supply::is_commit);
    if (twin->offset != mbarrier.offset || commit == twin->last_supplies.end()) continue;
    if (!isa::tcgen05::Qualifiers::from(commit->place.instruction->modes).pair) continue;
    return fmt::format(
        "the tcgen05.commit at {} does not reach block {}: give it .multicast::cluster, and a mask with bit {}",
        line_of_supply(*commit), to_string(mbarrier.owner->index()), own_rank);
  }
  return std::nullopt;
}

std::string hint_for_mbarrier(const MbarrierRecord& mbarrier) {
  if (!mbarrier.live) return "call mbarrier.init, and then __syncthreads(), before the first use of " + mbarrier.name();
  const auto expecting =
      std::ranges::find_if(mbarrier.supplies, [](const Supply& supply) { return supply.amounts.expected_bytes != 0; });
  const std::int64_t bytes = mbarrier.state().bytes;
  if (bytes != 0 && expecting != mbarrier.supplies.end()) {
    return fmt::format(
        "the expect_tx at {} names {} {} than the copies bring; a box counts whole, even over an edge, "
        "and a multicast counts in each block that it reaches",
        line_of_supply(*expecting), counted(std::abs(bytes), "byte"), bytes > 0 ? "more" : "less");
  }
  if (bytes != 0)
    return fmt::format("put mbarrier.arrive.expect_tx before the copies that complete on {}", mbarrier.name());
  if (!mbarrier.supplies.empty()) {
    return fmt::format("the count that {} gives mbarrier.init must equal the arrivals of each phase",
                       line_of_supply(mbarrier.set_up_by));
  }
  if (std::optional<std::string> hint = hint_for_missing_commit(mbarrier)) return std::move(*hint);
  return fmt::format(
      "nothing has arrived in this phase of {}: check the wait's parity (a producer's first is 1, a "
      "consumer's 0), and that both sides run the same number of rounds",
      mbarrier.name());
}

void add_suppliers(const exec::Standing& standing, Finding& finding) {
  const MbarrierRecord& mbarrier = *standing.mbarrier;
  const auto add = [&](std::string role, const Supply& supply, const std::string& label) {
    finding.locations.push_back({std::move(role), {supply.place, standing.origin, supply.block, supply.thread}, label});
  };
  for (const Supply& supply : mbarrier.supplies) {
    add("arrival", supply,
        fmt::format("{} in phase {} of {}", describe_amounts(supply.amounts), mbarrier.phase, mbarrier.name()));
  }
  for (const Supply& supply : mbarrier.last_supplies) {
    if (std::ranges::count(mbarrier.supplies, supply.place, &Supply::place) != 0) continue;
    add("arrival", supply,
        fmt::format("{} in phase {} of {}, and nothing since", describe_amounts(supply.amounts), mbarrier.phase - 1,
                    mbarrier.name()));
  }
  if (mbarrier.live && mbarrier.state().pending != 0) {
    add("setup", mbarrier.set_up_by,
        fmt::format("sets {} up for {}", mbarrier.name(), counted(mbarrier.set_up_by.amounts.arrivals, "arrival")));
  }
}

}  // namespace

void explain_mbarrier_hangs(std::span<const exec::Standing> standings, Finding& finding) {
  std::vector<const exec::Standing*> waiting;
  for (const exec::Standing& standing : standings) {
    const auto same = [&](const exec::Standing* other) { return other->mbarrier == standing.mbarrier; };
    if (standing.mbarrier != nullptr && std::ranges::none_of(waiting, same)) waiting.push_back(&standing);
  }
  if (waiting.empty()) return;
  // One whose phase has begun is the likelier cause: the others have had nothing because their threads wait for it.
  const auto begun = std::ranges::find_if(waiting, [](const auto* each) { return !each->mbarrier->supplies.empty(); });
  if (begun != waiting.end()) std::iter_swap(waiting.begin(), begun);
  waiting.resize(std::min(waiting.size(), kMostMbarriersShown));
  for (const exec::Standing* standing : waiting) add_suppliers(*standing, finding);
  finding.hint = hint_for_mbarrier(*waiting.front()->mbarrier);
  for (const exec::Standing& standing : standings) {
    if (standing.mbarrier != nullptr)
      finding.hint = hint_for_missing_multicast(*standing.mbarrier).value_or(finding.hint);
  }
}

}  // namespace margay::check

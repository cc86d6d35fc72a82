#include "profile/collect/journal.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/text.h"
#include "profile/collect/occupancy.h"
#include "profile/names.h"
#include "profile/records.h"
#include "program/program.h"
#include "session/member.h"
#include "session/protocol.h"

namespace margay::profile {
namespace {

// About 180 KB a write.
constexpr std::size_t kNodesPerWrite = 2048;
// Enough for a short program to be saved at every launch and wait. After these, each save waits for the run to grow
// by a share of its length, so that their number grows with its logarithm.
constexpr unsigned kFreeSaves = 16;
constexpr unsigned kSavesPerDoubling = 3;

Place place_of(const SiteKey& key) {
  if (key.parent != nullptr) {
    const program::SourceFrame frame = program::user_frame(key.place);
    return {frame.file, frame.line, frame.function};
  }
  const std::optional<hostcode::Frame> frame = key.stack.user_frame();
  return frame ? Place{frame->file, frame->line, frame->function} : Place{};
}

}  // namespace

bool Journal::choose(std::string_view name) {
  if (is_chosen(name, chosen_)) return true;
  if (std::ranges::find(catalog_.left_out, name) == catalog_.left_out.end()) catalog_.left_out.emplace_back(name);
  return false;
}

bool Journal::is_profiled(const program::Kernel& kernel) {
  if (chosen_.empty()) return true;
  const Lock lock(mutex_);
  const auto [entry, is_new] = is_profiled_.try_emplace(&kernel);
  if (is_new) entry->second = choose(plain_name(kernel.function.name()));
  return entry->second;
}

bool Journal::is_profiled(std::string_view routine) {
  const Lock lock(mutex_);
  return choose(routine);
}

void Journal::use_device(const card::Card& card, std::uint64_t pending_limit) {
  const Lock lock(mutex_);
  card_ = &card;
  catalog_.device = card.id;
  catalog_.pending_limit = std::max(catalog_.pending_limit, pending_limit);
}

std::uint32_t Journal::kernel_number(const program::Kernel& kernel) {
  const auto known = std::ranges::find(kernels_, &kernel);
  if (known != kernels_.end()) return known - kernels_.begin();
  kernels_.push_back(&kernel);
  catalog_.kernels.push_back({.name = plain_name(kernel.function.name()),
                              .symbol = std::string(kernel.function.name()),
                              .is_debug_build = kernel.function.unit().module().debug,
                              .spilled_bytes = spilled_bytes(kernel),
                              .registers_estimated = kernel.needs.registers_estimated});
  return kernels_.size() - 1;
}

std::uint32_t Journal::site_for(SiteKey key, const card::LaunchShape* shape) {
  const bool has_parent = key.parent != nullptr && is_profiled(*key.parent);
  const Lock lock(mutex_);
  const auto [entry, is_new] = sites_.try_emplace(key, catalog_.sites.size());
  if (is_new) {
    const std::uint32_t parent = has_parent ? kernel_number(*key.parent) : kNone;
    catalog_.sites.push_back({place_of(key), kernel_number(*key.kernel), parent, key.stream});
  }
  // In case no launch from here ends.
  Occupancy& occupancy = catalog_.sites[entry->second].occupancy;
  if (occupancy.blocks == 0 && shape != nullptr) occupancy = occupancy_of(*card_, key.kernel->needs, *shape);
  return entry->second;
}

std::uint32_t Journal::add_call(std::string_view routine, hostcode::Stack stack, const LibraryCalls& call) {
  const Lock lock(mutex_);
  const SiteKey key = {.stack = stack, .routine = routine};
  const auto [entry, is_new] = sites_.try_emplace(key, catalog_.sites.size());
  if (is_new) {
    std::vector<KernelProfile>& known = catalog_.kernels;
    const std::uint32_t number = std::ranges::find(known, routine, &KernelProfile::symbol) - known.begin();
    if (number == known.size()) {
      kernels_.push_back(nullptr);
      known.push_back({.name = std::string(routine), .symbol = std::string(routine), .library = LibraryCalls()});
    }
    catalog_.sites.push_back({place_of(key), number});
  }
  *catalog_.kernels[catalog_.sites[entry->second].kernel].library += call;
  return entry->second;
}

void Journal::add_grid(std::uint32_t site, const GridCosts& costs, const Occupancy& occupancy) {
  const Lock lock(mutex_);
  catalog_.sites[site].add_grids(costs, occupancy, costs.running_us);
}

void Journal::add_copy(const Copies& copy) {
  const Lock lock(mutex_);
  catalog_.copies += copy;
}

void Journal::add_refusal(std::uint32_t site, const std::string& reason) {
  const Lock lock(mutex_);
  if (catalog_.sites[site].refused++ == 0) catalog_.sites[site].refusal = reason;
}

void Journal::add(const Node& node) {
  const Lock lock(mutex_);
  unsaved_.nodes.push_back(node);
  if (unsaved_.nodes.size() == kNodesPerWrite) save_graph();
}

void Journal::add(Edge edge) {
  const Lock lock(mutex_);
  unsaved_.edges.push_back(edge);
}

void Journal::save_graph() {
  try {
    if (!write_failed_) append_graph(folder_, unsaved_);
  } catch (const Error& error) {
    // Not by refuse(), which would come back here to save.
    write_failed_ = true;
    const std::string message = std::string("the profile is incomplete: ") + error.what();
    remark("error: " + message);
    session::record(session::kRefused, {{"message", message}});
  }
  unsaved_.nodes.clear();
  unsaved_.edges.clear();
}

void Journal::save_if_due() {
  {
    const Lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (saves_ >= kFreeSaves && now < next_save_) return;
    ++saves_;
    next_save_ = now + (now - started_) / kSavesPerDoubling;
  }
  save(false);
}

void Journal::save(bool complete) {
  const Lock lock(mutex_);
  for (std::size_t index = 0; card_ != nullptr && index < kernels_.size(); ++index) {
    if (kernels_[index] != nullptr) ledger_.summarize(*kernels_[index], *card_, catalog_.kernels[index]);
  }
  catalog_.complete = complete;
  session::record(kSection, to_record(catalog_));
  save_graph();
}

}  // namespace margay::profile

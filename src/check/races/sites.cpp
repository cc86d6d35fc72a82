#include "check/races/sites.h"

#include <algorithm>

#include "base/invariant.h"
#include "base/text.h"
#include "check/races/value_uses.h"
#include "program/function.h"

namespace margay::check::races {
namespace {

// Half of what a record can name. Only recursion makes so many places, and those past it go without their callers.
constexpr std::size_t kMostSitesWithCallers = 1 << (kSiteBits - 1);

bool is_in_library_kernel(program::CodePlace place) {
  while (place.caller != nullptr) place = *place.caller;
  const std::string name = plain_name(place.instruction->site->function->name());
  return is_algorithm_library(hostcode::owner_of(name, ""));
}

Mode::Path path_of(const program::Instruction& instruction) {
  if (instruction.kind == isa::Kind::kMatrixMemory) return Mode::Path::kWholeWarp;
  return instruction.site->operation.has(isa::Modifier::kNc) ? Mode::Path::kNonCoherent : Mode::Path::kOrdinary;
}

}  // namespace

[[gnu::noinline]] std::unique_ptr<SiteTraits> AccessSite::find_traits() const {
  auto found = std::make_unique<SiteTraits>();
  const std::vector<program::SourceFrame> frames = program::source_frames(place);
  found->in_library_kernel = is_in_library_kernel(place);
  found->in_library = program::is_inside(place, hostcode::is_header_library);
  found->has_user_frame = std::ranges::any_of(frames, program::is_user_frame);
  found->has_lines = std::ranges::any_of(frames, [](const auto& frame) { return !frame.file.empty(); });
  if (!found->has_lines) found->in_library = found->in_library_kernel;
  const program::Instruction& instruction = *place.instruction;
  const bool reads = instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kAtomic;
  found->polls = reads && instruction.memory.order != isa::Order::kWeak && is_poll(place);
  return found;
}

bool AccessSite::is_guess_for_swap() const {
  return is_guess_.get([&] { return std::make_unique<bool>(races::is_guess_for_swap(place)); });
}

LaneMask AccessSite::lanes_using(Dim3 block_shape, unsigned warp) const {
  const Lock lock(mutex_);
  const auto [known, is_new] = lanes_using_.try_emplace({block_shape.x, block_shape.y, block_shape.z, warp});
  if (is_new) known->second = races::lanes_using(place, block_shape, warp);
  return known->second;
}

bool AccessSite::feeds(const AccessSite& collective) const {
  const Lock lock(mutex_);
  const auto [known, is_new] = by_other_site_.try_emplace(collective.id);
  if (is_new) known->second = races::feeds(place, collective.place);
  return known->second;
}

bool AccessSite::is_reused_after(const AccessSite& store) const {
  const Lock lock(mutex_);
  const auto [known, is_new] = by_other_site_.try_emplace(store.id);
  if (is_new) known->second = races::is_reused_after(place, store.place);
  return known->second;
}

[[gnu::noinline]] const AccessSite& AccessSites::intern(program::CodePlace place) {
  const Lock lock(mutex_);
  if (sites_.size() >= kMostSitesWithCallers) place.caller = nullptr;
  const AccessSite*& known = by_place_[place];
  if (known != nullptr) return *known;
  AccessSite& site = sites_.emplace_back();
  invariant(sites_.size() >> kSiteBits == 0, "a program has fewer instructions than a record can number");
  site.id = sites_.size();
  site.place = place;
  site.path = path_of(*place.instruction);
  site.result_is_used = result_is_used(place);
  known = &site;
  return site;
}

const AccessSite& AccessSites::at(std::uint32_t id) const {
  const Lock lock(mutex_);
  return sites_[id - 1];
}

}  // namespace margay::check::races

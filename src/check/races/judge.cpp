#include "check/races/judge.h"

namespace margay::check::races {
namespace {

// A long retry loop.
constexpr unsigned kMostLinesFromGuessToSwap = 16;

bool in_same_cluster(const RacingAccess& a, const RacingAccess& b) {
  if (a.work != b.work || !a.work->origin) return false;
  const Dim3 shape = a.work->origin->shape.cluster.value_or(Dim3{});
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (a.block_index()[axis] / shape[axis] != b.block_index()[axis] / shape[axis]) return false;
  }
  return true;
}

// We cannot see which of the host's accesses are atomic, so the device's side decides.
Verdict judge_with_host(const Race& race) {
  // How the host's threads order themselves is out of sight.
  if (race.earlier.is_host() && race.later.is_host()) return Verdict::kAllowed;
  const RacingAccess& device = race.earlier.is_host() ? race.later : race.earlier;
  if (device.mode.strong() && device.mode.scope() == isa::Scope::kSys) return Verdict::kAllowed;
  return race.earlier.is_host() && device.work->root->polls_host ? Verdict::kAllowed : Verdict::kBug;
}

Verdict tolerated(const Race& race, bool strict) {
  if (strict) return Verdict::kBug;
  const auto in_library = [](const RacingAccess& access) {
    return access.site != nullptr && access.site->traits().in_library;
  };
  return in_library(race.earlier) && in_library(race.later) ? Verdict::kExcused : Verdict::kNote;
}

bool is_flag_poll(const RacingAccess& access) {
  return !access.mode.writes() && access.site->traits().polls;
}

// The loop that builds any atomic from atomicCAS, as NVIDIA's guide gives it, takes its first guess with a plain read.
bool is_guess_for(const RacingAccess& read, const RacingAccess& swap) {
  if (read.mode != Mode() || read.site == nullptr || swap.site == nullptr) return false;
  const program::Instruction& instruction = *swap.site->place.instruction;
  if (instruction.kind != isa::Kind::kAtomic || instruction.memory.atomic != isa::AtomicOp::kCas) return false;
  const program::SourceFrame& from = read.site->traits().user_frame;
  const program::SourceFrame& to = swap.site->traits().user_frame;
  return from.function == to.function && to.line - from.line <= kMostLinesFromGuessToSwap;
}

// Thrust's in-place algorithms overwrite a tile once the look-back, which has no fence, shows that it has been read.
bool is_in_place_look_back(const Race& race) {
  const RacingAccess& reader = race.earlier;
  return !reader.mode.writes() && reader.work == race.later.work && reader.block != race.later.block &&
         reader.work->reads_flags && reader.site->traits().in_library_kernel;
}

}  // namespace

bool reaches(const RacingAccess& access, const RacingAccess& other) {
  if (!access.mode.narrow() || access.block == other.block) return true;
  return access.mode.scope() == isa::Scope::kCluster && in_same_cluster(access, other);
}

Verdict judge(const Race& race, bool strict) {
  const RacingAccess& earlier = race.earlier;
  const RacingAccess& later = race.later;
  if (earlier.is_host() || later.is_host()) return judge_with_host(race);
  if (earlier.mode.strong() && later.mode.strong() && reaches(earlier, later) && reaches(later, earlier)) {
    const bool both_volatile = earlier.mode.has(Mode::kVolatile) && later.mode.has(Mode::kVolatile);
    const bool one_volatile = earlier.mode.has(Mode::kVolatile) || later.mode.has(Mode::kVolatile);
    if (!both_volatile) return strict && one_volatile ? Verdict::kBug : Verdict::kAllowed;
    if (race.allocation != nullptr || is_flag_poll(earlier) || is_flag_poll(later)) return tolerated(race, strict);
  }
  if (!strict && is_in_place_look_back(race)) return Verdict::kExcused;
  if (is_guess_for(earlier, later) || is_guess_for(later, earlier)) return tolerated(race, strict);
  // A strong access does not use a stale cache, which is all that the missing fence would have prevented.
  const bool harmless = race.circumstance == Race::Circumstance::kSameValue ||
                        (race.circumstance == Race::Circumstance::kLacksOnlyAcquire && later.mode.strong());
  return harmless ? tolerated(race, strict) : Verdict::kBug;
}

}  // namespace margay::check::races

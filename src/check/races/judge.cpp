#include "check/races/judge.h"

namespace margay::check::races {
namespace {

using Circumstance = Race::Circumstance;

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
  return race.earlier.is_host() && device.work->root->polls_host ? Verdict::kUnknown : Verdict::kBug;
}

bool is_within_library(const Race& race) {
  const auto in_library = [](const RacingAccess& access) {
    return access.site != nullptr && access.site->traits().in_library;
  };
  return in_library(race.earlier) && in_library(race.later);
}

// A volatile store may free a lock, raise a flag that atomics poll, or answer a flag that its block has polled.
bool may_mix(const RacingAccess& store, const RacingAccess& atomic, const Race& race) {
  if (atomic.site->place.instruction->kind != isa::Kind::kAtomic || store.site->frees_lock) return true;
  return race.circumstance == Circumstance::kPolledWord || (atomic.site->traits().polls && !atomic.site->accumulates);
}

bool is_polled_flag(const Race& race) {
  if (race.earlier.mode.writes() && race.later.mode.writes()) return false;
  const RacingAccess& read = race.later.mode.writes() ? race.earlier : race.later;
  return read.site->traits().polls || (&read == &race.later && race.circumstance == Circumstance::kPolledWord);
}

// The loop that builds any atomic from atomicCAS, as NVIDIA's guide gives it, takes its first guess with a plain read.
bool is_guess_for(const RacingAccess& read, const RacingAccess& swap) {
  if (!read.mode.is_plain_read() || read.site == nullptr || swap.site == nullptr) return false;
  const program::Instruction& instruction = *swap.site->place.instruction;
  return instruction.kind == isa::Kind::kAtomic && instruction.memory.atomic == isa::AtomicOp::kCas &&
         read.site->is_guess_for_swap();
}

// Thrust's in-place algorithms overwrite a tile once the look-back, which has no fence, shows that it has been read. So
// the store is the library's own, and comes after its block has looked back; and a read of the user's is covered only
// if it is in an earlier tile.
bool is_in_place_look_back(const Race& race) {
  const RacingAccess& reader = race.earlier;
  const RacingAccess& writer = race.later;
  if (reader.mode.writes() || reader.work != writer.work || reader.block == writer.block) return false;
  const SiteTraits& store = writer.site->traits();
  return store.in_library_kernel && !store.has_user_frame && race.later_has_read_flags &&
         (reader.block < writer.block || !reader.site->traits().has_user_frame);
}

bool works_on_hardware(const Race& race) {
  switch (race.circumstance) {
    case Circumstance::kSameValue:
    case Circumstance::kFollowsTwinStore:
    case Circumstance::kUnusedValue:
    case Circumstance::kStoreWaitsForLoad:
    case Circumstance::kUnfencedSetUp:
      return true;
    case Circumstance::kLacksOnlyAcquire:
      // A strong access does not use a stale cache, which is all that the missing fence would have prevented.
      if (race.later.mode.strong()) return true;
      break;
    default:
      break;
  }
  if (race.follows_staged_copy()) {
    const WorkState& copy = *race.earlier.work;
    return copy.staged_bytes <= WorkState::kLargestPromptCopy || race.later.work->root->latest_upload > copy.first;
  }
  // Without a trigger, the dependent grid starts only when all the blocks before it have ended.
  if (race.precedes_dependency_wait()) return !race.earlier.work->triggers;
  return is_guess_for(race.earlier, race.later) || is_guess_for(race.later, race.earlier);
}

// A block has made its earlier reads by the time that it lets dependent grids start.
bool is_read_before_trigger(const Race& race) {
  const RacingAccess& read = race.earlier;
  return !read.mode.writes() && read.site != nullptr && !read.site->runs_after_trigger &&
         race.precedes_dependency_wait();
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
  if (race.circumstance == Circumstance::kStaleValue)
    return is_within_library(race) ? Verdict::kExcused : Verdict::kBug;
  const bool strong =
      earlier.mode.strong() && later.mode.strong() && reaches(earlier, later) && reaches(later, earlier);
  const bool earlier_is_volatile = earlier.mode.has(Mode::kVolatile);
  const bool later_is_volatile = later.mode.has(Mode::kVolatile);
  if ((strong && !earlier_is_volatile && !later_is_volatile) || is_read_before_trigger(race)) return Verdict::kAllowed;
  if (strict) return Verdict::kBug;

  const Verdict tolerated = is_within_library(race) ? Verdict::kExcused : Verdict::kNote;
  if (strong && earlier_is_volatile != later_is_volatile) {
    if (earlier_is_volatile ? may_mix(earlier, later, race) : may_mix(later, earlier, race)) return Verdict::kAllowed;
  } else if (strong && earlier.mode.writes() && later.site->frees_lock) {
    return Verdict::kAllowed;
  } else if (strong && is_polled_flag(race)) {
    return tolerated;
  }
  if ((strong && tolerated == Verdict::kExcused) || is_in_place_look_back(race)) return Verdict::kExcused;
  return works_on_hardware(race) ? tolerated : Verdict::kBug;
}

}  // namespace margay::check::races

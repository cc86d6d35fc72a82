#include "check/races/explain.h"

#include <fmt/core.h>

#include "base/text.h"
#include "check/objects.h"
#include "check/races/judge.h"
#include "program/function.h"

namespace margay::check::races {
namespace {

using Circumstance = Race::Circumstance;

struct Diagnosis {
  std::string missing;
  std::string hint;
  std::optional<Location> evidence;
};

Place place_of(const RacingAccess& access) {
  if (access.site == nullptr) return access.work->place ? *access.work->place : Place{};
  const std::shared_ptr<const exec::Origin>& origin = access.work->origin;
  return {access.site->place, origin, access.block_index(), origin->shape.block.position_of(access.thread)};
}

program::SourceFrame frame_of(const RacingAccess& access) {
  return access.site != nullptr ? program::user_frame(access.site->place) : program::SourceFrame{};
}

std::string role_of(const RacingAccess& access) {
  return access.mode.writes() ? "write" : "read";
}

// "block-scoped atomic", "volatile read"
std::string noun_for(const RacingAccess& access) {
  const Mode mode = access.mode;
  if (mode.has(Mode::kVolatile)) return "volatile " + role_of(access);
  if (!mode.strong()) return role_of(access);
  std::string noun =
      access.site->place.instruction->kind == isa::Kind::kAtomic ? "atomic" : "atomic " + role_of(access);
  if (!mode.narrow()) return noun;
  return (mode.scope() == isa::Scope::kCta ? "block-scoped " : "cluster-scoped ") + noun;
}

std::string with_article(const std::string& noun) {
  return (noun.starts_with('a') ? "an " : "a ") + noun;
}

// Of an access that no device thread made.
std::string actor_of(const RacingAccess& access) {
  if (access.is_host()) return "the host";
  return access.work->call.empty() ? "a copy" : std::string(access.work->call);
}

std::string kernel_of(const RacingAccess& access) {
  return plain_name(access.work->origin->kernel->function.name());
}

// "between lines 14 and 17"
std::string between(const Race& race) {
  program::SourceFrame a = frame_of(race.earlier);
  program::SourceFrame b = frame_of(race.later);
  if (a.line == 0 || b.line == 0) return "between them";
  if (a.file != b.file) return fmt::format("between {} and {}", to_string(a), to_string(b));
  if (a.line == b.line) return fmt::format("between the accesses on line {}", a.line);
  return fmt::format("between lines {} and {}", std::min(a.line, b.line), std::max(a.line, b.line));
}

const char* agent_noun(const RacingAccess& access) {
  return access.mode.writes() ? "writer" : "reader";
}

Diagnosis diagnose_host(const Race& race) {
  const RacingAccess& device = race.earlier.is_host() ? race.later : race.earlier;
  if (const WorkState& work = *device.work; work.signals_host && work.has_wide_fence && !work.has_system_fence) {
    return {fmt::format("the host has not synchronised with kernel {}, and __threadfence() does not reach the host",
                        kernel_of(device)),
            "use __threadfence_system() before the flag is set, or synchronise with the stream"};
  }
  return {fmt::format("the host has not synchronised with {}, whether or not that has finished",
                      device.work->origin ? "kernel " + kernel_of(device) : actor_of(device)),
          "call cudaStreamSynchronize, cudaEventSynchronize or cudaDeviceSynchronize before the host's access"};
}

Diagnosis diagnose_parent_and_child(const RacingAccess& parent, const RacingAccess& child) {
  if (!child.mode.writes()) {
    return {"nothing orders the parent's write before the launch, and the child may run at any time after it",
            "write before the launch, with __syncthreads() in between if another thread launches; or, if the write is "
            "meant to follow the child, move it into a tail launch"};
  }
  if (parent.work->origin && parent.work->origin->kernel->needs.cdp_version == 1) {
    return {"a parent sees its child's writes only after cudaDeviceSynchronize()",
            "call it in the launching block, and then __syncthreads() if other threads need the results"};
  }
  return {
      parent.mode.writes() ? "a parent's writes are not ordered with its child's once it is launched"
                           : "a parent cannot see its child's writes; use a tail launch",
      "move what follows the child into a kernel launched with <<<..., cudaStreamTailLaunch>>>; what must precede it "
      "goes before the launch, with __syncthreads() in between if another thread launches"};
}

Diagnosis diagnose_streams(const RacingAccess& a, const RacingAccess& b) {
  if (a.work->root != b.work->root) {
    return {"they are in different streams or branches of a graph, and nothing makes one wait for the other",
            "use one stream, or cudaEventRecord after the first and cudaStreamWaitEvent before the second"};
  }
  if (b.work->descends_from(*a.work)) return diagnose_parent_and_child(a, b);
  if (a.work->descends_from(*b.work)) return diagnose_parent_and_child(b, a);
  return {
      "they are children in different streams, and nothing makes one wait for the other",
      "launch both from one block into one stream, join the streams with an event, or make the second a tail launch"};
}

// For threads that evidently meant to synchronise through memory.
std::optional<Diagnosis> diagnose_fences(const Race& race, const AccessSites& sites) {
  const RacingAccess& earlier = race.earlier;
  const RacingAccess& later = race.later;
  if (earlier.site == nullptr || later.site == nullptr) return std::nullopt;
  const bool apart = earlier.block != later.block;
  if (earlier.mode.strong() && later.mode.strong() && !(reaches(earlier, later) && reaches(later, earlier))) {
    const RacingAccess& narrow = reaches(earlier, later) ? later : earlier;
    return Diagnosis{fmt::format("a {} is not atomic for a thread of another block", noun_for(narrow)),
                     "use the device-scoped form: atomicAdd for atomicAdd_block, or cuda::thread_scope_device"};
  }
  const bool lacks_acquire = race.circumstance == Circumstance::kLacksOnlyAcquire;
  const RacingAccess& owner = lacks_acquire ? later : earlier;
  if (apart && owner.work->narrow_fence != 0 && !owner.site->traits().in_library) {
    const program::CodePlace fence = sites.at(owner.work->narrow_fence).place;
    const RacingAccess& other = lacks_acquire ? earlier : later;
    Place place = place_of(owner);
    place.code = fence;
    return Diagnosis{
        fmt::format("this fence is {}-scoped and the {} is in another block",
                    fence.instruction->memory.scope == isa::Scope::kCta ? "block" : "cluster", agent_noun(other)),
        "use __threadfence() on both sides", Location{"fence", std::move(place), "does not reach the other block"}};
  }
  if (!lacks_acquire) return std::nullopt;
  return Diagnosis{
      fmt::format("the {} has no fence between seeing the flag and its access", agent_noun(later)),
      fmt::format(
          "add one line, {}, after the load or atomic that sees the flag (in a last-block sum, first in the last "
          "block's branch), or make that an acquire",
          apart ? "__threadfence();" : "__threadfence_block();")};
}

// Races whose circumstances name their cause.
std::optional<Diagnosis> diagnose_circumstance(const Race& race) {
  switch (race.circumstance) {
    case Circumstance::kCopyInFlight:
      return Diagnosis{
          "the asynchronous copy has not been waited for",
          "wait for its group, pipeline stage or barrier first, and then synchronise with the thread that waited"};
    case Circumstance::kUnfencedSetUp:
      return Diagnosis{
          "a relaxed barrier of the cluster does not order the setting up of this mbarrier",
          "put fence.mbarrier_init.release.cluster after the last mbarrier.init and before the cluster's barrier"};
    case Circumstance::kLockLacksAcquire:
      return Diagnosis{"a holder of the lock has no fence after taking it, and only happened to come first",
                       "add __threadfence() after the atomic that takes the lock, in every thread"};
    case Circumstance::kLockLacksRelease:
      return Diagnosis{"a holder of the lock has no fence before freeing it, and only happened to come last",
                       "add __threadfence() before the lock is freed, in every thread"};
    default:
      break;
  }
  if (race.follows_staged_copy()) {
    return Diagnosis{
        fmt::format("{} from pageable memory returns before its bytes have arrived, and this stream does "
                    "not wait for them",
                    actor_of(race.earlier)),
        "copy with cudaMemcpyAsync in the stream that uses the data, or call cudaStreamSynchronize(0) first"};
  }
  if (!race.precedes_dependency_wait()) return std::nullopt;
  return Diagnosis{
      fmt::format("kernel {} is a programmatic dependent launch, and has not yet waited for the one before it",
                  kernel_of(race.later)),
      "call cudaGridDependencySynchronize() before this access, in each thread that makes it"};
}

// Threads of one block that use volatile mostly count on lockstep, and need a barrier rather than atomics.
std::optional<Diagnosis> diagnose_volatile(const Race& race) {
  const Mode earlier = race.earlier.mode;
  const Mode later = race.later.mode;
  if (!earlier.strong() || !later.strong()) return std::nullopt;
  if (earlier.has(Mode::kVolatile) != later.has(Mode::kVolatile)) {
    return Diagnosis{"nothing orders the store with the atomics, so it may undo some of them",
                     "store before a barrier that all of them follow, or in an earlier kernel or memset"};
  }
  if (distance_of(race) < 2 && judge(race, false) == Verdict::kBug) return std::nullopt;
  return Diagnosis{"volatile makes accesses neither atomic nor ordered",
                   "use an atomic for a counter, cuda::atomic_ref for a flag, and a barrier or fences for data"};
}

Diagnosis diagnose_blocks(const Race& race) {
  const WorkState& work = *race.later.work;
  if (race.allocation == nullptr) {
    return {fmt::format("they are in different blocks, with no cluster.sync() {}", between(race)),
            "__syncthreads() orders one block only: distributed shared memory needs the cluster's barrier"};
  }
  if (work.origin->shape.cooperative) {
    return {fmt::format("they are in different blocks, with no grid.sync() {}", between(race)),
            "__syncthreads() and block.sync() order one block only"};
  }
  if (work.has_wide_fence) {
    return {
        "they are in different blocks, and no fence and flag lie between these two accesses",
        "the first thread needs __threadfence() after its access and before it sets the flag or frees the lock, both "
        "with device-scoped atomics; the second needs one after it sees that"};
  }
  return {
      "they are in different blocks, which nothing orders: an atomic flag or ticket does not without fences",
      "use atomics for both, give each block its own data, split the kernel in two, or put __threadfence() before the "
      "flag is set and after it is seen"};
}

Diagnosis diagnose(const Race& race, const AccessSites& sites) {
  const RacingAccess& earlier = race.earlier;
  const RacingAccess& later = race.later;
  if (std::optional<Diagnosis> diagnosis = diagnose_circumstance(race)) return *diagnosis;
  if (earlier.is_host() || later.is_host()) return diagnose_host(race);
  if (std::optional<Diagnosis> diagnosis = diagnose_fences(race, sites)) return *diagnosis;
  if (earlier.work != later.work) return diagnose_streams(earlier, later);
  if (std::optional<Diagnosis> diagnosis = diagnose_volatile(race)) return *diagnosis;
  if (earlier.block != later.block) return diagnose_blocks(race);
  if (earlier.thread / kWarpSize != later.thread / kWarpSize) {
    return {"no barrier " + between(race),
            "add __syncthreads(), at the end of the loop too if the memory is used again; or use atomics for both"};
  }
  return {fmt::format("no __syncwarp() or barrier {}, and the lanes of a warp need not run in lockstep", between(race)),
          "add __syncwarp() with both lanes in its mask; neither volatile nor a shuffle orders memory"};
}

std::string describe_memory(const Race& race) {
  if (race.allocation != nullptr) {
    return fmt::format("byte {} of {}", with_commas(race.offset), Objects::of(*race.allocation).describe());
  }
  const SharedObject object = shared_object_at(*race.launch, race.offset);
  if (race.offset < object.offset) return "the shared memory that is reserved for libraries";
  return fmt::format("byte {} of {}", with_commas(race.offset - object.offset), object.description);
}

bool is_shown_first(const RacingAccess& a, const RacingAccess& b) {
  if (a.mode.writes() != b.mode.writes()) return a.mode.writes();
  if ((a.site == nullptr) != (b.site == nullptr)) return a.site != nullptr;
  return frame_of(a).line <= frame_of(b).line;
}

std::shared_ptr<const exec::Origin> launch_of(const RacingAccess& access) {
  const WorkState& work = *access.work;
  return work.origin || !work.place ? work.origin : work.place->origin;
}

std::shared_ptr<const exec::Origin> deeper_launch(const Race& race) {
  std::shared_ptr<const exec::Origin> earlier = launch_of(race.earlier);
  std::shared_ptr<const exec::Origin> later = launch_of(race.later);
  return !later || (earlier && earlier->depth > later->depth) ? earlier : later;
}

Location location_of(const RacingAccess& access) {
  const std::string label = access.site != nullptr ? noun_for(access) : noun_for(access) + " by " + actor_of(access);
  return {role_of(access), place_of(access), label};
}

Finding explain_free(const Race& race) {
  Finding finding{.kind = Kind::kUseAfterFree, .identifying = 2};
  finding.message = fmt::format("{} of {} is not ordered before the free of that memory, and may come after it",
                                with_article(noun_for(race.earlier)), describe_memory(race));
  finding.locations = {location_of(race.earlier), {"free", place_of(race.later), "freed here"}};
  finding.hint = race.later.site != nullptr
                     ? "free it after a barrier, or in a tail launch if a child uses it"
                     : "free it in the stream that uses it, or make the freeing stream wait for that one";
  finding.launch = deeper_launch(race);
  return finding;
}

Finding explain_stale_value(const Race& race) {
  const bool read_first = race.later.mode.writes();
  const RacingAccess& read = read_first ? race.earlier : race.later;
  const RacingAccess& write = read_first ? race.later : race.earlier;
  Finding finding{.kind = Kind::kRestrictViolation, .identifying = 2};
  finding.message = fmt::format(
      "kernel {} writes {} and also reads it through the read-only path, {}", kernel_of(read), describe_memory(race),
      read_first ? "and the old value is used after the write" : "which need not show the write");
  finding.locations = {{"read", place_of(read), "reads it as memory that the kernel never writes"}, location_of(write)};
  finding.hint =
      "pass buffers that do not overlap, or take __restrict__ off these pointers and use no __ldg on what the kernel "
      "writes";
  Objects::of(*race.allocation).add_story_to(finding);
  return finding;
}

// Races in one stretch between barriers want the same barrier, and those between two kernels the same wait.
std::string group_of(const Race& race) {
  const WorkState& earlier = *race.earlier.work;
  const WorkState& later = *race.later.work;
  if (&earlier != &later) {
    const auto name = [](const RacingAccess& access) {
      return access.work->origin ? kernel_of(access) : actor_of(access);
    };
    if (earlier.kind == WorkState::Kind::kOperation || later.kind == WorkState::Kind::kOperation) return {};
    const auto [first, second] = std::minmax({name(race.earlier), name(race.later)});
    return fmt::format("between {} and {}", first, second);
  }
  if (distance_of(race) == 2 || !later.origin || race.circumstance == Circumstance::kCopyInFlight) return {};
  const std::string since = race.last_barrier != nullptr
                                ? "the barrier at " + to_string(program::user_frame({race.last_barrier}))
                                : "its start";
  return fmt::format("within a {} of {}, after {}", distance_of(race) == 0 ? "warp" : "block", kernel_of(race.later),
                     since);
}

}  // namespace

Kind kind_of(const Race& race) {
  if (race.circumstance == Circumstance::kStaleValue) return Kind::kRestrictViolation;
  return race.circumstance == Circumstance::kFree ? Kind::kUseAfterFree : Kind::kDataRace;
}

unsigned distance_of(const Race& race) {
  if (race.earlier.block != race.later.block) return 2;
  return race.earlier.thread / kWarpSize != race.later.thread / kWarpSize ? 1 : 0;
}

Finding explain(const Race& race, const AccessSites& sites) {
  if (race.circumstance == Circumstance::kStaleValue) return explain_stale_value(race);
  if (race.circumstance == Circumstance::kFree) return explain_free(race);
  const bool in_order = is_shown_first(race.earlier, race.later);
  const RacingAccess& first = in_order ? race.earlier : race.later;
  const RacingAccess& second = in_order ? race.later : race.earlier;
  Diagnosis diagnosis = diagnose(race, sites);

  const bool alike = noun_for(first) == noun_for(second);
  std::string accesses = alike
                             ? fmt::format("two {}s", noun_for(first))
                             : fmt::format("{} and {}", with_article(noun_for(first)), with_article(noun_for(second)));
  if (race.circumstance == Circumstance::kSameValue) accesses += " of the same value";
  Finding finding{.kind = Kind::kDataRace, .identifying = 2};
  finding.message = fmt::format("{} race on {}: {}", accesses, describe_memory(race), diagnosis.missing);
  finding.locations = {location_of(first), location_of(second)};
  if (diagnosis.evidence) finding.locations.push_back(std::move(*diagnosis.evidence));
  finding.hint = std::move(diagnosis.hint);
  if (race.circumstance == Circumstance::kUnusedValue)
    finding.details.emplace_back("these threads never use what they read");
  if (race.circumstance == Circumstance::kFollowsTwinStore)
    finding.details.emplace_back("the read is ordered after another lane's store of the same value");
  if (race.circumstance == Circumstance::kStoreWaitsForLoad)
    finding.details.emplace_back("the value goes through a collective of the warp before the write");
  finding.precedence = distance_of(race);
  finding.group = group_of(race);
  finding.launch = deeper_launch(race);
  if (race.allocation != nullptr) Objects::of(*race.allocation).add_story_to(finding);
  return finding;
}

}  // namespace margay::check::races

#include "check/memory/pools.h"

#include <fmt/core.h>

#include "base/text.h"
#include "exec/warp.h"

namespace margay::check {
namespace {

using memory::Annotations;
using memory::Span;
using memory::SubAllocation;

Object object_of(const SubAllocation& block) {
  Object object{.address = block.address, .size = block.size, .name = block.name, .made = {.host_stack = block.made}};
  object.in_pool = true;
  if (block.freed) object.freed = Place{.host_stack = *block.freed};
  return object;
}

std::string for_its_stream(const SubAllocation& block) {
  if (!block.stream) return "";
  return *block.stream == 0 ? " for the default stream" : fmt::format(" for stream {:#x}", *block.stream);
}

// The live block that adjoins the unused bytes at `address`, the nearer if there are two.
const SubAllocation* neighbour_of(const memory::PoolLayout& pools, Address address) {
  const memory::PoolLayout::Range& gap = *pools.find(address);
  const auto live_in = [&](const memory::PoolLayout::Range* range) {
    return range != nullptr && range->value->pool == gap.value->pool ? range->value->live_block() : nullptr;
  };
  const SubAllocation* const before = live_in(pools.last_before(gap.begin));
  const SubAllocation* const after = live_in(pools.first_from(gap.end));
  if (before == nullptr || after == nullptr) return before != nullptr ? before : after;
  return address - gap.begin <= gap.end - address ? before : after;
}

// Whether a pointer into a live block can be meant for nothing but that block.
bool belongs_to_block(Address root, const Span& root_span) {
  return root_span.pool->blocks_only || (root == root_span.block->address && root != root_span.pool->address);
}

memory::Rights right_for(exec::AccessKind kind) {
  if (kind == exec::AccessKind::kAtomic) return memory::kMayUseAtomics;
  return kind == exec::AccessKind::kRead ? memory::kMayRead : memory::kMayWrite;
}

std::string_view describe_rights(memory::Rights rights) {
  constexpr std::string_view kByBits[] = {"no access",      "only reads",   "only writes",
                                          "no atomics",     "only atomics", "only reads and atomics",
                                          "no plain reads", "everything"};
  return kByBits[rights];
}

BadAccess access_of_lane(const exec::Warp& warp, const exec::Access& access, unsigned lane) {
  return {Place::of(warp, *access.instruction, lane), subject_of(access.kind, access.bytes),
          access.kind != exec::AccessKind::kRead, access.allocation->address.value() + access.offsets[lane],
          access.bytes};
}

}  // namespace

struct PoolChecker::Verdict {
  const SubAllocation* meant = nullptr;  // the block that was overrun or freed, if any is near
  const SubAllocation* hit = nullptr;    // a live block that the access lands in instead
  bool certain = true;
};

std::optional<PoolChecker::Verdict> PoolChecker::judge(const Annotations& annotations, Address address,
                                                       std::uint64_t bytes, Address root) {
  const Span* const here = annotations.span_at(address);
  const SubAllocation* const live = here != nullptr ? here->live_block() : nullptr;
  if (live != nullptr && !live->contains(address, bytes)) return Verdict{live};

  const Span* const root_span = annotations.span_at(root);
  const SubAllocation* const own = root_span != nullptr ? root_span->live_block() : nullptr;
  if (live != nullptr || here == nullptr) {
    // The end of a block is also the start of the next.
    if (own == nullptr || own->contains(address, bytes) || (live != nullptr && live->end() == root))
      return std::nullopt;
    return Verdict{own, live, belongs_to_block(root, *root_span)};
  }
  if (own != nullptr && (!here->block || belongs_to_block(root, *root_span))) return Verdict{own};
  return Verdict{here->block ? &*here->block : neighbour_of(annotations.pools, address)};
}

void PoolChecker::check_access(exec::Warp& warp, const exec::Access& access, Address root) {
  const sched::Grid& grid = sched::Grid::of(warp.launch());
  const Annotations& annotations = *grid.annotations;
  if (!annotations.permissions.tables.empty()) check_permissions(warp, access, annotations);
  const Address base = access.allocation->address;
  const memory::PoolLayout::Range* const first_pool = annotations.pools.first_from(base);
  if (first_pool == nullptr || first_pool->begin >= base + access.allocation->size) return;
  if (!access.allocation->contains(root, 0)) root = {};

  const SubAllocation* allowed = nullptr;
  for (const unsigned lane : Lanes(access.lanes)) {
    const Address address = base + access.offsets[lane];
    if (allowed != nullptr && allowed->contains(address, access.bytes)) continue;
    if (passes_over(grid, address)) return;
    const std::optional<Verdict> verdict = judge(annotations, address, access.bytes, root);
    if (!verdict) {
      allowed = annotations.live_block_at(address);
      continue;
    }
    // A running kernel may be told of a block through memory.
    const Annotations now{.pools = root ? memory::PoolLayout() : warp.environment().space.sub_allocations().layout()};
    const SubAllocation* const later = now.live_block_at(address);
    if (later != nullptr && annotations.live_block_at(address) == nullptr) {
      if (later->leftovers) later->leftovers->keep();
    } else {
      report(*verdict, access_of_lane(warp, access, lane));
    }
  }
}

void PoolChecker::check_effect(const sched::Operation& operation, const sched::Effect& effect) {
  const Annotations& annotations = *operation.annotations;
  const Address address = effect.region.address;
  const std::uint64_t bytes = effect.span();
  const Span* const first = annotations.span_at(address);
  if (first == nullptr || passes_over(operation, address)) return;
  // One call may fill or copy a whole pool, or several whole blocks.
  const bool whole_pool = address == first->pool->address && bytes >= first->pool->size;
  const SubAllocation* const last = annotations.live_block_at(address + (bytes - 1));
  const bool whole_blocks = first->live_block() != nullptr && first->block->address == address && last != nullptr &&
                            last->end() == address + bytes;
  if ((whole_pool || whole_blocks) && !first->pool->blocks_only) return;
  const std::optional<Verdict> verdict = judge(annotations, address, bytes, {});
  if (!verdict) return;
  const std::string subject =
      fmt::format("{}'s {} of {}", operation.action.call, effect.writes() ? "write" : "read", counted(bytes, "byte"));
  report(*verdict, {Objects::place_of(operation), subject, effect.writes(), address.value(), bytes});
}

// A graph keeps the addresses of blocks that were freed after its capture, and the program keeps those bytes for it.
bool PoolChecker::passes_over(const sched::Work& work, Address address) {
  if (!work.in_graph) return false;
  if (!told_of_graphs_ && work.annotations->span_at(address) != nullptr && !told_of_graphs_.exchange(true))
    reporter_.caveat("pools", "work in CUDA graphs was not held to the bounds and lifetimes of a pool's blocks");
  return true;
}

void PoolChecker::report(const Verdict& verdict, const BadAccess& access) {
  const Kind kind = verdict.meant != nullptr && verdict.meant->freed ? Kind::kUseAfterFree : Kind::kOutOfBounds;
  const std::uint64_t other = (access.place.host_stack.hash() * 2) + (verdict.certain ? 0 : 1);
  reporter_.report({.kind = kind, .first = access.place.code, .other = other}, 1, [&] {
    if (verdict.meant == nullptr) {
      return explain_simply(kind, access, access.subject + " is in a part of a pool that has not been handed out",
                            "check the offset, and that the pool describes each block before it is used");
    }
    const Object object = object_of(*verdict.meant);
    Finding finding = explain_global(access, &object);
    if (verdict.hit != nullptr) finding.details.push_back("it lands inside " + object_of(*verdict.hit).describe());
    finding.note = !verdict.certain;
    if (finding.note) finding.details.emplace_back("this is no bug if the pointer is a base for offsets into the pool");
    return finding;
  });
}

void PoolChecker::check_permissions(const exec::Warp& warp, const exec::Access& access,
                                    const Annotations& annotations) {
  for (const unsigned lane : Lanes(access.lanes)) {
    const Address address = access.allocation->address + access.offsets[lane];
    const memory::Rights rights = annotations.permissions.at(*access.allocation, address);
    if ((rights & right_for(access.kind)) != 0) continue;
    const BadAccess bad = access_of_lane(warp, access, lane);
    reporter_.report({.kind = Kind::kOutOfBounds, .first = bad.place.code}, 1, [&] {
      const SubAllocation* const block = annotations.live_block_at(address);
      const Object object = block != nullptr ? object_of(*block) : Objects::of(*access.allocation);
      Finding finding = explain_simply(
          Kind::kOutOfBounds, bad,
          fmt::format("{} is in {}, whose permissions allow {}", bad.subject, object.describe(),
                      describe_rights(rights)),
          "check that this is the buffer that was meant, or allow the access with nvtxMemPermissionsAssign");
      object.add_story_to(finding);
      return finding;
    });
  }
}

void PoolChecker::report_bad_free(Address address, const Span& span) {
  const Place place = Place::of_caller();
  reporter_.report({.kind = Kind::kInvalidFree, .other = place.host_stack.hash()}, 1, [&] {
    Finding finding{.kind = Kind::kInvalidFree,
                    .message = "a pool is given back a pointer that it has not handed out",
                    .locations = {{"free", place, fmt::format("frees {:#x}", address.value())}},
                    .hint = "give each block back once, by the address that the pool returned"};
    if (!span.block) return finding;
    const Object object = object_of(*span.block);
    finding.message = object.freed ? fmt::format("{} is freed, but has been freed already", object.describe())
                                   : fmt::format("a pointer {} into {} is freed",
                                                 counted(address - object.address, "byte"), object.describe());
    object.add_story_to(finding);
    return finding;
  });
}

void explain_race_in_pool(Finding& finding, Address address, const Annotations* earlier, const Annotations* later) {
  const SubAllocation* first = earlier != nullptr ? earlier->live_block_at(address) : nullptr;
  const SubAllocation* second = later != nullptr ? later->live_block_at(address) : nullptr;
  if (first == nullptr || second == nullptr) return;
  if (first->serial > second->serial) std::swap(first, second);
  const auto tell_of = [&](const SubAllocation& block) {
    const Object object = object_of(block);
    object.add_story_to(finding);
    return object.describe() + for_its_stream(block);
  };
  const std::string story = tell_of(*first);
  if (first->serial == second->serial) {
    finding.details.push_back("the bytes are in " + story);
    return;
  }
  finding.details.push_back(
      fmt::format("the bytes were in {}, and were handed out again as {}", story, tell_of(*second)));
  finding.hint =
      "the pool reused a block that was still in use: before freeing it, make the stream that the pool orders its "
      "blocks by wait for the other";
}

}  // namespace margay::check

#include "debug/engine/watchpoints.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "debug/values/format.h"
#include "exec/generic_address.h"

namespace margay::debug {

using ptx::Space;

std::optional<unsigned> touching_lane(const WatchTarget& target, const exec::Warp& warp, const exec::Access& access,
                                      LaneMask lanes, std::uint64_t& offset) {
  const std::uint64_t address = target.address.value_or(0);
  if (!target.address || exec::space_of(address) != access.space) return std::nullopt;
  offset = static_cast<std::uint32_t>(address);
  if (access.space == Space::kGlobal) {
    if (!access.allocation->contains(Address(address), target.size)) return std::nullopt;
    offset = Address(address) - access.allocation->address;
  } else if (access.space == Space::kShared) {
    if (id_of(warp, 0).grid != target.thread.grid || access.owner->rank() != target.thread.block) return std::nullopt;
  } else {
    const std::optional<unsigned> own = lane_of(warp, target.thread);
    lanes &= own ? lane_bit(*own) : 0;
  }
  // Where several lanes write one place, the last has its way.
  std::optional<unsigned> found;
  for (const unsigned lane : Lanes(lanes)) {
    if (access.offsets[lane] < offset + target.size && offset < access.offsets[lane] + access.bytes) found = lane;
  }
  return found;
}

WatchTarget target_of(const Expression& expression, Scope& scope) {
  const Value value = evaluate(expression, scope);
  WatchTarget target{.size = value.type->size, .type = spelling_of(*value.type)};
  if (target.size == 0) throw Error("It has no size. Watch some of its elements, as in `watch a[0]@8`.");
  if (value.missing.empty()) bytes_of(value, scope);  // refuses what cannot be read
  if (value.address) target.address = value.address->value();
  const bool belongs_to_frame = !value.address || exec::space_of(value.address->value()) == Space::kLocal;
  if (!scope.thread()) {
    if (belongs_to_frame) throw Error("Only memory can be watched from this frame.");
    return target;
  }
  target.thread = scope.thread()->id();
  if (!belongs_to_frame) return target;
  const std::vector<Level> levels = scope.thread()->levels();
  // Local memory may be a caller's, reached through a pointer.
  const auto owner = std::ranges::find_if(levels, [&](const Level& level) {
    if (!value.address) return level.frame == scope.level().frame && level.activation == scope.level().activation;
    const bool is_inlined = level.activation != &level.point->activations.back();
    return !is_inlined && level.frame->local_base <= static_cast<std::uint32_t>(value.address->value());
  });
  target.function = owner->activation->place.function;
  target.depth = static_cast<std::uint32_t>(levels.end() - owner);
  return target;
}

void Watchpoints::set(const std::vector<Breakpoint>& all) {
  watches_.clear();
  for (const Breakpoint& each : all) {
    if (!each.is_watch()) continue;
    Watch& watch = watches_.emplace_back(Watch{each, parse_expression(each.subject), Condition(each)});
    watch.bytes = read_global(watch);
  }
  outside_writer_ = "the host";
}

std::optional<std::string> Watchpoints::read_global(const Watch& watch) const {
  const std::optional<WatchTarget>& target = watch.breakpoint.target;
  if (!target || !target->address || exec::space_of(*target->address) != Space::kGlobal) return std::nullopt;
  const Address address(*target->address);
  const memory::AllocationPtr allocation = device_.space().find(address);
  if (!allocation || !allocation->contains(address, target->size)) return std::nullopt;
  return Span::locate(device_.space(), nullptr, address, target->size).read();
}

void Watchpoints::note_access(exec::Warp& warp, const exec::Access& access, Tick tick) {
  const bool writes = access.kind != exec::AccessKind::kRead;
  for (Watch& watch : watches_) {
    const Breakpoint::Kind kind = watch.breakpoint.kind;
    const bool wanted = kind == Breakpoint::Kind::kReadWatch ? access.kind != exec::AccessKind::kWrite
                                                             : writes || kind == Breakpoint::Kind::kAccessWatch;
    if (!wanted || watch.touch || watch.expired || !watch.breakpoint.target) continue;
    std::uint64_t offset = 0;
    const std::optional<unsigned> lane = touching_lane(*watch.breakpoint.target, warp, access, access.lanes, offset);
    if (!lane || access.instruction == nullptr) continue;
    const Span span{access.base, offset, watch.breakpoint.target->size,
                    access.space == Space::kLocal ? lane : std::nullopt,
                    device_.space().find(Address(*watch.breakpoint.target->address))};
    watch.touch = {Thread::running(warp, *access.instruction, *lane), span, span.read(), tick, writes};
  }
}

void Watchpoints::note_exit(const exec::Warp& warp, LaneMask lanes) {
  for (Watch& watch : watches_) {
    const std::optional<WatchTarget>& target = watch.breakpoint.target;
    const std::optional<unsigned> lane = target && target->depth > 0 ? lane_of(warp, target->thread) : std::nullopt;
    if (lane && has_lane(lanes, *lane)) watch.thread_exited = true;
  }
}

void Watchpoints::check(exec::Warp& warp, const program::Instruction& instruction, Tick tick, std::vector<Hit>& hits) {
  for (Watch& watch : watches_) {
    if (watch.touch) check_touch(watch, hits);
    if (!outside_writer_.empty()) check_outside(watch, hits);
    const std::optional<WatchTarget>& target = watch.breakpoint.target;
    if (!target || target->depth == 0) continue;
    if (std::exchange(watch.thread_exited, false))
      hits.push_back({.number = watch.breakpoint.number, .tick = tick, .expired = true});
    const std::optional<unsigned> lane = lane_of(warp, target->thread);
    if (lane && has_lane(warp.running().lanes, *lane))
      check_thread(watch, Thread::running(warp, instruction, *lane), tick, hits);
  }
  outside_writer_ = {};
  latest_ = tick;
}

void Watchpoints::finish(std::vector<Hit>& hits) {
  for (Watch& watch : watches_) {
    if (watch.touch) check_touch(watch, hits);
  }
}

void Watchpoints::check_touch(Watch& watch, std::vector<Hit>& hits) {
  const Touch touch = *std::exchange(watch.touch, std::nullopt);
  watch.bytes = touch.span.read();
  if (watch.breakpoint.kind == Breakpoint::Kind::kWatch && watch.bytes == touch.before) return;
  add_hit(watch, touch.thread, touch.tick, touch.before, touch.writes, hits);
}

void Watchpoints::check_outside(Watch& watch, std::vector<Hit>& hits) {
  Scope scope(device_);
  if (!watch.breakpoint.target) {
    try {
      watch.breakpoint.target = target_of(watch.expression, scope);
    } catch (const Error&) {
      return;  // its module may be launched later
    }
  }
  const std::optional<std::string> now = read_global(watch);
  if (!now) return;
  const std::optional<std::string> before = std::exchange(watch.bytes, now);
  if (!before || before == now || watch.breakpoint.kind == Breakpoint::Kind::kReadWatch) return;
  Hit hit = make_hit(watch, *before, *now, scope);
  hit.tick = latest_;
  hit.note = fmt::format("Written by {}.", outside_writer_);
  if (watch.condition.holds(scope, hit)) hits.push_back(std::move(hit));
}

void Watchpoints::check_thread(Watch& watch, const Thread& thread, Tick tick, std::vector<Hit>& hits) {
  const WatchTarget& target = *watch.breakpoint.target;
  const std::vector<Level> levels = thread.levels();
  const Level* level = levels.size() >= target.depth ? &levels[levels.size() - target.depth] : nullptr;
  const bool in_frame = level != nullptr && level->activation->place.function == target.function;
  if (!std::exchange(watch.expired, !in_frame) && !in_frame) {
    hits.push_back({.number = watch.breakpoint.number, .tick = tick, .thread = thread.id(), .expired = true});
  }
  if (!in_frame) watch.bytes.reset();
  if (!in_frame || target.address) return;

  Scope scope(device_, thread, *level);
  const std::optional<Thread> writer = std::exchange(watch.last_seen, thread);
  const Tick written = std::exchange(watch.last_tick, tick);
  try {
    const Value value = evaluate(watch.expression, scope);
    if (!value.missing.empty() && watch.bytes) return;
    // Empty until it is first assigned.
    const std::optional<std::string> before =
        std::exchange(watch.bytes, value.missing.empty() ? bytes_of(value, scope) : "");
    if (before && before != watch.bytes && writer)
      add_hit(watch, writer->frame == thread.frame ? *writer : thread, written, *before, true, hits);
  } catch (const Error&) {
    return;  // it is out of scope for now
  }
}

Hit Watchpoints::make_hit(const Watch& watch, const std::string& before, const std::string& after, Scope& scope) const {
  const auto show = [&](const std::string& bytes) -> std::string {
    if (bytes.empty()) return "<not assigned yet>";
    const Value value = evaluate(parse_expression(literal_for(watch.breakpoint.target->type, bytes)), scope);
    return format(value, scope, {.names_pointer_type = true});
  };
  return {.number = watch.breakpoint.number, .before = show(before), .after = show(after)};
}

void Watchpoints::add_hit(const Watch& watch, const Thread& thread, Tick tick, const std::string& before, bool writes,
                          std::vector<Hit>& hits) const {
  const unsigned user_level = thread.user_level();
  const Level level = thread.levels()[user_level];
  Scope scope(device_, thread, level);
  Hit verdict{.number = watch.breakpoint.number};
  if (!watch.condition.holds(scope, verdict)) return;
  Hit hit = make_hit(watch, before, watch.bytes.value_or(""), scope);
  hit.tick = tick;
  hit.thread = thread.id();
  hit.frame = user_level;
  hit.note = verdict.note;
  if (hit.note.empty())
    hit.note = fmt::format("{} by {}, in {}.", writes ? "Written" : "Read", thread.describe(),
                           to_string(level.activation->place));
  hits.push_back(std::move(hit));
}

std::vector<Breakpoint> Watchpoints::with_current_bytes(std::vector<Breakpoint> all) const {
  for (const Watch& watch : watches_) {
    std::ranges::find(all, watch.breakpoint.number, &Breakpoint::number)->later_bytes = read_global(watch);
  }
  return all;
}

void Watchpoints::check_against_later(std::vector<Hit>& hits) const {
  Scope scope(device_);
  for (const Watch& watch : watches_) {
    const std::optional<std::string> now = read_global(watch);
    const std::optional<std::string>& later = watch.breakpoint.later_bytes;
    if (!now || !later || now == later || watch.breakpoint.kind == Breakpoint::Kind::kReadWatch) continue;
    Hit& hit = hits.emplace_back(make_hit(watch, *now, *later, scope));
    hit.tick = latest_;
    hit.note = "Written by the host, or by a copy that it asked for, after this point.";
  }
}

}  // namespace margay::debug

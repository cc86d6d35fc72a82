#include "check/races/timeline.h"

#include <algorithm>
#include <utility>

#include "base/invariant.h"

namespace margay::check::races {
namespace {

// A WorkState with its origin and the nodes of its vector clock, roughly.
constexpr std::int64_t kBytesPerWork = 1024;
// Work is dropped to meet the budget only when there are this many pieces, since fewer would give nothing back.
constexpr std::size_t kLeastWorkKept = 4096;

void follow_in_chain(WorkState& work, WorkState& predecessor) {
  if (work.place_in_chain != 0 || predecessor.chain_continues || predecessor.place_in_chain == UINT32_MAX) return;
  predecessor.chain_continues = true;
  work.chain = predecessor.chain;
  work.place_in_chain = predecessor.place_in_chain + 1;
}

void ensure_chain(WorkState& work) {
  if (work.place_in_chain != 0) return;
  work.chain = work.first;
  work.place_in_chain = 1;
}

}  // namespace

void Timeline::enlist(const WorkStatePtr& work) {
  invariant(next_ + work->blocks < kMostSerials, "a process runs fewer blocks than a record can number");
  work->first = next_;
  next_ += work->blocks;
  kept_.push_back(work);
  budget_.charge(kBytesPerWork);
  while (budget_.exhausted() && kept_.size() > kLeastWorkKept) {
    if (kept_.front()->kind != WorkState::Kind::kOther) ++budget_.dropped_grids;
    forget_oldest();
  }
}

void Timeline::forget_oldest() {
  kept_.pop_front();
  budget_.charge(-kBytesPerWork);
}

void Timeline::forget_traceless() {
  const std::size_t count =
      std::erase_if(kept_, [](const WorkStatePtr& work) { return work->complete && !work->may_have_records; });
  budget_.charge(-kBytesPerWork * static_cast<std::int64_t>(count));
  traceless_ = 0;
}

void Timeline::submit(const WorkStatePtr& work, bool by_host) {
  const Lock lock(mutex_);
  enlist(work);
  if (!by_host) return;
  ++host_version_;
  work->base = host_;
  work->latest_upload = work->is_large_upload ? work->first : hosts_latest_upload_;
  open_.insert(work->first);
}

void Timeline::start(WorkState& work, WorkState* parent) {
  const Lock lock(mutex_);
  if (parent != nullptr) {
    work.parent = parent->shared_from_this();
    work.root = parent->root;
    // The floor must not pass a root while its descendants are unordered.
    set_once(work.root->may_have_records);
    if (work.is_tail) {
      start_tail(work, *parent);
    } else {
      work.base.join(parent->base);
    }
  }
  for (const WorkStatePtr& predecessor : std::exchange(work.predecessors, {})) {
    if (predecessor->first < floor()) continue;
    work.latest_upload = std::max(work.latest_upload, predecessor->latest_upload);
    if (std::ranges::count(work.overlapped, predecessor->first) == 0) {
      work.base.join(predecessor->completion());
    } else {
      work.prerequisites.join(predecessor->completion());
      work.base.join(predecessor->base);
      if (predecessor->waits_before_trigger) work.base.join(predecessor->prerequisites);
    }
    follow_in_chain(work, *predecessor);
  }
  ensure_chain(work);
}

void Timeline::start_tail(WorkState& work, WorkState& parent) {
  parent.body_ended = true;
  if (WorkStatePtr previous = std::exchange(parent.last_tail, work.shared_from_this())) {
    work.predecessors.push_back(std::move(previous));
    return;
  }
  work.base = parent.base;
  work.base.join(parent.acquired);
  work.base.raise(keys::body(parent.first), 1);
}

void Timeline::complete(WorkState& work) {
  const Lock lock(mutex_);
  invariant(!work.complete && work.place_in_chain != 0, "work starts, and then completes once");
  work.complete = true;
  work.body_ended = true;
  work.last_tail.reset();
  open_.erase(work.first);
  if (work.parent && !work.acquired.empty()) {
    const Lock parent_lock(work.parent->acquired_lock);
    work.parent->acquired.join(work.acquired);
  }
  // In batches that pay for the pass over all the work.
  if (!work.may_have_records && ++traceless_ > std::max(kLeastWorkKept, kept_.size() / 2)) forget_traceless();
}

void Timeline::order_before_host(const VectorClock& knowledge) {
  const Lock lock(mutex_);
  host_.join(knowledge);
  ++host_version_;
  retire();
}

void Timeline::note_upload_arrived(Serial upload) {
  const Lock lock(mutex_);
  hosts_latest_upload_ = std::max(hosts_latest_upload_, upload);
}

void Timeline::retire() {
  while (!kept_.empty() && kept_.front()->complete) {
    WorkState& root = *kept_.front()->root;
    if (root.learnt_by_host_at == 0) {
      if (!root.is_known_to(host_)) break;
      root.learnt_by_host_at = next_;
    }
    if (!open_.empty() && *open_.begin() < root.learnt_by_host_at) break;
    floor_ = kept_.front()->first + kept_.front()->blocks;
    forget_oldest();
  }
  if (!kept_.empty()) return;
  host_ = {};
  last_host_access_.reset();
}

Serial Timeline::next_serial() const {
  const Lock lock(mutex_);
  return next_;
}

VectorClock Timeline::host_clock() const {
  const Lock lock(mutex_);
  return host_;
}

WorkStatePtr Timeline::host_access(Place place, bool remembered) {
  auto work = std::make_shared<WorkState>(WorkState::Kind::kHostAccess, 1);
  work->place = std::make_unique<Place>(std::move(place));
  work->complete = true;
  work->body_ended = true;
  const Lock lock(mutex_);
  work->base = host_;
  if (!remembered) return work;
  enlist(work);
  if (last_host_access_) follow_in_chain(*work, *last_host_access_);
  ensure_chain(*work);
  host_.raise(keys::chain(work->chain), work->place_in_chain);
  last_host_access_ = work;
  return work;
}

WorkStatePtr Timeline::find(Serial serial) const {
  const Lock lock(mutex_);
  const auto after = std::ranges::upper_bound(kept_, serial, {}, &WorkState::first);
  return after == kept_.begin() ? nullptr : *std::prev(after);
}

WorkCache::Entry& WorkCache::entry_for(Serial serial) {
  for (Entry& entry : entries_) {
    if (entry.work && entry.work->owns(serial)) return entry;
  }
  Entry& entry = entries_[next_victim_++ % kEntries];
  entry = {.work = timeline_.find(serial)};
  return entry;
}

const WorkCache::Entry& WorkCache::ask(Serial serial, const WorkState& asker) {
  Entry& entry = entry_for(serial);
  if (entry.asker != asker.first || asker.first == 0) {
    entry.asker = asker.first;
    entry.precedes_asker = !entry.work || entry.work->is_known_to(asker.base);
    entry.is_askers_prerequisite = !entry.work || entry.work->is_known_to(asker.prerequisites);
  }
  return entry;
}

bool WorkCache::precedes(Serial serial, const WorkState& work) {
  return !work.owns(serial) && ask(serial, work).precedes_asker;
}

bool WorkCache::is_prerequisite(Serial serial, const WorkState& work) {
  return !work.owns(serial) && ask(serial, work).is_askers_prerequisite;
}

}  // namespace margay::check::races

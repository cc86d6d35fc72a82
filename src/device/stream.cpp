#include "device/stream.h"

#include <algorithm>

#include "device/capture.h"
#include "device/pool.h"

namespace margay::device {
namespace {

// cudaStreamLegacy and cudaStreamPerThread
constexpr std::uintptr_t kLegacyHandle = 1;
constexpr std::uintptr_t kPerThreadHandle = 2;

// A GPU's queue holds about 1,000 launches. With this many, no program can be kept waiting here that is not there, and
// a stream's backlog stays at a few megabytes.
constexpr std::size_t kWorkPerMilestone = 8192;

constexpr double kNsPerMs = 1e6;

}  // namespace

void Stream::set_priority(int priority) {
  priority_ = std::clamp(priority, kGreatestPriority, kLeastPriority);
}

std::vector<sched::WorkPtr> Stream::frontier() const {
  std::vector<sched::WorkPtr> work;
  if (kind == Kind::kLegacy) {
    forbid_legacy_stream_in_capture(context);
    work = context.blocking_work();
  } else {
    if (last) work.push_back(last);
    const StreamPtr& legacy = context.legacy_stream();
    if (kind == Kind::kBlocking && legacy && legacy->last) work.push_back(legacy->last);
  }
  if (context.gate()) work.push_back(context.gate());
  return work;
}

void Stream::submit(const sched::WorkPtr& work, std::span<const sched::WorkPtr> also_after) {
  std::vector<sched::WorkPtr> after = frontier();
  for (const sched::WorkPtr& other : also_after) {
    if (other) after.push_back(other);
  }
  note_if_beside_capture(*this, *work);
  scheduler().submit(work, after);
  last = work;
  context.note_submitted(*this);
}

sched::WorkPtr Stream::mark(std::span<const sched::WorkPtr> also_after) {
  submit(std::make_shared<sched::Marker>(gpu()), also_after);
  return last;
}

void Stream::pace(std::size_t submitted) {
  since_milestone_ += submitted;
  if (since_milestone_ < kWorkPerMilestone) return;
  since_milestone_ = 0;
  if (const sched::WorkPtr earlier = std::exchange(milestone_, last)) wait_unseen(earlier);
}

std::vector<sched::WorkPtr> Stream::work_so_far() {
  forbid_if_capturing(*this);
  std::vector<sched::WorkPtr> work = kind == Kind::kLegacy ? frontier() : std::vector{last};
  forbid_unsafe_call_in_capture();
  return work;
}

void Stream::synchronize() {
  const sched::WorkPtr awaited = last;
  for (const sched::WorkPtr& work : work_so_far()) wait_for(work);
  context.note_awaited(*this, awaited);
  trim_pools();
  context.device.notice_fault();
}

bool Stream::query() {
  const bool complete = std::ranges::all_of(work_so_far(), has_completed);
  context.device.notice_fault();
  return complete;
}

StreamPtr stream_of(const void* handle) {
  std::uintptr_t value = Handle::of(handle).value();
  if (value == 0) value = this_thread().per_thread_default ? kPerThreadHandle : kLegacyHandle;
  if (value == kLegacyHandle) return current_context().legacy_stream();
  if (value == kPerThreadHandle) return current_context().per_thread_stream();
  StreamPtr stream = lookup<Stream>(handle);
  stream->context.check_usable();
  return stream;
}

void Event::synchronize() {
  forbid_if_captured(*this);
  forbid_unsafe_call_in_capture();
  wait_for(work);
  trim_pools();
  context.device.notice_fault();
}

bool Event::query() {
  forbid_if_captured(*this);
  forbid_unsafe_call_in_capture();
  const bool complete = has_completed(work);
  context.device.notice_fault();
  return complete;
}

void record_event(Stream& stream, const EventPtr& event, bool external) {
  if (&event->context != &stream.context) fail_across_contexts("event", event->context, "stream", stream.context);
  if (stream.capture) {
    capture_record(stream, event, external);
    return;
  }
  require(!external, "an external record needs a stream that is being captured", Status::kIllegalState);
  event->work = stream.mark();
  event->capture = nullptr;
}

void wait_for_event(Stream& stream, const EventPtr& event, bool external) {
  if (stream.capture || event->capture) {
    capture_wait(stream, event, external);
    return;
  }
  require(!external, "an external wait needs a stream that is being captured", Status::kIllegalState);
  if (event->work) stream.mark({&event->work, 1});
}

std::optional<float> elapsed_ms(Event& start, Event& stop) {
  for (const Event* event : {&start, &stop}) {
    forbid_if_captured(*event);
    require(event->timed, "the event was created with cudaEventDisableTiming", Status::kInvalidResourceHandle);
    require(event->work != nullptr, "the event has not been recorded", Status::kInvalidResourceHandle);
  }
  if (&start.context != &stop.context) fail_across_contexts("first event", start.context, "second", stop.context);
  const sched::WorkPtr from = start.work;
  const sched::WorkPtr to = stop.work;
  const bool complete = has_completed(from) && has_completed(to);
  start.context.device.notice_fault();
  if (!complete) return std::nullopt;
  const auto ns = static_cast<std::int64_t>(to->completed_ns() - from->completed_ns());
  return static_cast<float>(static_cast<double>(ns) / kNsPerMs);
}

}  // namespace margay::device

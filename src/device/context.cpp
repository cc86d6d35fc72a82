#include "device/context.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "device/allocations.h"
#include "device/capture.h"
#include "device/library.h"
#include "device/pool.h"
#include "device/stream.h"
#include "device/textures.h"

namespace margay::device {
namespace {

struct Contexts {
  std::vector<std::shared_ptr<Context>> all;
  std::map<int, Context*> primary;
};

Context& add_context(Device& device, bool primary) {
  return *lasting<Contexts>().all.emplace_back(create<Context>(device, primary));
}

bool has_active_context(const Device& device) {
  return std::ranges::any_of(lasting<Contexts>().all,
                             [&](const auto& context) { return &context->device == &device && context->active(); });
}

// This fails in the child of a fork.
void check_process() {
  device_count();
}

}  // namespace

void Context::check_usable() const {
  check_process();
  device.check_fault();
}

void Context::activate() {
  if (active()) return;
  device.check_not_lost();
  legacy_ = std::make_shared<Stream>(*this, Stream::Kind::kLegacy);
}

void Context::reset() {
  wait();
  if (!active()) return;
  for (sched::Tool* tool : config().tools) tool->on_reset(device.gpu);

  abandon_captures(*this);
  release_textures(*this);
  release_allocations(*this);
  unload_modules(*this);
  withdraw_all_of(*this);
  legacy_ = nullptr;
  streams_.clear();
  recent_blocking_.clear();
  recent_others_.clear();
  per_thread_.clear();
  retired_blocking_ = retired_others_ = gate_ = nullptr;
  peers.clear();
  for (const auto& other : lasting<Contexts>().all) other->peers.erase(this);
  publish_peer_access();
  flags = 0;
  cache_config = 0;
  used_by_runtime = false;

  if (has_active_context(device)) return;
  release_device_heap(device);
  device.restore();
}

const StreamPtr& Context::per_thread_stream() {
  StreamPtr& stream = per_thread_[this_thread().id];
  if (!stream) stream = *streams_.insert(std::make_shared<Stream>(*this, Stream::Kind::kBlocking)).first;
  return stream;
}

StreamPtr Context::create_stream(bool blocking, int priority) {
  auto stream = create<Stream>(*this, blocking ? Stream::Kind::kBlocking : Stream::Kind::kNonBlocking);
  stream->set_priority(priority);
  return *streams_.insert(std::move(stream)).first;
}

void Context::destroy_stream(const StreamPtr& stream) {
  leave_capture(*stream);
  sched::WorkPtr& retired = stream->kind == Stream::Kind::kBlocking ? retired_blocking_ : retired_others_;
  if (recent_like(*stream).erase(stream->handle().value()) > 0) {
    const std::array after = {retired, stream->last};
    retired = std::make_shared<sched::Marker>(device.gpu);
    scheduler().submit(retired, after);
  }
  withdraw(*stream);
  streams_.erase(stream);
}

void Context::retire_per_thread_stream(std::uint64_t thread) {
  if (const auto entry = per_thread_.extract(thread)) destroy_stream(entry.mapped());
}

Context::LastWork& Context::recent_like(const Stream& stream) const {
  return stream.kind == Stream::Kind::kNonBlocking ? recent_others_ : recent_blocking_;
}

void Context::note_submitted(const Stream& stream) {
  if (stream.kind == Stream::Kind::kLegacy) {
    recent_blocking_.clear();
  } else {
    recent_like(stream)[stream.handle().value()] = stream.last;
  }
}

void Context::note_awaited(const Stream& stream, const sched::WorkPtr& work) const {
  if (stream.last == work) recent_like(stream).erase(stream.handle().value());
}

std::vector<sched::WorkPtr> Context::blocking_work() const {
  std::vector<sched::WorkPtr> work;
  if (legacy_ && legacy_->last) work.push_back(legacy_->last);
  if (retired_blocking_) work.push_back(retired_blocking_);
  for (const auto& [handle, last] : recent_blocking_) work.push_back(last);
  return work;
}

std::vector<sched::WorkPtr> Context::all_work() const {
  std::vector<sched::WorkPtr> work = blocking_work();
  if (retired_others_) work.push_back(retired_others_);
  for (const auto& [handle, last] : recent_others_) work.push_back(last);
  return work;
}

void Context::hold_until(const sched::WorkPtr& work) {
  const std::array after = {gate_, work};
  gate_ = std::make_shared<sched::Marker>(device.gpu);
  scheduler().submit(gate_, after);
}

void Context::wait() const {
  const std::vector<sched::WorkPtr> awaited = all_work();
  for (const sched::WorkPtr& work : awaited) wait_for(work);
  // Other threads may have submitted more meanwhile.
  const std::set<sched::WorkPtr> known(awaited.begin(), awaited.end());
  for (LastWork* recent : {&recent_blocking_, &recent_others_})
    std::erase_if(*recent, [&](const auto& entry) { return known.contains(entry.second); });
}

void Context::synchronize() const {
  forbid_if_any_capturing(*this);
  wait();
  trim_pools();
  device.notice_fault();
}

Context& primary_context(Device& device) {
  Context*& context = lasting<Contexts>().primary[device.ordinal()];
  if (context == nullptr) context = &add_context(device, true);
  return *context;
}

Context& runtime_context(int ordinal) {
  Context& context = primary_context(device_at(ordinal));
  context.activate();
  context.used_by_runtime = true;
  return context;
}

Context& create_context(Device& device, unsigned flags) {
  Context& context = add_context(device, false);
  context.flags = flags;
  context.activate();
  return context;
}

Context& context_of(const void* handle) {
  Context& context = *lookup<Context>(handle);
  require(context.active(), "the context has been destroyed", Status::kContextIsDestroyed);
  return context;
}

void make_current(Context& context) {
  std::vector<Context*>& stack = this_thread().contexts;
  if (!stack.empty()) stack.pop_back();
  stack.push_back(&context);
}

Context& current_context_despite_fault() {
  const HostThread& thread = this_thread();
  const bool runtime = Call::current().api() == Api::kRuntime;
  check_process();
  if (thread.contexts.empty()) {
    if (!runtime) {
      fail(Status::kDeviceUninitialized, "no context is current in this thread",
           "call cuCtxSetCurrent or cuCtxPushCurrent first");
    }
    make_current(primary_context(device_at(thread.first_device)));
  }
  Context& context = *thread.contexts.back();
  if (runtime && context.primary) {
    context.activate();
    context.used_by_runtime = true;
  }
  require(context.active(), "this thread's context has been destroyed", Status::kContextIsDestroyed);
  return context;
}

Context& current_context() {
  Context& context = current_context_despite_fault();
  context.device.check_fault();
  return context;
}

Context& current_context_or(const Context* owner) {
  const bool has_none = Call::current().api() == Api::kDriver && this_thread().contexts.empty();
  if (!has_none || owner == nullptr) return current_context();
  owner->check_usable();
  return context_of(owner->handle());
}

void fail_across_contexts(std::string_view first, const Context& of_first, std::string_view second,
                          const Context& of_second) {
  Failure failure = {Status::kInvalidResourceHandle,
                     fmt::format("the {} and the {} belong to different contexts", first, second),
                     "create and use both while the same context is current"};
  if (&of_first.device != &of_second.device) {
    failure.reason = fmt::format("the {} is on device {}, and the {} on device {}", first, of_first.device.ordinal(),
                                 second, of_second.device.ordinal());
    failure.remedy =
        "a stream or an event belongs to the device that was current when it was made, and a kernel goes to the "
        "current one: call cudaSetDevice first";
  }
  throw CallFailure{{.failure = std::move(failure), .kind = sched::FailureKind::kWrongDevice}};
}

void publish_peer_access() {
  std::vector<std::uint64_t> peers(device_count());
  for (const auto& context : lasting<Contexts>().all) {
    for (const Context* peer : context->peers)
      peers[peer->device.ordinal()] |= memory::device_bit(context->device.ordinal());
  }
  for (int owner = 0; owner < device_count(); ++owner) space().peers_of(owner) = peers[owner];
  space().note_revoked();
}

std::vector<sched::WorkPtr> pending_work(const Device& device) {
  std::vector<sched::WorkPtr> pending;
  for (const auto& context : lasting<Contexts>().all) {
    if (&context->device == &device) std::ranges::move(context->all_work(), std::back_inserter(pending));
  }
  return pending;
}

void wait_until_idle(const Device& device) {
  for (const sched::WorkPtr& work : pending_work(device)) wait_for(work);
}

void retire_per_thread_streams(std::uint64_t thread) {
  if (is_finishing()) return;
  for (const auto& context : lasting<Contexts>().all) context->retire_per_thread_stream(thread);
}

}  // namespace margay::device

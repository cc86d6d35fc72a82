// Contexts: the owners of streams, memory and loaded code. The runtime API uses whichever is current, and makes a
// device's primary context current when none is.
//
// The contexts of one device share its limits and its sticky error. A Context is never freed, only made inactive.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "device/device.h"
#include "device/object.h"

namespace margay::device {

class Stream;
using StreamPtr = std::shared_ptr<Stream>;

class Context final : public Object {
 public:
  static constexpr std::string_view kNoun = "context";
  static constexpr Status kBadHandle = Status::kDeviceUninitialized;

  Context(Device& on, bool is_primary) : device(on), primary(is_primary) {}

  bool active() const { return legacy_ != nullptr; }
  void activate();
  // Fails if the device is known to have faulted.
  void check_usable() const;
  // Waits for its work, releases all that it owns and leaves it inactive.
  void reset();

  const StreamPtr& legacy_stream() const { return legacy_; }
  const StreamPtr& per_thread_stream();
  const std::set<StreamPtr>& streams() const { return streams_; }
  StreamPtr create_stream(bool blocking, int priority);
  // Its work still runs, and still counts for synchronisation.
  void destroy_stream(const StreamPtr& stream);
  void retire_per_thread_stream(std::uint64_t thread);

  // The stream has new last work, which follows its frontier; or the host has waited for that.
  void note_submitted(const Stream& stream);
  void note_awaited(const Stream& stream, const sched::WorkPtr& work) const;
  // Work whose completion implies that of each stream that is ordered with the legacy stream, and of every stream.
  std::vector<sched::WorkPtr> blocking_work() const;
  std::vector<sched::WorkPtr> all_work() const;
  // All later work, in any stream, comes after `work`, and so after `gate`.
  void hold_until(const sched::WorkPtr& work);
  const sched::WorkPtr& gate() const { return gate_; }
  void wait() const;
  // cudaDeviceSynchronize
  void synchronize() const;

  Device& device;
  const bool primary;
  unsigned flags = 0;
  unsigned references = 0;  // of a primary context, by cuDevicePrimaryCtxRetain
  bool used_by_runtime = false;
  int cache_config = 0;
  std::set<const Context*> peers;

 private:
  // By a stream's handle.
  using LastWork = std::map<std::uintptr_t, sched::WorkPtr>;

  LastWork& recent_like(const Stream& stream) const;

  StreamPtr legacy_;
  std::set<StreamPtr> streams_;  // all but the legacy stream
  // What neither the legacy stream nor the host has yet waited for, so that idle streams cost a call nothing.
  mutable LastWork recent_blocking_;
  mutable LastWork recent_others_;
  std::map<std::uint64_t, StreamPtr> per_thread_;
  // What destroyed streams left behind.
  sched::WorkPtr retired_blocking_;
  sched::WorkPtr retired_others_;
  sched::WorkPtr gate_;
};

Context& primary_context(Device& device);
// The same, made active for the runtime.
Context& runtime_context(int ordinal);
Context& create_context(Device& device, unsigned flags);
// The active context that `handle` names.
Context& context_of(const void* handle);

// Replaces the top of this thread's stack.
void make_current(Context& context);
// The context for the call at hand. Fails if the device is known to have faulted.
Context& current_context();
// The same, for the few calls that still work after a fault.
Context& current_context_despite_fault();

// For the driver's calls that can do without a current context, since their argument belongs to `owner`.
Context& current_context_or(const Context* owner);

// For a call that is given two things which must belong to one context, and do not.
[[noreturn]] void fail_across_contexts(std::string_view first, const Context& of_first, std::string_view second,
                                       const Context& of_second);

// After any context's `peers` have changed.
void publish_peer_access();

std::vector<sched::WorkPtr> pending_work(const Device& device);
void wait_until_idle(const Device& device);
void retire_per_thread_streams(std::uint64_t thread);

}  // namespace margay::device

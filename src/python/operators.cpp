// How a framework's operator that runs on the CPU becomes work in its stream. margay_hooks/core.py is the other side.
//
// The size of an operator's result is known only once it has run. So the hooks wait for the stream, unseen by the
// tools, run the operator on the device's bytes, and then submit an operation that only declares what was touched. The
// tools see the order that a GPU would have had. In a graph the operation calls the hooks back at each launch.
#include <set>
#include <span>

#include "base/mutex.h"
#include "check/uninitialized/traced_outputs.h"
#include "device/capture.h"
#include "device/device.h"
#include "device/operation.h"

namespace margay::python {

// Laid out as in core.py.
struct DeclaredRegion {
  std::uint64_t address;
  sched::Extent extent;
  std::uint64_t pitch;
  std::uint64_t slice_pitch;
  const char* argument;
  const char* element;                       // a PTX type, if its values should be looked at; else null
  const check::TracedOutputs::Byte* traced;  // null, or one for each byte from the first to the last
  sched::Use use;
};

namespace {

std::string_view lasting_name(const char* name) {
  struct Names {
    Mutex mutex;
    std::set<std::string, std::less<>> all MARGAY_GUARDED_BY(mutex);
  };
  static auto* const names = new Names;  // never destroyed: reports are written during exit
  const Lock lock(names->mutex);
  return *names->all.emplace(name).first;
}

// Returns the runtime's error code.
template <class Body>
Status as_call(std::string_view name, Body body) noexcept {
  device::Call call(name, device::Api::kRuntime);
  try {
    body();
    return Status::kSuccess;
  } catch (...) {
    return call.handle_exception();
  }
}

void find_allocations(sched::Action& action, const memory::AddressSpace& space) {
  for (sched::Effect& effect : action.effects) effect.region.allocation = space.find(effect.region.address);
}

sched::Action action_of(std::string_view name, std::span<const DeclaredRegion> regions) {
  sched::Action action = {.call = name, .body = [](const sched::Action&, std::uint64_t) {}};
  for (const DeclaredRegion& region : regions) {
    sched::Effect& effect = action.effects.emplace_back();
    effect.use = region.use;
    effect.region = {Address(region.address), region.pitch, region.slice_pitch};
    effect.extent = region.extent;
    effect.argument = region.argument;
    if (region.element != nullptr) effect.element = ptx::type_named(region.element).value();
  }
  return action;
}

void submit_done(device::Stream& stream, std::string_view name, std::span<const DeclaredRegion> regions) {
  sched::Action action = action_of(name, regions);
  find_allocations(action, device::space());
  const auto traced = std::make_shared<check::TracedOutputs>();
  for (std::size_t index = 0; index < regions.size(); ++index) {
    if (const auto* const bytes = regions[index].traced)
      traced->bytes[index] = {bytes, bytes + action.effects[index].span()};
  }
  const auto operation = std::make_shared<sched::Operation>(stream.gpu(), std::move(action), device::stack_for_tools());
  operation->attachments.attach(traced);
  stream.submit(operation);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Waits for the stream's work, unless it is being captured.
Status margay_await_stream(const char* name, void* handle, bool* is_captured) {
  return as_call(lasting_name(name), [&] {
    const device::StreamPtr stream = device::stream_of(handle);
    *is_captured = stream->capture != nullptr;
    if (*is_captured) return;
    for (const sched::WorkPtr& work : stream->frontier()) {
      if (work) device::wait_unseen(work);
    }
  });
}

// Waits for all the work of the current context, if there is one.
void margay_await_device() {
  if (device::existing_scheduler() == nullptr) return;
  as_call("the end of a test", [] {
    for (const sched::WorkPtr& work : device::current_context().all_work()) {
      if (work) device::wait_unseen(work);
    }
  });
}

// Where the CPU finds `size` bytes of device memory, or null if they lie in no one allocation. This and the next take
// no lock of the API's, since a worker calls them when it runs a graph.
std::byte* margay_bytes_at(std::uint64_t address, std::uint64_t size, bool* may_be_unset) {
  const memory::AllocationPtr allocation = device::existing_scheduler()->space().find(Address(address));
  if (!allocation || !allocation->contains(Address(address), size)) return nullptr;
  *may_be_unset = check::may_be_unset(*allocation);
  return allocation->bytes_at(Address(address));
}

bool margay_find_unset(std::uint64_t address, std::uint64_t size, std::uint8_t* flags) {
  const memory::AllocationPtr allocation = device::existing_scheduler()->space().find(Address(address));
  return allocation && check::find_unset(*allocation, Address(address) - allocation->address, {flags, size});
}

// `replay` is null for an operator that has run, and else runs it for each launch of the graph that is being captured.
Status margay_declare(const char* name, void* handle, const DeclaredRegion* regions, std::size_t count,
                      void (*replay)()) {
  const std::string_view call = lasting_name(name);
  return as_call(call, [&] {
    const device::StreamPtr stream = device::stream_of(handle);
    if (replay == nullptr) {
      if (!device::config().tools.empty()) submit_done(*stream, call, {regions, count});
      return;
    }
    sched::Action action = action_of(call, {regions, count});
    action.prepare = [&space = device::space()](sched::Action& launched) { find_allocations(launched, space); };
    action.body = [replay](const sched::Action&, std::uint64_t) { replay(); };
    capture_node(*stream, device::LibraryCall{std::move(action), device::stack_for_tools()});
  });
}
}
#pragma GCC visibility pop

}  // namespace margay::python

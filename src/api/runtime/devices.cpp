// Choosing and resetting devices, and asking where a pointer points.
#include "api/common/devices.h"

#include <span>

#include "api/lists.h"
#include "device/allocations.h"

namespace margay::api {
namespace {

using device::Context;
using device::device_at;
using device::runtime_context;

template <int Version>
void get_runtime_version(int* version) {
  need(version) = Version;
}

// Without making it active.
Context& chosen_context() {
  const device::HostThread& thread = device::this_thread();
  return thread.contexts.empty() ? primary_context(device_at(thread.first_device)) : *thread.contexts.back();
}

void set_device(int ordinal) {
  make_current(runtime_context(ordinal));
}

void get_device(int* ordinal) {
  need(ordinal) = chosen_context().device.ordinal();
}

void check_flags(unsigned flags) {
  const unsigned schedule = flags & cudaDeviceScheduleMask;
  require((flags & ~cudaDeviceMask) == 0 && (schedule & (schedule - 1)) == 0,
          "the flags are unknown, or contradict each other");
}

void set_flags(unsigned flags) {
  check_flags(flags);
  chosen_context().flags = flags;
}

void get_flags(unsigned* flags) {
  need(flags) = chosen_context().flags | cudaDeviceMapHost;
}

void initialize_device(int ordinal, unsigned device_flags, unsigned flags) {
  require(flags <= cudaInitDeviceFlagsAreValid, "the flags are unknown");
  if (flags == cudaInitDeviceFlagsAreValid) check_flags(device_flags);
  Context& context = runtime_context(ordinal);
  if (flags == cudaInitDeviceFlagsAreValid) context.flags = device_flags;
}

// All the devices are alike.
void choose_device(int* ordinal, const void* wanted) {
  require(wanted != nullptr, "the properties are null");
  need(ordinal) = device_at(0).ordinal();
}

void set_valid_devices(const int* ordinals, int count) {
  require(count >= 0 && count <= device::device_count() && (count == 0 || ordinals != nullptr),
          "the list is null or too long");
  for (const int ordinal : std::span(ordinals, count)) device_at(ordinal);
  device::this_thread().first_device = count == 0 ? 0 : ordinals[0];
}

void reset() {
  // A context that the driver API made is not the runtime's to destroy.
  if (Context& context = chosen_context(); context.primary) context.reset();
}

void enable_peer(int ordinal, unsigned flags) {
  enable_peer_access(runtime_context(ordinal), flags);
}

void disable_peer(int ordinal) {
  disable_peer_access(primary_context(device_at(ordinal)));
}

cudaMemoryType memory_type(memory::Kind kind) {
  if (is_managed(kind)) return cudaMemoryTypeManaged;
  return is_host_visible(kind) ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
}

// CUDA 12's structure ends before `reserved`.
void get_pointer_attributes(cudaPointerAttributes* attributes, void* pointer) {
  device::current_context_despite_fault();
  const memory::AllocationPtr allocation = device::allocation_at(Address::of(pointer));
  need(attributes).type = allocation ? memory_type(allocation->kind) : cudaMemoryTypeUnregistered;
  attributes->device = allocation ? allocation->device : cudaInvalidDeviceId;
  attributes->devicePointer = allocation ? pointer : nullptr;
  attributes->hostPointer = !allocation || is_host_visible(allocation->kind) ? pointer : nullptr;
}

}  // namespace

void list_runtime_devices(Table& table) {
  table.add<get_runtime_version<12040>, "cudaRuntimeGetVersion">(Cudart::k12);
  table.add<get_runtime_version<13000>, "cudaRuntimeGetVersion">(Cudart::k13);
  table.add<set_device, "cudaSetDevice">();
  table.add<get_device, "cudaGetDevice">();
  table.add<set_flags, "cudaSetDeviceFlags">();
  table.add<get_flags, "cudaGetDeviceFlags">();
  table.add<initialize_device, "cudaInitDevice">();
  table.add<choose_device, "cudaChooseDevice">();
  table.add<set_valid_devices, "cudaSetValidDevices">();
  table.add<reset, "cudaDeviceReset">();
  table.add<reset, "cudaThreadExit">(Cudart::k12);
  table.add<enable_peer, "cudaDeviceEnablePeerAccess">();
  table.add<disable_peer, "cudaDeviceDisablePeerAccess">();
  table.add<get_pointer_attributes, "cudaPointerGetAttributes">();
}

}  // namespace margay::api

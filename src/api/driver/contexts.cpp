// Devices and contexts.
#include <cuda.h>

#include <bit>

#include "api/common/devices.h"
#include "api/lists.h"
#include "device/capture.h"

namespace margay::api {
namespace {

using device::Context;
using device::context_of;
using device::current_context;
using device::device_at;

// Every context has had this version of the API since CUDA 3.2.
constexpr unsigned kContextApiVersion = 3020;

void initialize(unsigned flags) {
  require(flags == 0, "the flags are not zero");
  device::device_count();
}

void get_device(CUdevice* device, int ordinal) {
  need(device) = device_at(ordinal).ordinal();
}

void get_name(char* name, int room, CUdevice device) {
  require(name != nullptr && room > 0, "the buffer is null or empty");
  name[device_at(device).card().name.copy(name, room - 1)] = '\0';
}

void get_uuid(CUuuid* uuid, CUdevice device) {
  need(uuid) = cuda_uuid_of(device_at(device));
}

void get_total_memory(std::size_t* bytes, CUdevice device) {
  need(bytes) = device_at(device).card().memory_bytes;
}

void get_capability(int* major, int* minor, CUdevice device) {
  const auto capability = static_cast<int>(device_at(device).card().capability);
  need(major) = capability / 10;
  need(minor) = capability % 10;
}

void get_properties(CUdevprop* properties, CUdevice device) {
  const auto read = [&](CUdevice_attribute id) { return device_at(device).attribute(id).value_or(0); };
  need(properties) = {
      .maxThreadsPerBlock = read(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .maxThreadsDim = {read(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), read(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                        read(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .maxGridSize = {read(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), read(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                      read(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .sharedMemPerBlock = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .totalConstantMemory = read(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
      .SIMDWidth = read(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .memPitch = read(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
      .regsPerBlock = read(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .clockRate = read(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
      .textureAlign = read(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)};
}

void get_affinity_support(int* supported, CUexecAffinityType /*type*/, CUdevice device) {
  device_at(device);
  need(supported) = 0;
}

unsigned checked(unsigned flags) {
  require((flags & ~CU_CTX_FLAGS_MASK) == 0 && std::popcount(flags & CU_CTX_SCHED_MASK) <= 1,
          "the flags are unknown, or contradict each other");
  return flags;
}

void retain_primary(CUcontext* handle, CUdevice device) {
  Context& context = primary_context(device_at(device));
  need(handle) = context.handle();
  context.activate();
  ++context.references;
}

void release_primary(CUdevice device) {
  Context& context = primary_context(device_at(device));
  require(context.references != 0, "the primary context has not been retained", Status::kDeviceUninitialized);
  if (--context.references == 0 && !context.used_by_runtime) context.reset();
}

void reset_primary(CUdevice device) {
  primary_context(device_at(device)).reset();
}

void set_primary_flags(CUdevice device, unsigned flags) {
  primary_context(device_at(device)).flags = checked(flags);
}

void get_primary_state(CUdevice device, unsigned* flags, int* active) {
  const Context& context = primary_context(device_at(device));
  need(flags) = context.flags;
  need(active) = context.active() ? 1 : 0;
}

void create(CUcontext* handle, unsigned flags, CUdevice device) {
  CUcontext& result = need(handle);
  Context& context = create_context(device_at(device), checked(flags));
  device::this_thread().contexts.push_back(&context);
  result = context.handle();
}

void create_with_affinity(CUcontext* handle, CUexecAffinityParam* /*list*/, int count, unsigned flags,
                          CUdevice device) {
  require(count == 0, "execution affinity needs MPS", static_cast<Status>(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY));
  create(handle, flags, device);
}

void create_with_parameters(CUcontext* handle, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  if (parameters != nullptr && parameters->cigParams != nullptr)
    device::unsupported("a context that is shared with graphics");
  create_with_affinity(handle, nullptr, parameters != nullptr ? parameters->numExecAffinityParams : 0, flags, device);
}

void destroy(CUcontext handle) {
  require(handle != nullptr, "the context is null");
  Context& context = context_of(handle);
  require(!context.primary, "a primary context is released, not destroyed", Status::kDeviceUninitialized);
  context.reset();
  auto& stack = device::this_thread().contexts;
  if (!stack.empty() && stack.back() == &context) stack.pop_back();
}

// A primary context may be current while it is inactive.
Context& selectable(CUcontext handle) {
  Context& context = *device::lookup<Context>(handle);
  return context.primary ? context : context_of(handle);
}

void push(CUcontext handle) {
  require(handle != nullptr, "the context is null");
  device::this_thread().contexts.push_back(&selectable(handle));
}

void pop(CUcontext* handle) {
  auto& stack = device::this_thread().contexts;
  require(!stack.empty(), "no context is current in this thread", Status::kDeviceUninitialized);
  give(handle, stack.back()->handle());
  stack.pop_back();
}

void set_current(CUcontext handle) {
  if (handle != nullptr) {
    make_current(selectable(handle));
  } else if (!device::this_thread().contexts.empty()) {
    pop(nullptr);
  }
}

void get_current(CUcontext* handle) {
  const auto& stack = device::this_thread().contexts;
  need(handle) = stack.empty() ? device::Handle() : stack.back()->handle();
}

Context& given_or_current(CUcontext handle) {
  return handle != nullptr ? context_of(handle) : device::current_context_despite_fault();
}

void get_device_of(CUdevice* device, CUcontext handle) {
  need(device) = given_or_current(handle).device.ordinal();
}

void get_current_device(CUdevice* device) {
  get_device_of(device, nullptr);
}

void get_flags(unsigned* flags) {
  need(flags) = current_context().flags;
}

void set_flags(unsigned flags) {
  current_context().flags = checked(flags);
}

void get_id(CUcontext handle, unsigned long long* id) {
  need(id) = given_or_current(handle).handle().value();
}

void get_api_version(CUcontext handle, unsigned* version) {
  given_or_current(handle);
  need(version) = kContextApiVersion;
}

void synchronize(CUcontext handle) {
  given_or_current(handle).synchronize();
}

void get_stream_context(CUstream stream, CUcontext* handle) {
  need(handle) = device::stream_of(stream)->context.handle();
}

void get_stream_contexts(CUstream stream, CUcontext* handle, CUgreenCtx* green) {
  give(handle, device::stream_of(stream)->context.handle());
  give(green, nullptr);
}

// Both order the event with all of a context's streams.
void record_context_event(CUcontext handle, CUevent event_handle) {
  const Context& context = given_or_current(handle);
  device::Event& event = *device::lookup<device::Event>(event_handle);
  require(&event.context == &context, "the event belongs to another context", Status::kInvalidResourceHandle);
  forbid_if_any_capturing(context);
  event.work = std::make_shared<sched::Marker>(context.device.gpu);
  event.capture = nullptr;
  device::scheduler().submit(event.work, context.all_work());
}

void wait_context_event(CUcontext handle, CUevent event_handle) {
  Context& context = given_or_current(handle);
  const device::Event& event = *device::lookup<device::Event>(event_handle);
  forbid_if_captured(event);
  forbid_if_any_capturing(context);
  if (event.work) context.hold_until(event.work);
}

void enable_peer(CUcontext peer, unsigned flags) {
  enable_peer_access(context_of(peer), flags);
}

void disable_peer(CUcontext peer) {
  disable_peer_access(context_of(peer));
}

}  // namespace

void list_driver_contexts(Table& table) {
  table.add<initialize, "cuInit">();
  table.add<get_device, "cuDeviceGet">();
  table.add<get_name, "cuDeviceGetName">();
  table.add<get_uuid, "cuDeviceGetUuid", "cuDeviceGetUuid_v2">();
  table.add<get_total_memory, "cuDeviceTotalMem_v2">();
  table.add<get_capability, "cuDeviceComputeCapability">();
  table.add<get_properties, "cuDeviceGetProperties">();
  table.add<get_affinity_support, "cuDeviceGetExecAffinitySupport">();
  table.add<retain_primary, "cuDevicePrimaryCtxRetain">();
  table.add<release_primary, "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2">();
  table.add<reset_primary, "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2">();
  table.add<set_primary_flags, "cuDevicePrimaryCtxSetFlags", "cuDevicePrimaryCtxSetFlags_v2">();
  table.add<get_primary_state, "cuDevicePrimaryCtxGetState">();
  table.add<create, "cuCtxCreate_v2">();
  table.add<create_with_affinity, "cuCtxCreate_v3">();
  table.add<create_with_parameters, "cuCtxCreate_v4">();
  // Without cuCtxAttach a context has one user, so detaching destroys it.
  table.add<destroy, "cuCtxDestroy", "cuCtxDestroy_v2", "cuCtxDetach">();
  table.add<push, "cuCtxPushCurrent", "cuCtxPushCurrent_v2">();
  table.add<pop, "cuCtxPopCurrent", "cuCtxPopCurrent_v2">();
  table.add<set_current, "cuCtxSetCurrent">();
  table.add<get_current, "cuCtxGetCurrent">();
  table.add<get_current_device, "cuCtxGetDevice">();
  table.add<get_device_of, "cuCtxGetDevice_v2">();
  table.add<get_flags, "cuCtxGetFlags">();
  table.add<set_flags, "cuCtxSetFlags">();
  table.add<get_id, "cuCtxGetId">();
  table.add<get_api_version, "cuCtxGetApiVersion">();
  table.add<synchronize, "cuCtxSynchronize_v2">();
  table.add<get_stream_context, "cuStreamGetCtx">();
  table.add<get_stream_contexts, "cuStreamGetCtx_v2">();
  table.add<record_context_event, "cuCtxRecordEvent">();
  table.add<wait_context_event, "cuCtxWaitEvent">();
  table.add<enable_peer, "cuCtxEnablePeerAccess">();
  table.add<disable_peer, "cuCtxDisablePeerAccess">();
}

}  // namespace margay::api

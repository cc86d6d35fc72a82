// Streams, events and host functions.
#include <driver_types.h>

#include "api/common/attributes.h"
#include "api/lists.h"
#include "device/capture.h"
#include "device/launch.h"

namespace margay::api {
namespace {

using device::Event;
using device::lookup;
using device::Stream;
using device::stream_of;

void create_stream_with_priority(cudaStream_t* stream, unsigned flags, int priority) {
  device::Context& context = device::current_context();
  require((flags & ~cudaStreamNonBlocking) == 0, "the flags are unknown");
  cudaStream_t& result = need(stream);
  result = context.create_stream(flags == cudaStreamDefault, priority)->handle();
}

void create_stream_with_flags(cudaStream_t* stream, unsigned flags) {
  create_stream_with_priority(stream, flags, 0);
}

void create_stream(cudaStream_t* stream) {
  create_stream_with_flags(stream, cudaStreamDefault);
}

void destroy_stream(cudaStream_t handle) {
  const device::StreamPtr stream = lookup<Stream>(handle);
  stream->context.check_usable();
  stream->context.destroy_stream(stream);
}

void get_priority(cudaStream_t stream, int* priority) {
  need(priority) = stream_of(stream)->priority();
}

device::StreamPtr uncaptured(cudaStream_t handle) {
  device::StreamPtr stream = stream_of(handle);
  forbid_if_capturing(*stream);
  return stream;
}

void get_flags(cudaStream_t stream, unsigned* flags) {
  need(flags) = uncaptured(stream)->kind == Stream::Kind::kNonBlocking ? cudaStreamNonBlocking : cudaStreamDefault;
}

void get_id(cudaStream_t stream, unsigned long long* id) {
  need(id) = uncaptured(stream)->handle().value();
}

void get_device(cudaStream_t stream, int* ordinal) {
  need(ordinal) = uncaptured(stream)->context.device.ordinal();
}

void get_priority_range(int* least, int* greatest) {
  device::current_context();
  give(least, Stream::kLeastPriority);
  give(greatest, Stream::kGreatestPriority);
}

void require_stream_attribute(cudaLaunchAttributeID id) {
  require(id == cudaLaunchAttributeAccessPolicyWindow || id == cudaLaunchAttributeSynchronizationPolicy ||
              id == cudaLaunchAttributePriority || id == cudaLaunchAttributeMemSyncDomainMap ||
              id == cudaLaunchAttributeMemSyncDomain,
          "streams have no such attribute");
}

void get_attribute(cudaStream_t handle, cudaLaunchAttributeID id, cudaLaunchAttributeValue* value) {
  const device::StreamPtr stream = stream_of(handle);
  require_stream_attribute(id);
  need(value) = kept_attribute(stream->attributes, id);
  if (id == cudaLaunchAttributePriority) value->priority = stream->priority();
}

void set_attribute(cudaStream_t handle, cudaLaunchAttributeID id, const cudaLaunchAttributeValue* value) {
  const device::StreamPtr stream = stream_of(handle);
  require_stream_attribute(id);
  keep_attribute(stream->attributes, id, need(value));
  if (id == cudaLaunchAttributePriority) stream->set_priority(value->priority);
}

void copy_attributes(cudaStream_t to, cudaStream_t from) {
  stream_of(to)->attributes = stream_of(from)->attributes;
  stream_of(to)->set_priority(stream_of(from)->priority());
}

void synchronize_stream(cudaStream_t stream) {
  stream_of(stream)->synchronize();
}

Status query_stream(cudaStream_t stream) {
  return stream_of(stream)->query() ? Status::kSuccess : Status::kNotReady;
}

void wait_event(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  require(flags <= cudaEventWaitExternal, "the flags are unknown");
  wait_for_event(*stream_of(stream), lookup<Event>(event), flags == cudaEventWaitExternal);
}

void launch_host_function(cudaStream_t stream, cudaHostFn_t function, void* data) {
  launch(*stream_of(stream), device::HostCall{function, data});
}

void add_callback(cudaStream_t handle, void (*callback)(cudaStream_t, Status, void*), void* data, unsigned flags) {
  const device::StreamPtr stream = stream_of(handle);
  require(callback != nullptr && flags == 0, "the callback is null, or the flags are not zero");
  forbid_if_capturing(*stream);
  stream->submit(device::make_callback(stream->gpu(), [=](Status state) { callback(handle, state, data); }));
}

void create_event_with_flags(cudaEvent_t* event, unsigned flags) {
  device::Context& context = device::current_context();
  require((flags & ~(cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess)) == 0,
          "the flags are unknown");
  const bool timed = (flags & cudaEventDisableTiming) == 0;
  require((flags & cudaEventInterprocess) == 0 || !timed, "cudaEventInterprocess needs cudaEventDisableTiming");
  cudaEvent_t& result = need(event);
  result = device::create<Event>(context, timed)->handle();
}

void create_event(cudaEvent_t* event) {
  create_event_with_flags(event, cudaEventDefault);
}

device::EventPtr usable_event(cudaEvent_t handle) {
  device::EventPtr event = lookup<Event>(handle);
  event->context.check_usable();
  return event;
}

void destroy_event(cudaEvent_t event) {
  withdraw(*usable_event(event));
}

void record_with_flags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  require(flags <= cudaEventRecordExternal, "the flags are unknown");
  record_event(*stream_of(stream), lookup<Event>(event), flags == cudaEventRecordExternal);
}

void record(cudaEvent_t event, cudaStream_t stream) {
  record_with_flags(event, stream, cudaEventRecordDefault);
}

void synchronize_event(cudaEvent_t event) {
  usable_event(event)->synchronize();
}

Status query_event(cudaEvent_t event) {
  return usable_event(event)->query() ? Status::kSuccess : Status::kNotReady;
}

Status elapsed_time(float* ms, cudaEvent_t start, cudaEvent_t stop) {
  float& result = need(ms);
  const std::optional<float> elapsed = elapsed_ms(*usable_event(start), *usable_event(stop));
  if (!elapsed) return Status::kNotReady;
  result = *elapsed;
  return Status::kSuccess;
}

}  // namespace

void list_streams(Table& table) {
  table.add<create_stream, "cudaStreamCreate">();
  table.add<create_stream_with_flags, "cudaStreamCreateWithFlags", "cuStreamCreate">();
  table.add<create_stream_with_priority, "cudaStreamCreateWithPriority", "cuStreamCreateWithPriority">();
  table.add<destroy_stream, "cudaStreamDestroy", "cuStreamDestroy", "cuStreamDestroy_v2">();
  table.add<get_priority, "cudaStreamGetPriority", "cuStreamGetPriority">();
  table.add<get_flags, "cudaStreamGetFlags", "cuStreamGetFlags">();
  table.add<get_id, "cudaStreamGetId", "cuStreamGetId">();
  table.add<get_device, "cudaStreamGetDevice", "cuStreamGetDevice">();
  table.add<get_priority_range, "cudaDeviceGetStreamPriorityRange", "cuCtxGetStreamPriorityRange">();
  table.add<get_attribute, "cudaStreamGetAttribute", "cuStreamGetAttribute">();
  table.add<set_attribute, "cudaStreamSetAttribute", "cuStreamSetAttribute">();
  table.add<copy_attributes, "cudaStreamCopyAttributes", "cuStreamCopyAttributes">();
  table.add<synchronize_stream, "cudaStreamSynchronize", "cuStreamSynchronize">();
  table.add<query_stream, "cudaStreamQuery", "cuStreamQuery">();
  table.add<wait_event, "cudaStreamWaitEvent", "cuStreamWaitEvent">();
  table.add<launch_host_function, "cudaLaunchHostFunc", "cuLaunchHostFunc">();
  table.add<add_callback, "cudaStreamAddCallback", "cuStreamAddCallback">();
  table.add<create_event, "cudaEventCreate">();
  table.add<create_event_with_flags, "cudaEventCreateWithFlags", "cuEventCreate">();
  table.add<destroy_event, "cudaEventDestroy", "cuEventDestroy", "cuEventDestroy_v2">();
  table.add<record, "cudaEventRecord", "cuEventRecord">();
  table.add<record_with_flags, "cudaEventRecordWithFlags", "cuEventRecordWithFlags">();
  table.add<synchronize_event, "cudaEventSynchronize", "cuEventSynchronize">();
  table.add<query_event, "cudaEventQuery", "cuEventQuery">();
  table.add<elapsed_time, "cudaEventElapsedTime", "cudaEventElapsedTime_v2", "cuEventElapsedTime",
            "cuEventElapsedTime_v2">();
}

}  // namespace margay::api

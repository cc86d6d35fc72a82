// Devices: attributes, limits, peers and synchronisation.
#include "api/common/devices.h"

#include <fmt/core.h>

#include <bit>
#include <cstdio>
#include <cstring>

#include "api/lists.h"
#include "device/capture.h"
#include "device/identity.h"

namespace margay::api {
namespace {

using device::current_context;
using device::device_at;

constexpr int kFourByteBanks = 1;

void get_driver_version(int* version) {
  need(version) = device::kDriverVersion;
}

void get_count(int* count) {
  need(count) = device::device_count();
}

void get_device_attribute(int* value, int attribute, int ordinal) {
  const std::optional<int> answer = device_at(ordinal).attribute(attribute);
  if (!answer) fail(Status::kInvalidValue, fmt::format("{} is not a device attribute", attribute));
  need(value) = *answer;
}

void synchronize() {
  current_context().synchronize();
}

void get_limit(std::size_t* value, device::Limit limit) {
  need(value) = current_context().device.limit(limit);
}

void set_limit(device::Limit limit, std::size_t value) {
  device::Device& device = current_context().device;
  const bool hint = limit == device::Limit::kL2FetchGranularity || limit == device::Limit::kPersistingL2Size;
  if (!hint) {
    device::forbid_unsafe_call_in_capture();
    wait_until_idle(device);
    device.notice_fault();
  }
  device.set_limit(limit, value);
}

void get_cache_config(int* config) {
  need(config) = current_context().cache_config;
}

void set_device_cache_config(int config) {
  require(config >= cudaFuncCachePreferNone && config <= cudaFuncCachePreferEqual, "that is not a cache configuration");
  current_context().cache_config = config;
}

void get_bank_size(int* config) {
  current_context();
  need(config) = kFourByteBanks;
}

void set_device_bank_size(int config) {
  current_context();
  require(config >= 0 && config <= 2, "that is not a shared memory configuration");
}

// There is no cache to reset, and margay's profiler records the whole run.
void do_nothing() {
  current_context();
}

void get_memory(std::size_t* free, std::size_t* total) {
  const device::Device& device = current_context().device;
  give(free, device.free_bytes());
  give(total, device.card().memory_bytes);
}

void get_pci_id(char* text, int length, int ordinal) {
  const auto [domain, bus, slot] = pci_place_of(device_at(ordinal));
  require(text != nullptr && length > 0, "the buffer is null or empty");
  require(std::snprintf(text, length, "%04X:%02X:%02X.0", domain, bus, slot) < length, "the buffer is too short");
}

void get_by_pci_id(int* ordinal, const char* text) {
  const device::PciPlace place = device::parse_pci_place(&need(text));
  for (int candidate = 0; candidate < device::device_count(); ++candidate) {
    if (pci_place_of(device_at(candidate)) != place) continue;
    need(ordinal) = candidate;
    return;
  }
  fail(Status::kInvalidDevice, "no device has that PCI address");
}

void can_access_peer(int* can, int ordinal, int peer) {
  need(can) = &device_at(ordinal) != &device_at(peer) ? 1 : 0;
}

void get_peer_attribute(int* value, cudaDeviceP2PAttr attribute, int from, int to) {
  require(&device_at(from) != &device_at(to), "a device is not its own peer", Status::kInvalidDevice);
  require(attribute >= cudaDevP2PAttrPerformanceRank && attribute <= cudaDevP2PAttrOnlyPartialNativeAtomicSupported,
          "that is not a peer attribute");
  const bool zero =
      attribute == cudaDevP2PAttrPerformanceRank || attribute == cudaDevP2PAttrOnlyPartialNativeAtomicSupported;
  need(value) = zero ? 0 : 1;
}

}  // namespace

cudaUUID_t cuda_uuid_of(const device::Device& device) {
  return std::bit_cast<cudaUUID_t>(device::uuid_of(device));
}

void enable_peer_access(const device::Context& peer, unsigned flags) {
  device::Context& context = current_context();
  require(flags == 0, "the flags are not zero");
  require(&peer.device != &context.device, "a device is not its own peer", Status::kPeerAccessUnsupported);
  require(context.peers.insert(&peer).second, "peer access is enabled already", Status::kPeerAccessAlreadyEnabled);
  device::publish_peer_access();
}

void disable_peer_access(const device::Context& peer) {
  device::Context& context = current_context();
  require(context.peers.contains(&peer), "peer access is not enabled", Status::kPeerAccessNotEnabled);
  // Kernels that were launched with access keep it.
  for (const sched::WorkPtr& work : context.all_work()) device::wait_unseen(work);
  context.peers.erase(&peer);
  device::publish_peer_access();
}

void list_devices(Table& table) {
  table.add<get_driver_version, "cudaDriverGetVersion", "cuDriverGetVersion">();
  table.add<get_count, "cudaGetDeviceCount", "cuDeviceGetCount">();
  table.add<get_device_attribute, "cudaDeviceGetAttribute", "cuDeviceGetAttribute">();
  table.add<synchronize, "cudaDeviceSynchronize", "cuCtxSynchronize">();
  table.add<get_limit, "cudaDeviceGetLimit", "cuCtxGetLimit">();
  table.add<set_limit, "cudaDeviceSetLimit", "cuCtxSetLimit">();
  table.add<get_cache_config, "cudaDeviceGetCacheConfig", "cuCtxGetCacheConfig">();
  table.add<set_device_cache_config, "cudaDeviceSetCacheConfig", "cuCtxSetCacheConfig">();
  table.add<get_bank_size, "cudaDeviceGetSharedMemConfig", "cuCtxGetSharedMemConfig">();
  table.add<set_device_bank_size, "cudaDeviceSetSharedMemConfig", "cuCtxSetSharedMemConfig">();
  table.add<do_nothing, "cudaCtxResetPersistingL2Cache", "cuCtxResetPersistingL2Cache">();
  table.add<do_nothing, "cudaProfilerStart", "cudaProfilerStop", "cuProfilerStart", "cuProfilerStop">();
  table.add<get_memory, "cudaMemGetInfo", "cuMemGetInfo_v2">();
  table.add<get_pci_id, "cudaDeviceGetPCIBusId", "cuDeviceGetPCIBusId">();
  table.add<get_by_pci_id, "cudaDeviceGetByPCIBusId", "cuDeviceGetByPCIBusId">();
  table.add<can_access_peer, "cudaDeviceCanAccessPeer", "cuDeviceCanAccessPeer">();
  table.add<get_peer_attribute, "cudaDeviceGetP2PAttribute", "cuDeviceGetP2PAttribute">();

  table.add<synchronize, "cudaThreadSynchronize">(Cudart::k12);
  table.add<get_limit, "cudaThreadGetLimit">(Cudart::k12);
  table.add<set_limit, "cudaThreadSetLimit">(Cudart::k12);
  table.add<get_cache_config, "cudaThreadGetCacheConfig">(Cudart::k12);
  table.add<set_device_cache_config, "cudaThreadSetCacheConfig">(Cudart::k12);
}

}  // namespace margay::api

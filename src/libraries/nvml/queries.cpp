// NVML: what frameworks ask as they start, answered from the device profile. What only a real card can measure, such as
// its temperature, is reported as not supported, which the manual allows for any card.
//
// Counting the devices does not bring them into being, so a program may still fork afterwards, as PyTorch's do.
#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "device/identity.h"
#include "libraries/library.h"

namespace margay::libraries::nvml {
namespace {

// Numbered as nvmlReturn_t.
enum class Code : int {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kFunctionNotFound = 13,
  kArgumentVersionMismatch = 25,
  kUnknown = 999,
};

// Numbered as cudaDeviceAttr.
enum class Attribute : int { kComputeMode = 20, kEccEnabled = 32, kPciDeviceId = 139, kPciSubsystemId = 140 };

// The first driver that has the version of CUDA which margay reports.
constexpr std::string_view kDriverRelease = "580.65.06";

unsigned initializations = 0;

void require_initialized() {
  if (initializations == 0) fail(Code::kUninitialized, "nvmlInit has not been called");
}

void initialize() {
  ++initializations;
}

void shut_down() {
  require_initialized();
  --initializations;
}

// A handle is one more than the device's ordinal.
using DeviceHandle = std::uintptr_t;

const device::Device& device_of(DeviceHandle handle) {
  require_initialized();
  require(handle >= 1 && handle <= device::config().gpus, "device is not an NVML handle");
  return device::device_at(static_cast<int>(handle) - 1);
}

unsigned attribute_of(const device::Device& device, Attribute attribute) {
  return device.attribute(static_cast<int>(attribute)).value_or(0);
}

void give_text(std::string_view text, char* buffer, unsigned length) {
  require_initialized();
  need(buffer);
  if (text.size() >= length) fail(Code::kInsufficientSize, fmt::format("the text needs {} bytes", text.size() + 1));
  buffer[text.copy(buffer, length)] = '\0';
}

void get_count(unsigned* count) {
  require_initialized();
  need(count) = device::config().gpus;
}

void get_by_index(unsigned index, DeviceHandle* handle) {
  require_initialized();
  require(index < device::config().gpus, "there is no device of that index");
  need(handle) = index + 1;
}

template <class Test>
DeviceHandle find_device(Test test) {
  require_initialized();
  for (DeviceHandle handle = 1; handle <= device::config().gpus; ++handle) {
    if (test(device_of(handle))) return handle;
  }
  fail(Code::kNotFound, "there is no such device");
}

std::string uuid_text(const device::Device& device) {
  std::string text = "GPU";
  for (int i = 0; const char byte : device::uuid_of(device)) {
    if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    ++i;
  }
  return text;
}

void get_by_uuid(const char* uuid, DeviceHandle* handle) {
  need(handle) = find_device([&](const device::Device& each) { return uuid_text(each) == &need(uuid); });
}

void get_by_pci_id(const char* text, DeviceHandle* handle) {
  const device::PciPlace place = device::parse_pci_place(&need(text));
  need(handle) = find_device([&](const device::Device& each) { return device::pci_place_of(each) == place; });
}

void get_index(DeviceHandle handle, unsigned* index) {
  need(index) = device_of(handle).ordinal();
}

void get_name(DeviceHandle handle, char* buffer, unsigned length) {
  give_text(device_of(handle).card().name, buffer, length);
}

void get_uuid(DeviceHandle handle, char* buffer, unsigned length) {
  give_text(uuid_text(device_of(handle)), buffer, length);
}

struct PciInfo {
  std::array<char, 16> short_id;
  device::PciPlace place;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> id;
};

void get_pci_info(DeviceHandle handle, PciInfo* info) {
  const device::Device& device = device_of(handle);
  need(info) = {.place = device::pci_place_of(device),
                .device_id = attribute_of(device, Attribute::kPciDeviceId),
                .subsystem_id = attribute_of(device, Attribute::kPciSubsystemId)};
  const auto [domain, bus, slot] = info->place;
  give_text(fmt::format("{:04X}:{:02X}:{:02X}.0", domain, bus, slot), info->short_id.data(), info->short_id.size());
  give_text(fmt::format("{:08X}:{:02X}:{:02X}.0", domain, bus, slot), info->id.data(), info->id.size());
}

void get_capability(DeviceHandle handle, unsigned* major, unsigned* minor) {
  const unsigned capability = device_of(handle).card().capability;
  need(major) = capability / 10;
  need(minor) = capability % 10;
}

void get_architecture(DeviceHandle handle, unsigned* architecture) {
  // The least capability of each nvmlDeviceArchitecture_t, from Kepler's 2 to Blackwell's 10.
  constexpr std::array<unsigned, 9> kFirst = {30, 50, 60, 70, 75, 80, 89, 90, 100};
  need(architecture) = 1 + (std::ranges::upper_bound(kFirst, device_of(handle).card().capability) - kFirst.begin());
}

struct Memory {
  std::uint64_t total, free, used;
};

void get_memory(DeviceHandle handle, Memory* memory) {
  const device::Device& device = device_of(handle);
  need(memory) = {device.card().memory_bytes, device.free_bytes(), device.card().memory_bytes - device.free_bytes()};
}

struct VersionedMemory {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};

void get_versioned_memory(DeviceHandle handle, VersionedMemory* versioned) {
  constexpr unsigned kVersion = (2U << 24) | sizeof(VersionedMemory);
  Memory memory = {};
  get_memory(handle, &memory);
  if (need(versioned).version != kVersion)
    fail(Code::kFunctionNotFound, "the structure's version is not nvmlMemory_v2");
  *versioned = {kVersion, memory.total, 0, memory.free, memory.used};
}

void get_bus_width(DeviceHandle handle, unsigned* bits) {
  need(bits) = device_of(handle).card().memory_bus_bits;
}

void get_highest_clock(DeviceHandle handle, unsigned type, unsigned* megahertz) {
  constexpr unsigned kMemory = 2;  // as nvmlClockType_t; those below are the multiprocessors'
  constexpr unsigned kVideo = 3;
  const card::Card& card = device_of(handle).card();
  require(type <= kVideo, "type is not a nvmlClockType_t");
  if (type == kVideo) fail(Code::kNotSupported, "a device profile has no video clock");
  need(megahertz) = (type == kMemory ? card.memory_clock_khz : card.clock_khz) / 1000;
}

void get_compute_mode(DeviceHandle handle, unsigned* mode) {
  need(mode) = attribute_of(device_of(handle), Attribute::kComputeMode);
}

void get_ecc_mode(DeviceHandle handle, unsigned* current, unsigned* pending) {
  need(current) = need(pending) = attribute_of(device_of(handle), Attribute::kEccEnabled);
}

// No emulated device is divided into instances.
void is_mig_instance(DeviceHandle handle, unsigned* is) {
  device_of(handle);
  need(is) = 0;
}

void get_mig_mode(DeviceHandle handle, unsigned* current, unsigned* pending) {
  is_mig_instance(handle, current);
  is_mig_instance(handle, pending);
}

void get_unmeasured(DeviceHandle handle) {
  device_of(handle);
  fail(Code::kNotSupported, "an emulated device has nothing of the kind to measure");
}

void get_cuda_version(int* version) {
  need(version) = device::kDriverVersion;
}

void get_driver_release(char* buffer, unsigned length) {
  give_text(kDriverRelease, buffer, length);
}

void get_nvml_release(char* buffer, unsigned length) {
  give_text(fmt::format("{}.{}", device::kDriverVersion / 1000, kDriverRelease), buffer, length);
}

struct StatusText {
  Code code;
  const char* name;
  const char* meaning;
};

const StatusText& text_of(int status) {
  static constexpr auto kTexts = std::to_array<StatusText>({
      {Code::kSuccess, "NVML_SUCCESS", "Success"},
      {Code::kUninitialized, "NVML_ERROR_UNINITIALIZED", "Uninitialized"},
      {Code::kInvalidArgument, "NVML_ERROR_INVALID_ARGUMENT", "Invalid Argument"},
      {Code::kNotSupported, "NVML_ERROR_NOT_SUPPORTED", "Not Supported"},
      {Code::kNotFound, "NVML_ERROR_NOT_FOUND", "Not Found"},
      {Code::kInsufficientSize, "NVML_ERROR_INSUFFICIENT_SIZE", "Insufficient Size"},
      {Code::kFunctionNotFound, "NVML_ERROR_FUNCTION_NOT_FOUND", "Function Not Found"},
      {Code::kArgumentVersionMismatch, "NVML_ERROR_ARGUMENT_VERSION_MISMATCH", "Argument version mismatch"},
      {Code::kUnknown, "NVML_ERROR_UNKNOWN", "Unknown Error"},
  });
  return *std::find_if(kTexts.begin(), kTexts.end() - 1,
                       [&](const StatusText& each) { return each.code == Code{status}; });
}

const char* status_meaning(int status) {
  return text_of(status).meaning;
}

void list(Table& table) {
  table.add<initialize, "nvmlInit", "nvmlInit_v2", "nvmlInitWithFlags">();
  table.add<shut_down, "nvmlShutdown">();
  table.add<status_meaning, "nvmlErrorString">();
  table.add<get_cuda_version, "nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2">();
  table.add<get_driver_release, "nvmlSystemGetDriverVersion">();
  table.add<get_nvml_release, "nvmlSystemGetNVMLVersion">();
  table.add<get_count, "nvmlDeviceGetCount", "nvmlDeviceGetCount_v2">();
  table.add<get_by_index, "nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByIndex_v2">();
  table.add<get_by_uuid, "nvmlDeviceGetHandleByUUID">();
  table.add<get_by_pci_id, "nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetHandleByPciBusId_v2">();
  table.add<get_index, "nvmlDeviceGetIndex", "nvmlDeviceGetMinorNumber">();
  table.add<get_name, "nvmlDeviceGetName">();
  table.add<get_uuid, "nvmlDeviceGetUUID">();
  table.add<get_pci_info, "nvmlDeviceGetPciInfo_v3">();
  table.add<get_capability, "nvmlDeviceGetCudaComputeCapability">();
  table.add<get_architecture, "nvmlDeviceGetArchitecture">();
  table.add<get_memory, "nvmlDeviceGetMemoryInfo">();
  table.add<get_versioned_memory, "nvmlDeviceGetMemoryInfo_v2">();
  table.add<get_bus_width, "nvmlDeviceGetMemoryBusWidth">();
  table.add<get_highest_clock, "nvmlDeviceGetMaxClockInfo">();
  table.add<get_compute_mode, "nvmlDeviceGetComputeMode">();
  table.add<get_ecc_mode, "nvmlDeviceGetEccMode">();
  table.add<get_mig_mode, "nvmlDeviceGetMigMode">();
  table.add<is_mig_instance, "nvmlDeviceIsMigDeviceHandle">();
  table.add<get_unmeasured, "nvmlDeviceGetClockInfo", "nvmlDeviceGetComputeRunningProcesses",
            "nvmlDeviceGetComputeRunningProcesses_v2", "nvmlDeviceGetComputeRunningProcesses_v3",
            "nvmlDeviceGetCurrPcieLinkGeneration", "nvmlDeviceGetCurrPcieLinkWidth",
            "nvmlDeviceGetMaxPcieLinkGeneration", "nvmlDeviceGetMaxPcieLinkWidth", "nvmlDeviceGetFanSpeed",
            "nvmlDeviceGetGpuFabricInfo", "nvmlDeviceGetGpuFabricInfoV", "nvmlDeviceGetNvLinkCapability",
            "nvmlDeviceGetNvLinkRemoteDeviceType", "nvmlDeviceGetNvLinkRemotePciInfo_v2", "nvmlDeviceGetNvLinkState",
            "nvmlDeviceGetPowerManagementLimit", "nvmlDeviceGetPowerUsage", "nvmlDeviceGetTemperature",
            "nvmlDeviceGetUtilizationRates">();
}

int status_for(Status status) {
  return static_cast<int>(status == Status::kInvalidValue ? Code::kInvalidArgument : Code::kUnknown);
}

}  // namespace

const Library& library() {
  static constexpr Library kLibrary = {"NVML", status_for, [](int status) { return text_of(status).name; }, list};
  return kLibrary;
}

}  // namespace margay::libraries::nvml

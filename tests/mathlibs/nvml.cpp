// flags: -ldl
// The NVML queries that frameworks make as they start. It prints what holds on any card, and agrees with CUDA.
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstring>

namespace {

void* library;

template <class Result = int, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// Shows a call's status, and whether `claim` holds afterwards.
#define SHOW(claim, name, ...)                       \
  do {                                               \
    const int status = call(name, ##__VA_ARGS__);    \
    printf("%s: %d %d\n", name, status, int(claim)); \
  } while (false)

struct Pci {
  char legacy_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char id[32];
};

}  // namespace

int main() {
  library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr) return 1;
  unsigned number = 0;
  int major = 0, minor = 0;
  void *device = nullptr, *same = nullptr;
  char text[96];
  SHOW(true, "nvmlDeviceGetCount_v2", &number);
  SHOW(true, "nvmlShutdown");
  SHOW(true, "nvmlInit_v2");
  SHOW(true, "nvmlInitWithFlags", 0);
  cudaDeviceProp card;
  cudaGetDeviceProperties(&card, 0);
  SHOW(number == 1, "nvmlDeviceGetCount_v2", &number);
  SHOW(true, "nvmlDeviceGetCount_v2", nullptr);
  SHOW(true, "nvmlDeviceGetHandleByIndex_v2", 1, &device);
  SHOW(true, "nvmlDeviceGetHandleByIndex_v2", 0, &device);
  SHOW(number == 0, "nvmlDeviceGetIndex", device, &number);
  SHOW(std::strcmp(text, card.name) == 0, "nvmlDeviceGetName", device, text, 96);
  SHOW(true, "nvmlDeviceGetName", device, text, 4);
  SHOW(true, "nvmlDeviceGetName", nullptr, text, 96);
  char start[16];
  const auto* uuid = reinterpret_cast<unsigned char*>(card.uuid.bytes);
  snprintf(start, sizeof start, "GPU-%02x%02x%02x%02x-", uuid[0], uuid[1], uuid[2], uuid[3]);
  SHOW(std::strlen(text) == 40 && std::strstr(text, start) == text, "nvmlDeviceGetUUID", device, text, 96);
  SHOW(same == device, "nvmlDeviceGetHandleByUUID", text, &same);
  SHOW(true, "nvmlDeviceGetHandleByUUID", "GPU-00000000-0000-0000-0000-000000000001", &same);
  Pci pci;
  SHOW(int(pci.bus) == card.pciBusID && std::strlen(pci.id) == 16, "nvmlDeviceGetPciInfo_v3", device, &pci);
  SHOW(same == device, "nvmlDeviceGetHandleByPciBusId_v2", pci.id, &same);
  cudaDeviceGetPCIBusId(text, sizeof text, 0);
  SHOW(same == device, "nvmlDeviceGetHandleByPciBusId_v2", text, &same);
  SHOW(true, "nvmlDeviceGetHandleByPciBusId_v2", "0000:FE:1F.0", &same);
  SHOW(major == card.major && minor == card.minor, "nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
  SHOW(number == 9, "nvmlDeviceGetArchitecture", device, &number);
  unsigned long long memory[5] = {};
  SHOW(memory[0] >= card.totalGlobalMem && memory[0] == memory[1] + memory[2], "nvmlDeviceGetMemoryInfo", device,
       memory);
  memory[0] = 0;
  SHOW(true, "nvmlDeviceGetMemoryInfo_v2", device, memory);
  memory[0] = 2 << 24 | sizeof memory;
  SHOW(memory[1] - memory[2] == card.totalGlobalMem, "nvmlDeviceGetMemoryInfo_v2", device, memory);
  SHOW(int(number) == card.memoryBusWidth, "nvmlDeviceGetMemoryBusWidth", device, &number);
  cudaDeviceGetAttribute(&major, cudaDevAttrClockRate, 0);
  SHOW(int(number) * 1000 == major, "nvmlDeviceGetMaxClockInfo", device, 1, &number);
  cudaDeviceGetAttribute(&major, cudaDevAttrMemoryClockRate, 0);
  SHOW(int(number) * 1000 == major, "nvmlDeviceGetMaxClockInfo", device, 2, &number);
  SHOW(true, "nvmlDeviceGetMaxClockInfo", device, 9, &number);
  SHOW(major == 0, "nvmlDeviceGetComputeMode", device, &major);
  SHOW(major == 0 && minor == 0, "nvmlDeviceGetMigMode", device, &major, &minor);
  SHOW(number == 0, "nvmlDeviceIsMigDeviceHandle", device, &number);
  SHOW(major == card.ECCEnabled, "nvmlDeviceGetEccMode", device, &major, &minor);
  SHOW(true, "nvmlDeviceGetMinorNumber", device, &number);
  cudaDriverGetVersion(&minor);
  SHOW(major == minor, "nvmlSystemGetCudaDriverVersion_v2", &major);
  SHOW(std::strncmp(text, "580.", 4) == 0, "nvmlSystemGetDriverVersion", text, 96);
  SHOW(std::strncmp(text, "13.580.", 7) == 0, "nvmlSystemGetNVMLVersion", text, 96);
  for (const int status : {0, 1, 2, 3, 6, 7, 25, 999}) puts(call<const char*>("nvmlErrorString", status));
  SHOW(true, "nvmlShutdown");
  SHOW(number == 1, "nvmlDeviceGetCount_v2", &number);
  SHOW(true, "nvmlShutdown");
  SHOW(true, "nvmlDeviceGetIndex", device, &number);
}

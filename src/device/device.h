// One emulated device, and what all of them share.
#pragma once

#include <optional>

#include "device/call.h"
#include "device/system.h"

namespace margay::device {

// Numbered as cudaLimit.
enum class Limit : int {
  kStackSize,
  kPrintfFifoSize,
  kMallocHeapSize,
  kSyncDepth,
  kPendingLaunchCount,
  kL2FetchGranularity,
  kPersistingL2Size,
};

class Device {
 public:
  Device(int ordinal, const card::Card& card);

  int ordinal() const { return gpu.ordinal; }
  const card::Card& card() const { return gpu.card; }

  // By cudaDeviceAttr or CUdevice_attribute; nothing if the card does not answer it.
  std::optional<int> attribute(int id) const;
  std::uint64_t free_bytes() const;

  std::uint64_t limit(Limit which) const;
  // The device must be idle.
  void set_limit(Limit which, std::uint64_t value);

  // A fault becomes the error of later calls only once the host has waited for the device or asked after it. On a GPU
  // that is nearly always so, and here it keeps a program's error codes from depending on timing.
  void notice_fault();
  void check_fault() const;

  // A fault outlasts a reset: the process can make no further context on the device.
  void check_not_lost() const;

  // As in a fresh process, but for a fault. The device must be idle.
  void restore();

  sched::Gpu gpu;
  // The buffers behind these cannot be resized once a kernel that uses them has been launched.
  bool printf_used = false;
  bool heap_used = false;

 private:
  std::uint64_t l2_fetch_granularity_ = 0;
  std::uint64_t persisting_l2_size_ = 0;
  bool fault_noticed_ = false;
  bool lost_ = false;
};

const Config& config();

// These bring the devices into being.
int device_count();
Device& device_at(int ordinal);
sched::Scheduler& scheduler();
memory::AddressSpace& space();

// Whether finish() has begun, so that the program's functions must no longer be called.
bool is_finishing();

// A host synchronisation: waits for `work`, which may be null, then prints what kernels have printed.
void wait_for(const sched::WorkPtr& work);
// The same without waiting.
bool has_completed(const sched::WorkPtr& work);
// Waits where CUDA promises nothing, so the tools learn no order from it.
void wait_unseen(const sched::WorkPtr& work);

}  // namespace margay::device

// One object in the global address space.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/address.h"
#include "base/attachments.h"

namespace margay::memory {

enum class Kind : std::uint8_t {
  kDevice,           // cudaMalloc
  kStreamOrdered,    // cudaMallocAsync
  kManaged,          // cudaMallocManaged
  kPinned,           // cudaMallocHost
  kRegistered,       // cudaHostRegister
  kMapped,           // cuMemMap
  kArray,            // the texels of a CUDA array
  kHeap,             // malloc on the device
  kGlobalVariable,   // __device__
  kManagedVariable,  // __managed__
  kConstantVariable,
  kInternal,  // margay's own, which guest code fills: launch parameter buffers and grid workspaces
};

// Whether the host may dereference its address.
constexpr bool is_host_visible(Kind kind) {
  return kind == Kind::kManaged || kind == Kind::kPinned || kind == Kind::kRegistered || kind == Kind::kManagedVariable;
}
constexpr bool is_managed(Kind kind) {
  return kind == Kind::kManaged || kind == Kind::kManagedVariable;
}
constexpr bool is_page_locked(Kind kind) {
  return kind == Kind::kPinned || kind == Kind::kRegistered;
}
constexpr bool is_variable(Kind kind) {
  return kind >= Kind::kGlobalVariable && kind <= Kind::kConstantVariable;
}

// "device allocation", "__constant__ variable"
std::string_view describe(Kind kind);

// A bit for each device.
using DeviceSet = std::atomic<std::uint64_t>;
inline constexpr int kMostDevices = 64;
constexpr std::uint64_t device_bit(int ordinal) {
  return std::uint64_t{1} << ordinal;
}

struct Allocation {
  Address address;
  std::uint64_t size = 0;
  // How far kernels may reach: a GPU does not notice an overrun into the padding, and neither does `run`.
  std::uint64_t reach = 0;
  // Where the bytes are. Margay uses only this, never `address`, even when the host can use both.
  std::byte* bytes = nullptr;
  Kind kind = Kind::kDevice;
  int device = 0;
  unsigned flags = 0;  // the API's
  bool read_only = false;
  std::string name;  // a variable's
  // The devices whose kernels may use it. Null for memory that its device's peers may use.
  std::shared_ptr<const DeviceSet> granted;
  std::atomic<bool> released = false;
  // Of a graph's allocation: it has been freed, and keeps its address and bytes only for the graph's next launch.
  std::atomic<bool> dormant = false;
  std::shared_ptr<void> storage;  // keeps `bytes` mapped while a worker still holds the allocation
  // Of a mapping: where the adjoining reserved ranges that hold it begin, and under `check` a byte for each byte, at
  // first zero, which follows the physical memory wherever that is mapped.
  Address reservation;
  std::byte* shadow_bytes = nullptr;
  Attachments attachments;

  bool contains(Address start, std::uint64_t length) const {
    return start - address <= size && length <= size - (start - address);
  }
  std::byte* bytes_at(Address inside) const { return bytes + (inside - address); }
};

using AllocationPtr = std::shared_ptr<Allocation>;

}  // namespace margay::memory

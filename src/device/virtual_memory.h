// Virtual memory management: address ranges, physical memory, and mappings of one into the other.
//
// Physical memory is shared memory, so that it can be mapped in several places. Under `check` it has a second half, in
// which the checkers keep what is defined. Mappings that adjoin and have the same access become one allocation, since
// kernels and copies run across their seams.
#pragma once

#include "device/context.h"

namespace margay::device {

inline constexpr std::uint64_t kMappingGranule = 2 << 20;

class PhysicalMemory final : public Object {
 public:
  static constexpr std::string_view kNoun = "allocation handle";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  PhysicalMemory(const Device& on, std::uint64_t of_size);
  ~PhysicalMemory() override;

  const Device& device;
  const std::uint64_t size;
  void* const bytes;
  unsigned references = 1;
};

// Numbered as CUmemAccess_flags.
enum class Access : int { kNone = 0, kRead = 1, kReadWrite = 3 };

// At `wanted`, if that range is free.
Address reserve_addresses(std::uint64_t size, std::uint64_t alignment, Address wanted);
void free_addresses(Address address, std::uint64_t size);

void map_memory(Address address, std::uint64_t size, std::uint64_t offset, std::shared_ptr<PhysicalMemory> memory);
void unmap_memory(Address address, std::uint64_t size);
void set_access(Address address, std::uint64_t size, const Device& device, Access access);

Access access_at(Address address, const Device& device);
const std::shared_ptr<PhysicalMemory>& memory_at(Address address);

}  // namespace margay::device

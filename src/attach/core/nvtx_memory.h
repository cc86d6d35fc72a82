// The layouts and numbers of NVTX's memory extension, which nvToolsExtMem.h and nvToolsExtMemCudaRt.h publish. Older
// toolkits lack those headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace margay::attach::nvtx {

inline constexpr std::uint16_t kMemoryModule = 1;
inline constexpr std::uint16_t kMemoryCompatibility = 0x0102;
inline constexpr std::uint32_t kSubAllocator = 1;
inline constexpr std::uint32_t kVirtualAddress = 1;
inline constexpr std::uint32_t kAsciiMessage = 1;
inline constexpr std::uint32_t kResetPermissions = 8;
inline constexpr std::uint32_t kStreamScope = 2;

// nvtxExtModuleInfo_t
struct Module {
  struct Segment {
    std::size_t id;
    std::size_t slot_count;
    void** slots;
  };
  std::uint16_t version;
  std::uint16_t size;
  std::uint16_t id;
  std::uint16_t compatibility;
  std::size_t segment_count;
  Segment* segments;
};

// nvtxMemVirtualRangeDesc_t
struct Range {
  std::size_t size;
  const void* start;
};

// nvtxMemHeapDesc_t, as far as it is used
struct Heap {
  std::uint64_t header;
  std::uint32_t usage;
  std::uint32_t type;
  std::size_t range_size;
  const Range* range;
};

// The three fields by which each batch gives its elements.
template <class Element>
struct List {
  std::size_t count;
  std::size_t stride;
  const std::byte* elements;

  const Element& operator[](std::size_t index) const {
    return *reinterpret_cast<const Element*>(elements + (index * (stride != 0 ? stride : sizeof(Element))));
  }
};

// The batches that resize, unregister, name and mark as initialized.
template <class Element>
struct Batch {
  std::uint32_t header;
  std::uint32_t type;
  List<Element> list;
};

// nvtxMemRegionsRegisterBatch_t
struct RegisterBatch {
  std::uint32_t header;
  std::uint32_t type;
  const void* heap;
  List<Range> list;
  const void** handles_out;
};

// nvtxMemRegionNameDesc_t
struct Name {
  std::uint32_t reference_type;
  std::uint32_t name_type;
  const void* region;
  const void* name;
  std::uint64_t unused;
};

// nvtxMemPermissionsAssignRegionDesc_t
struct Permission {
  std::uint32_t flags;
  std::uint32_t reference_type;
  const void* region;
};

// nvtxMemPermissionsAssignBatch_t
struct PermissionBatch {
  std::uint64_t header;
  std::uintptr_t table;
  List<Permission> list;
};

}  // namespace margay::attach::nvtx

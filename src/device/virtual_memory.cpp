#include "device/virtual_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "device/allocations.h"
#include "memory/annotations.h"

namespace margay::device {
namespace {

// Enough to step once through all the addresses that can be reserved.
constexpr std::size_t kMostReservationTries = 1 << 22;

struct Mapping {
  std::uint64_t size = 0;
  std::shared_ptr<PhysicalMemory> memory;
  std::map<int, Access> access;  // by device

  // A device that may read a mapping may also write it, if any device may.
  Access widest_access() const {
    Access widest = Access::kNone;
    for (const auto& [device, granted] : access) widest = std::max(widest, granted);
    return widest;
  }
  std::uint64_t devices() const {
    std::uint64_t bits = 0;
    for (const auto& [device, granted] : access) bits |= granted != Access::kNone ? memory::device_bit(device) : 0;
    return bits;
  }
};

using Mappings = std::map<Address, Mapping>;

struct VirtualMemory {
  std::map<Address, std::uint64_t> reserved;  // sizes
  Mappings mappings;
  std::map<Address, memory::AllocationPtr> runs;
};

std::uint64_t halves_of_memory() {
  return space().exact() ? 2 : 1;
}

void require_granular(std::uint64_t value) {
  require(value % kMappingGranule == 0, "an address, size or offset is not a multiple of the granularity");
}

[[noreturn]] void fail_for_room(std::uint64_t size) {
  throw CallFailure{{.failure = {Status::kMemoryAllocation, "there is no room for so much"},
                     .kind = sched::FailureKind::kAllocation,
                     .bytes = size}};
}

void* map_physical(const Device& device, std::uint64_t size) {
  for (sched::Tool* tool : config().tools) tool->on_allocation_attempt();
  if (size > device.free_bytes()) fail_for_room(size);
  void* const bytes = mmap(nullptr, size * halves_of_memory(), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes == MAP_FAILED) fail_for_room(size);
  return bytes;
}

bool overlaps_reserved(Address address, std::uint64_t size) {
  const auto& reserved = lasting<VirtualMemory>().reserved;
  const auto later = reserved.lower_bound(address + size);
  return later != reserved.begin() && std::prev(later)->first + std::prev(later)->second > address;
}

// The mappings that make up the range exactly.
std::pair<Mappings::iterator, Mappings::iterator> mappings_of(Address address, std::uint64_t size) {
  Mappings& mappings = lasting<VirtualMemory>().mappings;
  const auto first = mappings.find(address);
  auto last = first;
  std::uint64_t covered = 0;
  for (; covered < size && last != mappings.end() && last->first == address + covered; ++last)
    covered += last->second.size;
  require(size != 0 && covered == size, "the range is not made of whole mappings");
  return {first, last};
}

const Mapping& mapping_at(Address address) {
  const Mappings& mappings = lasting<VirtualMemory>().mappings;
  const auto after = mappings.upper_bound(address);
  require(after != mappings.begin() && address - std::prev(after)->first < std::prev(after)->second.size,
          "nothing is mapped at that address");
  return std::prev(after)->second;
}

// A program that grows a range reserves the addresses after it, and uses them all as one.
Address start_of_reservation(Address address) {
  const auto& reserved = lasting<VirtualMemory>().reserved;
  auto range = std::prev(reserved.upper_bound(address));
  while (range != reserved.begin() && std::prev(range)->first + std::prev(range)->second == range->first) --range;
  return range->first;
}

memory::AllocationPtr publish_run(Mappings::const_iterator first, Mappings::const_iterator last, std::uint64_t size,
                                  std::uint64_t devices) {
  const std::uint64_t whole = size * halves_of_memory();
  void* const start = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail_for_room(size);
  std::shared_ptr<void> storage(start, [whole](void* bytes) { munmap(bytes, whole); });
  auto* const bytes = static_cast<std::byte*>(start);
  for (auto each = first; each != last; ++each) {
    const Mapping& mapping = each->second;
    for (std::uint64_t half = 0; half < halves_of_memory(); ++half) {
      // An old size of zero asks for a second view.
      if (mremap(static_cast<std::byte*>(mapping.memory->bytes) + (half * mapping.memory->size), 0, mapping.size,
                 MREMAP_MAYMOVE | MREMAP_FIXED, bytes + (half * size) + (each->first - first->first)) == MAP_FAILED) {
        fail_for_room(size);
      }
    }
  }
  const memory::Request request = {.kind = memory::Kind::kMapped,
                                   .size = size,
                                   .device = first->second.memory->device.ordinal(),
                                   .granted = std::make_shared<memory::DeviceSet>(devices),
                                   .reservation = start_of_reservation(first->first),
                                   .shadow_bytes = space().exact() ? bytes + size : nullptr};
  memory::AllocationPtr allocation = space().adopt(request, first->first, bytes, std::move(storage));
  if (!allocation) fail_for_room(size);
  allocation->read_only = first->second.widest_access() == Access::kRead;
  return allocation;
}

// Makes the allocations match the mappings again.
void update_runs() {
  VirtualMemory& state = lasting<VirtualMemory>();
  struct Run {
    Mappings::const_iterator first;
    Mappings::const_iterator last;
    std::uint64_t size = 0;
    bool read_only = false;
    std::uint64_t devices = 0;  // those with access to any part
  };
  std::map<Address, Run> wanted;
  for (auto next = state.mappings.cbegin(); next != state.mappings.cend();) {
    const auto first = next;
    const Access access = first->second.widest_access();
    std::uint64_t size = 0;
    std::uint64_t devices = 0;
    for (;
         next != state.mappings.cend() && next->first == first->first + size && next->second.widest_access() == access;
         ++next) {
      size += next->second.size;
      devices |= next->second.devices();
    }
    if (access != Access::kNone) wanted[first->first] = {first, next, size, access == Access::kRead, devices};
  }
  std::erase_if(state.runs, [&](const auto& entry) {
    const auto run = wanted.find(entry.first);
    const bool same = run != wanted.end() && run->second.size == entry.second->size &&
                      run->second.read_only == entry.second->read_only && run->second.devices == *entry.second->granted;
    if (!same) space().release(entry.second);
    return !same;
  });
  for (const auto& [address, run] : wanted) {
    if (!state.runs.contains(address))
      state.runs.emplace(address, publish_run(run.first, run.last, run.size, run.devices));
  }
}

// An allocation that is replaced is missing for a moment, which pending work must not see.
void wait_if_in_use(Address address, std::uint64_t size) {
  const bool touched = std::ranges::any_of(lasting<VirtualMemory>().runs, [&](const auto& run) {
    return run.first <= address + size && address <= run.first + run.second->size;
  });
  for (int ordinal = 0; touched && ordinal < device_count(); ++ordinal) wait_until_idle(device_at(ordinal));
}

}  // namespace

PhysicalMemory::PhysicalMemory(const Device& on, std::uint64_t of_size)
    : device(on), size(of_size), bytes(map_physical(on, of_size)) {}

PhysicalMemory::~PhysicalMemory() {
  munmap(bytes, size * halves_of_memory());
}

Address reserve_addresses(std::uint64_t size, std::uint64_t alignment, Address wanted) {
  require(size != 0 && (alignment == 0 || std::has_single_bit(alignment)),
          "the size is zero, or the alignment no power of two");
  require_granular(size);
  Address address = wanted;
  if (wanted.value() % std::max(alignment, kMappingGranule) != 0 || !memory::AddressSpace::is_reservable(wanted, size))
    address = {};
  for (std::size_t tries = 0; !address || overlaps_reserved(address, size); ++tries) {
    address = space().reserve(size, alignment);
    if (!address || tries > kMostReservationTries) fail_for_room(size);
  }
  lasting<VirtualMemory>().reserved[address] = size;
  for (const auto& [start, run] : lasting<VirtualMemory>().runs) {
    if (run->reservation == address + size) run->reservation = start_of_reservation(address);
  }
  return address;
}

void free_addresses(Address address, std::uint64_t size) {
  VirtualMemory& state = lasting<VirtualMemory>();
  const auto found = state.reserved.find(address);
  require(found != state.reserved.end() && found->second == size, "that is not a reserved range");
  require(state.mappings.lower_bound(address) == state.mappings.lower_bound(address + size),
          "the range still holds mappings");
  state.reserved.erase(found);
  space().sub_allocations().erase(address, size);
  space().permissions().forget(address, size);
}

void map_memory(Address address, std::uint64_t size, std::uint64_t offset, std::shared_ptr<PhysicalMemory> memory) {
  VirtualMemory& state = lasting<VirtualMemory>();
  require_granular(address.value() | size | offset);
  require(size != 0, "the size is zero");
  require(offset == 0 && size <= memory->size, "a mapping must begin at the start of its memory, and end inside it",
          Status::kNotSupported);
  const auto after = state.reserved.upper_bound(address);
  require(after != state.reserved.begin() && address + size <= std::prev(after)->first + std::prev(after)->second,
          "the range has not been reserved");
  const auto later = state.mappings.lower_bound(address + size);
  require(later == state.mappings.begin() || std::prev(later)->first + std::prev(later)->second.size <= address,
          "part of the range is mapped already");
  state.mappings[address] = {size, std::move(memory)};
}

void unmap_memory(Address address, std::uint64_t size) {
  wait_if_in_use(address, size);
  const auto [first, last] = mappings_of(address, size);
  lasting<VirtualMemory>().mappings.erase(first, last);
  update_runs();
}

void set_access(Address address, std::uint64_t size, const Device& device, Access access) {
  require(access == Access::kNone || access == Access::kRead || access == Access::kReadWrite,
          "the access flags are unknown");
  wait_if_in_use(address, size);
  const auto [first, last] = mappings_of(address, size);
  for (auto each = first; each != last; ++each) each->second.access[device.ordinal()] = access;
  update_runs();
}

Access access_at(Address address, const Device& device) {
  const auto& access = mapping_at(address).access;
  const auto found = access.find(device.ordinal());
  return found != access.end() ? found->second : Access::kNone;
}

const std::shared_ptr<PhysicalMemory>& memory_at(Address address) {
  return mapping_at(address).memory;
}

}  // namespace margay::device

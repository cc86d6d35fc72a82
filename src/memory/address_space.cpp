#include "memory/address_space.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "base/text.h"
#include "memory/annotations.h"
#include "memory/storage.h"

namespace margay::memory {
namespace {

// An H100 packs allocations at this granularity, and aligns those over 1 MiB to 2 MiB.
constexpr std::uint64_t kGranule = 512;
constexpr std::uint64_t kHeapGranule = 16;
constexpr std::uint64_t kLargeAlignment = 2 << 20;
// The least room on either side of an allocation, which is otherwise its own size.
constexpr std::uint64_t kSmallestGap = 1 << 20;
constexpr std::uint64_t kSmallestHeapGap = 64 << 10;
// Leaves room in the bank for 100,000 variables.
constexpr std::uint64_t kSmallestConstantGap = 16 << 10;

bool on_card(Kind kind) {
  return kind != Kind::kPinned && kind != Kind::kRegistered && kind != Kind::kHeap;
}

AllocationPtr make_allocation(const Request& request) {
  auto allocation = std::make_shared<Allocation>();
  allocation->size = request.size;
  allocation->reach = request.size;
  allocation->kind = request.kind;
  allocation->device = request.device;
  allocation->flags = request.flags;
  allocation->read_only = request.kind == Kind::kConstantVariable;
  allocation->name = request.name;
  allocation->granted = request.granted;
  allocation->reservation = request.reservation;
  allocation->shadow_bytes = request.shadow_bytes;
  return allocation;
}

}  // namespace

// Above AddressSanitizer's shadow, and below where Linux loads programs and places mappings.
const AddressSpace::Region AddressSpace::kHostRequests = {0x2000'0000'0000, 0x3400'0000'0000};
const AddressSpace::Region AddressSpace::kReservations = {0x3400'0000'0000, kConstantBank};
const AddressSpace::Region AddressSpace::kConstants = {kConstantBank, 0x3c00'0000'0000};
const AddressSpace::Region AddressSpace::kDeviceRequests = {0x3c00'0000'0000, 0x4000'0000'0000};

AddressSpace::AddressSpace()
    : sub_allocations_(std::make_unique<SubAllocations>(*this)), permissions_(std::make_unique<Permissions>()) {}

AddressSpace::~AddressSpace() = default;

bool AddressSpace::in_window(Address address) {
  return address.value() >= kHostRequests.begin && address.value() < kDeviceRequests.end;
}

AllocationPtr AddressSpace::allocate(const Request& request) {
  // The rest is for the program, margay and the tools.
  static const std::uint64_t kBudget = machine_memory_bytes() / 8 * 7;
  const bool heap = request.kind == Kind::kHeap;
  const std::uint64_t padded = round_up(request.size, heap ? kHeapGranule : kGranule);
  AllocationPtr allocation = make_allocation(request);
  {
    const Lock lock(mutex_);
    if (request.size <= kBudget && bytes_held_ + request.size <= kBudget) {
      const bool comes_back = request.former_address && !overlaps(request.former_address, padded);
      allocation->address = comes_back ? request.former_address : place(request.kind, padded);
    }
  }
  std::optional<Storage> storage;
  if (allocation->address) {
    storage = is_host_visible(request.kind) ? host_visible_storage(allocation->address, padded, exact_)
                                            : private_storage(padded);
  }
  if (!storage) {
    remark_once(fmt::format("an allocation of {} failed: this machine has no room for it, though a GPU might have",
                            counted(request.size, "byte")));
    return nullptr;
  }
  if (is_host_visible(request.kind)) allocation->address = Address::of(storage->host_view);
  allocation->reach = exact_ ? request.size : padded;
  allocation->bytes = storage->bytes;
  allocation->storage = std::move(storage->owner);
  return publish(std::move(allocation));
}

AllocationPtr AddressSpace::adopt(const Request& request, Address address, std::byte* bytes,
                                  std::shared_ptr<void> storage) {
  if (const SharedLock lock(mutex_); overlaps(address, request.size)) return nullptr;
  AllocationPtr allocation = make_allocation(request);
  allocation->address = address;
  allocation->bytes = bytes;
  allocation->storage = std::move(storage);
  return publish(std::move(allocation));
}

Address AddressSpace::reserve(std::uint64_t size, std::uint64_t alignment) {
  const Lock lock(mutex_);
  return take_addresses(reservations_, size, kSmallestGap, std::max(alignment, kLargeAlignment));
}

bool AddressSpace::is_reservable(Address address, std::uint64_t size) {
  return address.value() >= kReservations.begin && address.value() < kReservations.end &&
         size <= kReservations.end - address.value();
}

bool AddressSpace::is_reachable(const Allocation& allocation, int device) const {
  if (is_host_visible(allocation.kind) || allocation.kind == Kind::kInternal) return true;
  if (allocation.granted) return (*allocation.granted & device_bit(device)) != 0;
  return allocation.device == device || (peers_.at(allocation.device) & device_bit(device)) != 0;
}

bool AddressSpace::release(const AllocationPtr& allocation) {
  if (allocation->released.exchange(true)) return false;
  {
    const Lock lock(mutex_);
    live_.erase(allocation->address);
    account(*allocation, -1);
  }
  // A mapping is released and made again whenever its neighbours change.
  if (allocation->kind != Kind::kMapped) {
    if (sub_allocations_->in_use()) sub_allocations_->erase(allocation->address, allocation->size);
    permissions_->forget(allocation->address, allocation->size);
  }
  for (Observer* observer : observers_) observer->on_release(allocation);
  generation_.fetch_add(1, std::memory_order_release);
  return true;
}

std::shared_ptr<const Annotations> AddressSpace::annotations(int device) const {
  if (!sub_allocations_->in_use() && !permissions_->in_use()) return nullptr;
  return std::make_shared<const Annotations>(Annotations{sub_allocations_->layout(), permissions_->for_launch(device)});
}

AllocationPtr AddressSpace::find(Address address) const {
  const SharedLock lock(mutex_);
  auto after = live_.upper_bound(address);
  if (after == live_.begin()) return nullptr;
  const AllocationPtr& candidate = std::prev(after)->second;
  // An empty allocation can still be found, to be freed.
  return address - candidate->address < std::max<std::uint64_t>(candidate->reach, 1) ? candidate : nullptr;
}

AllocationPtr AddressSpace::nearest(Address address) const {
  const SharedLock lock(mutex_);
  AllocationPtr best;
  std::uint64_t best_distance = UINT64_MAX;
  const auto consider = [&](const AllocationPtr& candidate, std::uint64_t distance) {
    // Outside the window the neighbourhood belongs to the host.
    const std::uint64_t farthest = in_window(address) ? UINT64_MAX : kGranule;
    if (distance >= std::min(best_distance, farthest)) return;
    best = candidate;
    best_distance = distance;
  };
  const auto after = live_.upper_bound(address);
  if (after != live_.begin()) {
    const AllocationPtr& before = std::prev(after)->second;
    consider(before, std::max(address - before->address, before->size) - before->size);
  }
  if (after != live_.end()) consider(after->second, after->first - address);
  return best;
}

std::vector<AllocationPtr> AddressSpace::allocations() const {
  const SharedLock lock(mutex_);
  std::vector<AllocationPtr> all;
  all.reserve(live_.size());
  for (const auto& [address, allocation] : live_) all.push_back(allocation);
  return all;
}

std::uint64_t AddressSpace::bytes_used(int device) const {
  const SharedLock lock(mutex_);
  const auto used = bytes_by_device_.find(device);
  return used == bytes_by_device_.end() ? 0 : used->second;
}

Address AddressSpace::place(Kind kind, std::uint64_t size) {
  if (kind == Kind::kHeap) return take_addresses(device_requests_, size, std::max(size, kSmallestHeapGap), kPageBytes);
  if (kind == Kind::kConstantVariable) {
    return take_addresses(constants_, size, std::max(size, kSmallestConstantGap), kPageBytes);
  }
  Region& region = kind == Kind::kInternal ? device_requests_ : host_requests_;
  return take_addresses(region, size, std::max(size, kSmallestGap), kLargeAlignment);
}

Address AddressSpace::take_addresses(Region& region, std::uint64_t size, std::uint64_t gap, std::uint64_t alignment) {
  if (size > (region.end - region.begin) / 4 || alignment > (region.end - region.begin) / 4) return {};
  for (int laps = 0; laps < 2;) {
    const std::uint64_t start = round_up(region.next + gap, alignment);
    region.next = start + size + gap;
    if (region.next > region.end) {
      region.next = region.begin;
      ++laps;
    } else if (!overlaps(Address(start - gap), size + (2 * gap))) {
      return Address(start);
    }
  }
  return {};
}

bool AddressSpace::overlaps(Address address, std::uint64_t size) const {
  const auto after = live_.lower_bound(address + size);
  if (after == live_.begin()) return false;
  const Allocation& last = *std::prev(after)->second;
  return last.address + last.reach > address;
}

AllocationPtr AddressSpace::publish(AllocationPtr allocation) {
  for (Observer* observer : observers_) observer->on_allocate(allocation);
  const Lock lock(mutex_);
  live_[allocation->address] = allocation;
  account(*allocation, 1);
  return allocation;
}

void AddressSpace::account(const Allocation& allocation, std::int64_t sign) {
  const std::uint64_t change = sign * allocation.size;
  if (on_card(allocation.kind)) bytes_by_device_[allocation.device] += change;
  if (allocation.kind != Kind::kRegistered && allocation.kind != Kind::kMapped) bytes_held_ += change;
}

}  // namespace margay::memory

// The one global address space of all emulated devices.
//
// Addresses come from a window in which the process maps nothing else, so the host faults on a device pointer at
// its exact address, and a guest address reaches bytes only through an Allocation. Allocations lie far apart and an
// address is not used again until the window is exhausted: a stray or stale pointer finds nothing, not a neighbour.
// Addresses depend only on the order of requests. Safe to call from any thread.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <vector>

#include "base/mutex.h"
#include "memory/allocation.h"

namespace margay::memory {

// A small offset from a null pointer is still a null pointer.
inline constexpr std::uint64_t kNullPageBytes = 1 << 20;

// All __constant__ variables lie in the 4 GiB from here on, so the low half of an address is enough to name one.
inline constexpr std::uint64_t kConstantBank = 0x3bff'0000'0000;

struct Annotations;
class Permissions;
struct Span;
class SubAllocations;

// Called on the thread that asks, before the allocation can be found and after it no longer can.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_allocate(const AllocationPtr& /*allocation*/) {}
  virtual void on_release(const AllocationPtr& /*allocation*/) {}

  // What the program says of its memory: see sub_allocations.h.
  virtual void on_named(const Allocation& /*allocation*/, const std::string& /*name*/) {}
  virtual void on_marked_initialized(const Allocation& /*allocation*/, std::uint64_t /*offset*/,
                                     std::uint64_t /*size*/) {}
  virtual void on_bad_pool_free(Address /*address*/, const Span& /*span*/) {}
};

struct Request {
  Kind kind = Kind::kDevice;
  std::uint64_t size = 0;
  int device = 0;
  unsigned flags = 0;
  std::string name;
  std::shared_ptr<const DeviceSet> granted;  // as in Allocation
  Address reservation;
  std::byte* shadow_bytes = nullptr;
  Address former_address;  // of a released allocation of the same kind and size, which it gets if that is still free
};

class AddressSpace {
 public:
  AddressSpace();
  ~AddressSpace();

  // With `exact`, kernels may not touch padding and host-visible memory has two views. Set before any allocation.
  void make_exact() { exact_ = true; }
  bool exact() const { return exact_; }
  void add_observer(Observer& observer) { observers_.push_back(&observer); }
  const std::vector<Observer*>& observers() const { return observers_; }

  // Null when the machine has no room, which is also remarked on. The card's capacity is the caller's business.
  AllocationPtr allocate(const Request& request);
  // Makes existing bytes reachable at `address`: registered host memory, or a mapping into a reserved range.
  // Null if the range overlaps an allocation.
  AllocationPtr adopt(const Request& request, Address address, std::byte* bytes, std::shared_ptr<void> storage = {});
  // Addresses that no allocation will get, for cuMemAddressReserve.
  Address reserve(std::uint64_t size, std::uint64_t alignment);
  static bool is_reservable(Address address, std::uint64_t size);
  // False if it was released already.
  bool release(const AllocationPtr& allocation);

  // The live allocation whose reach includes `address`, or null.
  AllocationPtr find(Address address) const;
  // The live allocation that `address` most likely strayed from, or null.
  AllocationPtr nearest(Address address) const;
  std::vector<AllocationPtr> allocations() const;
  // The bytes that `device` holds, pinned and registered memory left out.
  std::uint64_t bytes_used(int device) const;

  SubAllocations& sub_allocations() const { return *sub_allocations_; }
  Permissions& permissions() const { return *permissions_; }
  // Both as they stand, for work that the calling thread submits to `device`. Null if the program has used neither.
  std::shared_ptr<const Annotations> annotations(int device) const;

  // Whether the kernels of `device` may use the allocation.
  bool is_reachable(const Allocation& allocation, int device) const;
  // The devices that have peer access to the ordinary memory of `owner`.
  DeviceSet& peers_of(int owner) { return peers_.at(owner); }
  // After a device has lost access to anything.
  void note_revoked() { generation_.fetch_add(1, std::memory_order_release); }

  // Changes with every release and loss of access, so that caches know to forget.
  std::uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

  static bool in_window(Address address);

 private:
  struct Region {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t next = begin;
  };
  static const Region kHostRequests;
  static const Region kReservations;
  static const Region kConstants;
  static const Region kDeviceRequests;

  Address place(Kind kind, std::uint64_t size) MARGAY_REQUIRES(mutex_);
  Address take_addresses(Region& region, std::uint64_t size, std::uint64_t gap, std::uint64_t alignment)
      MARGAY_REQUIRES(mutex_);
  bool overlaps(Address address, std::uint64_t size) const MARGAY_REQUIRES_SHARED(mutex_);
  AllocationPtr publish(AllocationPtr allocation);
  void account(const Allocation& allocation, std::int64_t sign) MARGAY_REQUIRES(mutex_);

  mutable SharedMutex mutex_;
  std::map<Address, AllocationPtr> live_ MARGAY_GUARDED_BY(mutex_);
  std::map<int, std::uint64_t> bytes_by_device_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t bytes_held_ MARGAY_GUARDED_BY(mutex_) = 0;
  // Apart, so that the host's addresses do not depend on how far its kernels have run.
  Region host_requests_ MARGAY_GUARDED_BY(mutex_) = kHostRequests;
  Region device_requests_ MARGAY_GUARDED_BY(mutex_) = kDeviceRequests;
  Region reservations_ MARGAY_GUARDED_BY(mutex_) = kReservations;
  Region constants_ MARGAY_GUARDED_BY(mutex_) = kConstants;
  std::array<DeviceSet, kMostDevices> peers_ = {};
  std::vector<Observer*> observers_;
  const std::unique_ptr<SubAllocations> sub_allocations_;
  const std::unique_ptr<Permissions> permissions_;
  bool exact_ = false;
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace margay::memory

// Stream-ordered allocation. A pool only keeps the figures that CUDA reports: each allocation has fresh addresses, so
// that a use after its free is caught instead of landing in its successor.
#pragma once

#include "device/stream.h"

namespace margay::device {

struct Usage {
  void grow(std::uint64_t bytes);
  void shrink(std::uint64_t bytes) { used -= bytes; }
  void trim_to(std::uint64_t bytes_to_keep);

  std::uint64_t used = 0;
  std::uint64_t used_high = 0;
  std::uint64_t reserved = 0;
  std::uint64_t reserved_high = 0;
};

class Pool final : public Object {
 public:
  static constexpr std::string_view kNoun = "memory pool";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  // kStreamOrdered is device memory; a pool may also hold kPinned or kManaged.
  Pool(Device& on, memory::Kind of_kind) : device(on), kind(of_kind) {}

  void set_access(int ordinal, int flags);

  Device& device;
  const memory::Kind kind;
  bool is_default = false;
  std::uint64_t max_size = 0;  // 0: no limit of its own
  std::uint64_t release_threshold = 0;
  std::array<int, 3> reuse_policies = {1, 1, 1};
  std::map<int, int> access;  // cudaMemAccessFlags, by device
  // Those with any access. The pool's allocations share this, since a change holds for them too.
  const std::shared_ptr<memory::DeviceSet> granted = std::make_shared<memory::DeviceSet>(0);
  Usage usage;
};

using PoolPtr = std::shared_ptr<Pool>;

PoolPtr create_pool(Device& device, memory::Kind kind);
void destroy_pool(const PoolPtr& pool);
PoolPtr default_pool(Device& device, memory::Kind kind = memory::Kind::kStreamOrdered);
// Where cudaMallocAsync allocates.
PoolPtr& current_pool(Device& device, memory::Kind kind = memory::Kind::kStreamOrdered);

// At each synchronisation, pools give back what they hold beyond their thresholds.
void trim_pools();

Address allocate_async(Stream& stream, const PoolPtr& pool, std::uint64_t size);
void free_async(Stream& stream, Address address);

}  // namespace margay::device

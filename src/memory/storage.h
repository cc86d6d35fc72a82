// The host memory behind allocations. It is always zeroed, so that guest code never sees the process's old data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/address.h"

namespace margay::memory {

inline constexpr std::uint64_t kPageBytes = 4096;
inline constexpr std::uint64_t kHugePageBytes = 2 << 20;

struct Storage {
  std::byte* bytes = nullptr;
  std::byte* host_view = nullptr;  // what the program may dereference, if anything
  std::shared_ptr<void> owner;
};

std::optional<Storage> private_storage(std::uint64_t size);

// Storage that the host sees, at `wanted` if that is free. With `two_views`, protecting the host's view does not
// hinder the workers.
std::optional<Storage> host_visible_storage(Address wanted, std::uint64_t size, bool two_views);

// For each page, whether anything has read or written it yet.
std::vector<bool> touched_pages(std::byte* bytes, std::uint64_t size);

// What this process could fill before the kernel would kill it: the machine's memory, or its control group's.
std::uint64_t machine_memory_bytes();

}  // namespace margay::memory

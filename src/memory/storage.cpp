#include "memory/storage.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/mutex.h"

namespace margay::memory {
namespace {

// Below this a mapping of its own costs more than clearing heap memory.
constexpr std::uint64_t kSmallestMapped = 128 << 10;
// The program sees the alignment of small host-visible storage, and CUDA's is 512.
constexpr std::uint64_t kHostAlignment = 512;
constexpr std::uint64_t kCacheLineBytes = 64;
// Linux allows 65,530 mappings by default, and the program needs its share.
constexpr int kMostHostViews = 16000;

// Past that, small storage shares a slab, which fits in the gap after one allocation.
constexpr int kMostSlabs = 4000;
constexpr std::uint64_t kSlabBytes = 1 << 20;

// In the build that tests margay's own accesses. AddressSanitizer watches neither mappings nor compiled kernels.
#ifdef MARGAY_GUARD_PAGES
constexpr bool kGuardPages = true;
#else
constexpr bool kGuardPages = false;
#endif

std::atomic<int> host_views = 0;
std::atomic<int> guarded_stores = 0;

std::optional<Storage> from_heap(std::uint64_t size, std::uint64_t alignment) {
  const std::uint64_t padded = round_up(std::max<std::uint64_t>(size, 1), alignment);
  std::shared_ptr<void> owner(std::aligned_alloc(alignment, padded), std::free);
  if (!owner) return std::nullopt;
  std::memset(owner.get(), 0, padded);
  auto* const bytes = static_cast<std::byte*>(owner.get());
  return Storage{bytes, bytes, std::move(owner)};
}

std::byte* map(void* wanted, std::uint64_t size, int sharing) {
  void* const start = mmap(wanted, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  if (size >= kHugePageBytes) madvise(start, size, MADV_HUGEPAGE);
  return static_cast<std::byte*>(start);
}

std::optional<Storage> before_guard_page(std::uint64_t size) {
  const std::uint64_t room = round_up(size, kPageBytes);
  std::byte* const start = map(nullptr, room + kPageBytes, MAP_PRIVATE);
  if (start == nullptr) return std::nullopt;
  mprotect(start + room, kPageBytes, PROT_NONE);
  ++guarded_stores;
  const auto unmap = [room](void* first) {
    munmap(first, room + kPageBytes);
    --guarded_stores;
  };
  return Storage{start + room - size, nullptr, {start, unmap}};
}

std::optional<Storage> map_views(Address wanted, std::uint64_t size, bool two_views) {
  size = round_up(std::max<std::uint64_t>(size, 1), kPageBytes) + (kGuardPages ? kPageBytes : 0);
  std::byte* const view = map(wanted.as_pointer(), size, two_views ? MAP_SHARED : MAP_PRIVATE);
  if (view == nullptr) return std::nullopt;
  void* const second = two_views ? mremap(view, 0, size, MREMAP_MAYMOVE) : view;
  if (second == MAP_FAILED) {
    munmap(view, size);
    return std::nullopt;
  }
  if (kGuardPages) mprotect(static_cast<std::byte*>(second) + size - kPageBytes, kPageBytes, PROT_NONE);
  ++host_views;
  const auto unmap = [view, size](void* bytes) {
    if (bytes != view) munmap(bytes, size);
    munmap(view, size);
    --host_views;
  };
  return Storage{static_cast<std::byte*>(second), view, {second, unmap}};
}

// Whole pages, so that each can be protected alone, with a page between neighbours. None is given out twice.
std::optional<Storage> from_slab(Address wanted, std::uint64_t size) {
  struct Slab {
    Mutex mutex;
    Storage storage MARGAY_GUARDED_BY(mutex);
    std::uint64_t used MARGAY_GUARDED_BY(mutex) = kSlabBytes;
  };
  static Slab& slab = *new Slab;  // never destroyed: the program may allocate during exit
  size = round_up(std::max<std::uint64_t>(size, 1), kPageBytes);
  const Lock lock(slab.mutex);
  if (slab.used + size > kSlabBytes) {
    const std::optional<Storage> fresh =
        host_views <= kMostHostViews + kMostSlabs ? map_views(wanted, kSlabBytes, true) : std::nullopt;
    if (!fresh) return std::nullopt;
    slab.storage = *fresh;
    slab.used = 0;
  }
  const std::uint64_t offset = std::exchange(slab.used, slab.used + size + kPageBytes);
  std::byte* const bytes = slab.storage.bytes + offset;
  const auto give_back = [whole = slab.storage.owner, size](void* start) { madvise(start, size, MADV_REMOVE); };
  return Storage{bytes, slab.storage.host_view + offset, {bytes, give_back}};
}

}  // namespace

std::optional<Storage> private_storage(std::uint64_t size) {
  if (kGuardPages && guarded_stores < kMostHostViews) return before_guard_page(size);
  if (size < kSmallestMapped) return from_heap(size, kCacheLineBytes);
  std::byte* const bytes = map(nullptr, size, MAP_PRIVATE);
  if (bytes == nullptr) return std::nullopt;
  return Storage{bytes, nullptr, {bytes, [size](void* start) { munmap(start, size); }}};
}

std::optional<Storage> host_visible_storage(Address wanted, std::uint64_t size, bool two_views) {
  if (size < kSmallestMapped && host_views > kMostHostViews) {
    const std::optional<Storage> part = two_views ? from_slab(wanted, size) : std::nullopt;
    return part ? part : from_heap(size, kHostAlignment);
  }
  return map_views(wanted, size, two_views);
}

std::vector<bool> touched_pages(std::byte* bytes, std::uint64_t size) {
  std::vector<unsigned char> resident(round_up(size, kPageBytes) / kPageBytes);
  std::vector<bool> touched(resident.size(), true);
  if (mincore(bytes, size, resident.data()) != 0) return touched;
  for (std::size_t page = 0; page < resident.size(); ++page) touched[page] = (resident[page] & 1) != 0;
  return touched;
}

std::uint64_t machine_memory_bytes() {
  struct sysinfo machine{};
  sysinfo(&machine);
  std::uint64_t bytes = (std::uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    std::ifstream file(path);
    std::uint64_t limit = 0;
    if (file >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace margay::memory

#include "check/races/sparse_array.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "memory/storage.h"

namespace margay::check::races {
namespace {

// As for the allocations themselves: below this a mapping costs more than clearing heap memory.
constexpr std::uint64_t kFewestMappedBytes = 64 << 10;
constexpr std::align_val_t kCacheLine{64};

void* take_zeros(std::uint64_t size, Pages pages) {
  if (size < kFewestMappedBytes) return std::memset(::operator new(size, kCacheLine), 0, size);
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  if (size >= memory::kHugePageBytes) madvise(start, size, pages == Pages::kHuge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return start;
}

}  // namespace

ZeroedBytes::ZeroedBytes(std::uint64_t size, Pages pages) : size_(size), data_(take_zeros(size, pages)) {}

ZeroedBytes::~ZeroedBytes() {
  if (size_ < kFewestMappedBytes) {
    ::operator delete(data_, kCacheLine);
  } else {
    munmap(data_, size_);
  }
}

}  // namespace margay::check::races

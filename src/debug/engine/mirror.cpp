#include "debug/engine/mirror.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/diagnostics.h"
#include "memory/storage.h"

namespace margay::debug {
namespace {

// More than the largest value that gdb prints, and quick to copy.
constexpr std::uint64_t kMirroredBytes = 1 << 18;

void* page_of(Address address) {
  return Address(address.value() / memory::kPageBytes * memory::kPageBytes).as_pointer();
}

std::size_t mapped_length(Address address, std::uint64_t size) {
  return (address.value() % memory::kPageBytes) + size;
}

}  // namespace

Mirror::~Mirror() {
  unmap();
}

void Mirror::show(const memory::AddressSpace& space, Address address) {
  const std::string refusal = fmt::format("Cannot access memory at address {:#x}", address.value());
  memory::AllocationPtr allocation = space.find(address);
  if (!allocation || !allocation->contains(address, 1)) throw Error(refusal);
  const std::uint64_t window = address.value() / kMirroredBytes * kMirroredBytes;
  const Address begin(std::max(window, allocation->address.value()));
  const std::uint64_t size =
      std::min(window + kMirroredBytes, allocation->address.value() + allocation->size) - begin.value();
  const std::size_t length = mapped_length(begin, size);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  if (mmap(page_of(begin), length, PROT_READ | PROT_WRITE, flags, -1, 0) != page_of(begin)) throw Error(refusal);
  std::memcpy(begin.as_pointer(), allocation->bytes_at(begin), size);
  mprotect(page_of(begin), length, PROT_NONE);
  parts_.push_back({std::move(allocation), begin, size});
}

void Mirror::take_back(const std::function<void()>& before_change) {
  for (const auto& [allocation, address, size] : parts_) {
    mprotect(page_of(address), mapped_length(address, size), PROT_READ);
    if (std::memcmp(address.as_pointer(), allocation->bytes_at(address), size) == 0) continue;
    before_change();
    std::memcpy(allocation->bytes_at(address), address.as_pointer(), size);
  }
  unmap();
}

void Mirror::unmap() {
  for (const Part& part : std::exchange(parts_, {}))
    munmap(page_of(part.address), mapped_length(part.address, part.size));
}

}  // namespace margay::debug

#include "devrt/parameter_buffers.h"

#include <algorithm>
#include <array>

namespace margay::devrt {
namespace {

// Most kernels fit the first. The others are CUDA's limits before and since 12.1.
constexpr std::array<std::uint32_t, 3> kCapacities = {256, 4096, kMostParameterBytes};
// Two warps' worth, in one allocation.
constexpr std::size_t kBuffersPerArena = 64;

using Arena = std::array<ParameterBuffer, kBuffersPerArena>;

// Each worker has its own, so a launch takes no lock here.
struct Pool {
  std::array<std::vector<ParameterBuffer*>, kCapacities.size()> spare;
  std::vector<memory::AllocationPtr> arenas;
};

Pool& pool() {
  thread_local Pool instance;
  return instance;
}

std::size_t size_class(std::uint64_t size) {
  return std::ranges::lower_bound(kCapacities, size) - kCapacities.begin();
}

void add_arena(const Thread& thread, std::size_t index) {
  const std::uint32_t capacity = kCapacities[index];
  memory::AllocationPtr allocation = scheduler_of(thread).space().allocate(
      {.kind = memory::Kind::kInternal, .size = capacity * kBuffersPerArena, .name = "launch parameter buffer"});
  if (!allocation) return;
  std::uint64_t offset = 0;
  for (ParameterBuffer& buffer : allocation->attachments.find_or_attach<Arena>()) {
    buffer = {.address = allocation->address + offset, .bytes = allocation->bytes + offset, .capacity = capacity};
    pool().spare[index].push_back(&buffer);
    offset += capacity;
  }
  pool().arenas.push_back(std::move(allocation));
}

}  // namespace

ParameterBuffer* take_parameter_buffer(const Thread& thread, std::uint64_t size) {
  const std::size_t index = size_class(size);
  if (index == kCapacities.size()) return nullptr;
  std::vector<ParameterBuffer*>& spare = pool().spare[index];
  if (spare.empty()) add_arena(thread, index);
  if (spare.empty()) return nullptr;
  ParameterBuffer* const buffer = spare.back();
  spare.pop_back();
  buffer->in_use = true;
  buffer->function = {};
  return buffer;
}

ParameterBuffer* find_parameter_buffer(const Thread& thread, Address address) {
  const auto* entry = thread.warp().environment().translations.find(1, address.value(), 1);
  Arena* const arena = entry != nullptr ? entry->allocation->attachments.find<Arena>() : nullptr;
  if (arena == nullptr) return nullptr;
  ParameterBuffer& buffer = (*arena)[(address.value() - entry->address) / arena->front().capacity];
  return buffer.in_use && buffer.address == address ? &buffer : nullptr;
}

void give_back(ParameterBuffer& buffer) {
  buffer.in_use = false;
  pool().spare[size_class(buffer.capacity)].push_back(&buffer);
}

}  // namespace margay::devrt

// The guest memory into which a thread writes a child's arguments before it launches.
#pragma once

#include <optional>

#include "devrt/calls.h"

namespace margay::devrt {

inline constexpr std::uint32_t kMostParameterBytes = 32768;

struct ParameterBuffer {
  Address address;
  const std::byte* bytes = nullptr;
  std::uint32_t capacity = 0;
  bool in_use = false;
  // What cudaGetParameterBufferV2 was told.
  Address function;
  card::LaunchShape shape;
};

// Null if the size is more than a kernel can take, or there is no memory.
ParameterBuffer* take_parameter_buffer(const Thread& thread, std::uint64_t size);
// Null unless a buffer that is in use begins at `address`.
ParameterBuffer* find_parameter_buffer(const Thread& thread, Address address);
void give_back(ParameterBuffer& buffer);

}  // namespace margay::devrt

// For an operation that can tell which of its results depend on unset bytes, such as a framework's operator. Without
// this attachment all of an operation's results depend on all that it reads.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "memory/allocation.h"

namespace margay::check {

struct TracedOutputs {
  enum class Byte : std::uint8_t {
    kDefined,
    kCopied,     // from an unset byte
    kComputed,   // from one
    kUntouched,  // it is as it was
  };

  // By the index of an effect that writes, and then by the offset from its address. Any other effect is defined.
  std::map<std::size_t, std::vector<Byte>> bytes;
};

// Whether the allocation may hold an undefined byte.
bool may_be_unset(const memory::Allocation& allocation);

// Sets one flag for each undefined byte of a range, and returns whether there was any.
bool find_unset(const memory::Allocation& allocation, std::uint64_t offset, std::span<std::uint8_t> flags);

}  // namespace margay::check

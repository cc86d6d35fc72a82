// The calls in progress on this thread, with the part of the stack that each one owns.
#pragma once

#include <cstdint>
#include <vector>

namespace margay::hostcode {

struct Activation {
  std::uintptr_t call = 0;      // inside the instruction that it is at
  std::uintptr_t function = 0;  // where its code begins
  std::uintptr_t caller = 0;    // the `call` of the next
  // Its stack pointer, and its caller's.
  std::uintptr_t bottom = 0;
  std::uintptr_t top = 0;
  std::uintptr_t frame_pointer = 0;  // whatever rbp holds

  bool owns(std::uintptr_t address) const { return bottom <= address && address < top; }
};

// Innermost first. It takes about a microsecond for each.
std::vector<Activation> activations();

}  // namespace margay::hostcode

// What a device function's arguments have been like in the interpreter. One that was the same in all lanes each time,
// such as `this` or a size, is compiled as uniform. Compiled code tests that guess where it loads the argument.
#pragma once

#include <atomic>
#include <cstdint>

#include "exec/warp.h"

namespace margay::jit {

// A bit for each of the first words of the function's parameters.
struct ArgumentGuess {
  static constexpr unsigned kMostWords = 64;

  std::uint64_t uniform = 0;
  std::uint64_t on_stack = 0;  // the upper word of a generic address of local memory
};

class ArgumentSamples {
 public:
  // Of the frame that is running.
  void take(const exec::Warp& warp);
  ArgumentGuess guess() const;

 private:
  std::atomic<std::uint64_t> varying_ = 0;
  std::atomic<std::uint64_t> on_stack_ = 0;
  std::atomic<std::uint64_t> elsewhere_ = 0;
};

}  // namespace margay::jit

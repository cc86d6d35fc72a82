// Where the host program is. Capturing takes raw addresses and no memory, so that it can be done at every
// API call and in a signal handler; frames.h turns them into names and lines when a report needs them.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>

namespace margay::hostcode {

class Backtrace {
 public:
  // An unoptimised Thrust algorithm is about 20 frames above the user's call.
  static constexpr unsigned kMaxDepth = 32;

  // The calling thread's stack, without the frames of margay's own library.
  static Backtrace capture();

  // Innermost first. Each lies inside the instruction that made the call, or that a signal interrupted.
  std::span<const std::uintptr_t> addresses() const { return {addresses_.data(), depth_}; }
  bool empty() const { return depth_ == 0; }
  auto operator<=>(const Backtrace&) const = default;

 private:
  unsigned depth_ = 0;
  std::array<std::uintptr_t, kMaxDepth> addresses_ = {};
};

}  // namespace margay::hostcode

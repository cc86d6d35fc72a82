// The processor's own flushing of subnormal operands and results, which is exactly PTX's .ftz.
#pragma once

#include <xmmintrin.h>

namespace margay::jit {

// Changes the thread's mode for a scope. The C++ compiler does not know of it, so the arithmetic must be behind a call
// through a pointer.
class SubnormalMode {
 public:
  SubnormalMode(bool flushes_outside, bool flushes_inside) : outside_(flushes_outside), inside_(flushes_inside) {
    if (inside_ != outside_) set(inside_);
  }
  ~SubnormalMode() {
    if (inside_ != outside_) set(outside_);
  }
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;

 private:
  static constexpr unsigned kSubnormalsAreZero = 1 << 6;

  static void set(bool flushes) { _mm_setcsr(_MM_MASK_MASK | (flushes ? _MM_FLUSH_ZERO_ON | kSubnormalsAreZero : 0)); }

  bool outside_;
  bool inside_;
};

}  // namespace margay::jit

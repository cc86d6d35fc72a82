// Modes for instructions whose modifiers do not fit in 32 bits: an index into a table that only grows.
#pragma once

#include <array>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "isa/form.h"

namespace margay::isa {

template <class T>
class Interned {
 public:
  static Modes add(const T& value) {
    const Lock lock(mutex_);
    for (Modes index = 0; index < count_; ++index) {
      if (*values_[index] == value) return index;
    }
    if (count_ == values_.size()) throw Error("the program has too many distinct spellings of one instruction");
    values_[count_] = new T(value);  // never destroyed: kernels may run during exit
    return count_++;
  }

  static const T& at(Modes modes) { return *values_[modes]; }

 private:
  // Ten times the number of matrix spellings in PTX, and far more video spellings than a program would write.
  static constexpr std::size_t kMost = 16384;

  static inline Mutex mutex_;
  static inline std::array<const T*, kMost> values_;
  static inline Modes count_ MARGAY_GUARDED_BY(mutex_) = 0;
};

}  // namespace margay::isa

// An array that takes memory only where it is touched, for elements that begin as zeros. It destroys none of them.
#pragma once

#include <cstdint>

namespace margay::check::races {

enum class Pages : std::uint8_t {
  kSmall,
  kHuge,  // for an array that is touched nearly everywhere if at all, where they save most of the page faults
};

class ZeroedBytes {
 public:
  // They begin at a cache line.
  ZeroedBytes(std::uint64_t size, Pages pages);
  ~ZeroedBytes();
  ZeroedBytes(const ZeroedBytes&) = delete;
  ZeroedBytes& operator=(const ZeroedBytes&) = delete;

  void* data() const { return data_; }

 private:
  std::uint64_t size_;
  void* data_;
};

template <class T>
class SparseArray {
 public:
  SparseArray(std::uint64_t count, Pages pages) : bytes_(count * sizeof(T), pages) {}

  T& operator[](std::uint64_t index) const { return static_cast<T*>(bytes_.data())[index]; }

 private:
  ZeroedBytes bytes_;
};

}  // namespace margay::check::races

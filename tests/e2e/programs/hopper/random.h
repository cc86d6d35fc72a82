// Seeded choices, and a hash for results that are too long to print.
#pragma once
#include <cstddef>
#include <cstdint>
#include <initializer_list>

struct Random {
  uint64_t state;

  uint32_t bits() {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    return (z ^ z >> 27) * 0x94d049bb133111eb >> 32;
  }
  int between(int low, int high) { return low + int(bits() % (high - low + 1)); }
  bool one_in(int count) { return bits() % count == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }
};

inline unsigned hash(const void* data, size_t bytes) {
  uint32_t state = 2166136261u;
  for (size_t i = 0; i < bytes; ++i) state = (state ^ static_cast<const uint8_t*>(data)[i]) * 16777619u;
  return state;
}

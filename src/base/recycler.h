// Memory for the small objects that a worker makes and destroys by the million, such as child grids. They come in
// bursts far longer than malloc's cache for a thread. Any thread may give back what another took.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace margay {

// While one lives, it keeps what its thread gives back. Other threads use the heap directly.
class Recycler {
 public:
  // No two objects share a cache line.
  static constexpr std::size_t kAlignment = 64;
  static constexpr std::size_t kLargestBytes = 512;

  Recycler();
  ~Recycler();
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;

  static void* take(std::size_t bytes);
  static void give_back(void* memory, std::size_t bytes);

 private:
  // By size in cache lines.
  std::array<std::vector<void*>, 1 + (kLargestBytes / kAlignment)> spare_;
};

template <class T>
struct Recycled {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  Recycled() = default;
  template <class Other>
  explicit Recycled(const Recycled<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(Recycler::take(count * sizeof(T))); }
  void deallocate(T* items, std::size_t count) { Recycler::give_back(items, count * sizeof(T)); }
  bool operator==(const Recycled&) const = default;
};

}  // namespace margay

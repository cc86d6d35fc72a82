#include "exec/polled_words.h"

#include <algorithm>
#include <atomic>

namespace margay::exec {
namespace {

// A warp that looks back over 32 descriptors of 16 bytes, as CUB's scans may.
constexpr std::size_t kMostPolledWords = 128;

std::uint32_t peek(std::uint32_t* cell) {
  return std::atomic_ref(*cell).load(std::memory_order_relaxed);
}

}  // namespace

void PolledWords::note(const Access& access) {
  if (access.allocation == nullptr || access.kind == AccessKind::kWrite) return;
  // Registered host memory has no storage to hold on to.
  const std::shared_ptr<void>& storage = access.allocation->storage;
  given_up_ = given_up_ || !storage || words_.size() > kMostPolledWords;
  if (given_up_) return;
  if (std::ranges::find(storage_, storage) == storage_.end()) storage_.push_back(storage);
  auto* const cells = reinterpret_cast<std::uint32_t*>(access.base);
  for (const unsigned lane : Lanes(access.lanes)) {
    const std::uint64_t offset = access.offsets[lane];
    for (std::uint64_t index = offset / sizeof *cells; index * sizeof *cells < offset + access.bytes; ++index) {
      std::uint32_t* const cell = cells + index;
      if (std::ranges::find(words_, cell, &Word::cell) == words_.end()) words_.push_back({cell, peek(cell)});
    }
  }
}

bool PolledWords::have_changed() const {
  for (const Word& word : words_) {
    if (peek(word.cell) != word.value) return true;
  }
  return false;
}

}  // namespace margay::exec

#include "base/recycler.h"

#include <new>

namespace margay {
namespace {

// Of each size: twice the launches that may be pending by default.
constexpr std::size_t kMostSpare = 4096;
constexpr std::align_val_t kLine{Recycler::kAlignment};

thread_local Recycler* current = nullptr;

std::size_t lines_for(std::size_t bytes) {
  return (bytes + Recycler::kAlignment - 1) / Recycler::kAlignment;
}

}  // namespace

Recycler::Recycler() {
  for (std::vector<void*>& spare : spare_) spare.reserve(kMostSpare);
  current = this;
}

Recycler::~Recycler() {
  current = nullptr;
  for (const std::vector<void*>& spare : spare_) {
    for (void* memory : spare) operator delete(memory, kLine);
  }
}

void* Recycler::take(std::size_t bytes) {
  const std::size_t lines = lines_for(bytes);
  Recycler* const own = current;
  if (own == nullptr || lines >= own->spare_.size() || own->spare_[lines].empty())
    return operator new(lines * kAlignment, kLine);
  void* const memory = own->spare_[lines].back();
  own->spare_[lines].pop_back();
  return memory;
}

void Recycler::give_back(void* memory, std::size_t bytes) {
  const std::size_t lines = lines_for(bytes);
  Recycler* const own = current;
  if (own == nullptr || lines >= own->spare_.size() || own->spare_[lines].size() == kMostSpare)
    return operator delete(memory, kLine);
  own->spare_[lines].push_back(memory);
}

}  // namespace margay

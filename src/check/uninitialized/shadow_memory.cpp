#include "check/uninitialized/shadow_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <string_view>

#include "base/address.h"
#include "isa/lift.h"
#include "memory/storage.h"

namespace margay::check {
namespace {

constexpr std::uint64_t kAllDefined = 0x0101010101010101;
constexpr std::uint32_t kWordDefined = 0x01010101;
constexpr std::uint64_t kLongRange = 16;

// Large blocks come from calloc as untouched pages.
template <class T>
T* zeroed(std::uint64_t count) {
  void* const memory = std::calloc(std::max<std::uint64_t>(count, 1), sizeof(T));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<T*>(memory);
}

// Whether a long range is all in one state, as most are. The library compares with the widest vectors that there are.
bool is_long_and_even(const std::uint8_t* states, std::uint64_t length) {
  return length > kLongRange && std::memcmp(states, states + 1, length - 1) == 0;
}

// For each lane, the states of its word that an access covers.
PerLane<std::uint32_t> covered_states(std::uint64_t offset, unsigned length, LaneMask lanes) {
  PerLane<std::uint32_t> covered{};
  PerLane<std::uint32_t> field;
  field.fill(lowest_lanes(8 * length) << (8 * (offset % 4)));
  isa::blend(covered.data(), field.data(), lanes);
  return covered;
}

}  // namespace

void ShadowMemory::reset(std::uint64_t size, bool defined) {
  size_ = size;
  if (size > capacity_) {
    capacity_ = size;
    taints_ = nullptr;
    taint_storage_.reset();
    state_storage_.reset(zeroed<std::uint8_t>(size));
    states_ = state_storage_.get();
    // A kernel's first pass over its output would otherwise spend more time in page faults than in checks.
    const Address first_page(round_up(Address::of(states_).value(), memory::kPageBytes));
    if (size > 2 * memory::kHugePageBytes) madvise(first_page.as_pointer(), size - memory::kPageBytes, MADV_HUGEPAGE);
  } else if (!defined && size > 0) {
    std::memset(states_, kUnset, size);
  }
  materialized_.store(!defined || size == 0, std::memory_order_release);
  undefined_.store(defined ? 0 : static_cast<std::int64_t>(size), std::memory_order_release);
}

void ShadowMemory::borrow(std::byte* bytes, std::uint64_t size) {
  size_ = capacity_ = size;
  states_ = reinterpret_cast<std::uint8_t*>(bytes);
  materialized_ = true;
  undefined_ = INT64_MAX / 2;  // others change the states too, so the count must never say that all are defined
}

void ShadowMemory::grow(std::uint64_t size) {
  if (size <= size_) return;
  if (size > capacity_) {
    capacity_ = 2 * size;
    const auto move = [&]<class T>(std::unique_ptr<T, Free>& storage) {
      std::unique_ptr<T, Free> larger(zeroed<T>(capacity_));
      std::copy_n(storage.get(), size_, larger.get());
      storage = std::move(larger);
    };
    move(state_storage_);
    states_ = state_storage_.get();
    if (taint_storage_) move(taint_storage_);
    taints_ = taint_storage_.get();
  }
  if (materialized_) std::memset(states_ + size_, kDefined, size - size_);
  size_ = size;
}

bool ShadowMemory::are_defined(std::uint64_t offset, std::uint64_t length) const {
  const std::uint8_t* const states = states_ + offset;
  if (length > kLongRange) return states[0] == kDefined && is_long_and_even(states, length);
  std::uint64_t differences = 0;
  std::uint64_t done = 0;
  for (; done + sizeof(std::uint32_t) <= length; done += sizeof(std::uint32_t)) {
    std::uint32_t word = 0;
    std::memcpy(&word, states + done, sizeof word);
    differences |= word ^ kWordDefined;
  }
  for (; done < length; ++done) differences |= states[done] ^ kDefined;
  return differences == 0;
}

bool ShadowMemory::is_defined_in_lanes(std::uint64_t offset, unsigned length, LaneMask lanes) const {
  const PerLane<std::uint32_t> covered = covered_states(offset, length, lanes);
  const auto* const words = reinterpret_cast<const std::uint32_t*>(states_) + (offset / 4);
  std::uint32_t differences = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) differences |= (words[lane] ^ kWordDefined) & covered[lane];
  return differences == 0;
}

void ShadowMemory::define_in_lanes(std::uint64_t offset, unsigned length, LaneMask lanes) {
  const PerLane<std::uint32_t> covered = covered_states(offset, length, lanes);
  auto* const words = reinterpret_cast<std::uint32_t*>(states_) + (offset / 4);
  std::uint32_t gained = 0;  // a count for each byte of a word
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    gained += ~words[lane] & covered[lane] & kWordDefined;
    words[lane] = (words[lane] & ~covered[lane]) | (kWordDefined & covered[lane]);
  }
  count_defined((gained * kWordDefined) >> 24);
}

Taint ShadowMemory::at(std::uint64_t offset) const {
  const std::uint8_t state = all_defined() ? std::uint8_t{kDefined} : states_[offset];
  if (state == kTainted) {
    // A borrowed state may have been set through another shadow, which has the taint.
    const Taint* const taints = taints_.load(std::memory_order_acquire);
    return taints != nullptr && taints[offset] ? taints[offset] : Taint::unset();
  }
  return state == kUnset ? Taint::unset() : Taint();
}

std::vector<Taint> ShadowMemory::computed_values(std::uint64_t offset, std::uint64_t length) const {
  std::vector<Taint> found;
  if (!may_hold_taints()) return found;
  const std::string_view states(reinterpret_cast<const char*>(states_), offset + length);
  for (std::size_t next = states.find(char{kTainted}, offset); next != std::string_view::npos;
       next = states.find(char{kTainted}, next + 1)) {
    const Taint taint = at(next).in_bits(UINT8_MAX);
    if (taint.is_computed() && std::ranges::find(found, taint) == found.end()) found.push_back(taint);
  }
  return found;
}

std::uint64_t ShadowMemory::define_uncounted(std::uint64_t offset, std::uint64_t length) {
  if (all_defined()) return 0;
  std::uint8_t* const states = states_ + offset;
  if (is_long_and_even(states, length)) {
    if (states[0] == kDefined) return 0;
    std::memset(states, kDefined, length);
    return length;
  }
  std::uint64_t defined = 0;
  std::uint64_t done = 0;
  // Only kDefined has its low bit set, and the multiplication adds the eight of them up.
  for (; done + sizeof(std::uint64_t) <= length; done += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, states + done, sizeof word);
    defined += ((word & kAllDefined) * kAllDefined) >> 56;
    if (word != kAllDefined) std::memcpy(states + done, &kAllDefined, sizeof word);
  }
  for (; done < length; ++done) {
    defined += states[done] & kDefined;
    states[done] = kDefined;
  }
  return length - defined;
}

void ShadowMemory::define(std::uint64_t offset, std::uint64_t length) {
  if (length == size_ && state_storage_) {
    reset(size_, true);
  } else {
    count_defined(define_uncounted(offset, length));
  }
}

void ShadowMemory::set(std::uint64_t offset, std::uint64_t length, Taint taint) {
  if (!taint) {
    count_defined(define_uncounted(offset, length));
    return;
  }
  materialize();
  std::uint8_t* const states = states_ + offset;
  if (taint != Taint::unset()) std::fill_n(taints() + offset, length, taint);
  const std::int64_t lost = is_long_and_even(states, length)
                                ? (states[0] & kDefined) * static_cast<std::int64_t>(length)
                                : std::count(states, states + length, kDefined);
  std::memset(states, taint == Taint::unset() ? kUnset : kTainted, length);
  const bool is_first = lost > 0 && undefined_.fetch_add(lost, std::memory_order_release) <= 0;
  if (is_first && on_first_undefined_ != nullptr) on_first_undefined_();
}

void ShadowMemory::materialize() {
  if (materialized_.load(std::memory_order_acquire)) return;
  const Lock lock(mutex_);
  if (!materialized_) std::memset(states_, kDefined, size_);
  materialized_ = true;
}

Taint* ShadowMemory::taints() {
  if (Taint* const existing = taints_.load(std::memory_order_acquire)) return existing;
  const Lock lock(mutex_);
  if (!taint_storage_) taint_storage_.reset(zeroed<Taint>(capacity_));
  return taints_ = taint_storage_.get();
}

}  // namespace margay::check

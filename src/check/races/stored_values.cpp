#include "check/races/stored_values.h"

#include <chrono>
#include <thread>

namespace margay::check::races {
namespace {

// A worker that has been in a store for longer has gone on to arithmetic, however busy the machine is.
constexpr std::chrono::milliseconds kLongestStore{250};

std::byte byte_to_store(const exec::Warp& warp, const exec::Access& access, unsigned lane, unsigned index) {
  const unsigned element_bytes = access.instruction->memory.element_bytes;
  const isa::Operand& value = access.instruction->source(1 + (index / element_bytes));
  return value.row<const std::byte>(warp.registers())[(lane * value.lane_bytes()) + (index % element_bytes)];
}

bool compare(const exec::Warp& warp, const exec::Access& access, const Record& stamp, Conflict& conflict) {
  const Record& earlier = conflict.earlier;
  const bool same_instruction = earlier.block == stamp.block && earlier.warp == stamp.warp &&
                                earlier.epoch == stamp.epoch && earlier.site == stamp.site;
  for (const unsigned lane : Lanes(conflict.lanes)) {
    for (unsigned index = 0; index < access.bytes; ++index) {
      const std::uint64_t offset = access.offsets[lane] + index;
      const unsigned byte = offset % kCellBytes;
      if (!has_lane(earlier.words, byte / kWordBytes) || !has_lane(earlier.pattern, byte % kWordBytes)) continue;
      const unsigned other = earlier.stride == 0 ? conflict.earlier_lane : first_lane(earlier.lanes_at(byte));
      const bool together =
          same_instruction && has_lane(access.lanes, other) && access.offsets[other] == access.offsets[lane];
      const std::byte theirs = together ? byte_to_store(warp, access, other, index) : *access.at(lane, index);
      if (theirs == byte_to_store(warp, access, lane, index)) continue;
      conflict.earlier_lane = other;
      conflict.lane = lane;
      conflict.offset = offset;
      return false;
    }
  }
  return true;
}

}  // namespace

StoredValues::Storer& StoredValues::add_storer() {
  const Lock lock(mutex_);
  return storers_.emplace_back();
}

// False if another worker is comparing too, and so holds back a store of its own.
bool StoredValues::await_others(const Storer& own) {
  const Lock lock(mutex_);
  const auto deadline = std::chrono::steady_clock::now() + kLongestStore;
  for (Storer& other : storers_) {
    std::uint64_t store = other.state_.load(std::memory_order_acquire);
    if (&other == &own || store == Storer::kIdle) continue;
    while (store != Storer::kComparing && other.state_.load(std::memory_order_acquire) == store) {
      if (std::chrono::steady_clock::now() > deadline) other.state_.compare_exchange_strong(store, Storer::kIdle);
      std::this_thread::yield();
    }
    if (other.state_ == Storer::kComparing || store == Storer::kComparing) return false;
  }
  return true;
}

bool StoredValues::are_same(Storer& own, const exec::Warp& warp, const exec::Access& access, const Record& stamp,
                            Conflict& conflict) {
  if (compare(warp, access, stamp, conflict)) return true;
  if (access.allocation == nullptr || conflict.earlier.block == stamp.block) return false;
  own.state_ = Storer::kComparing;
  const bool settled = await_others(own);
  own.begin_store();
  return !settled || compare(warp, access, stamp, conflict);
}

}  // namespace margay::check::races

// Where each kind of memory keeps its shadow, and how an access finds it.
#pragma once

#include "check/uninitialized/shadow_memory.h"
#include "check/uninitialized/shadow_registers.h"
#include "exec/block.h"
#include "exec/dismissals.h"

namespace margay::check {

struct GlobalShadow {
  ShadowMemory memory{exec::Dismissals::revoke_all};  // reads are dismissed while all of it is defined
  // The host's writes to managed memory cannot be seen, but a page that nothing has touched is certainly unset.
  // That is asked at the device's first access, and holds until the host next submits work or synchronises.
  std::atomic<bool> awaits_first_access = false;
};

struct SharedShadow {
  ShadowMemory memory;
};

struct WarpShadow {
  ShadowMemory local;                                                  // interleaved, as local memory is
  std::vector<std::pair<const exec::Frame*, ShadowRegisters>> frames;  // those that hold an undefined value
  bool traced = false;
  PerLane<std::vector<Taint>> in_flight;  // what an asynchronous copy has read

  ShadowRegisters* find(const exec::Frame& frame);
  ShadowRegisters& registers_of(const exec::Frame& frame);
};

inline WarpShadow& shadow_of(const exec::Warp& warp) {
  return *warp.attachments.find<WarpShadow>();
}

// Makes the variables of a new frame, or of a new block, unset.
void start_frame(const exec::Warp& warp, const exec::Frame& frame, LaneMask lanes);
void start_shared(exec::Block& block);
// Makes a frame's variables defined again, for the arguments of a later call, which may be stored there unannounced.
void end_frame(const exec::Warp& warp, const exec::Frame& frame, LaneMask lanes);
void find_untouched_pages(const memory::Allocation& allocation, ShadowMemory& shadow);

// The shadow of the bytes that an access touches.
class AccessShadow {
 public:
  AccessShadow(const exec::Warp& warp, const exec::Access& access);

  bool all_defined() const { return memory_ == nullptr || memory_->all_defined(); }
  LaneMask undefined_lanes() const;
  Taint at(unsigned lane, std::uint32_t index) const { return memory_->at(offset_of(lane, index)); }
  void set(unsigned lane, std::uint32_t index, Taint taint) const;
  void define(LaneMask lanes) const;

 private:
  std::uint64_t offset_of(unsigned lane, std::uint32_t index) const {
    const std::uint64_t offset = access_.offsets[lane] + index;
    return access_.space == ptx::Space::kLocal ? exec::interleaved(offset, lane) : offset;
  }
  // Whether all lanes have the same place in local memory, so that their states lie side by side.
  bool is_by_rows() const { return access_.space == ptx::Space::kLocal && access_.pattern == exec::Pattern::kUniform; }
  // Calls `visit(index, length)` for the part of a lane's local access that is in each word.
  template <class Visit>
  void for_each_word(unsigned lane, Visit visit) const;
  // The same with lane 0's offset, if is_by_rows().
  template <class Visit>
  void for_each_row(LaneMask lanes, Visit visit) const;
  // Calls `visit(offset, length)` for ranges that together are the bytes of `lanes`.
  template <class Visit>
  void for_each_range(LaneMask lanes, Visit visit) const;

  const exec::Access& access_;
  ShadowMemory* memory_ = nullptr;  // null for what is always defined
};

}  // namespace margay::check

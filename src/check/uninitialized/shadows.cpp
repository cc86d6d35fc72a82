#include "check/uninitialized/shadows.h"

#include <algorithm>

#include "exec/runs.h"
#include "memory/storage.h"

namespace margay::check {

using ptx::Space;

ShadowRegisters* WarpShadow::find(const exec::Frame& frame) {
  for (auto& [owner, registers] : frames) {
    if (owner == &frame) return &registers;
  }
  return nullptr;
}

ShadowRegisters& WarpShadow::registers_of(const exec::Frame& frame) {
  if (ShadowRegisters* registers = find(frame)) return *registers;
  return frames.emplace_back(&frame, ShadowRegisters(frame.code->register_bytes)).second;
}

void start_frame(const exec::Warp& warp, const exec::Frame& frame, LaneMask lanes) {
  ShadowMemory& local = shadow_of(warp).local;
  local.grow(std::uint64_t{frame.local_base + frame.code->frame_bytes} * kWarpSize);
  if (frame.code->frame_bytes == 0) return;
  warp.attachments.find<exec::LocalStates>()->bytes = local.states();
  if (frame.code->variable_bytes == 0) return;
  const std::uint64_t first_word = (frame.local_base + frame.code->variables_offset) / 4;
  const std::uint64_t words = round_up(frame.code->variable_bytes, 4) / 4;
  if (lanes == warp.live()) {
    local.set(exec::interleaved(4 * first_word, 0), 4 * words * kWarpSize, Taint::unset());
    return;
  }
  for (std::uint64_t word = first_word; word < first_word + words; ++word) {
    for (const unsigned lane : Lanes(lanes)) local.set(exec::interleaved(4 * word, lane), 4, Taint::unset());
  }
}

void end_frame(const exec::Warp& warp, const exec::Frame& frame, LaneMask lanes) {
  if (frame.code->variable_bytes == 0 || frame.caller == nullptr || lanes == 0) return;
  ShadowMemory& local = shadow_of(warp).local;
  const std::uint64_t first_word = (frame.local_base + frame.code->variables_offset) / 4;
  const std::uint64_t words = round_up(frame.code->variable_bytes, 4) / 4;
  if (lanes == warp.live()) return local.define(exec::interleaved(4 * first_word, 0), 4 * words * kWarpSize);
  for (std::uint64_t word = first_word; word < first_word + words; ++word) {
    for (const unsigned lane : Lanes(lanes)) local.define(exec::interleaved(4 * word, lane), 4);
  }
}

void start_shared(exec::Block& block) {
  ShadowMemory& shadow = block.attachments.find_or_attach<SharedShadow>().memory;
  const program::SharedLayout& layout = block.launch().kernel().shared;
  shadow.reset(block.shared_bytes(), true);
  for (const auto& [variable, offset] : layout.placements) shadow.set(offset, variable->size, Taint::unset());
  if (const std::uint64_t dynamic = block.launch().shape().dynamic_shared)
    shadow.set(layout.dynamic_offset, dynamic, Taint::unset());
}

void find_untouched_pages(const memory::Allocation& allocation, ShadowMemory& shadow) {
  const std::vector<bool> touched = memory::touched_pages(allocation.bytes, allocation.size);
  for (std::uint64_t page = 0; page < touched.size(); ++page) {
    const std::uint64_t offset = page * memory::kPageBytes;
    if (!touched[page]) shadow.set(offset, std::min(memory::kPageBytes, allocation.size - offset), Taint::unset());
  }
}

AccessShadow::AccessShadow(const exec::Warp& warp, const exec::Access& access) : access_(access) {
  if (access.allocation != nullptr) {
    if (auto* const shadow = access.allocation->attachments.find<GlobalShadow>()) memory_ = &shadow->memory;
  } else if (access.space == Space::kShared) {
    memory_ = &access.owner->attachments.find<SharedShadow>()->memory;
  } else if (access.space == Space::kLocal && access.offsets[first_lane(access.lanes)] < exec::DynamicStack::kBase) {
    memory_ = &shadow_of(warp).local;
  }
}

template <class Visit>
void AccessShadow::for_each_word(unsigned lane, Visit visit) const {
  for (std::uint32_t index = 0; index < access_.bytes;) {
    const std::uint32_t length =
        std::min<std::uint32_t>(access_.bytes - index, 4 - ((access_.offsets[lane] + index) % 4));
    visit(index, length);
    index += length;
  }
}

template <class Visit>
void AccessShadow::for_each_row(LaneMask lanes, Visit visit) const {
  const unsigned first = first_lane(lanes);
  for_each_word(first, [&](std::uint32_t index, std::uint32_t length) {
    visit(exec::interleaved(access_.offsets[first] + index, 0), length);
  });
}

template <class Visit>
void AccessShadow::for_each_range(LaneMask lanes, Visit visit) const {
  const unsigned first = first_lane(lanes);
  const std::uint32_t bytes = access_.bytes;
  if (access_.space == Space::kLocal) {
    for (const unsigned lane : Lanes(lanes)) {
      for_each_word(lane, [&](std::uint32_t index, std::uint32_t length) { visit(offset_of(lane, index), length); });
    }
  } else if (access_.pattern == exec::Pattern::kUniform) {
    visit(access_.offsets[first], bytes);
  } else {
    const LaneMask adjoining = access_.pattern == exec::Pattern::kContiguous ? kAllLanes : access_.adjoining;
    exec::for_each_run(lanes, adjoining, [&](unsigned lane, unsigned count) {
      visit(access_.offsets[lane], std::uint64_t{bytes} * count);
    });
  }
}

LaneMask AccessShadow::undefined_lanes() const {
  const auto defined = [&](LaneMask lanes) {
    bool all = true;
    if (is_by_rows()) {
      for_each_row(lanes, [&](std::uint64_t offset, unsigned length) {
        all = all && memory_->is_defined_in_lanes(offset, length, lanes);
      });
      return all;
    }
    for_each_range(
        lanes, [&](std::uint64_t offset, std::uint64_t length) { all = all && memory_->is_defined(offset, length); });
    return all;
  };
  if (all_defined() || defined(access_.lanes)) return 0;
  LaneMask undefined = 0;
  for (const unsigned lane : Lanes(access_.lanes)) undefined |= defined(lane_bit(lane)) ? 0 : lane_bit(lane);
  return undefined;
}

void AccessShadow::set(unsigned lane, std::uint32_t index, Taint taint) const {
  if (memory_ != nullptr) memory_->set(offset_of(lane, index), 1, taint);
}

void AccessShadow::define(LaneMask lanes) const {
  if (all_defined() || lanes == 0) return;
  if (is_by_rows())
    return for_each_row(
        lanes, [&](std::uint64_t offset, unsigned length) { memory_->define_in_lanes(offset, length, lanes); });
  std::uint64_t defined = 0;
  for_each_range(
      lanes, [&](std::uint64_t offset, std::uint64_t length) { defined += memory_->define_uncounted(offset, length); });
  memory_->count_defined(defined);
}

}  // namespace margay::check

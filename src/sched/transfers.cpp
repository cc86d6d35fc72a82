#include "sched/transfers.h"

#include <algorithm>
#include <cstring>

namespace margay::sched {
namespace {

// A few hundred microseconds of copying, which repays waking a worker, and whole huge pages.
constexpr std::uint64_t kBytesPerPart = 2 << 20;

std::uint64_t parts_of(const Extent& extent) {
  return std::max<std::uint64_t>(round_up(extent.bytes(), kBytesPerPart) / kBytesPerPart, 1);
}

// Calls `visit(row, offset in the row, length)` for the share of the bytes that `part` has.
template <class Visit>
void for_each_piece(const Action& action, std::uint64_t part, Visit visit) {
  const Extent& extent = action.effects.front().extent;
  const std::uint64_t end = part + 1 == action.parts ? extent.bytes() : (part + 1) * kBytesPerPart;
  for (std::uint64_t done = part * kBytesPerPart; done < end;) {
    const std::uint64_t offset = done % extent.width;
    const std::uint64_t length = std::min(extent.width - offset, end - done);
    visit(done / extent.width, offset, length);
    done += length;
  }
}

std::byte* row_of(const Effect& effect, std::uint64_t row) {
  return effect.region.bytes() + effect.region.row_offset(effect.extent, row);
}

bool spans_overlap(const Effect& a, const Effect& b) {
  return a.region.bytes() < b.region.bytes() + b.span() && b.region.bytes() < a.region.bytes() + a.span();
}

void fill_row(std::byte* row, std::uint64_t width, const Fill& fill) {
  if (fill.value_bytes == 1) {
    std::memset(row, static_cast<int>(fill.value), width);
    return;
  }
  const std::uint32_t word = fill.value_bytes == 2 ? (fill.value & 0xffff) * 0x10001 : fill.value;
  for (std::uint64_t done = 0; done + sizeof word <= width; done += sizeof word)
    std::memcpy(row + done, &word, sizeof word);
  std::memcpy(row + width - (width % sizeof word), &word, width % sizeof word);
}

}  // namespace

Action copy_action(std::string_view call, Region to, Region from, const Extent& extent, std::shared_ptr<void> staging) {
  Action action = {.call = call,
                   .effects = {{Use::kRead, std::move(from), extent}, {Use::kWrite, std::move(to), extent}},
                   .flow = Action::Flow::kCopy};
  action.parts = spans_overlap(action.effects[0], action.effects[1]) ? 1 : parts_of(extent);
  action.body = [staging = std::move(staging)](const Action& copy, std::uint64_t part) {
    for_each_piece(copy, part, [&](std::uint64_t row, std::uint64_t offset, std::uint64_t length) {
      std::memmove(row_of(copy.effects[1], row) + offset, row_of(copy.effects[0], row) + offset, length);
    });
  };
  return action;
}

Action fill_action(std::string_view call, Region to, Fill fill, const Extent& extent) {
  const auto body = [fill](const Action& action, std::uint64_t part) {
    for_each_piece(action, part, [&](std::uint64_t row, std::uint64_t offset, std::uint64_t length) {
      fill_row(row_of(action.effects[0], row) + offset, length, fill);
    });
  };
  return {.call = call, .effects = {{Use::kWrite, std::move(to), extent}}, .body = body, .parts = parts_of(extent)};
}

Action free_action(std::string_view call, memory::AllocationPtr allocation, std::function<void()> release) {
  const Extent whole = {allocation->size};
  const Region region = {.address = allocation->address, .allocation = std::move(allocation)};
  return {.call = call,
          .effects = {{Use::kFree, region, whole}},
          .body = [release = std::move(release)](const Action&, std::uint64_t) { release(); }};
}

}  // namespace margay::sched

#include "exec/mbarrier_records.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "exec/block.h"

namespace margay::exec {

isa::Mbarrier& MbarrierRecord::state() const {
  return *reinterpret_cast<isa::Mbarrier*>(owner->shared_memory() + offset);
}

void MbarrierRecord::set_up(const Warp& warp, const program::Instruction& instruction, unsigned lane,
                            std::uint64_t arrivals) {
  state() = {.bytes = 0, .pending = arrivals, .expected = arrivals, .parity = 0};
  set_up_by = {warp.place_of(instruction), warp.block().index(), warp.thread_index(lane), {.arrivals = arrivals}};
  phase = 0;
  supplies.clear();
  last_supplies.clear();
}

void MbarrierRecord::note(const Warp& warp, const program::Instruction& instruction, unsigned lane,
                          const Amounts& amounts) {
  const program::CodePlace place = warp.place_of(instruction);
  const auto known = std::ranges::find(supplies, place, &Supply::place);
  if (known == supplies.end())
    return supplies.push_back({place, warp.block().index(), warp.thread_index(lane), amounts});
  known->amounts.arrivals += amounts.arrivals;
  known->amounts.expected_bytes += amounts.expected_bytes;
  known->amounts.copied_bytes += amounts.copied_bytes;
}

void MbarrierRecord::count_phase(std::uint64_t parity_before) {
  if (state().parity == parity_before) return;
  ++phase;
  copies_covered = copies_done;
  std::swap(supplies, last_supplies);
  supplies.clear();
}

void MbarrierRecord::add_bytes(std::int64_t count) {
  const std::uint64_t parity = state().parity;
  state().add_bytes(count);
  count_phase(parity);
}

bool MbarrierRecord::arrive(std::uint64_t count) {
  const std::uint64_t parity = state().parity;
  const bool awaited = state().arrive(count);
  count_phase(parity);
  return awaited;
}

std::string MbarrierRecord::name() const {
  const bool dynamic = offset >= owner->launch().kernel().shared.dynamic_offset;
  return (dynamic ? "the mbarrier at " : "mbarrier ") + name_shared_place(*owner, offset, sizeof(isa::Mbarrier));
}

std::string MbarrierRecord::describe_state() const {
  if (!live) return "which is not set up";
  const isa::Mbarrier& now = state();
  const std::int64_t bytes = now.bytes;
  std::vector<std::string> lacking;
  if (now.pending != 0) lacking.push_back(fmt::format("{} of {}", +now.pending, counted(now.expected, "arrival")));
  if (bytes > 0) lacking.push_back(counted(bytes, "byte"));
  if (bytes < 0) lacking.push_back("an expect_tx of " + counted(-bytes, "byte"));
  return fmt::format("whose phase {} lacks {}", phase, joined(lacking, " and "));
}

MbarrierRecord& Mbarriers::at(Block& owner, std::uint32_t offset) {
  MbarrierRecord& record = records_[{&owner, offset}];
  record.owner = &owner;
  record.offset = offset;
  return record;
}

std::vector<const MbarrierRecord*> Mbarriers::of(const Block& owner) const {
  std::vector<const MbarrierRecord*> found;
  for (const auto& [key, record] : records_) {
    if (record.owner == &owner && record.live) found.push_back(&record);
  }
  return found;
}

std::string name_shared_place(const Block& block, std::uint32_t offset, unsigned element_bytes) {
  const program::SharedLayout& layout = block.launch().kernel().shared;
  if (offset >= layout.dynamic_offset) {
    return fmt::format("byte {} of dynamic shared memory", with_commas(offset - layout.dynamic_offset));
  }
  for (const auto& [variable, start] : layout.placements) {
    if (offset - start >= variable->size) continue;
    const std::string whole = demangle(variable->name);
    const std::string name = whole.substr(whole.rfind(':') + 1);
    if (element_bytes == 0) return offset == start ? name : fmt::format("{}+{}", name, offset - start);
    return variable->size == element_bytes ? name : fmt::format("{}[{}]", name, (offset - start) / element_bytes);
  }
  return fmt::format("byte {} of shared memory", with_commas(offset));
}

}  // namespace margay::exec

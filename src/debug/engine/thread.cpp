#include "debug/engine/thread.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "check/flow/control_flow.h"
#include "exec/access.h"
#include "exec/tier_use.h"

namespace margay::debug {
namespace {

std::byte& byte_at(const Span& span, std::uint64_t index) {
  return span.base[span.lane ? exec::interleaved(span.offset + index, *span.lane) : span.offset + index];
}

// Whether some path from `start` reads the row before anything overwrites it.
bool is_read_later(const program::Code& code, const program::Instruction& start, const isa::Operand& row) {
  const auto is_row = [&](const isa::Operand& operand) {
    return operand.is_register() && operand.register_offset() == row.register_offset();
  };
  std::vector<bool> seen(code.instructions.size());
  for (std::vector<check::flow::Index> pending = {code.index_of(start)}; !pending.empty();) {
    const check::flow::Index index = pending.back();
    pending.pop_back();
    if (seen[index]) continue;
    seen[index] = true;
    const program::Instruction& instruction = code.instructions[index];
    const std::span operands(instruction.operands, instruction.operand_count);
    if (instruction.guard == row.register_offset()) return true;
    if (std::ranges::any_of(operands.subspan(instruction.result_count), is_row)) return true;
    if (std::ranges::any_of(operands.first(instruction.result_count), is_row)) continue;
    std::ranges::copy(check::flow::successors(code, index), std::back_inserter(pending));
  }
  return false;
}

}  // namespace

bool is_in_compiled_code(const exec::Frame& frame) {
  const auto* const use = frame.attachments.find<exec::TierUse>();
  return use != nullptr && use->is_running;
}

bool can_trust(const exec::Frame& frame, const program::Instruction& instruction, const isa::Operand& row) {
  const auto* const use = frame.attachments.find<exec::TierUse>();
  return use == nullptr || !use->has_run || (!use->is_running && is_read_later(*frame.code, instruction, row));
}

std::optional<Thread> Thread::resting(exec::Warp& warp, unsigned lane) {
  std::optional<Thread> found;
  warp.for_each_group([&](const exec::Group& group) {
    if (!has_lane(group.lanes, lane)) return;
    found = Thread{&warp, lane, group.frame, group.wait == exec::Wait::kNone ? group.next : group.waits_at};
  });
  return found;
}

ThreadId id_of(const exec::Warp& warp, unsigned lane) {
  return {static_cast<std::uint64_t>(warp.launch().origin->id), warp.block().rank(), warp.thread_rank(lane)};
}

ThreadId Thread::id() const {
  return id_of(*warp, lane);
}

std::vector<Level> Thread::levels() const {
  std::vector<Level> all;
  const program::Instruction* at = instruction;
  for (const exec::Frame* each = frame; each != nullptr; at = each->call, each = each->caller) {
    FunctionInfo& info = FunctionInfo::of(*each->function);
    const Point& point = info.at(*at);
    for (const Activation& activation : point.activations) all.push_back({each, at, &info, &point, &activation});
  }
  return all;
}

unsigned Thread::user_level() const {
  const std::vector<Level> all = levels();
  const auto user = std::ranges::find_if(all, [](const Level& level) { return level.activation->is_user; });
  return user != all.end() ? static_cast<unsigned>(user - all.begin()) : 0;
}

std::string Thread::describe() const {
  return fmt::format("{} of grid {}", exec::describe_thread(warp->thread_index(lane), warp->block().index()),
                     id().grid);
}

Address Thread::local_address(std::uint64_t offset) const {
  return Address(exec::window_of(ptx::Space::kLocal, warp->local_tag() != 0 ? warp->local_tag() + lane : 0) + offset);
}

Address Thread::shared_address(std::uint64_t offset) const {
  return Address(exec::window_of(ptx::Space::kShared, warp->block().tag()) + offset);
}

Span Span::locate(const memory::AddressSpace& space, const Thread* thread, Address address, std::uint64_t size) {
  if (exec::space_of(address.value()) == ptx::Space::kGlobal) {
    memory::AllocationPtr allocation = space.find(address);
    if (allocation && allocation->contains(address, size)) {
      return {allocation->bytes, address - allocation->address, size, std::nullopt, allocation};
    }
  } else if (thread != nullptr) {
    const exec::Region region =
        exec::locate_in_window(*thread->warp, *thread->frame, {}, address.value(), thread->lane);
    const std::uint64_t offset = address.value() - region.origin - (thread->lane * region.lane_step);
    if (offset >= region.begin && offset <= region.end && size <= region.end - offset) {
      return {region.base, offset, size,
              region.space == ptx::Space::kLocal ? std::optional(thread->lane) : std::nullopt};
    }
  }
  throw Error(fmt::format("Cannot access memory at address {:#x}", address.value()));
}

std::string Span::read() const {
  std::string bytes(size, '\0');
  for (std::uint64_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(byte_at(*this, i));
  return bytes;
}

void Span::write(std::string_view bytes) const {
  for (std::uint64_t i = 0; i < size; ++i) byte_at(*this, i) = static_cast<std::byte>(bytes[i]);
}

}  // namespace margay::debug

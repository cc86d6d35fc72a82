#include "profile/collect/schedule.h"

#include <algorithm>
#include <set>

#include "card/timing.h"

namespace margay::profile {
namespace {

using isa::Kind;
using program::Instruction;

// One warp by itself cannot issue in every cycle: most units take two for 32 lanes.
constexpr double kCyclesPerSlotAlone = 1.4;
// To save registers, ptxas moves a load up past only about this much of the work on earlier loads.
constexpr double kSlotsHoistedOver = 64;

bool result_is_read(const Instruction& instruction) {
  if (!instruction.operands[0].is_register()) return false;
  const program::Code& code = instruction.site->function->code();
  const auto is_result = [&](const isa::Operand& operand) {
    return operand.is_register() && operand.register_offset() == instruction.operands[0].register_offset();
  };
  for (const Instruction& later : std::span(code.instructions).subspan(code.index_of(instruction) + 1)) {
    if (std::ranges::any_of(sources_of(later), is_result)) return true;
    if (std::ranges::any_of(results_of(later), is_result)) return false;
  }
  return false;
}

bool may_be_global(const Instruction& instruction) {
  return instruction.memory.space == ptx::Space::kGlobal || instruction.memory.space == ptx::Space::kGeneric;
}

bool is_read_only(const Instruction& load) {
  return load.kind == Kind::kTexture || load.site->operation.has(isa::Modifier::kNc);
}

// By instruction: whether it only helps to work out an address in local memory.
std::vector<bool> find_local_indexing(Instructions stretch) {
  std::vector<bool> found(stretch.size());
  std::set<std::uint32_t> for_addresses;
  std::set<std::uint32_t> for_others;
  for (std::size_t index = stretch.size(); index-- > 0;) {
    const Instruction& instruction = stretch[index];
    for (const isa::Operand& result : results_of(instruction)) {
      const bool is_address = for_addresses.erase(result.register_offset()) != 0;
      found[index] =
          for_others.erase(result.register_offset()) == 0 && is_address && instruction.kind == Kind::kCompute;
    }
    bool is_address = instruction.memory.space == ptx::Space::kLocal;
    for (const isa::Operand& source : sources_of(instruction)) {
      if (source.is_register())
        (is_address || found[index] ? for_addresses : for_others).insert(source.register_offset());
      is_address = false;
    }
  }
  return found;
}

}  // namespace

void Schedule::Ready::raise_to(const Ready& other) {
  cycle = std::max(cycle, other.cycle);
  waits = std::max(waits, other.waits);
}

Schedule::Schedule(Instructions stretch, const card::Card& card, bool relocatable, std::optional<Remedy> remedy)
    : timing_(*card.timing), relocatable_(relocatable) {
  const std::vector<bool> is_dropped =
      remedy == Remedy::kAvoidLocalMemory ? find_local_indexing(stretch) : std::vector<bool>(stretch.size());
  for (std::size_t index = 0; index < stretch.size(); ++index)
    add(stretch[index], is_dropped[index] ? InstructionCost{} : cost_of(stretch[index], card, remedy));
  const Instruction& last = stretch.back();
  if ((last.kind == Kind::kBranch || last.kind == Kind::kLatch) && is_written(last))
    refill_cycles_ = timing_.branch_cycles / 3;
}

double Schedule::cycles() const {
  return refill_cycles_ + std::max({end_.cycle, demand_[Bound::kIssue] * kCyclesPerSlotAlone, demand_[Bound::kFp64],
                                    demand_[Bound::kSpecial], demand_[Bound::kTensor]});
}

void Schedule::add(const Instruction& instruction, InstructionCost cost) {
  const Kind kind = instruction.kind;
  const bool reads_block = kind == Kind::kMatrixMemory || kind == Kind::kTexture;
  const bool returns_value =
      kind == Kind::kLoad || is_awaited_atomic(instruction) || (reads_block && instruction.result_count != 0);
  const bool may_wait = returns_value && may_be_global(instruction);
  if (returns_value && instruction.memory.space == ptx::Space::kShared) cost.latency = timing_.shared_cycles;

  Ready ready = ready_for(instruction);
  if (ready.waits != 0) slots_after_loads_ += cost.demand[Bound::kIssue];
  if (may_wait && slots_after_loads_ > kSlotsHoistedOver) {
    waits_before_loads_ = end_.waits;
    slots_after_loads_ = 0;
  }
  if (may_wait) ready.waits = std::max(ready.waits, waits_before_loads_);
  // A load cannot move above a store that might be to the same place.
  if (may_wait && !is_read_only(instruction)) ready.raise_to(last_store_);
  if (kind == Kind::kStore && may_be_global(instruction)) last_store_.raise_to(ready);
  if (kind == Kind::kBarrier || kind == Kind::kFence) ready.raise_to(end_);
  ready.cycle += cost.latency;
  if (kind == Kind::kFence) last_fence_ = ready;
  // A move is only a new name for a value that may still be on its way.
  if (instruction.site->operation.cost != isa::Cost::kFree) end_.raise_to(ready);
  if (may_wait) loads_.push_back({&instruction, ++ready.waits});
  if (may_wait && kind == Kind::kAtomic) end_.raise_to(ready);

  for (const isa::Operand& result : results_of(instruction)) {
    if (result.is_register()) registers_[result.register_offset()] = ready;
  }
  demand_ += cost.demand;
}

// ptxas turns an atom whose result nothing reads into a reduction, which the warp does not wait for; but not in
// relocatable code, where a loop of them was measured to be six times as slow.
bool Schedule::is_awaited_atomic(const Instruction& instruction) const {
  if (instruction.kind != Kind::kAtomic || instruction.result_count == 0) return false;
  return (relocatable_ && may_be_global(instruction)) || result_is_read(instruction);
}

Schedule::Ready Schedule::ready_for(const Instruction& instruction) const {
  Ready ready = last_fence_;
  const auto need = [&](std::uint32_t offset) {
    if (const auto found = registers_.find(offset); found != registers_.end()) ready.raise_to(found->second);
  };
  if (is_guarded(instruction)) need(instruction.guard);
  for (const isa::Operand& source : sources_of(instruction)) {
    if (source.is_register()) need(source.register_offset());
  }
  return ready;
}

}  // namespace margay::profile

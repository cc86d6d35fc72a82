#include "profile/collect/code_costs.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "card/timing.h"
#include "profile/collect/instruction_cost.h"
#include "program/program.h"

namespace margay::profile {
namespace {

using isa::Kind;
using program::Instruction;

// One warp by itself cannot issue in every cycle: most units take two for 32 lanes.
constexpr double kCyclesPerSlotAlone = 1.4;

bool is_guarded(const Instruction& instruction) {
  return instruction.guard != Instruction::kUnguarded;
}

bool ends_stretch(Kind kind) {
  return kind == Kind::kBranch || kind == Kind::kBranchIndexed || kind == Kind::kCall || kind == Kind::kReturn ||
         kind == Kind::kExit || kind == Kind::kTrap || kind == Kind::kLatch || kind == Kind::kBarrier ||
         kind == Kind::kClusterBarrier || kind == Kind::kFence;
}

std::vector<bool> stretch_starts(const program::Code& code) {
  std::vector<bool> starts(code.instructions.size() + 1);
  starts.front() = true;
  starts.back() = true;
  for (const Instruction& instruction : code.instructions) {
    if (ends_stretch(instruction.kind)) starts[code.index_of(instruction) + 1] = true;
    if (instruction.kind == Kind::kBranch) starts[instruction.target] = true;
  }
  for (const auto& table : code.branch_tables) {
    for (const std::uint32_t target : table) starts[target] = true;
  }
  for (const program::Loop& loop : code.loops) starts[loop.header] = true;
  return starts;
}

// Only relocatable device code (-rdc=true) can have several modules, or call the device runtime's API.
bool is_relocatable(const program::Program& program) {
  return program.units().size() > 1 || std::ranges::any_of(program.functions(), [](const program::Function& function) {
           return !function.is_defined() &&
                  (function.name().starts_with("__cudaCDP2") || function.name().starts_with("cudaLaunch"));
         });
}

bool result_is_read(const program::Code& code, const Instruction& instruction) {
  if (!instruction.operands[0].is_register()) return false;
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
  return load.site->operation.has(isa::Modifier::kNc);
}

// Follows the chains of one stretch.
class Schedule {
 public:
  Schedule(const program::Code& code, bool relocatable, const card::Card& card)
      : code_(code), relocatable_(relocatable), card_(card) {}

  void add(const Instruction& instruction, MeterEntry& first) {
    InstructionCost cost = cost_of(instruction, card_);
    Ready ready = ready_for(instruction);
    const bool returns_value = instruction.kind == Kind::kLoad || is_awaited_atomic(instruction);
    if (returns_value && may_be_global(instruction)) {
      // A load cannot move above a store that might be to the same place.
      if (!is_read_only(instruction)) ready.raise_to(last_store_);
      ++ready.waits;
      loads_.push_back(code_.index_of(instruction));
    } else if (returns_value && instruction.memory.space == ptx::Space::kShared) {
      cost.latency = card_.timing->shared_cycles;
    }
    if (instruction.kind == Kind::kStore && may_be_global(instruction)) last_store_.raise_to(ready);
    if (instruction.kind == Kind::kBarrier || instruction.kind == Kind::kFence) ready.raise_to(end_);

    ready.cycle += cost.latency;
    end_.raise_to(ready);
    for (const isa::Operand& result : results_of(instruction)) {
      if (result.is_register()) registers_[result.register_offset()] = ready;
    }
    first.instructions += is_written(instruction) ? 1 : 0;
    first.issue_slots += cost.issue_slots;
    first.slow_slots += cost.slow_slots;
  }

  void finish(MeterEntry& first, std::vector<MeterEntry>& steps, bool jumps) const {
    const double issue_cycles = std::max<double>(first.issue_slots * kCyclesPerSlotAlone, first.slow_slots);
    const double refill = jumps ? card_.timing->branch_cycles / 3 : 0;
    first.cycles = std::max(end_.cycle, issue_cycles) + refill;
    first.serial_cycles = first.cycles;
    for (const std::uint32_t load : loads_) steps[load].wait_share = static_cast<float>(end_.waits) / loads_.size();
  }

 private:
  struct Ready {
    double cycle = 0;
    unsigned waits = 0;  // for global memory, one after another

    void raise_to(const Ready& other) {
      cycle = std::max(cycle, other.cycle);
      waits = std::max(waits, other.waits);
    }
  };

  // ptxas turns an atom whose result nothing reads into a reduction, which the warp does not wait for; but not in
  // relocatable code, where a loop of them was measured to be six times as slow.
  bool is_awaited_atomic(const Instruction& instruction) const {
    if (instruction.kind != Kind::kAtomic || instruction.result_count == 0) return false;
    return (relocatable_ && may_be_global(instruction)) || result_is_read(code_, instruction);
  }

  Ready ready_for(const Instruction& instruction) const {
    Ready ready;
    const auto need = [&](std::uint32_t offset) {
      if (const auto found = registers_.find(offset); found != registers_.end()) ready.raise_to(found->second);
    };
    if (is_guarded(instruction)) need(instruction.guard);
    for (const isa::Operand& source : sources_of(instruction)) {
      if (source.is_register()) need(source.register_offset());
    }
    return ready;
  }

  const program::Code& code_;
  bool relocatable_;
  const card::Card& card_;
  std::unordered_map<std::uint32_t, Ready> registers_;
  Ready last_store_;
  Ready end_;
  std::vector<std::uint32_t> loads_;
};

bool leads_straight_out(const program::Code& code, std::uint32_t index) {
  while (code.instructions[index].kind == Kind::kBranch && !is_guarded(code.instructions[index]) &&
         code.instructions[index].target > index) {
    index = code.instructions[index].target;
  }
  const Instruction& instruction = code.instructions[index];
  return (instruction.kind == Kind::kExit || instruction.kind == Kind::kReturn) && !is_guarded(instruction);
}

MeterEntry::Event event_of(const program::Code& code, const Instruction& instruction) {
  if (instruction.kind == Kind::kLatch)
    return is_guarded(instruction) ? MeterEntry::Event::kLoopTest : MeterEntry::Event::kLoopEnd;
  if (instruction.kind == Kind::kBranch && is_guarded(instruction)) return MeterEntry::Event::kBranch;
  const std::string_view builtin = builtin_called(code, instruction);
  return builtin == "malloc" || builtin == "free" ? MeterEntry::Event::kHeapCall : MeterEntry::Event::kNone;
}

}  // namespace

std::string_view builtin_called(const program::Code& code, const Instruction& instruction) {
  const program::Function* callee = instruction.kind == Kind::kCall ? code.calls[instruction.target].callee : nullptr;
  return callee != nullptr && !callee->is_defined() ? callee->name() : std::string_view();
}

CodeCosts::CodeCosts(const program::Code& code, bool is_kernel, const card::Card& card)
    : steps(code.instructions.size()) {
  const std::vector<bool> starts = stretch_starts(code);
  const bool relocatable = is_relocatable(code.instructions.front().site->function->unit().program());
  for (std::uint32_t index = 0; index < steps.size();) {
    MeterEntry& first = steps[index];
    first.counted = true;
    Schedule schedule(code, relocatable, card);
    do {
      const Instruction& instruction = code.instructions[index];
      schedule.add(instruction, first);
      steps[index].event = event_of(code, instruction);
      ++index;
      if (instruction.kind == Kind::kCollective && index < steps.size()) steps[index].counted = true;
    } while (!starts[index]);
    const Instruction& last = code.instructions[index - 1];
    schedule.finish(first, steps, (last.kind == Kind::kBranch || last.kind == Kind::kLatch) && is_written(last));

    // A loop would need no bounds check, nor the index arithmetic before it.
    if (!is_kernel || &first != steps.data() || steps[index - 1].event != MeterEntry::Event::kBranch) continue;
    const bool taken_leaves = leads_straight_out(code, last.target);
    if (!taken_leaves && !leads_straight_out(code, index)) continue;
    steps[index - 1].event = taken_leaves ? MeterEntry::Event::kTakenLeaves : MeterEntry::Event::kTakenWorks;
    first.serial_cycles = 0;
  }
}

}  // namespace margay::profile

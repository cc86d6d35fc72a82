#include "profile/collect/code_costs.h"

#include <algorithm>
#include <map>
#include <set>

#include "profile/collect/load.h"
#include "profile/collect/schedule.h"
#include "program/program.h"

namespace margay::profile {
namespace {

using isa::Kind;
using program::Instruction;

constexpr std::int64_t kWidestAccess = 16;
// For addresses, counters and temporaries, beside the values that a stretch takes in.
constexpr double kWorkingRegisters = 8;

std::vector<bool> stretch_starts(const program::Code& code) {
  std::vector<bool> starts(code.instructions.size() + 1);
  starts.front() = true;
  starts.back() = true;
  for (const Instruction& instruction : code.instructions) {
    if (isa::jumps(instruction.kind) || isa::may_wait(instruction.kind)) starts[code.index_of(instruction) + 1] = true;
    if (instruction.kind == Kind::kBranch || instruction.kind == Kind::kLatch) starts[instruction.target] = true;
    if (instruction.kind != Kind::kBranchIndexed) continue;
    for (const std::uint32_t target : code.branch_tables[instruction.target]) starts[target] = true;
  }
  return starts;
}

// Only relocatable device code (-rdc=true) can have several modules, or call the device runtime's API.
bool is_relocatable(const program::Program& program) {
  return program.units().size() > 1 || std::ranges::any_of(program.functions(), [](const program::Function& function) {
           return !function.is_defined() &&
                  (function.name().starts_with("__cudaCDP2") || function.name().starts_with("cudaLaunch"));
         });
}

bool leads_straight_out(const program::Code& code, std::uint32_t index) {
  while (code.instructions[index].kind == Kind::kBranch && !is_guarded(code.instructions[index]) &&
         code.instructions[index].target > index) {
    index = code.instructions[index].target;
  }
  const Instruction& instruction = code.instructions[index];
  return (instruction.kind == Kind::kExit || instruction.kind == Kind::kReturn) && !is_guarded(instruction);
}

Stretch::Work work_test_of(const program::Code& code, const Instruction& last) {
  if (last.kind != Kind::kBranch || !is_guarded(last)) return Stretch::Work::kUntested;
  if (leads_straight_out(code, last.target)) return Stretch::Work::kUnlessTaken;
  return leads_straight_out(code, code.index_of(last) + 1) ? Stretch::Work::kIfTaken : Stretch::Work::kUntested;
}

// The values that a stretch takes in and cannot keep in registers are loaded, and stored again if it changes them.
Demand spill_demand(Instructions stretch, const program::Kernel& kernel) {
  std::map<std::uint32_t, double> input_words;
  std::set<std::uint32_t> written;
  for (const Instruction& instruction : stretch) {
    for (const isa::Operand& source : sources_of(instruction)) {
      if (source.is_register() && !written.contains(source.register_offset()))
        input_words[source.register_offset()] = source.lane_bytes() / 4.0;
    }
    for (const isa::Operand& result : results_of(instruction)) written.insert(result.register_offset());
  }
  double inputs = 0;
  double changed = 0;
  for (const auto& [offset, words] : input_words) {
    inputs += words;
    changed += written.contains(offset) ? words : 0;
  }
  const double spilled = spilled_bytes(kernel) / 4.0;
  const double carried = std::clamp(inputs + kWorkingRegisters - kernel.needs.registers, 0.0, spilled);
  // Each word is also stored and loaded once, somewhere.
  const double once =
      spilled * static_cast<double>(stretch.size()) / static_cast<double>(kernel.function.code().instructions.size());
  const double loads = once + carried;
  const double stores = once + (carried * changed / std::max(inputs, 1.0));
  constexpr double kTransactionsPerRow = 2;
  Demand demand;
  demand[Bound::kIssue] = demand[Bound::kL1] = loads + stores;
  demand[Bound::kL2] = stores * kTransactionsPerRow * kWriteCost;
  return demand;
}

double slots_in(const Demand& demand) {
  return demand[Bound::kIssue] + demand[Bound::kFp64] + demand[Bound::kSpecial];
}

class CostFinder {
 public:
  CostFinder(CodeCosts& costs, const program::Code& code, const program::Kernel& kernel, const card::Card& card)
      : costs_(costs),
        code_(code),
        kernel_(kernel),
        card_(card),
        is_entry_(&code == &kernel.function.code()),
        relocatable_(is_relocatable(kernel.function.unit().program())) {
    // ptxas may have found registers for the arrays that the PTX has in local memory.
    if (is_entry_ && kernel.needs.local_bytes == 0) as_built_ = Remedy::kAvoidLocalMemory;
  }

  void add_stretch(Instructions body) {
    const std::uint32_t first = code_.index_of(body.front());
    costs_.steps[first].stretch = costs_.stretches.size();
    Stretch& stretch = costs_.stretches.emplace_back();
    stretch.last = first == 0 ? 0 : first - 1;
    for (const Instruction& instruction : body) {
      if (instruction.site->written != nullptr) stretch.last = code_.index_of(instruction);
      stretch.instructions += is_written(instruction) ? 1 : 0;
      step_of(instruction).is_free =
          moves_argument(instruction) || (as_built_ && instruction.memory.space == ptx::Space::kLocal);
    }
    const std::string_view builtin = builtin_called(code_, body.back());
    stretch.calls_heap = builtin == "malloc" || builtin == "free";
    if (is_entry_ && first == 0) stretch.work = work_test_of(code_, body.back());
    const Demand spills = is_entry_ && spilled_bytes(kernel_) != 0 ? spill_demand(body, kernel_) : Demand();
    schedule(body, spills, stretch);
    share_out(body, spills, stretch);
    find_neighbours(body);
  }

  // Follows the registers whose loads may be on their way. Twice over, since a loop may load for its next pass.
  void find_awaiting_stretches() {
    std::map<std::uint32_t, std::set<std::uint32_t>> jumping_to;
    for (unsigned round = 0; round < 2; ++round) {
      std::set<std::uint32_t> in_flight;
      std::uint32_t stretch = 0;
      for (const Instruction& instruction : code_.instructions) {
        if (step_of(instruction).stretch != kNone) {
          stretch = step_of(instruction).stretch;
          in_flight.merge(jumping_to[code_.index_of(instruction)]);
        }
        if (awaits(instruction, in_flight)) costs_.stretches[stretch].awaits_earlier_loads = true;
        if (instruction.kind == Kind::kBranch || instruction.kind == Kind::kLatch)
          jumping_to[instruction.target].insert(in_flight.begin(), in_flight.end());
        if (isa::jumps(instruction.kind) && !is_guarded(instruction)) in_flight.clear();
      }
    }
  }

 private:
  Step& step_of(const Instruction& instruction) { return costs_.steps[code_.index_of(instruction)]; }

  // Whether the instruction needs one of `in_flight`, which it brings up to date.
  bool awaits(const Instruction& instruction, std::set<std::uint32_t>& in_flight) {
    const bool renames = instruction.site->operation.cost == isa::Cost::kFree;
    bool needs = false;
    for (const isa::Operand& source : sources_of(instruction)) {
      if (!source.is_register() || !in_flight.contains(source.register_offset())) continue;
      needs = true;
      if (!renames) in_flight.erase(source.register_offset());
    }
    for (const isa::Operand& result : results_of(instruction)) {
      in_flight.erase(result.register_offset());
      if (step_of(instruction).is_awaited_later || (needs && renames)) in_flight.insert(result.register_offset());
    }
    return needs && !renames;
  }

  void schedule(Instructions body, const Demand& spills, Stretch& stretch) {
    const Schedule as_built(body, card_, relocatable_, as_built_);
    const Schedule no_local(body, card_, relocatable_, Remedy::kAvoidLocalMemory);
    const Schedule plain(body, card_, relocatable_, std::nullopt);
    const Schedule single(body, card_, relocatable_, Remedy::kUseSinglePrecision);
    stretch.cycles.values.fill(as_built.cycles());
    stretch.cycles[Variant::kWithoutLocalMemory] = no_local.cycles();
    stretch.cycles[Variant::kInSinglePrecision] = std::min(single.cycles(), as_built.cycles());
    // A loop would need no bounds check, nor the index arithmetic before it.
    stretch.serial_cycles = stretch.work == Stretch::Work::kUntested ? as_built.cycles() : 0;

    stretch.demand = as_built.demand();
    stretch.demand += spills;
    stretch.of_local_memory = stretch.demand;
    stretch.of_local_memory.add(no_local.demand(), -1);
    stretch.of_double_precision = plain.demand();
    stretch.of_double_precision.add(single.demand(), -1);
    stretch.has_excess = slots_in(stretch.of_local_memory) + slots_in(stretch.of_double_precision) > 0;

    unsigned levels = 0;
    for (const Schedule::Load& load : as_built.loads()) levels = std::max(levels, load.level);
    for (const Schedule::Load& load : as_built.loads()) {
      Step& step = step_of(*load.instruction);
      step.level = std::min<unsigned>(load.level, UINT16_MAX);
      step.is_awaited_later = load.level > as_built.levels_awaited();
      step.serial_share = static_cast<float>(levels) / static_cast<float>(as_built.loads().size());
      step.lead_cycles = static_cast<float>(as_built.cycles() / 2);
    }
  }

  void share_out(Instructions body, const Demand& spills, const Stretch& stretch) {
    for (const Instruction& instruction : body) {
      InstructionShare& share = costs_.shares[code_.index_of(instruction)];
      share.demand = cost_of(instruction, card_, as_built_).demand;
      const double slots = slots_in(share.demand);
      const double part =
          share.demand[Bound::kIssue] / std::max(stretch.demand[Bound::kIssue] - spills[Bound::kIssue], 1.0);
      share.demand.add(spills, part);
      share.demand[Bound::kLatency] = part * stretch.cycles[Variant::kAsWritten];
      share.excess[Remedy::kAvoidLocalMemory] = part * spills[Bound::kL1];
      share.excess[Remedy::kUseSinglePrecision] =
          std::max(0.0, slots - slots_in(cost_of(instruction, card_, Remedy::kUseSinglePrecision).demand));
    }
  }

  // Finds the runs of adjoining shared accesses from one address register.
  void find_neighbours(Instructions body) {
    std::map<std::uint32_t, std::uint32_t> last_written;
    std::map<std::tuple<Kind, std::uint64_t, std::uint32_t>, std::multimap<std::int64_t, const Instruction*>> by_base;
    for (const Instruction& instruction : body) {
      const bool moves = instruction.kind == Kind::kLoad || instruction.kind == Kind::kStore;
      if (moves && instruction.memory.space == ptx::Space::kShared && instruction.memory.order == isa::Order::kWeak &&
          !is_guarded(instruction) && instruction.source(0).is_register()) {
        const std::uint32_t base = instruction.source(0).register_offset();
        by_base[{instruction.kind, base, last_written[base]}].emplace(instruction.displacement, &instruction);
      }
      for (const isa::Operand& result : results_of(instruction))
        last_written[result.register_offset()] = code_.index_of(instruction) + 1;
    }
    for (const auto& [base, accesses] : by_base) {
      for (const auto& [displacement, instruction] : accesses) {
        const std::int64_t bytes = instruction->memory.bytes();
        Step& step = step_of(*instruction);
        while (step.bytes_before < kWidestAccess && accesses.contains(displacement - step.bytes_before - bytes))
          step.bytes_before += bytes;
        while (step.bytes_from < kWidestAccess && accesses.contains(displacement + step.bytes_from))
          step.bytes_from += bytes;
      }
    }
  }

  CodeCosts& costs_;
  const program::Code& code_;
  const program::Kernel& kernel_;
  const card::Card& card_;
  bool is_entry_;
  bool relocatable_;
  std::optional<Remedy> as_built_;
};

}  // namespace

unsigned spilled_bytes(const program::Kernel& kernel) {
  // The stack of a kernel that calls functions of its own holds their frames too, which cannot be told apart.
  const auto is_callee = [&](const program::Function* function) {
    return function != &kernel.function && function->is_defined();
  };
  if (std::ranges::any_of(kernel.reachable, is_callee)) return 0;
  return kernel.needs.local_bytes - std::min(kernel.needs.local_bytes, kernel.function.code().bytes_on_gpu());
}

CodeCosts::CodeCosts(const program::Code& code, const program::Kernel& kernel, const card::Card& card)
    : steps(code.instructions.size()), shares(code.instructions.size()) {
  const std::vector<bool> starts = stretch_starts(code);
  CostFinder finder(*this, code, kernel, card);
  for (std::size_t first = 0, end = 1; first < steps.size(); first = end++) {
    while (!starts[end]) ++end;
    finder.add_stretch(Instructions(code.instructions).subspan(first, end - first));
  }
  finder.find_awaiting_stretches();
}

}  // namespace margay::profile

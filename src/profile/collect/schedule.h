// How long a warp by itself takes over one stretch of straight-line code. ptxas reorders within one, so that is its
// longest chain of dependent instructions, or the time that they take to issue.
//
// What loads wait for is known only when they run. Each has a level, which is one more than that of the loads that its
// address needs: those of one level overlap. A load whose value the stretch does not use holds up only a later one.
#pragma once

#include <unordered_map>
#include <vector>

#include "profile/collect/instruction_cost.h"
#include "profile/collect/instructions.h"

namespace margay::profile {

class Schedule {
 public:
  struct Load {
    const program::Instruction* instruction;
    unsigned level;
  };

  // `relocatable` is whether the program was built with -rdc=true.
  Schedule(Instructions stretch, const card::Card& card, bool relocatable, std::optional<Remedy> remedy);

  // Without the waits for global memory.
  double cycles() const;
  const Demand& demand() const { return demand_; }
  // Those that may be of global memory, with the atomics whose results are awaited.
  const std::vector<Load>& loads() const { return loads_; }
  unsigned levels_awaited() const { return end_.waits; }

 private:
  struct Ready {
    double cycle = 0;
    unsigned waits = 0;  // for global memory, one after another

    void raise_to(const Ready& other);
  };

  void add(const program::Instruction& instruction, InstructionCost cost);
  bool is_awaited_atomic(const program::Instruction& instruction) const;
  Ready ready_for(const program::Instruction& instruction) const;

  const card::Timing& timing_;
  bool relocatable_;
  double refill_cycles_ = 0;
  double slots_after_loads_ = 0;
  unsigned waits_before_loads_ = 0;
  Demand demand_;
  std::unordered_map<std::uint32_t, Ready> registers_;
  Ready last_store_;
  Ready last_fence_;
  Ready end_;
  std::vector<Load> loads_;
};

}  // namespace margay::profile

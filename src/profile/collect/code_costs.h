// What a function's instructions cost a warp on the device, as far as that can be told without running them.
//
// The function is cut into stretches of straight-line code. ptxas reorders within one, so a stretch takes as long as
// its longest chain of dependent instructions, or as its instructions take to issue. What loads wait for is known only
// when they run, so each gets a share of the waits of its stretch: loads that do not depend on each other overlap.
#pragma once

#include <span>
#include <vector>

#include "card/card.h"
#include "program/code.h"

namespace margay::profile {

// What the meter does at one instruction.
struct MeterEntry {
  enum class Event : std::uint8_t {
    kNone,
    kBranch,       // a conditional one
    kTakenWorks,   // the kernel's opening bounds check: the lanes that branch have work
    kTakenLeaves,  // or those lanes have none
    kLoopTest,     // a conditional branch back to the start of a loop
    kLoopEnd,      // an unconditional one
    kHeapCall,
  };
  // Lanes can part or meet only before an instruction that is counted, so its counts hold until the next.
  bool counted = false;
  Event event = Event::kNone;
  float wait_share = 0;  // of a load or an atomic

  // Totals of the stretch that begins here, if one does.
  std::uint32_t instructions = 0;  // as the PTX has them
  float cycles = 0;
  float serial_cycles = 0;  // what a thread would spend on it in a loop that replaced the launch
  float issue_slots = 0;
  float slow_slots = 0;  // in the units for doubles, special functions and matrices
};

struct CodeCosts {
  CodeCosts(const program::Code& code, bool is_kernel, const card::Card& card);

  std::vector<MeterEntry> steps;  // by instruction
};

inline std::span<const isa::Operand> results_of(const program::Instruction& instruction) {
  return {instruction.operands, instruction.result_count};
}

inline std::span<const isa::Operand> sources_of(const program::Instruction& instruction) {
  return {instruction.operands + instruction.result_count, instruction.source_count()};
}

// Whether the instruction stands for one in the PTX, rather than being lowering's own or a later part of one.
inline bool is_written(const program::Instruction& instruction) {
  return instruction.site->first_of_written;
}

// The name of the function that the instruction calls, if the device runtime provides it.
std::string_view builtin_called(const program::Code& code, const program::Instruction& instruction);

}  // namespace margay::profile

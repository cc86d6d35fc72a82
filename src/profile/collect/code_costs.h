// What a function's instructions cost a warp on the device, as far as that can be told without running them. The
// function is cut into stretches of straight-line code, which are its basic blocks.
#pragma once

#include <vector>

#include "profile/collect/instruction_cost.h"
#include "profile/run.h"
#include "program/kernel.h"

namespace margay::profile {

// The ways in which a warp's time is reckoned, side by side.
enum class Variant : std::uint8_t {
  kAsWritten,
  kFromDram,  // if nothing were found in L2
  kConverged,
  kWithoutLocalMemory,
  kInSinglePrecision,
  kCount,
};
using Cycles = Table<Variant>;

struct Stretch {
  // A kernel's opening bounds check, as in `if (i < n)`: which lanes have work.
  enum class Work : std::uint8_t { kUntested, kIfTaken, kUnlessTaken };

  std::uint32_t last = 0;          // its last instruction that the PTX has, if any
  std::uint32_t instructions = 0;  // as the PTX has them
  Work work = Work::kUntested;
  bool awaits_earlier_loads = false;
  bool calls_heap = false;
  bool has_excess = false;   // either of those below
  double serial_cycles = 0;  // what a thread would spend on it in a loop that replaced the launch
  Cycles cycles;
  Demand demand;
  Demand of_local_memory;
  Demand of_double_precision;
};

// What the meter needs to know at one instruction.
struct Step {
  std::uint32_t stretch = kNone;  // that begins here
  // Of a load or an atomic. See schedule.h; the level is 0 if nothing waits for it.
  std::uint16_t level = 0;
  bool is_awaited_later = false;
  bool is_free = false;    // on a GPU it is a move between registers
  float serial_share = 0;  // of its wait, if one thread did all the work
  float lead_cycles = 0;   // how long its stretch goes on after it
  // Of a shared access: the bytes on each side of its address that its stretch moves likewise. ptxas joins these.
  std::uint8_t bytes_before = 0;
  std::uint8_t bytes_from = 0;
};

// One instruction's part of its stretch, for the report by lines.
struct InstructionShare {
  Demand demand;  // with the warp's cycles under kLatency
  PerRemedy excess;
};

struct CodeCosts {
  CodeCosts(const program::Code& code, const program::Kernel& kernel, const card::Card& card);

  std::vector<Stretch> stretches;
  std::vector<Step> steps;               // by instruction
  std::vector<InstructionShare> shares;  // likewise
};

// What ptxas has added to a thread's local memory, for lack of registers.
unsigned spilled_bytes(const program::Kernel& kernel);

}  // namespace margay::profile

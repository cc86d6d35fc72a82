// An entry function, with what a launch needs to know of it and of all that it can call.
#pragma once

#include <vector>

#include "card/launch_rules.h"
#include "program/function.h"

namespace margay::program {

struct SharedVariable {
  std::string_view name;
  std::uint32_t size = 0;
  std::uint32_t alignment = 0;
  bool dynamic = false;  // extern __shared__
};

// Where a kernel's blocks keep their shared variables. All extern __shared__ arrays begin at `dynamic_offset`.
struct SharedLayout {
  // Cards from sm_80 keep the first KiB for the system; cooperative groups use it as scratch.
  static constexpr std::uint32_t kReservedBytes = 1024;

  struct Placement {
    const SharedVariable* variable;
    std::uint32_t offset;
  };
  std::vector<Placement> placements;  // by offset
  std::uint32_t dynamic_offset = kReservedBytes;
  // Whether a variable's address must name its block: code for pairs of blocks finds the even one by clearing a bit.
  bool names_block = false;

  std::uint32_t offset_of(const SharedVariable& variable) const;
};

class Kernel {
 public:
  explicit Kernel(const Function& entry);

  const Function& function;
  std::vector<Slot> parameters;
  std::uint32_t parameter_bytes = 0;
  SharedLayout shared;
  // The entry and every function that it may call, undefined ones included.
  std::vector<const Function*> reachable;
  // cudaFuncSetAttribute changes this.
  card::KernelNeeds needs;
};

}  // namespace margay::program

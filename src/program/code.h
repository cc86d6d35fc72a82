// A function as exec runs it: pre-decoded instructions in an order in which the earliest runnable lanes go first.
//
// Every loop is contiguous and ends in its one latch, through which all its back edges pass, and the rest is in
// topological order. Lanes that part therefore meet again with no reconvergence stack.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "isa/form.h"
#include "program/watch.h"
#include "ptx/syntax.h"

namespace margay::program {

class Function;
struct SharedVariable;

// The object that an access's address was derived from, where lowering can tell.
struct Provenance {
  enum class Root : std::uint8_t { kUnknown, kParameter, kAddress, kSharedVariable };
  Root root = Root::kUnknown;
  // The offset of a kernel parameter (which may turn out to be no pointer), a variable's address, or an index into
  // Code::shared_variables.
  std::uint64_t value = 0;
  std::uint64_t other = value;  // of a sum of two parameters, either may be the pointer

  bool operator==(const Provenance&) const = default;
};

// What tools want to know of an instruction, and exec seldom does.
struct Site {
  const Function* function = nullptr;
  isa::Operation operation;
  // The instruction in the module's text that it is, or is a part of. It may be null for an added jump or return.
  const ptx::Instruction* written = nullptr;
  bool first_of_written = false;
  isa::Flow flow = isa::Flow::kCompute;
  isa::Hardware hardware = isa::Hardware::kNone;
  unsigned capability = 0;
  isa::Combine combine = nullptr;
  Provenance provenance;  // only in an exact address space
  WatchDetails watch;
  std::string unsupported;  // why, for Kind::kUnsupported
};

// One cache line.
struct alignas(64) Instruction {
  static constexpr std::uint32_t kUnguarded = UINT32_MAX;

  isa::LaneFunction function = nullptr;
  // The results and then the sources. A load, store or atomic has its address, of 4 or 8 bytes, as its first source.
  const isa::Operand* operands = nullptr;
  isa::Modes modes = 0;
  std::uint32_t guard = kUnguarded;  // a register offset
  isa::Kind kind = isa::Kind::kUnsupported;
  bool guard_inverted = false;
  bool frame_relative = false;  // the address counts from the frame's place in local memory
  std::uint8_t result_count = 0;
  std::uint16_t operand_count = 0;
  isa::MemoryForm memory;
  // Where a branch or latch goes, or an index into the calls, branch tables or shared variables, as `kind` says.
  // A latch has the index of its loop in `modes`.
  std::uint32_t target = 0;
  // Added to the address; the whole offset for kLoadParameter and kLocalAddress.
  std::int64_t displacement = 0;
  const Site* site = nullptr;
  Watches watches = 0;

  const isa::Operand& source(unsigned index) const { return operands[result_count + index]; }
  unsigned source_count() const { return operand_count - result_count; }
};

struct Loop {
  std::uint32_t header = 0;
  std::uint32_t latch = 0;
  // Whether leaving may depend on another thread or on time: on a strong load, an atomic, an mbarrier, a clock or a
  // call. Or on nothing that the loop changes.
  bool may_poll = false;
  bool exit_is_invariant = false;
  bool exit_may_read_clock = false;
  bool exit_reads_stack = false;
  // The registers that carry over from pass to pass and bear on leaving.
  std::vector<isa::Operand> exit_state;
};

// A place in the local memory of a frame.
struct Slot {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

// The caller writes the arguments where the callee's frame will begin, so a call copies nothing.
struct Call {
  const Function* callee = nullptr;  // null: the first source holds its address
  std::vector<Slot> results;         // from the start of the callee's frame
  std::vector<Slot> arguments;
  std::uint32_t saved_bytes = 0;  // of the registers that are live across it, which a GPU keeps on its stack
};

struct Code {
  std::vector<Instruction> instructions;
  std::vector<isa::Operand> operands;
  std::vector<Site> sites;
  std::vector<Loop> loops;
  std::vector<Call> calls;
  std::vector<std::vector<std::uint32_t>> branch_tables;
  std::vector<const SharedVariable*> shared_variables;

  std::uint32_t register_bytes = 0;  // of a warp
  std::uint32_t live_registers = 0;  // the most 32-bit registers that a thread needs at once

  // A thread's frame in local memory: results and parameters, variables, and then the frames of callees.
  std::uint32_t parameter_bytes = 0;
  std::uint32_t variables_offset = 0;
  std::uint32_t variable_bytes = 0;
  std::uint32_t callee_offset = 0;
  std::uint32_t frame_bytes = 0;

  // In an exact address space, the local arrays of a -G build have gaps between them, which count in `variable_bytes`.
  // A gap is wider than most steps of an index, and a multiple of the usual alignments.
  static constexpr std::uint32_t kArrayGap = 128;
  struct LocalArray {
    std::string name;
    Slot slot;
  };
  std::vector<LocalArray> local_arrays;
  std::vector<Slot> local_gaps;  // by offset
  std::uint32_t gap_bytes = 0;
  std::uint32_t bytes_on_gpu() const { return variable_bytes - gap_bytes; }

  // In an exact address space: the registers that may be used before anything sets them, each with the first such use.
  struct UnsetRegister {
    isa::Operand row;
    std::uint32_t use;
  };
  std::vector<UnsetRegister> unset_registers;

  // For debuggers. A register's row may hold another register wherever it is not live.
  struct Register {
    std::string name;
    ptx::Type type;
    isa::Operand row;
    std::uint32_t live_from;
    std::uint32_t live_to;
    bool read_before_written;
  };
  std::vector<Register> registers;
  std::map<std::string_view, Slot> local_variables;

  std::uint32_t index_of(const Instruction& instruction) const {
    return static_cast<std::uint32_t>(&instruction - instructions.data());
  }
};

}  // namespace margay::program

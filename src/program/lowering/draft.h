// A function on its way from syntax to Code, and the passes that take it there, in their order.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "program/function.h"

namespace margay::program::lowering {

using RegisterId = std::uint32_t;
using BlockId = std::uint32_t;

struct VirtualRegister {
  std::string name;  // empty for a temporary, which lives within one written instruction
  ptx::Type type = ptx::Type::kB32;
  unsigned lane_bytes = 4;

  // From find_liveness. Steps are numbered through the ordered blocks.
  std::uint32_t live_from = UINT32_MAX;
  std::uint32_t live_to = 0;
  bool read_before_written = false;
  // From allocate_registers.
  std::uint32_t offset = 0;
};

struct Value {
  std::optional<RegisterId> id;  // or else the constant `bits`
  std::uint64_t bits = 0;
  unsigned lane_bytes = 4;
};

// An instruction while it is being lowered.
struct Step {
  Instruction instruction;  // but for its operands, guard and site
  Site site;
  std::vector<Value> operands;
  std::optional<RegisterId> guard;

  std::span<const Value> results() const { return std::span(operands).first(instruction.result_count); }
  std::span<const Value> sources() const { return std::span(operands).subspan(instruction.result_count); }
};

// A branch, if there is one, is the last step.
struct BasicBlock {
  std::vector<Step> steps;
  std::vector<BlockId> targets;  // of the branch
  std::optional<BlockId> next;   // where the other lanes go on
  bool is_loop_header = false;
  std::vector<RegisterId> live_in;  // of a loop header only

  std::vector<BlockId> successors() const {
    std::vector<BlockId> all = targets;
    if (next) all.push_back(*next);
    return all;
  }
};

struct DraftLoop {
  BlockId header = 0;
  BlockId latch = 0;
  Loop facts;
  std::vector<RegisterId> exit_state;
};

struct Draft {
  const Function& function;
  Code& code;
  std::vector<VirtualRegister> registers;
  std::vector<BasicBlock> blocks;
  std::vector<DraftLoop> loops;
};

// For each register, the steps that write it. They are valid until a pass adds or removes steps.
using Definitions = std::vector<std::vector<Step*>>;
Definitions find_definitions(Draft& draft);

// Resolves names and decodes. An instruction that cannot be decoded becomes Kind::kUnsupported.
void translate_statements(Draft& draft);
// Moves the local arrays of a -G build apart, into the room that room_for_gaps has asked for.
void separate_arrays(Draft& draft);
std::uint32_t room_for_gaps(const Function& function, const ptx::Variable& locals);
// Drops unreachable blocks, gives each loop a latch, and renumbers the blocks into the order that code.h describes.
void order_blocks(Draft& draft);
// Fuses multiplications with additions where ptxas would.
void contract_products(Draft& draft);
void find_provenance(Draft& draft);
// These two mark the instructions that watch.h describes.
void watch_reals(Draft& draft);
void watch_indices(Draft& draft);
void find_liveness(Draft& draft);
void find_polling_loops(Draft& draft);
// Packs the registers into few rows: a full H100 holds 8,448 warps, and a warp's rows should stay in the L1 cache.
void allocate_registers(Draft& draft);
void emit_code(Draft& draft);
void find_unset_registers(Draft& draft);

}  // namespace margay::program::lowering

// What carries out each isa::Kind other than plain arithmetic.
#pragma once

#include <array>

#include "exec/block.h"

namespace margay::exec {

enum class After : std::uint8_t {
  kContinue,  // with the same lanes and frame, at Warp::running().next
  kSelect,    // the groups have changed
  kEndTurn,   // from a Tier: it would rather run the warps of the block together from here
  kFail,      // Warp::raise has failed the block
};

// `active` is the running lanes whose guard holds, and is never empty.
using Handler = After (*)(Warp& warp, const program::Instruction& instruction, LaneMask active);
using HandlerTable = std::array<Handler, static_cast<std::size_t>(isa::Kind::kUnsupported) + 1>;

// For this CPU.
HandlerTable make_handler_table();

inline Handler handler_of(const program::Instruction& instruction) {
  static const HandlerTable kHandlers = make_handler_table();
  return kHandlers[static_cast<std::size_t>(instruction.kind)];
}

// Each file of this folder fills in its kinds.
class HandlerRegistry {
 public:
  void add(isa::Kind kind, Handler handler) { table[static_cast<std::size_t>(kind)] = handler; }
  HandlerTable table{};
};
void add_address_handlers(HandlerRegistry& registry);
void add_async_copy_handlers(HandlerRegistry& registry);
void add_atomic_handlers(HandlerRegistry& registry);
void add_barrier_handlers(HandlerRegistry& registry);
void add_call_handlers(HandlerRegistry& registry);
void add_collective_handlers(HandlerRegistry& registry);
void add_control_handlers(HandlerRegistry& registry);
void add_latch_handlers(HandlerRegistry& registry);
void add_load_store_handlers(HandlerRegistry& registry);
void add_mbarrier_handlers(HandlerRegistry& registry);
void add_matrix_handlers(HandlerRegistry& registry);
void add_special_register_handlers(HandlerRegistry& registry);
void add_tensor_map_handlers(HandlerRegistry& registry);
void add_tensor_allocation_handlers(HandlerRegistry& registry);
void add_tensor_memory_handlers(HandlerRegistry& registry);
void add_warpgroup_handlers(HandlerRegistry& registry);
void add_texture_handlers(HandlerRegistry& registry);

// Ends the process with exit status 125, naming the instruction and where it is.
[[noreturn]] void refuse_instruction(Warp& warp, const program::Instruction& instruction, std::string_view reason);

// A call whose callee is known, as the handler of Kind::kCall makes it.
After call_function(Warp& warp, const program::Instruction& instruction, const program::Function& callee,
                    LaneMask lanes);

// An estimate of what the call takes of cudaLimitStackSize, if it is recursive.
std::uint32_t frame_bytes_on_gpu(const program::Call& call, const program::Code& callee);

// The warp has changed memory that its own spinning lanes may be watching.
After signal(Warp& warp);
// `lanes` run the instruction again whenever something may have changed.
After wait_and_retry(Warp& warp, const program::Instruction& instruction, LaneMask lanes);

// For a lane whose access is left out.
void clear_results(Warp& warp, const program::Instruction& instruction, unsigned lane);

// Lanes have exited, so those that waited for them may go on.
void complete_collectives(Warp& warp);
void arrive_if_whole(Warp& warp);
// A barrier has completed with this vote.
void release_from_barrier(Warp& warp, unsigned lanes, unsigned true_lanes);

// Sets the `active` lanes of a row of 4 or 8 bytes a lane to `value_of(lane)`, in a form that vectorises.
template <class ValueOf>
void fill_row(const isa::Operand& result, std::byte* registers, LaneMask active, ValueOf value_of) {
  const auto fill = [&]<class T>(T* row) {
    if (active == kAllLanes) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane) row[lane] = static_cast<T>(value_of(lane));
    } else {
      for (const unsigned lane : Lanes(active)) row[lane] = static_cast<T>(value_of(lane));
    }
  };
  if (result.lane_bytes() == 4) {
    fill(result.row<std::uint32_t>(registers));
  } else {
    fill(result.row<std::uint64_t>(registers));
  }
}

inline void broadcast(const isa::Operand& result, std::byte* registers, LaneMask active, std::uint64_t value) {
  fill_row(result, registers, active, [value](unsigned) { return value; });
}

}  // namespace margay::exec

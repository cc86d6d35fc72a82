// What compiled code reads and writes besides the warp's registers. The code holds no address, so that another
// process can load it from the cache.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/dim3.h"
#include "base/lanes.h"
#include "exec/local_states.h"
#include "exec/warp.h"
#include "memory/translation_cache.h"
#include "program/code.h"

namespace margay::exec {
class Block;
class FlowObserver;
}  // namespace margay::exec

namespace margay::jit {

class Runner;
struct Plan;

// Larger functions stay in the interpreter.
inline constexpr unsigned kMostBlocks = 4096;
// A warp with more segments than this is irregular.
inline constexpr unsigned kMostSegments = 4;
inline constexpr unsigned kShortestSegment = kWarpSize / kMostSegments;

inline constexpr std::uint64_t kNotAnnounced = std::uint64_t{1} << 63;

inline constexpr std::uint32_t kLocalSlot = UINT32_MAX;

// What compiled code has done of the things that exec::Activity counts. Only whether a count changes matters.
inline constexpr std::uint32_t kStored = 1;
inline constexpr std::uint32_t kPolled = 2;
inline constexpr std::uint32_t kSignalled = 4;

// A loop that may be a spin makes this many passes before the interpreter's latch is asked. Most such loops probe a
// table or retry a compare-and-swap, and have ended by then.
inline constexpr std::uint32_t kUnjudgedPasses = 16;

inline constexpr std::uint32_t kEndOfRound = UINT32_MAX;

using Triple = std::array<std::uint32_t, 3>;

inline Triple triple(Dim3 dim) {
  return {dim.x, dim.y, dim.z};
}

struct alignas(64) WarpContext {
  std::byte* registers = nullptr;
  std::byte* local = nullptr;
  Triple tid{};  // of lane 0
  std::uint32_t index = 0;
  LaneMask live = 0;
  // These lanes run from the start of this basic block.
  LaneMask lanes = 0;
  std::uint32_t block = 0;
  // The live lanes again, if the warp is in the queue. When they reach __syncthreads or the end together, compiled
  // code sets `block` to the one after the barrier or to 0, and goes on with the next warp.
  LaneMask in_step = 0;
  // What holds the registers and local memory of a warp that has not started.
  std::unique_ptr<exec::Warp>* spare = nullptr;
  std::uint32_t local_bytes = 0;  // of each lane, that `local` has room for

  void find_local_memory(const exec::Warp& warp) {
    local = warp.local_memory();
    local_bytes = warp.local_bytes();
  }
};

// The members before `warp` must not change during one run of a function: its code takes them for constants.
struct Context {
  // Of the thread block.
  exec::Block* block = nullptr;
  const std::byte* parameters = nullptr;
  std::byte* shared = nullptr;
  std::uint64_t shared_bytes = 0;
  std::uint64_t shared_window = 0;
  std::uint64_t shared_origin = 0;
  Triple ntid{};
  Triple ctaid{};
  Triple nctaid{};

  // Of the frame.
  std::uint32_t local_base = 0;
  const program::Instruction* instructions = nullptr;

  const memory::TranslationCache::Entry* translations = nullptr;
  // These give false if compiled code must leave after the instruction.
  bool (*handle)(Context&, std::uint32_t instruction, LaneMask active) = nullptr;
  bool (*call)(Context&, std::uint32_t instruction, LaneMask active, std::uint64_t uniform_target) = nullptr;
  // Runs the instruction's LaneFunction with subnormals as usual, for code that flushes them.
  void (*compute)(Context&, std::uint32_t instruction, LaneMask active) = nullptr;
  // As TranslationCache::point_slot.
  bool (*point_slot)(Context&, std::uint32_t slot, std::uint64_t address) = nullptr;
  // Tells any observers of a regular access, and gives the distance from guest addresses to bytes. Gives kNotAnnounced,
  // and tells nobody, if the interpreter must do it.
  std::uint64_t (*announce)(Context&, std::uint32_t access, LaneMask active) = nullptr;
  // Tells the observers of an access at `offsets`: in shared memory if it names that, and else in the allocation that
  // `slot` names, or in local memory. Gives false, and tells nobody, if it is not within one shared variable.
  bool (*announce_scattered)(Context&, std::uint32_t instruction, LaneMask active, std::uint32_t slot) = nullptr;
  // All its members are here. Gives false if compiled code must leave after the instruction.
  bool (*announce_collective)(Context&, std::uint32_t instruction, LaneMask active) = nullptr;
  // The parameters or the variables of a frame that lie around an offset in local memory: their start in the upper
  // half, and their size in the lower.
  std::uint64_t (*find_local_range)(Context&, std::uint32_t offset) = nullptr;
  // As exec::FlowObserver.
  void (*report_reach)(Context&, std::uint32_t instruction, LaneMask lanes) = nullptr;
  void (*report_jump)(Context&, std::uint32_t instruction, LaneMask lanes, LaneMask taken) = nullptr;

  // From here on, members may change.
  WarpContext* warp = nullptr;  // that runs
  WarpContext* end_of_queue = nullptr;
  std::uint32_t at_barrier = 0;  // how many of the queue have come to __syncthreads in this round
  // The kernel whose next block can use the queue as it is. Starting a warp takes its spare, and so ends that.
  const Plan* queued_for = nullptr;

  // Of the frame.
  std::uint32_t stack_bytes = 0;  // no less than exec::Frame::recursion_bytes
  const Plan* plan = nullptr;
  // The lanes that wait at the start of each basic block. All zero outside compiled code.
  LaneMask* waiting = nullptr;
  std::uint32_t unjudged_passes = 0;  // left to a loop that is entered in its middle

  // Of a warp that does not run in step.
  std::uint64_t local_window = 0;
  bool call_slots_are_watched = false;
  const exec::LocalStates* local_states = nullptr;

  LaneMask lanes = 0;  // that ran, on the way out
  std::int32_t budget = 0;
  std::uint32_t activity = 0;
  // The bases of an access that is about to be announced.
  std::array<std::uint64_t, kMostSegments> addresses{};

  exec::FlowObserver* flow_observer = nullptr;
  Runner* runner = nullptr;
  bool traced = false;
  // Of the last access that was announced. A pointer that goes from one object to the next is used by several.
  const memory::TranslationCache::Entry* last_object = nullptr;
  alignas(isa::kRowAlignment) PerLane<std::uint32_t> offsets{};  // of a scattered access that is about to be announced
  // Scratch: for a scattered store, or a load whose idle lanes point outside its object.
  alignas(isa::kRowAlignment) std::array<std::byte, 4096> staging{};
};

// Gives the index of the Exit that Context::warp took, or kEndOfRound.
using MachineFunction = std::uint32_t (*)(Context* context);

}  // namespace margay::jit

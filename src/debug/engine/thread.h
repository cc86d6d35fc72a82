// One thread of the device as it stands: its frames, and the memory that it can reach. Nothing here is seen by the
// checkers or moves the clock, so looking never changes what the program goes on to do.
#pragma once

#include <vector>

#include "debug/protocol.h"
#include "debug/symbols/function_info.h"
#include "exec/cluster.h"

namespace margay::debug {

// A frame as the user counts them: a call, or an inlined one.
struct Level {
  const exec::Frame* frame = nullptr;
  const program::Instruction* instruction = nullptr;
  FunctionInfo* info = nullptr;
  const Point* point = nullptr;
  const Activation* activation = nullptr;
};

struct Thread {
  exec::Warp* warp = nullptr;
  unsigned lane = 0;
  const exec::Frame* frame = nullptr;
  const program::Instruction* instruction = nullptr;

  static Thread running(exec::Warp& warp, const program::Instruction& instruction, unsigned lane) {
    return {&warp, lane, &warp.frame(), &instruction};
  }
  // Where its group stands. Nothing if it has exited.
  static std::optional<Thread> resting(exec::Warp& warp, unsigned lane);

  ThreadId id() const;
  // Innermost first.
  std::vector<Level> levels() const;
  // The first that is in the user's code, or else the first.
  unsigned user_level() const;
  // "thread (3,0,0) of block (1,0,0) of grid 2"
  std::string describe() const;

  Address local_address(std::uint64_t offset) const;
  Address shared_address(std::uint64_t offset) const;
};

bool is_in_compiled_code(const exec::Frame& frame);
// Whether a row holds what the program last put there, when its frame stands at `instruction`.
bool can_trust(const exec::Frame& frame, const program::Instruction& instruction, const isa::Operand& row);

ThreadId id_of(const exec::Warp& warp, unsigned lane);
// The lane that is this thread, if `warp` has it.
inline std::optional<unsigned> lane_of(const exec::Warp& warp, ThreadId id) {
  const bool has = warp.index() == id.thread / kWarpSize && id_of(warp, id.thread % kWarpSize) == id;
  return has ? std::optional(id.thread % kWarpSize) : std::nullopt;
}

// Bytes of the guest's memory, in any space.
struct Span {
  std::byte* base = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::optional<unsigned> lane;  // in local memory, which is interleaved
  memory::AllocationPtr allocation;

  // `thread` may be null for global memory. Throws Error.
  static Span locate(const memory::AddressSpace& space, const Thread* thread, Address address, std::uint64_t size);

  std::string read() const;
  void write(std::string_view bytes) const;
};

}  // namespace margay::debug

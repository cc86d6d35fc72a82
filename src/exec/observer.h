// How tools watch warps. Events come on the worker that runs the block, so those of one cluster never overlap, and
// those of different clusters may. With no observer, exec tests one flag for each memory instruction.
//
// Most tools want few of the frequent events. One that does not override such an event is soon unsubscribed from it.
#pragma once

#include <cstdint>
#include <string>

#include "base/lanes.h"
#include "base/status.h"
#include "memory/allocation.h"
#include "program/code.h"

namespace margay::exec {

class Block;
class Warp;
struct BlockFailure;
struct Frame;
struct MbarrierEvent;
struct TensorEvent;

enum class AccessKind : std::uint8_t { kRead, kWrite, kAtomic };

// How a warp's addresses lie, when exec has noticed.
enum class Pattern : std::uint8_t {
  kScattered,
  kUniform,     // all lanes have the same address
  kContiguous,  // lane n is n * bytes past where lane 0 would be
};

// As on a GPU, the lanes' copies of one word of local memory lie side by side.
constexpr std::uint64_t interleaved(std::uint64_t offset, unsigned lane) {
  return (((offset / 4 * kWarpSize) + lane) * 4) + (offset % 4);
}

// The part of one instruction that falls in one allocation, or in one block's shared memory, or in local or
// parameter space. It is in bounds and aligned.
struct Access {
  const program::Instruction* instruction = nullptr;
  AccessKind kind = AccessKind::kRead;
  ptx::Space space = ptx::Space::kGlobal;  // kGlobal (constant memory too), kShared, kLocal or kParam
  Pattern pattern = Pattern::kScattered;
  isa::Order order = isa::Order::kWeak;
  isa::Scope scope = isa::Scope::kGpu;
  isa::Proxy proxy = isa::Proxy::kGeneric;
  LaneMask lanes = 0;
  std::uint32_t bytes = 0;  // for each lane
  // A matrix moves in several accesses. This one begins here in the lane's data registers, laid end to end.
  // Of a warpgroup product it is the place of lane 0's chunk among those of A and then B.
  std::uint32_t first_byte = 0;
  // For each of `lanes`, from the start of the allocation or of the space.
  const std::uint64_t* offsets = nullptr;
  // What the offsets count from. Local memory is interleaved: use at().
  std::byte* base = nullptr;
  memory::Allocation* allocation = nullptr;
  Block* owner = nullptr;  // of shared memory: another block of the cluster, at times
  LaneMask adjoining = 0;  // if it is scattered: lanes that are known to begin where the lane before them ends
  mutable bool is_dismissed = false;

  // The observer at hand needs no more accesses of this kind by this instruction to this allocation or variable, until
  // the launch ends or Dismissals::revoke_all. It may still get some.
  void dismiss() const { is_dismissed = true; }

  // Byte `index` of a lane's access. In local memory only the rest of its 4-byte word follows it.
  std::byte* at(unsigned lane, std::uint64_t index = 0) const {
    const std::uint64_t offset = offsets[lane] + index;
    return space == ptx::Space::kLocal ? base + interleaved(offset, lane) : base + offset;
  }
};

enum class FaultKind : std::uint8_t {
  kBadAddress,
  kMisaligned,
  kReadOnly,
  kForeignAddress,  // in another block's shared or another thread's local memory; only in an exact address space
  kBadFree,
  kStackOverflow,
  kBadCall,
  kMisalignedBox,  // of a tensor copy
  kOutsideTensorMemory,
  kFreedTensorMemory,
  kBadTensorFree,
  kTensorMemoryLeak,
  kIllegalInstruction,
  kTrap,
  kGridSyncWithoutWorkspace,
  kAssertion,
};

constexpr bool is_bad_access(FaultKind kind) {
  return kind <= FaultKind::kForeignAddress;
}
constexpr bool is_bad_tensor_access(FaultKind kind) {
  return kind >= FaultKind::kOutsideTensorMemory && kind <= FaultKind::kBadTensorFree;
}
constexpr bool can_be_left_out(FaultKind kind) {
  return is_bad_access(kind) || kind == FaultKind::kBadFree || is_bad_tensor_access(kind);
}
constexpr bool is_memory_fault(FaultKind kind) {
  return can_be_left_out(kind) || kind == FaultKind::kStackOverflow || kind == FaultKind::kBadCall ||
         kind == FaultKind::kMisalignedBox;
}

// What stops a kernel on a GPU.
struct Fault {
  FaultKind kind = FaultKind::kTrap;
  Status status = Status::kLaunchFailure;
  const program::Instruction* instruction = nullptr;
  unsigned lane = 0;
  std::string message;  // "a write of 4 bytes at 0x0 is in no allocation"

  // Of a bad access.
  AccessKind access = AccessKind::kRead;
  ptx::Space space = ptx::Space::kGeneric;
  std::uint64_t address = 0;  // in `space`
  std::uint32_t bytes = 0;

  // If it is given, it and the message say all, and a tool need not guess at the cause.
  std::string remedy;
};

enum class FaultResponse : std::uint8_t {
  kUnreported,  // the kernel fails, and the core prints a message
  kReported,    // the kernel fails
  kCarryOn,     // a bad access or free is left out, and a load gives zero; any other fault is as for kReported
};

enum class FrequentEvent : std::uint8_t {
  kWarpStart,
  kAccess,
  kCollectiveArrive,
  kCollective,
  kBarrierArrive,
  kBarrierComplete,
  kCall,
  kReturn,
  kExit,
};

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_block_start(Block& /*block*/) {}
  virtual void on_block_end(Block& /*block*/) {}
  // When it first runs. Warps and blocks are recycled with their attachments, which these events should reset.
  virtual void on_warp_start(Warp& warp) { unsubscribe(warp, FrequentEvent::kWarpStart); }

  // Before each instruction of a warp that this observer traces (Warp::trace). `active` has the guard applied.
  // All guest state is in order here, so a debugger may stay inside the call.
  virtual void on_instruction(Warp& /*warp*/, const program::Instruction& /*instruction*/, LaneMask /*active*/) {}

  // `lanes` are about to do what the launch watches for (program/watch.h). It follows any on_instruction.
  virtual void on_watch(Warp& /*warp*/, const program::Instruction& /*instruction*/, LaneMask /*lanes*/) {}

  // Before the bytes move. Strong accesses to a global location are announced in the order in which they happen.
  virtual void on_access(Warp& warp, const Access& /*access*/) { unsubscribe(warp, FrequentEvent::kAccess); }
  virtual void on_fence(Warp& /*warp*/, const program::Instruction& /*fence*/, LaneMask /*lanes*/) {}

  // tensormap.cp_fenceproxy too, after its accesses.
  virtual void on_proxy_fence(Warp& /*warp*/, const program::Instruction& /*fence*/, LaneMask /*lanes*/) {}
  // A commit or a wait, of copies or of products; and wgmma.fence.
  virtual void on_async_group(Warp& /*warp*/, const program::Instruction& /*instruction*/, LaneMask /*lanes*/) {}
  // After an operation on an mbarrier, and after its access. Of a copy that completes on one, after its data's too.
  virtual void on_mbarrier(Warp& /*warp*/, const MbarrierEvent& /*event*/) {}
  // Each tcgen05 instruction that is not at fault: before it takes effect, and after its reads of shared memory.
  virtual void on_tensor_memory(Warp& /*warp*/, const TensorEvent& /*event*/) {}

  // `lanes` reach a collective and name `members`; they go on to wait for the rest.
  virtual void on_collective_arrive(Warp& warp, const program::Instruction& /*collective*/, LaneMask /*lanes*/,
                                    LaneMask /*members*/) {
    unsubscribe(warp, FrequentEvent::kCollectiveArrive);
  }
  // `lanes` have met, perhaps from several instructions, and the collective is about to run on `operands`.
  virtual void on_collective(Warp& warp, const program::Instruction& /*collective*/, LaneMask /*lanes*/,
                             std::byte* /*registers*/, const isa::Operand* /*operands*/) {
    unsubscribe(warp, FrequentEvent::kCollective);
  }

  // `lanes` reach a block barrier; bar.arrive too.
  virtual void on_barrier_arrive(Warp& warp, const program::Instruction& /*barrier*/, LaneMask /*lanes*/,
                                 unsigned /*number*/) {
    unsubscribe(warp, FrequentEvent::kBarrierArrive);
  }
  // All that it waited for have arrived. The masks have a bit for each warp: those that came, and those that waited.
  virtual void on_barrier_complete(Block& block, unsigned /*number*/, std::uint32_t /*arrived*/,
                                   std::uint32_t /*released*/) {
    unsubscribe(block, FrequentEvent::kBarrierComplete);
  }
  // barrier.cluster.arrive, and barrier.cluster.wait as it ends. Phases count from 0.
  virtual void on_cluster_arrive(Warp& /*warp*/, const program::Instruction& /*barrier*/, LaneMask /*lanes*/,
                                 std::uint64_t /*phase*/) {}
  virtual void on_cluster_wait_end(Warp& /*warp*/, LaneMask /*lanes*/, std::uint64_t /*phase*/) {}
  // griddepcontrol.wait, or else launch_dependents.
  virtual void on_grid_dependency(Warp& /*warp*/, LaneMask /*lanes*/, bool /*waits*/) {}
  // Just before the response to clusterlaunchcontrol.try_cancel is written, for each block that gets it.
  virtual void on_cancel_response(Warp& /*warp*/, const program::Instruction& /*request*/, unsigned /*lane*/,
                                  bool /*cancelled*/) {}

  // `lanes` have entered `frame`, or are about to leave it.
  virtual void on_call(Warp& warp, Frame& /*frame*/, LaneMask /*lanes*/) { unsubscribe(warp, FrequentEvent::kCall); }
  virtual void on_return(Warp& warp, Frame& /*frame*/, LaneMask /*lanes*/) {
    unsubscribe(warp, FrequentEvent::kReturn);
  }
  virtual void on_exit(Warp& warp, LaneMask /*lanes*/) { unsubscribe(warp, FrequentEvent::kExit); }

  // Called once for each lane at fault. The strongest response counts.
  virtual FaultResponse on_fault(Warp& /*warp*/, const Fault& /*fault*/) { return FaultResponse::kUnreported; }
  // For what is found when the block's last thread has gone.
  virtual FaultResponse on_fault_at_exit(Block& /*block*/, const BlockFailure& /*failure*/) {
    return FaultResponse::kUnreported;
  }

 protected:
  // It needs no more of these events from the launch, though it may still get some.
  void unsubscribe(Block& block, FrequentEvent event) const;
  void unsubscribe(Warp& warp, FrequentEvent event) const;
};

}  // namespace margay::exec

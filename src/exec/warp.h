// A warp: 32 threads that run as one for as long as they agree.
//
// Lanes that part become groups. The earliest runnable group runs, and groups that meet merge; with the order that
// program/code.h promises, that is all the reconvergence there is. A group that cannot go on says what it waits for,
// and the others go past it, so a lock that is contended inside one warp makes progress. All of this is data: nothing
// of a warp lives on the host's stack between instructions.
#pragma once

#include <memory>
#include <vector>

#include "base/attachments.h"
#include "exec/buffer.h"
#include "exec/environment.h"
#include "exec/launch.h"

namespace margay::exec {

// One activation of a function, shared by all the lanes that came by the same calls.
struct Frame {
  const program::Function* function = nullptr;
  const program::Code* code = nullptr;
  Frame* caller = nullptr;
  const program::Instruction* call = nullptr;  // in the caller
  LaneMask lanes = 0;                          // in it or in its callees
  std::uint32_t depth = 0;
  std::uint32_t local_base = 0;
  std::uint32_t recursion_bytes = 0;  // an estimate of the stack that recursion has taken on a GPU
  mutable const program::CodePlace* interned_call = nullptr;
  Buffer registers;
  // Set while a Tier keeps the registers in a form of its own, which is only between a barrier and the warp's next
  // turn.
  const void* packed = nullptr;
  Attachments attachments;

  program::CodePlace place_of(const program::Instruction& instruction) const;
};

enum class Wait : std::uint8_t {
  kNone,
  kWarp,     // for the other lanes of `token`, at a collective
  kBarrier,  // number `token`
  kClusterBarrier,
  // These are tried again whenever something may have changed.
  kSpin,      // in a loop that only another thread can end
  kYield,     // in a loop that may end by itself
  kChildren,  // in cudaDeviceSynchronize, or for a launch slot
};

constexpr bool is_retried(Wait wait) {
  return wait >= Wait::kSpin;
}

struct Group {
  LaneMask lanes = 0;
  Wait wait = Wait::kNone;
  std::uint32_t token = 0;
  Frame* frame = nullptr;
  const program::Instruction* next = nullptr;
  const program::Instruction* waits_at = nullptr;
};

// Running totals by which a latch tells a fruitless pass from a useful one.
struct Activity {
  std::uint32_t polls = 0;    // strong loads, atomics, mbarrier tests
  std::uint32_t signals = 0;  // strong stores, and atomics that changed a value
  std::uint32_t effects = 0;  // anything else that another thread could notice
  std::uint32_t clock_reads = 0;
  std::uint32_t sleeps = 0;
};

struct LoopHistory {
  const program::Instruction* latch = nullptr;
  const Frame* frame = nullptr;
  Activity activity;
  std::uint64_t fingerprint = 0;
  std::uint32_t passes = 0;
};

// The memory that alloca hands out, which has offsets of its own in local space.
struct DynamicStack {
  static constexpr std::uint32_t kBase = 1 << 28;
  struct Mark {
    const Frame* frame;
    unsigned lane;
    std::uint32_t top;
  };
  Buffer bytes;
  PerLane<std::uint32_t> tops{};
  std::vector<Mark> marks;  // what to give back when a lane leaves a frame
};

// The wgmma products that a warp has issued and not waited for. Their results are in the registers already.
struct ProductsInFlight {
  struct Product {
    program::CodePlace place;
    std::uint32_t group;  // how many had been committed before
  };
  std::vector<Product> products;
  std::uint32_t committed = 0;
};

// Lanes whose last test of an mbarrier failed.
struct MbarrierWait {
  LaneMask lanes;
  const struct MbarrierRecord* mbarrier;
};

class WarpPool;

class Warp {
 public:
  void start(Block& block, unsigned index, LaneMask lanes);
  // Registers for a kernel that a Tier runs before it starts the warp. They and local memory stay as they are at the
  // start.
  std::byte* make_room(const program::Code& kernel) {
    root_.registers.reserve(kernel.register_bytes);
    local_.reserve(std::size_t{kernel.frame_bytes} * kWarpSize);
    return root_.registers.data();
  }
  // Gives back the frames of a warp that did not run to its end.
  void abandon();

  Block& block() const { return *block_; }
  Launch& launch() const { return *launch_; }
  Environment& environment() const { return *environment_; }
  unsigned index() const { return index_; }
  unsigned thread_rank(unsigned lane) const { return (index_ * kWarpSize) + lane; }
  Dim3 thread_index(unsigned lane) const { return launch_->shape().block.position_of(thread_rank(lane)); }
  // The lanes that have not exited.
  LaneMask live() const { return live_; }
  // Lane 0's tag in generic addresses of local memory; each lane adds its number. Zero if tags are off.
  std::uint64_t local_tag() const { return local_tag_; }

  // The group that is executing; its `next` is already past the current instruction.
  Group& running() { return running_; }
  const Group& running() const { return running_; }
  Frame& frame() const { return *running_.frame; }
  std::byte* registers() const { return running_.frame->registers.data(); }
  program::CodePlace place_of(const program::Instruction& instruction) const { return frame().place_of(instruction); }

  bool converged() const { return others_.empty(); }
  template <class Visit>
  void for_each_group(Visit visit) {
    if (running_.lanes != 0) visit(running_);
    for (Group& group : others_) visit(group);
  }

  // Moves some of the running lanes into a new group like the running one. The reference lasts until the next split.
  Group& split(LaneMask lanes);
  // Makes some or all of the running lanes wait at `instruction`.
  void suspend(LaneMask lanes, Wait wait, const program::Instruction& instruction, std::uint32_t token = 0);
  void wake_retried();
  // Makes the earliest runnable group the running one. False if there is none.
  bool select();
  // Where the running group would meet another.
  const program::Instruction* rejoin_point() const { return rejoin_point_; }
  bool has_other_runnable() const;

  // The frame of `lanes` inside `callee`, joined if other lanes are there already.
  Frame& enter(const program::Instruction& call, const program::Function& callee, LaneMask lanes);
  void leave(Frame& frame, LaneMask lanes);
  // `lanes` of the running group end.
  void retire(LaneMask lanes);

  // Interleaved; see Access::at.
  std::byte* local_memory() const { return local_.data(); }
  // How much of it there is room for in each lane.
  std::uint32_t local_bytes() const { return local_.size() / kWarpSize; }
  DynamicStack& dynamic_stack();
  const DynamicStack* existing_dynamic_stack() const { return dynamic_stack_.get(); }

  // Whether `observer` gets on_instruction for this warp. Off when the warp starts.
  void trace(Observer& observer, bool on);
  const std::vector<Observer*>& tracers() const { return tracers_; }

  // Tells the observers, and fails the block unless one says to carry on. Returns whether to carry on.
  bool raise(const Fault& fault);

  Activity activity;
  std::vector<LoopHistory> loop_histories;
  LaneMask at_cluster_barrier = 0;  // the lanes that have arrived in the current phase
  PerLane<Status> last_errors{};    // valid for `failed_lanes`
  LaneMask failed_lanes = 0;
  std::uint64_t run_while_others_wait = 0;
  ProductsInFlight in_flight;
  std::vector<MbarrierWait> mbarrier_waits;
  Attachments attachments;

 private:
  void prepare(Frame& frame, const program::Function& function);
  void select_among_groups();

  Block* block_ = nullptr;
  Launch* launch_ = nullptr;
  Environment* environment_ = nullptr;
  unsigned index_ = 0;
  LaneMask live_ = 0;
  std::uint64_t local_tag_ = 0;

  Group running_;
  std::vector<Group> others_;
  const program::Instruction* rejoin_point_ = nullptr;
  std::vector<Observer*> tracers_;

  Frame root_;
  std::vector<std::unique_ptr<Frame>> callee_frames_;
  Buffer local_;
  std::unique_ptr<DynamicStack> dynamic_stack_;
};

// A worker's spare warps and frames. The last to end is the first to start again, so its registers are in the cache.
class WarpPool {
 public:
  template <class T>
  class Shelf {
   public:
    std::unique_ptr<T> take() {
      if (spare_.empty()) return std::make_unique<T>();
      std::unique_ptr<T> item = std::move(spare_.back());
      spare_.pop_back();
      return item;
    }
    void put(std::unique_ptr<T> item) {
      if (spare_.size() < kMostSpare) spare_.push_back(std::move(item));
    }

   private:
    // A few full blocks; the thousands of a cooperative grid go back to the system.
    static constexpr std::size_t kMostSpare = 256;
    std::vector<std::unique_ptr<T>> spare_;
  };

  Shelf<Warp> warps;
  Shelf<Frame> frames;
};

}  // namespace margay::exec

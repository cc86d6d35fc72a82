// What each warp knows of the tcgen05 operations of its cluster.
//
// Loads and stores complete at their warp's wait, and products, copies and shifts on the mbarrier of their thread's
// commit. A load has also arrived once one of its registers has been used, though PTX orders nothing by that.
#pragma once

#include "check/pipelines/cluster_log.h"

namespace margay::check::pipelines {

struct TensorUse {
  // What decides whether two products, or a shift and a copy, form a pipeline.
  struct Shape {
    std::uint16_t m = 0;
    std::uint16_t n = 0;
    std::uint16_t first_sum = 0;
    bool is_4x256 = false;

    bool operator==(const Shape&) const = default;
  };

  Mark mark;        // with its place in its queue
  Time issued = 0;  // by its warp's clock
  isa::tcgen05::Op op{};
  Shape shape;
};

class TensorOrder {
 public:
  // A thread's last commit.
  struct Commit {
    Mark mark;  // with what it covers of the thread's queue
    const exec::MbarrierRecord* mbarrier = nullptr;
  };

  explicit TensorOrder(ClusterLog& log) : log_(log) {}

  // Gives the mark of an operation its place in a queue.
  void enqueue(Mark& operation, isa::tcgen05::Op op);
  void on_event(const exec::Warp& warp, const exec::TensorEvent& event);
  // What the arrival of a commit tells those who wait for it.
  Mark on_commit_arrival(const exec::Warp& warp, const exec::MbarrierEvent& event);

  // While this holds, on_instruction needs all that the warp runs.
  bool has_unused_loads(const exec::Warp& warp) { return !state_of(log_.order.id_of(warp)).unused.empty(); }
  void on_instruction(const exec::Warp& warp, const program::Instruction& instruction);

  bool has_arrived(WarpId warp, const TensorUse& load) const;
  // Whether `warp` has learnt that tcgen05.fence::before_thread_sync followed the use.
  bool is_fenced_before_sync(WarpId warp, const TensorUse& use) const;
  // What it knew at its last tcgen05.fence::after_thread_sync.
  const Clock& known_at_fence(WarpId warp) const { return warps_.at(warp).known_at_fence; }
  // Null if none has followed the operation.
  const Commit* commit_of(const Mark& operation) const;

 private:
  struct WarpState {
    Time step = 1;  // its operations' place in every queue
    Queue loads;
    Queue arrived_loads;
    Queue stores;
    Queue fenced;
    Clock known_at_fence;
    const exec::Frame* frame = nullptr;
    std::map<std::uint32_t, Time> unused;  // the load that each of these registers of `frame` waits for
  };
  struct ThreadState {
    Queue operations;
    Commit commit;
  };

  WarpState& state_of(WarpId warp);
  ThreadState& thread_of(const Mark& mark);

  ClusterLog& log_;
  std::map<WarpId, WarpState> warps_;
  std::map<std::pair<WarpId, unsigned>, ThreadState> threads_;
};

}  // namespace margay::check::pipelines

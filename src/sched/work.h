// The nodes of the dependency graph: grids, operations, tasks, host functions and markers.
//
// Work starts when all that it was submitted after is complete. It is complete when its own body has ended and all
// of its children are complete.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/attachments.h"
#include "memory/allocation.h"
#include "sched/gpu.h"

namespace margay::memory {
struct Annotations;
}

namespace margay::sched {

class Work;
using WorkPtr = std::shared_ptr<Work>;

enum class WorkKind : std::uint8_t { kGrid, kOperation, kTask, kHostFunction, kMarker };

class Work : public std::enable_shared_from_this<Work> {
 public:
  virtual ~Work() = default;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  WorkKind kind() const { return kind_; }
  Gpu& gpu() const { return gpu_; }
  bool is_complete() const { return complete_.load(std::memory_order_acquire); }
  // The work that cannot complete before this, or null; also null once this is complete.
  Work* parent() const { return parent_.get(); }
  // When it completed, on the scheduler's clock. Kept only for markers and for work without a parent.
  std::uint64_t completed_ns() const { return completed_ns_; }

  Attachments attachments;
  // Of a grid or an operation, from its submission; a child has its parent's. Null if the program has made none.
  std::shared_ptr<const memory::Annotations> annotations;
  bool in_graph = false;  // it is a node of a CUDA graph, or a child of one
  // A tool may set this in on_submit. The host's call then waits so long for the work, unseen by tools.
  std::chrono::milliseconds head_start{0};

 protected:
  Work(WorkKind kind, Gpu& gpu) : kind_(kind), gpu_(gpu) {}

 private:
  friend class Graph;

  WorkKind kind_;
  Gpu& gpu_;
  std::atomic<bool> complete_ = false;
  std::uint64_t completed_ns_ = 0;

  // The rest is guarded by the dispatcher's lock.
  WorkPtr parent_;
  std::vector<WorkPtr> successors_;
  std::uint32_t unmet_ = 0;
  std::uint64_t open_children_ = 0;
  bool body_ended_ = false;
  bool holds_launch_slot_ = false;
  bool is_tail_ = false;
  // Tail launches that have yet to start, as a list through `next_tail_`.
  WorkPtr first_tail_;
  Work* last_tail_ = nullptr;
  WorkPtr next_tail_;
};

// Does nothing: an event, or the meeting of several streams.
class Marker final : public Work {
 public:
  explicit Marker(Gpu& gpu) : Work(WorkKind::kMarker, gpu) {}
};

// Runs a function, even after a fault. A kTask runs on a worker, must not block and touches nothing that a tool
// watches; it may submit children of its own, which is how graphs run. A kHostFunction is the program's code, and runs
// on a thread of its own.
class Task final : public Work {
 public:
  Task(WorkKind kind, Gpu& gpu, std::function<void(Task&)> body) : Work(kind, gpu), body_(std::move(body)) {}

  void run() { std::exchange(body_, nullptr)(*this); }

 private:
  std::function<void(Task&)> body_;
};

}  // namespace margay::sched

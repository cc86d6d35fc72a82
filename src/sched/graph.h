// The rules of the dependency graph: what may start, and what is complete. It runs nothing and takes no lock, and it
// never recurses, so a family may be as deep as memory allows.
#pragma once

#include <functional>
#include <span>

#include "sched/tool.h"

namespace margay::sched {

class Graph {
 public:
  // Markers need nothing done, so they are never handed to `ready`.
  Graph(std::span<Tool* const> tools, std::function<void(WorkPtr)> ready, std::function<std::uint64_t()> now_ns)
      : tools_(tools), ready_(std::move(ready)), now_ns_(std::move(now_ns)) {}

  struct Placement {
    Work* parent = nullptr;
    bool holds_launch_slot = false;
    bool tail = false;
    bool claimed = false;  // the submitter will run it, so it is not handed to `ready`
  };
  void add(WorkPtr work, std::span<const WorkPtr> after, const Placement& placement);
  void end_body(const WorkPtr& work);

 private:
  void start(WorkPtr work);
  void settle_all();
  void settle(const WorkPtr& work);
  void complete(Work& work);
  static void hand_tails_to_parent(Work& work);
  static void release_slot(Work& work);

  std::span<Tool* const> tools_;
  std::function<void(WorkPtr)> ready_;
  std::function<std::uint64_t()> now_ns_;
  std::vector<WorkPtr> unsettled_;
};

}  // namespace margay::sched

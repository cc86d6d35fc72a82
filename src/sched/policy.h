// Every choice that the scheduler makes. One policy aims at speed on all cores; the other derives a schedule from a
// seed, and is as awkward as CUDA allows.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "exec/environment.h"
#include "sched/grid.h"

namespace margay::sched {

// Each worker has its own.
class Policy {
 public:
  virtual ~Policy() = default;

  // Which of the ready work, oldest first, to take from.
  virtual std::size_t choose_work(std::size_t ready) = 0;
  // How many clusters to take at once. At most `available`, which is at least 1.
  virtual std::uint64_t batch_size(const Grid& grid, std::uint64_t left, std::uint64_t available) = 0;
  // They start from the back.
  virtual void arrange(std::vector<std::uint64_t>& ranks) = 0;
  // Whether to start another cluster although `runnable` could go on.
  virtual bool wants_more(std::size_t runnable) = 0;
  virtual std::size_t choose_cluster(std::size_t runnable) = 0;
  // Whether a parent stops just after a launch, so that the child can go first.
  virtual bool yields_to_child() = 0;
  // The lowest rank of a cluster that a try_cancel may take now.
  virtual std::uint64_t first_to_cancel(const Grid& grid) = 0;
  // The budget of a cluster's next run.
  virtual std::int32_t slice() = 0;
  virtual exec::WarpPolicy* warp_policy() = 0;
};

std::unique_ptr<Policy> make_parallel_policy(unsigned workers);
std::unique_ptr<Policy> make_seeded_policy(std::uint64_t seed);

}  // namespace margay::sched

// The memory checker's part that holds accesses to the blocks of pools, and kernels to their permissions.
//
// Blocks adjoin, so an overrun often lands in a live neighbour. That is a finding if the pointer is known to be a
// block's own, and a note if it could also be the pool's address, or one that the host moved out of its block on
// purpose.
#pragma once

#include "check/memory/explain.h"
#include "check/reporter.h"
#include "memory/annotations.h"

namespace margay::check {

class PoolChecker {
 public:
  explicit PoolChecker(Reporter& reporter) : reporter_(reporter) {}

  // Of global memory, by a grid that has annotations. `root` is the pointer that the addresses came from, if known.
  void check_access(exec::Warp& warp, const exec::Access& access, Address root);
  // Of an operation that has annotations.
  void check_effect(const sched::Operation& operation, const sched::Effect& effect);
  void report_bad_free(Address address, const memory::Span& span);

 private:
  struct Verdict;

  static std::optional<Verdict> judge(const memory::Annotations& annotations, Address address, std::uint64_t bytes,
                                      Address root);
  void check_permissions(const exec::Warp& warp, const exec::Access& access, const memory::Annotations& annotations);
  void report(const Verdict& verdict, const BadAccess& access);
  // Whether the work is a graph's, which is left unchecked.
  bool passes_over(const sched::Work& work, Address address);

  Reporter& reporter_;
  std::atomic<bool> told_of_graphs_ = false;
};

// Adds what is known of the pool to a race on `address` between work that had these annotations, either of which may
// be null.
void explain_race_in_pool(Finding& finding, Address address, const memory::Annotations* earlier,
                          const memory::Annotations* later);

}  // namespace margay::check

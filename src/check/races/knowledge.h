// A sparse vector clock: for each key, the time below which everything is known to have happened.
//
// It is a persistent radix tree, so a copy is one pointer, and joining two that descend from each other costs only as
// much as they differ. That keeps a lock or a ticket that a million threads pass through from taking quadratic time.
#pragma once

#include <cstdint>
#include <memory>

#include "base/lanes.h"

namespace margay::check::races {

using Time = std::uint32_t;

class Knowledge {
 public:
  using Key = std::uint64_t;
  struct Node;

  bool empty() const { return root_ == nullptr; }

  Time at(Key key) const;
  // The 32 times from `first`, a multiple of 32, or null if all are zero.
  const PerLane<Time>* row_at(Key first) const;

  void raise(Key key, Time time);
  void raise_row(Key first, const PerLane<Time>& times);
  void join(const Knowledge& other) {
    if (other.root_ != nullptr && other.root_ != root_) join_differing(other);
  }
  // Drops the rows that lie wholly in [begin, end).
  void forget(Key begin, Key end);

 private:
  void join_differing(const Knowledge& other);

  std::shared_ptr<const Node> root_;
};

}  // namespace margay::check::races

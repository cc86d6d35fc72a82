// A sparse vector clock: for each key, the epoch below which everything is known to have happened.
//
// It is a persistent radix tree, so a copy is one pointer, and joining two that descend from each other costs only as
// much as they differ. That keeps a lock or a ticket that a million threads pass through from taking quadratic time.
#pragma once

#include <cstdint>
#include <memory>

#include "base/lanes.h"

namespace margay::check::races {

// A reading of one block's logical clock, or a place in a chain of work.
using Epoch = std::uint32_t;

class VectorClock {
 public:
  using Key = std::uint64_t;
  struct Node;

  bool empty() const { return root_ == nullptr; }

  Epoch at(Key key) const;
  // The 32 epochs from `first`, a multiple of 32, or null if all are zero.
  const PerLane<Epoch>* row_at(Key first) const;

  void raise(Key key, Epoch epoch);
  void raise_row(Key first, const PerLane<Epoch>& epochs);
  void join(const VectorClock& other) {
    if (other.root_ != nullptr && other.root_ != root_) join_differing(other);
  }
  // Drops the rows that lie wholly in [begin, end).
  void forget(Key begin, Key end);

 private:
  void join_differing(const VectorClock& other);

  std::shared_ptr<const Node> root_;
};

}  // namespace margay::check::races

// The groups in which bulk stores and warpgroup products complete.
#pragma once

#include "check/pipelines/cluster_log.h"

namespace margay::check::pipelines {

class Groups {
 public:
  // Of one thread's bulk copies, or of one warp's products.
  struct Sequence {
    Queue queue = Queue::kNone;
    Time committed = 0;
    Mark last;  // operation
  };

  explicit Groups(ClusterLog& log) : log_(log) {}

  // Gives the mark of an operation the group that it will be in.
  void enqueue(Mark& operation, bool is_product);
  void commit(WarpId warp, LaneMask lanes, bool of_products);
  void wait(WarpId warp, LaneMask lanes, bool of_products, Time left_pending);

  bool is_committed(const Mark& operation, bool is_product) const;
  // The last bulk store of each of the block's threads, if no warp of the block has seen it complete.
  std::vector<Mark> unfinished_stores(const exec::Block& block, const Clock& known) const;

 private:
  // The lane of products, which the whole warp issues.
  static constexpr unsigned kProducts = kWarpSize;

  template <class Visit>
  void for_each_sequence(WarpId warp, LaneMask lanes, bool of_products, Visit visit);
  Sequence& sequence_of(WarpId warp, unsigned lane);

  ClusterLog& log_;
  std::map<std::pair<WarpId, unsigned>, Sequence> sequences_;
};

}  // namespace margay::check::pipelines

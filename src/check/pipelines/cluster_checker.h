// The pipeline checks of one cluster. Its events never overlap, so it needs no lock.
#pragma once

#include "check/pipelines/groups.h"
#include "check/pipelines/mbarrier_rules.h"
#include "check/pipelines/register_watch.h"
#include "check/pipelines/tensor_history.h"
#include "check/pipelines/tile_history.h"

namespace margay::check::pipelines {

class ClusterChecker {
 public:
  ClusterChecker(const exec::Cluster& cluster, Reporter& reporter, bool strict, bool uses_async_proxy);

  Order& order() { return log_.order; }
  Groups& groups() { return groups_; }
  MbarrierRules& mbarriers() { return mbarriers_; }
  TensorOrder& tensor_order() { return tensor_order_; }

  void on_shared_access(const exec::Warp& warp, const exec::Access& access);
  void on_mbarrier(const exec::Warp& warp, const exec::MbarrierEvent& event);
  void on_tensor_memory(const exec::Warp& warp, const exec::TensorEvent& event);
  void on_instruction(const exec::Warp& warp, const program::Instruction& instruction, LaneMask active);
  void on_warpgroup_arrive(const exec::Warp& warp, const program::Instruction& commit, LaneMask lanes);
  void on_warpgroup_complete(const exec::Block& block, std::uint32_t arrived);
  void on_exit(const exec::Warp& warp, LaneMask lanes);
  void on_block_end(const exec::Block& block);

 private:
  // The first warp of a warpgroup to reach a commit, and the products that it brings.
  struct Commit {
    Mark mark;
    std::vector<isa::Modes> products;
  };
  struct BlockState {
    TileHistory tiles;
    TensorHistory tensors;
    std::map<WarpId, Mark> visits;  // the last access by each warp of another block
    unsigned exited_threads = 0;
    std::map<unsigned, Commit> commits;  // by warpgroup
  };

  BlockState& state_of(const exec::Block& block) { return blocks_[block.rank_in_cluster()]; }
  void report_visit(const exec::Block& owner, const Mark& visit, bool has_exited) const;
  void report_broken_warpgroup(const Mark& mark, const std::string& how) const;
  void check_descriptor(const exec::Warp& warp, const program::Instruction& product, const isa::matrix::Tile& tile);

  ClusterLog log_;
  MbarrierRules mbarriers_{log_};
  Groups groups_{log_};
  TensorOrder tensor_order_{log_};
  bool uses_async_proxy_;
  std::vector<BlockState> blocks_;
  std::map<WarpId, RegisterWatch> registers_;
};

}  // namespace margay::check::pipelines

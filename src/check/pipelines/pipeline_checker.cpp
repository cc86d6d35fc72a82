#include "check/pipelines/pipeline_checker.h"

#include <nlohmann/json.hpp>

#include "check/pipelines/cluster_checker.h"
#include "check/pipelines/global_writes.h"
#include "isa/asynchronous.h"
#include "program/program.h"

namespace margay::check::pipelines {
namespace {

using exec::Block;
using exec::Warp;

// Which instructions a kernel has. One with none, and no clusters, costs this checker nothing.
struct Features {
  bool mbarriers = false;
  bool bulk_copies = false;
  bool products = false;  // of warpgroups
  bool tensor_memory = false;

  bool uses_async_proxy() const { return bulk_copies || products || tensor_memory; }
};

struct GridChecks {
  Features features;
  std::unique_ptr<GlobalWrites> global;  // null without bulk copies
};

struct BlockChecks {
  std::shared_ptr<ClusterChecker> cluster;
  const GridChecks* grid = nullptr;
};

BlockChecks& checks_of(const Block& block) {
  return *block.attachments.find<BlockChecks>();
}

ClusterChecker* checker_of(const Warp& warp) {
  return checks_of(warp.block()).cluster.get();
}

class PipelineChecker final : public sched::Tool {
 public:
  explicit PipelineChecker(const Context& context)
      : reporter_(context.reporter), strict_(context.options.value("strict_races", false)) {}

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    if (work.kind() != sched::WorkKind::kGrid) return;
    exec::Launch& launch = static_cast<sched::Grid&>(work);
    const Features features = features_of(launch.kernel());
    const bool has_clusters = launch.shape().cluster.value_or(Dim3{}).volume() > 1;
    if (!features.mbarriers && !features.uses_async_proxy() && !has_clusters) return;
    launch.attachments.find_or_attach<GridChecks>() = {
        features, features.bulk_copies ? std::make_unique<GlobalWrites>(reporter_) : nullptr};
  }

  void on_body_end(sched::Work& work) override {
    if (work.kind() != sched::WorkKind::kGrid) return;
    const exec::Launch& launch = static_cast<sched::Grid&>(work);
    if (auto* const grid = launch.attachments.find<GridChecks>()) grid->global.reset();
  }

  void on_block_start(Block& block) override {
    auto& checks = block.attachments.find_or_attach<BlockChecks>();
    checks = {.grid = block.launch().attachments.find<GridChecks>()};
    if (checks.grid == nullptr) return;
    const Features& features = checks.grid->features;
    checks.cluster =
        block.rank_in_cluster() != 0
            ? checks_of(block.cluster().block(0)).cluster
            : std::make_shared<ClusterChecker>(block.cluster(), reporter_, strict_, features.uses_async_proxy());
  }

  void on_block_end(Block& block) override {
    if (const auto checker = std::exchange(checks_of(block).cluster, nullptr)) checker->on_block_end(block);
  }

  void on_warp_start(Warp& warp) override {
    if (checker_of(warp) == nullptr) return unsubscribe(warp, exec::FrequentEvent::kWarpStart);
    if (checks_of(warp.block()).grid->features.products) warp.trace(*this, true);
  }

  void on_instruction(Warp& warp, const program::Instruction& instruction, LaneMask active) override {
    if (active == 0) return;
    ClusterChecker& checker = *checker_of(warp);
    if (checks_of(warp.block()).grid->features.products) return checker.on_instruction(warp, instruction, active);
    checker.tensor_order().on_instruction(warp, instruction);
    if (!checker.tensor_order().has_unused_loads(warp)) warp.trace(*this, false);
  }

  void on_tensor_memory(Warp& warp, const exec::TensorEvent& event) override {
    checker_of(warp)->on_tensor_memory(warp, event);
    if (event.op() == isa::tcgen05::Op::kLoad) warp.trace(*this, true);
  }

  void on_access(Warp& warp, const exec::Access& access) override {
    const BlockChecks& checks = checks_of(warp.block());
    if (!checks.cluster) return unsubscribe(warp, exec::FrequentEvent::kAccess);
    if (access.owner != nullptr) checks.cluster->on_shared_access(warp, access);
    if (access.allocation != nullptr && checks.grid->global) checks.grid->global->on_access(warp, access);
    const isa::Kind kind = access.instruction->kind;
    if (access.allocation != nullptr && checks.grid->features.tensor_memory)
      checks.cluster->mbarriers().note_work(warp);
    if (access.order != isa::Order::kWeak && kind != isa::Kind::kMbarrier && kind != isa::Kind::kAsyncCopy &&
        kind != isa::Kind::kTensorMemory) {
      Order& order = checks.cluster->order();
      order.pass_flag(order.id_of(warp), access.space);
    }
  }

  void on_proxy_fence(Warp& warp, const program::Instruction& fence, LaneMask lanes) override {
    const BlockChecks& checks = checks_of(warp.block());
    if (!checks.cluster) return;
    if (checks.grid->global) checks.grid->global->on_proxy_fence(warp, fence, lanes);
    if (fence.kind == isa::Kind::kProxyFence && static_cast<isa::Proxy>(fence.modes) == isa::Proxy::kAsync &&
        fence.memory.space != ptx::Space::kGlobal) {
      Order& order = checks.cluster->order();
      order.fence_proxy(order.id_of(warp), lanes);
    }
  }

  void on_async_group(Warp& warp, const program::Instruction& instruction, LaneMask lanes) override {
    const BlockChecks& checks = checks_of(warp.block());
    if (!checks.cluster) return;
    const bool of_products = instruction.kind == isa::Kind::kProductGroup;
    const auto modes = isa::AsyncModes::from(instruction.modes);
    if (of_products ? static_cast<isa::matrix::GroupOp>(instruction.modes) == isa::matrix::GroupOp::kFence
                    : !modes.bulk) {
      return;
    }
    const WarpId id = checks.cluster->order().id_of(warp);
    if (instruction.source_count() == 0) {
      checks.cluster->groups().commit(id, lanes, of_products);
      if (!of_products) checks.grid->global->commit(warp, lanes);
      return;
    }
    const auto left_pending = static_cast<Time>(instruction.source(0).get(warp.registers(), first_lane(lanes)));
    checks.cluster->groups().wait(id, lanes, of_products, left_pending);
    if (!of_products && !modes.awaits_only_reads) checks.grid->global->wait(warp, lanes, left_pending);
  }

  void on_mbarrier(Warp& warp, const exec::MbarrierEvent& event) override {
    if (ClusterChecker* checker = checker_of(warp)) checker->on_mbarrier(warp, event);
  }

  void on_collective(Warp& warp, const program::Instruction& /*collective*/, LaneMask /*lanes*/,
                     std::byte* /*registers*/, const isa::Operand* /*operands*/) override {
    ClusterChecker* const checker = checker_of(warp);
    if (checker == nullptr) return unsubscribe(warp, exec::FrequentEvent::kCollective);
    checker->order().meet(checker->order().id_of(warp));
  }

  void on_barrier_arrive(Warp& warp, const program::Instruction& barrier, LaneMask lanes, unsigned number) override {
    ClusterChecker* const checker = checker_of(warp);
    if (checker == nullptr) return unsubscribe(warp, exec::FrequentEvent::kBarrierArrive);
    checker->mbarriers().note_sleeps(warp);
    checker->order().arrive_at_barrier(warp, number);
    if (number >= exec::kNamedBarriers) checker->on_warpgroup_arrive(warp, barrier, lanes);
  }

  void on_barrier_complete(Block& block, unsigned number, std::uint32_t arrived, std::uint32_t released) override {
    ClusterChecker* const checker = checks_of(block).cluster.get();
    if (checker == nullptr) return unsubscribe(block, exec::FrequentEvent::kBarrierComplete);
    checker->order().complete_barrier(block, number, released);
    if (number >= exec::kNamedBarriers) checker->on_warpgroup_complete(block, arrived);
  }

  void on_cluster_arrive(Warp& warp, const program::Instruction& /*barrier*/, LaneMask /*lanes*/,
                         std::uint64_t phase) override {
    if (ClusterChecker* checker = checker_of(warp)) {
      checker->mbarriers().note_sleeps(warp);
      checker->order().arrive_at_cluster_barrier(checker->order().id_of(warp), phase);
    }
  }

  void on_cluster_wait_end(Warp& warp, LaneMask /*lanes*/, std::uint64_t phase) override {
    if (ClusterChecker* checker = checker_of(warp)) {
      checker->order().leave_cluster_barrier(checker->order().id_of(warp), phase);
    }
  }

  void on_exit(Warp& warp, LaneMask lanes) override {
    ClusterChecker* const checker = checker_of(warp);
    if (checker == nullptr) return unsubscribe(warp, exec::FrequentEvent::kExit);
    checker->on_exit(warp, lanes);
  }

 private:
  Features features_of(const program::Kernel& kernel) {
    const Lock lock(mutex_);
    const auto [entry, added] = features_.try_emplace(&kernel);
    Features& features = entry->second;
    if (!added) return features;
    for (const program::Function* function : kernel.reachable) {
      if (!function->is_defined()) continue;
      const std::string_view body = *function->syntax().body;
      features.mbarriers = features.mbarriers || isa::may_use_mbarriers(body);
      features.bulk_copies = features.bulk_copies || isa::may_use_bulk_copies(body);
      features.products = features.products || isa::may_use_warpgroups(body);
      features.tensor_memory = features.tensor_memory || isa::tcgen05::may_use_tensor_memory(body);
    }
    if (features.products && kernel.function.unit().module().debug) {
      reporter_.caveat("wgmma",
                       "in code built with -G, wgmma.fence and the registers of products in flight were not checked");
    }
    return features;
  }

  Reporter& reporter_;
  bool strict_;
  Mutex mutex_;
  std::map<const program::Kernel*, Features> features_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace
}  // namespace margay::check::pipelines

std::unique_ptr<margay::sched::Tool> margay::check::make_pipeline_checker(const Context& context) {
  return std::make_unique<pipelines::PipelineChecker>(context);
}

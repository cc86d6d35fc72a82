#include "check/pipelines/cluster_checker.h"

#include <fmt/core.h>

#include "base/text.h"
#include "check/pipelines/hazard_report.h"
#include "check/pipelines/tensor_report.h"
#include "exec/generic_address.h"
#include "isa/tcgen05/product.h"
#include "program/program.h"

namespace margay::check::pipelines {

using isa::matrix::kWarpgroupWarps;

namespace {

// The one that a bulk copy into shared memory is about to name. It is in the block that is written to, or in that
// block's pair.
const exec::MbarrierRecord& mbarrier_of_copy(const exec::Warp& warp, const exec::Access& access) {
  const program::Instruction& copy = *access.instruction;
  const auto modes = isa::AsyncModes::from(copy.modes);
  unsigned operand = modes.op == isa::AsyncOp::kTensorCopy ? 2U + modes.coordinates() : 3;
  if (modes.op == isa::AsyncOp::kCancel) operand = 1;
  const auto address = static_cast<std::uint32_t>(copy.source(operand).get(warp.registers(), first_lane(access.lanes)));
  exec::Cluster& cluster = warp.block().cluster();
  const unsigned named = exec::rank_named_by(address, warp.block().rank_in_cluster());
  const unsigned rank = access.kind == exec::AccessKind::kRead
                            ? named
                            : exec::rank_of_mbarrier(access.owner->rank_in_cluster(), named, modes.pair);
  return cluster.mbarriers.at(rank < cluster.size() ? cluster.block(rank) : *access.owner,
                              address & exec::kSharedOffsetMask);
}

void report_wgmma_descriptor(const TensorUse& use, const ClusterLog& log) {
  log.report(Kind::kAssertion, use.mark, {}, [&] {
    Finding finding{
        .kind = Kind::kAssertion,
        .message = fmt::format("{} is given a descriptor that lacks the 1 in bits 46 to 48", name_of(use.op)),
        .locations = {{"origin", log.place_of(use.mark), "uses it here"}},
        .hint = "a descriptor that was written for wgmma needs | 1ULL << 46"};
    log.soften(finding, "releases of Triton have left it out too");
    return finding;
  });
}

TensorUse::Shape shape_of(const exec::TensorEvent& event) {
  const isa::tcgen05::Product* const product = event.product;
  if (product == nullptr) return {.is_4x256 = event.issued.qualifiers.copy_shape == isa::tcgen05::CopyShape::k4x256};
  return {.m = static_cast<std::uint16_t>(product->m),
          .n = static_cast<std::uint16_t>(product->n),
          .first_sum = static_cast<std::uint16_t>(product->d_cell.index())};
}

}  // namespace

ClusterChecker::ClusterChecker(const exec::Cluster& cluster, Reporter& reporter, bool strict, bool uses_async_proxy)
    : log_(cluster, reporter, strict), uses_async_proxy_(uses_async_proxy), blocks_(cluster.size()) {}

void ClusterChecker::on_shared_access(const exec::Warp& warp, const exec::Access& access) {
  const program::Instruction& instruction = *access.instruction;
  const bool visits = access.owner != &warp.block();
  const bool is_copy = instruction.kind == isa::Kind::kAsyncCopy;
  const bool is_tensor_operation = instruction.kind == isa::Kind::kTensorMemory;
  const bool on_mbarrier = instruction.kind == isa::Kind::kMbarrier ||
                           ((is_copy || is_tensor_operation) && access.order == isa::Order::kRelease);
  if (!visits && !on_mbarrier && !uses_async_proxy_) return;
  Mark mark = log_.mark(warp, instruction, first_lane(access.lanes));
  BlockState& owner = state_of(*access.owner);
  if (visits && access.owner->ended()) report_visit(*access.owner, mark, true);
  if (visits) owner.visits[mark.warp] = mark;
  if (on_mbarrier) return mbarriers_.check_use(access, mark);
  if (!uses_async_proxy_) return;

  if (access.proxy == isa::Proxy::kAsync && is_copy && instruction.memory.space != ptx::Space::kGlobal) {
    const exec::MbarrierRecord& mbarrier = mbarrier_of_copy(warp, access);
    mark.queue = mbarriers_.queue_of(mbarrier);
    mark.time = mbarrier.copies_issued + 1;
  } else if (is_tensor_operation) {
    tensor_order_.enqueue(mark, isa::tcgen05::Qualifiers::from(instruction.modes).op);
  } else if (access.proxy == isa::Proxy::kAsync) {
    groups_.enqueue(mark, !is_copy);
  }
  for (const Hazard& hazard : owner.tiles.access(access, mark, log_.order)) {
    const auto explain = [&] { return explain_hazard(hazard, log_, mbarriers_, groups_, tensor_order_); };
    log_.report(Kind::kDataRace, hazard.earlier, hazard.later, explain, hazard.cause);
  }
}

void ClusterChecker::on_mbarrier(const exec::Warp& warp, const exec::MbarrierEvent& event) {
  const bool commits = event.instruction.kind == isa::Kind::kTensorMemory;
  mbarriers_.on_event(warp, event, commits ? tensor_order_.on_commit_arrival(warp, event) : Mark{});
}

void ClusterChecker::on_tensor_memory(const exec::Warp& warp, const exec::TensorEvent& event) {
  TensorUse use{.mark = log_.mark(warp, event.instruction, event.issued.lane), .op = event.op()};
  use.issued = use.mark.time;
  use.shape = shape_of(event);
  if (!event.reads.empty() || !event.writes.empty()) mbarriers_.note_work(warp);
  check_warp_and_lanes(warp, event, use.mark, log_);
  if (isa::tcgen05::has_wgmma_descriptor(event.issued)) report_wgmma_descriptor(use, log_);
  if (const isa::tcgen05::Product* product = event.product; product != nullptr && &event.owner == &warp.block()) {
    if (!product->qualifiers.a_in_tensor_memory) check_descriptor(warp, event.instruction, product->a.tile);
    check_descriptor(warp, event.instruction, product->b.tile);
  }
  tensor_order_.enqueue(use.mark, use.op);
  for (const TensorHazard& hazard : state_of(event.owner).tensors.use(event, use, log_.order, tensor_order_))
    report_tensor_hazard(hazard, log_, mbarriers_, tensor_order_);
  tensor_order_.on_event(warp, event);
}

void ClusterChecker::on_instruction(const exec::Warp& warp, const program::Instruction& instruction, LaneMask active) {
  const unsigned lane = first_lane(active);
  const bool is_product = instruction.kind == isa::Kind::kWarpgroupProduct;
  if ((is_product || instruction.kind == isa::Kind::kProductGroup) && active != kAllLanes) {
    report_broken_warpgroup(log_.mark(warp, instruction, lane),
                            fmt::format("only {} of a warp", counted(lane_count(active), "lane")));
  }
  if (is_product) {
    const auto& product = isa::matrix::WarpgroupProduct::from(instruction.modes);
    std::byte* const rows = warp.registers();
    if (!product.a_in_registers)
      check_descriptor(warp, instruction, product.tile_a(rows, instruction.operands, 0, lane));
    check_descriptor(warp, instruction, product.tile_b(rows, instruction.operands, lane));
  }
  // With -G every value lives on the stack, and ptxas waits for each product at once.
  if (!warp.frame().function->unit().module().debug) {
    registers_[log_.order.id_of(warp)].on_instruction(log_, warp, instruction, lane);
  }
}

// A copy swizzles by address, as a product does, so the two agree wherever the tile lies. Threads swizzle by index.
void ClusterChecker::check_descriptor(const exec::Warp& warp, const program::Instruction& product,
                                      const isa::matrix::Tile& tile) {
  constexpr std::uint32_t kSwizzleRowBytes = 128;
  const isa::matrix::Descriptor& descriptor = tile.descriptor;
  const std::uint32_t row = descriptor.start / kSwizzleRowBytes * kSwizzleRowBytes;
  if (descriptor.atomicity != isa::tensor::Atomicity::k16Bytes) return;
  if (swizzled(row, descriptor.swizzle, descriptor.base_offset) == row) return;
  const TileHistory& tiles = state_of(warp.block()).tiles;
  if (!tiles.is_written_by_thread(descriptor.start) || tiles.is_written_by_thread(row - 1)) return;
  const Mark mark = log_.mark(warp, product, 0);
  log_.report(Kind::kMisalignedAccess, mark, {}, [&] {
    const unsigned pattern = 8 * span_of(descriptor.swizzle);
    return Finding{.kind = Kind::kMisalignedAccess,
                   .message = fmt::format("a descriptor's tile, {}, starts {} into a swizzle that repeats every {}",
                                          exec::name_shared_place(warp.block(), row), counted(row % pattern, "byte"),
                                          with_commas(pattern)),
                   .locations = {{"read", log_.place_of(mark), "unswizzles it by its address"}},
                   .hint = fmt::format("declare the tile alignas({}), or set the descriptor's base offset to {}",
                                       pattern, row / kSwizzleRowBytes % 8)};
  });
}

void ClusterChecker::on_warpgroup_arrive(const exec::Warp& warp, const program::Instruction& commit, LaneMask lanes) {
  Commit own{log_.mark(warp, commit, first_lane(lanes))};
  for (const exec::ProductsInFlight::Product& product : warp.in_flight.products) {
    if (product.group + 1 == warp.in_flight.committed) own.products.push_back(product.place.instruction->modes);
  }
  const Commit& first = state_of(warp.block()).commits.try_emplace(warp.index() / kWarpgroupWarps, own).first->second;
  if (first.products != own.products) report_broken_warpgroup(own.mark, "warps that have issued different products");
}

void ClusterChecker::on_warpgroup_complete(const exec::Block& block, std::uint32_t arrived) {
  const auto commit = state_of(block).commits.extract(first_lane(arrived) / kWarpgroupWarps);
  if (lane_count(arrived) == kWarpgroupWarps) return;
  report_broken_warpgroup(commit.mapped().mark,
                          fmt::format("only {} of a warpgroup", counted(lane_count(arrived), "warp")));
}

void ClusterChecker::report_broken_warpgroup(const Mark& mark, const std::string& how) const {
  log_.report(Kind::kBarrierDivergence, mark, {}, [&] {
    return Finding{.kind = Kind::kBarrierDivergence,
                   .message = "a wgmma instruction is run by " + how,
                   .locations = {{"barrier", log_.place_of(mark), "needs all 128 threads"}},
                   .hint =
                       "a warpgroup is 128 threads from a multiple of 128, and all of them must run the same wgmma "
                       "instructions: branch on threadIdx.x / 128, and put a lone producer warp after the consumers"};
  });
}

void ClusterChecker::on_exit(const exec::Warp& warp, LaneMask lanes) {
  state_of(warp.block()).exited_threads += lane_count(lanes);
  log_.order.arrive_at_cluster_barrier(log_.order.id_of(warp), warp.block().cluster().phase());
}

void ClusterChecker::on_block_end(const exec::Block& block) {
  const BlockState& state = state_of(block);
  // A block that is abandoned after a fault has not had the chance to wait.
  if (state.exited_threads != block.threads()) return;
  Clock known;
  for (unsigned warp = 0; warp < block.warp_count(); ++warp)
    known.join(log_.order.clock_of(log_.order.id_of(block, warp)));
  for (const auto& [warp, visit] : state.visits) {
    if (!known.has_seen(warp, visit.time)) report_visit(block, visit, false);
  }
  for (const Mark& store : groups_.unfinished_stores(block, known)) {
    log_.report(Kind::kUseAfterFree, store, {}, [&] {
      Finding finding{
          .kind = Kind::kUseAfterFree,
          .message = "a block exits while a bulk store may still be reading its shared memory",
          .locations = {{"read", log_.place_of(store), "reads asynchronously"}},
          .hint = "put cp.async.bulk.commit_group and cp.async.bulk.wait_group.read 0 before this thread exits"};
      log_.soften(finding, "it is not known to fail on today's hardware");
      return finding;
    });
  }
}

void ClusterChecker::report_visit(const exec::Block& owner, const Mark& visit, bool has_exited) const {
  log_.report(Kind::kUseAfterFree, visit, {}, [&] {
    return Finding{.kind = Kind::kUseAfterFree,
                   .message = fmt::format("the shared memory of block {} is used {}", to_string(owner.index()),
                                          has_exited ? "after that block has exited"
                                                     : "by another block, and nothing keeps it from exiting first"),
                   .locations = {{"access", log_.place_of(visit), "reaches into the other block"}},
                   .hint = fmt::format("put cluster.sync(), or barrier.cluster.arrive and .wait, after {} and before "
                                       "any block of the cluster exits",
                                       log_.line_of(visit))};
  });
}

}  // namespace margay::check::pipelines

#include "check/pipelines/register_watch.h"

#include <fmt/core.h>

namespace margay::check::pipelines {
namespace {

using isa::matrix::GroupOp;
using isa::matrix::WarpgroupProduct;
using program::Instruction;

constexpr std::uint32_t kRowBytes = 4 * kWarpSize;

bool stays_in_order(const Instruction& instruction) {
  const ptx::Space space = instruction.memory.space;
  const bool loads = instruction.kind == isa::Kind::kLoad || instruction.kind == isa::Kind::kMatrixMemory;
  return loads && space != ptx::Space::kLocal && space != ptx::Space::kParam && space != ptx::Space::kConst &&
         !instruction.site->operation.has(isa::Modifier::kNc);
}

void report_missing_fence(const ClusterLog& log, const Mark& write, const Mark& product) {
  log.report(Kind::kDataRace, write, product, [&] {
    Finding finding{.kind = Kind::kDataRace,
                    .message = "a warpgroup product is issued with no wgmma.fence before it",
                    .locations = {{"read", log.place_of(product), "uses its registers asynchronously"}},
                    .hint = fmt::format("put wgmma.fence.sync.aligned before {}", log.line_of(product))};
    if (!write) return finding;
    finding.message = "a warpgroup product uses a register that was written after the last wgmma.fence";
    finding.locations.insert(finding.locations.begin(), {"write", log.place_of(write), "writes the register"});
    finding.identifying = 2;
    finding.hint += ", after " + log.line_of(write);
    return finding;
  });
}

}  // namespace

// Only the function of the latest wgmma instruction is watched: ptxas lets no product stay in flight across a call.
void RegisterWatch::enter(const exec::Frame& frame) {
  if (std::exchange(code_, frame.code) == frame.code) return;
  rows_.assign(code_->register_bytes / kRowBytes, {});
  ranges_.assign(rows_.size(), {});
  for (const program::Code::Register& each : code_->registers) {
    ranges_[each.row.register_offset() / kRowBytes].push_back({each.live_from, each.live_to});
  }
}

RegisterWatch::Row* RegisterWatch::row_of(const isa::Operand& operand) {
  return operand.is_register() ? &rows_[operand.register_offset() / kRowBytes] : nullptr;
}

bool RegisterWatch::holds_same_register(const isa::Operand& row, const Instruction& a, const Instruction& b) const {
  const std::uint32_t first = std::min(code_->index_of(a), code_->index_of(b));
  const std::uint32_t last = std::max(code_->index_of(a), code_->index_of(b));
  return std::ranges::any_of(ranges_[row.register_offset() / kRowBytes],
                             [&](LiveRange range) { return range.from <= first && last <= range.to; });
}

void RegisterWatch::on_instruction(ClusterLog& log, const exec::Warp& warp, const Instruction& instruction,
                                   unsigned lane) {
  if (instruction.kind == isa::Kind::kProductGroup) return on_group(warp, instruction, lane);
  if (instruction.kind == isa::Kind::kWarpgroupProduct) return on_product(log, warp, instruction, lane);
  if (warp.frame().code == code_) on_other(log, warp, instruction, lane);
}

void RegisterWatch::on_group(const exec::Warp& warp, const Instruction& instruction, unsigned lane) {
  enter(warp.frame());
  switch (static_cast<GroupOp>(instruction.modes)) {
    case GroupOp::kFence:
      ++fences_;
      waited_since_fence_ = false;
      break;
    case GroupOp::kCommit:
      ++committed_;
      break;
    case GroupOp::kWait:
      const auto left_pending = static_cast<Time>(instruction.source(0).get(warp.registers(), lane));
      complete_ = std::max(complete_, committed_ - std::min(committed_, left_pending));
      waited_since_fence_ = true;
      break;
  }
}

void RegisterWatch::on_product(ClusterLog& log, const exec::Warp& warp, const Instruction& instruction, unsigned lane) {
  enter(warp.frame());
  const WarpgroupProduct& product = WarpgroupProduct::from(instruction.modes);
  Mark mark = log.mark(warp, instruction, lane);
  mark.time = committed_ + 1;
  if (fences_ == 0) report_missing_fence(log, {}, mark);
  const bool accumulates = instruction.operands[product.scale_d()].get(warp.registers(), lane) != 0;
  const unsigned count = product.a_in_registers ? product.descriptor_b() : product.first_a();
  Mark unfenced;
  for (unsigned index = 0; index < count; ++index) {
    Row* const row = row_of(instruction.operands[index]);
    if (row == nullptr) continue;
    const bool is_sum = index < product.first_a();
    if (row->write && row->fences_before_write == fences_ && (accumulates || !is_sum)) unfenced = row->write;
    if (!is_sum && in_flight(*row) && row->role != Row::kOperand) report_touch(log, *row, mark, false);
    *row = {.product = mark, .role = is_sum ? Row::kSums : Row::kOperand};
  }
  if (unfenced && fences_ != 0) report_missing_fence(log, unfenced, mark);
}

void RegisterWatch::on_other(ClusterLog& log, const exec::Warp& warp, const Instruction& instruction, unsigned lane) {
  const bool moves = instruction.site->operation.op == isa::Op::kMov;
  // ptxas waits by itself before it puts sums on the stack.
  const bool spills = instruction.kind == isa::Kind::kStore && instruction.memory.space == ptx::Space::kLocal;
  Row result;
  bool moves_register = false;
  for (unsigned index = 0; index < instruction.source_count(); ++index) {
    Row* const row = row_of(instruction.source(index));
    if (row == nullptr) continue;
    const bool holds_sums = in_flight(*row) && row->role != Row::kOperand;
    if (moves) {
      moves_register = true;
      if (holds_sums) row->role = Row::kCopyOfSums;
      result = holds_sums ? *row : Row{.write = row->write, .fences_before_write = row->fences_before_write};
    } else if (holds_sums && !spills) {
      report_touch(log, *row, log.mark(warp, instruction, lane), false);
    }
  }
  if (instruction.result_count != 0 && !moves_register && (waited_since_fence_ || stays_in_order(instruction))) {
    result = {.write = log.mark(warp, instruction, lane), .fences_before_write = fences_};
  }
  for (const isa::Operand& operand : std::span(instruction.operands, instruction.result_count)) {
    Row& row = *row_of(operand);
    if (in_flight(row) && row.role != Row::kCopyOfSums && !result.product &&
        holds_same_register(operand, log.instruction_of(row.product), instruction)) {
      report_touch(log, row, log.mark(warp, instruction, lane), true);
    }
    row = result;
  }
}

void RegisterWatch::report_touch(const ClusterLog& log, const Row& row, const Mark& touch, bool writes) const {
  log.report(Kind::kDataRace, row.product, touch, [&] {
    const bool is_operand = row.role == Row::kOperand;
    const std::string missing = row.product.time > committed_
                                    ? "wgmma.commit_group and wgmma.wait_group 0"
                                    : fmt::format("wgmma.wait_group {}", committed_ - row.product.time);
    return Finding{
        .kind = Kind::kDataRace,
        .message = fmt::format("{} is {} while its warpgroup product is in flight",
                               is_operand ? "a register of A" : "an accumulator", writes ? "written" : "read"),
        .locations = {{is_operand ? "read" : "write", log.place_of(row.product),
                       is_operand ? "reads it asynchronously" : "writes it asynchronously"},
                      {writes ? "write" : "read", log.place_of(touch), writes ? "writes it" : "reads it"}},
        .identifying = 2,
        .hint = fmt::format("put {} before {}; if it is there, name the registers as \"+f\" or \"+r\" operands of "
                            "its asm statement, so that the compiler keeps the order",
                            missing, log.line_of(touch))};
  });
}

}  // namespace margay::check::pipelines

// The registers of one warp that its warpgroup products are using.
//
// nvcc moves values between registers, and arithmetic across asm statements, as it likes. So a value that is in flight
// is followed through moves, and a missing wgmma.fence is reported only for a write that cannot have been moved across
// one: a load, or any write since a wait that no fence has followed.
#pragma once

#include "check/pipelines/cluster_log.h"
#include "isa/matrix/warpgroup.h"

namespace margay::check::pipelines {

class RegisterWatch {
 public:
  void on_instruction(ClusterLog& log, const exec::Warp& warp, const program::Instruction& instruction, unsigned lane);

 private:
  struct Row {
    enum Role : std::uint8_t { kSums, kCopyOfSums, kOperand };
    Mark product;  // its time is the product's group
    Role role = kSums;
    Mark write;  // that needs a fence, if it came after the last
    std::uint32_t fences_before_write = 0;
  };
  struct LiveRange {
    std::uint32_t from;
    std::uint32_t to;
  };

  void enter(const exec::Frame& frame);
  Row* row_of(const isa::Operand& operand);
  bool in_flight(const Row& row) const { return row.product && row.product.time > complete_; }
  // A row holds several of the program's registers in turn.
  bool holds_same_register(const isa::Operand& row, const program::Instruction& a, const program::Instruction& b) const;

  void on_group(const exec::Warp& warp, const program::Instruction& instruction, unsigned lane);
  void on_product(ClusterLog& log, const exec::Warp& warp, const program::Instruction& instruction, unsigned lane);
  void on_other(ClusterLog& log, const exec::Warp& warp, const program::Instruction& instruction, unsigned lane);
  void report_touch(const ClusterLog& log, const Row& row, const Mark& touch, bool writes) const;

  const program::Code* code_ = nullptr;
  std::vector<Row> rows_;
  std::vector<std::vector<LiveRange>> ranges_;
  Time committed_ = 0;
  Time complete_ = 0;
  std::uint32_t fences_ = 0;
  bool waited_since_fence_ = false;
};

}  // namespace margay::check::pipelines

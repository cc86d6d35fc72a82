// Which bits of one frame's registers are undefined, and how instructions pass that on.
//
// No instruction's meaning is written again here. To learn which bits of a result depend on undefined bits, its own
// function is run with those bits set one way and then another.
#pragma once

#include <vector>

#include "check/uninitialized/taint.h"
#include "exec/buffer.h"
#include "program/code.h"

namespace margay::check {

inline constexpr isa::Bits128 kEveryBit = ~isa::Bits128{0};

class ShadowRegisters {
 public:
  explicit ShadowRegisters(std::uint32_t register_bytes);

  bool empty() const { return tainted_rows_ == 0; }
  LaneMask tainted_lanes(const isa::Operand& row) const { return row.is_register() ? lanes_[index_of(row)] : 0; }
  LaneMask tainted_sources(const program::Instruction& instruction) const;
  Taint taint_of(const isa::Operand& row, unsigned lane) const;
  // Set where the lane's value is undefined.
  isa::Bits128 undefined_bits(const isa::Operand& row, unsigned lane) const;

  void clear(const isa::Operand& row, LaneMask lanes);
  void clear_results(const program::Instruction& instruction, LaneMask lanes);
  void clear_all(LaneMask lanes);
  // Adds to what is undefined already.
  void add(const isa::Operand& row, unsigned lane, isa::Bits128 bits, Taint taint);

  // Sets the shadows of the results of a Kind::kCompute or Kind::kCollective, which has yet to run.
  void propagate(const program::Instruction& instruction, std::byte* registers, LaneMask active);

 private:
  static constexpr std::uint32_t kNarrowRowBytes = 4 * kWarpSize;
  static std::size_t index_of(const isa::Operand& row) { return row.register_offset() / kNarrowRowBytes; }

  Taint taint_of_sources(const program::Instruction& instruction, unsigned lane) const;
  void propagate_select(const program::Instruction& instruction, std::byte* registers, LaneMask active);
  void propagate_by_trial(const program::Instruction& instruction, std::byte* registers, LaneMask active);

  exec::Buffer bits_;  // laid out as the registers are
  std::vector<LaneMask> lanes_;
  std::vector<PerLane<Taint>> taints_;
  unsigned tainted_rows_ = 0;
};

}  // namespace margay::check

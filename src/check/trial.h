// A private copy of an instruction's operands, to run it on. Checkers learn what an instruction will do in this way,
// so that no meaning is written twice.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "exec/buffer.h"
#include "program/code.h"

namespace margay::check {

inline isa::Bits128 lane_bits(const isa::Operand& row, std::byte* registers, unsigned lane) {
  isa::Bits128 bits = 0;
  const std::size_t size = row.lane_bytes();
  std::memcpy(&bits, row.row<std::byte>(registers) + (lane * size), size);
  return bits;
}

inline void set_lane_bits(const isa::Operand& row, std::byte* registers, unsigned lane, isa::Bits128 bits) {
  const std::size_t size = row.lane_bytes();
  std::memcpy(row.row<std::byte>(registers) + (lane * size), &bits, size);
}

class Trial {
 public:
  Trial(const program::Instruction& instruction, std::byte* registers) : instruction_(instruction) {
    std::uint32_t bytes = 0;
    for (const isa::Operand& operand : std::span(instruction.operands, instruction.operand_count)) {
      rows_.push_back(isa::Operand::in_register(bytes, operand.lane_bytes()));
      bytes += operand.lane_bytes() * kWarpSize;
    }
    storage_.reserve(bytes);
    for (unsigned i = instruction.result_count; i < instruction.operand_count; ++i) {
      std::memcpy(rows_[i].row<std::byte>(storage_.data()), instruction.operands[i].row<std::byte>(registers),
                  std::size_t{rows_[i].lane_bytes()} * kWarpSize);
    }
  }

  isa::Bits128 get(unsigned operand, unsigned lane) const { return lane_bits(rows_[operand], storage_.data(), lane); }
  void put(unsigned operand, unsigned lane, isa::Bits128 bits) {
    set_lane_bits(rows_[operand], storage_.data(), lane, bits);
  }
  void run(LaneMask active) { instruction_.function(storage_.data(), rows_.data(), active, instruction_.modes); }

 private:
  const program::Instruction& instruction_;
  std::vector<isa::Operand> rows_;
  exec::Buffer storage_;
};

}  // namespace margay::check

// The opcode table of each family.
#pragma once

#include "isa/decode.h"

namespace margay::isa {

std::span<const Opcode> integer_opcodes();
std::span<const Opcode> carry_opcodes();
std::span<const Opcode> logic_opcodes();
std::span<const Opcode> bit_field_opcodes();
std::span<const Opcode> floating_opcodes();
std::span<const Opcode> half_opcodes();
std::span<const Opcode> approximate_opcodes();
std::span<const Opcode> comparison_opcodes();
std::span<const Opcode> move_opcodes();
std::span<const Opcode> conversion_opcodes();
std::span<const Opcode> video_opcodes();
std::span<const Opcode> warp_opcodes();
std::span<const Opcode> mma_opcodes();
std::span<const Opcode> matrix_memory_opcodes();
std::span<const Opcode> atomic_opcodes();
std::span<const Opcode> memory_opcodes();
std::span<const Opcode> asynchronous_opcodes();
std::span<const Opcode> tensor_opcodes();
std::span<const Opcode> warpgroup_opcodes();
std::span<const Opcode> tensor_memory_opcodes();
std::span<const Opcode> texture_opcodes();
std::span<const Opcode> control_opcodes();
std::span<const Opcode> barrier_opcodes();

}  // namespace margay::isa

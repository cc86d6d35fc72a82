// Loads, stores, fences and the instructions that move addresses between state spaces.
#pragma once

#include "isa/decode.h"

namespace margay::isa {

// The Modes of Kind::kAddressSpace; the space is in the MemoryForm.
enum class AddressOp : Modes { kToGeneric, kFromGeneric, kIsSpace, kIsClusterSpace, kMapToRank, kGetRank };

// Whether it is cvta, in either direction.
constexpr bool converts_address(Kind kind, Modes modes) {
  const auto op = static_cast<AddressOp>(modes);
  return kind == Kind::kAddressSpace && (op == AddressOp::kToGeneric || op == AddressOp::kFromGeneric);
}

// The Modes of Kind::kStack.
enum class StackOp : Modes { kAlloca, kSave, kRestore };

// Takes the state space, order, scope, vector width and cache hints that memory instructions share.
// The order is `otherwise` when none is written.
MemoryForm take_memory_modifiers(Spelling& spelling, Order otherwise);

// Takes the element type into `memory`.
bool take_element_type(Spelling& spelling, MemoryForm& memory);

// Adds a role for the cache policy that may follow the other operands.
void ignore_cache_policy(const Spelling& spelling, Form& form);

}  // namespace margay::isa

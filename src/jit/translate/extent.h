// Accesses of one basic block that have the same address register share one test of the bytes that they span.
#pragma once

#include "jit/translate/emitter.h"

namespace margay::jit {

// The bytes that some accesses touch, counted from a base.
struct Extent {
  std::int64_t begin;
  std::int64_t end;
  unsigned alignment;
  bool writes;
  std::uint32_t last_instruction;

  std::uint64_t bytes() const { return end - begin; }
};

bool is_plain_access(const program::Instruction& instruction);
bool has_regular_offsets(const Shape& address, unsigned bytes);

// Of the current access, which is plain, and the later ones.
Extent find_extent(Emitter& emitter, const Shape& address);
// The earlier test that covers the current access, if any.
TestedRange* find_tested(Emitter& emitter);

}  // namespace margay::jit

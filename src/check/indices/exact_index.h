// The value that a register would have had if a 32-bit sum or product had not wrapped.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "isa/scalars.h"
#include "program/source.h"

namespace margay::check {

struct Wrap {
  program::CodePlace place;
  std::array<std::uint32_t, 3> sources{};

  // "32,799 * 65,536 + 5 is 2,149,515,269, which wraps to -2,145,452,027"
  std::string describe() const;
  bool is_signed() const { return place.instruction->site->watch.index_is_signed; }
};

struct ExactIndex {
  enum class Stage : std::uint8_t {
    kPlain,    // it equals the register's value, but for multiples of 2^32 and what they have been multiplied by
    kTopBits,  // of an unsigned word: a hash or a phase, unless it is only the first step of a division
    kDivided,  // a quotient
    kSign,     // the top bit, with which a signed quotient is rounded
    kUnknown,  // it comes from the wrap, through a mask, a remainder or the like
  };

  std::shared_ptr<const Wrap> wrap;
  isa::S128 value = 0;
  Stage stage = Stage::kPlain;
};

struct IndexSource {
  std::uint64_t bits = 0;
  unsigned bytes = 4;
  const ExactIndex* exact = nullptr;
};

ExactIndex exact_result_of(const Wrap& wrap);

// Of an instruction of which at least one source is exact. Nothing if its result is no index, or does not come from
// that.
std::optional<ExactIndex> exact_result_of(const program::Instruction& instruction,
                                          std::span<const IndexSource> sources);

}  // namespace margay::check

// The arithmetic of constant expressions. An integer is .s64 or .u64, and a number with a fraction is .f64.
#pragma once

#include <optional>

#include "ptx/syntax.h"

namespace margay::ptx {

inline Operand integer(std::uint64_t bits, bool is_unsigned = false) {
  return {.kind = Operand::Kind::kInteger, .is_unsigned = is_unsigned, .bits = bits};
}

// The binary operator that `text` begins with. Those of a higher level bind more tightly.
struct Operator {
  std::string_view text;
  unsigned level = 0;
};
std::optional<Operator> operator_at(std::string_view text);

// Nothing if the operator does not take these operands, or divides by zero.
std::optional<Operand> evaluate(std::string_view op, const Operand& left, const Operand& right);

}  // namespace margay::ptx

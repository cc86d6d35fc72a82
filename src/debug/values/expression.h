// C expressions, with gdb's additions: `p[0]@8`, `$r1` for a register, and 'quoted' names.
// A few of CUDA's functions are taken as operators or casts.
// The grammar needs no symbols, so a condition can be checked before the program runs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace margay::debug {

struct TypeName {
  std::string name;
  // Applied in order: kPointer, or an array's count.
  std::vector<std::uint64_t> derivations;
  static constexpr std::uint64_t kPointer = UINT64_MAX;
};

enum class Operator : std::uint8_t {
  kMultiply,
  kDivide,
  kRemainder,
  kAdd,
  kSubtract,
  kRepeat,  // @
  kShiftLeft,
  kShiftRight,
  kLess,
  kGreater,
  kLessOrEqual,
  kGreaterOrEqual,
  kEqual,
  kNotEqual,
  kBitAnd,
  kBitXor,
  kBitOr,
  kAnd,
  kOr,
  kNegate,
  kPlus,
  kNot,
  kComplement,
  kDereference,
  kAddressOf,
  kIsNan,
  kIsInfinite,
  kAbsolute,
};

struct Expression {
  enum class Kind : std::uint8_t {
    kLiteral,  // of `type`, with its bytes in `text`; written $value(TYPE, "HEX") when it is not a number
    kName,     // `text`
    kUnary,
    kBinary,
    kConditional,
    kAssignment,
    kMember,  // `text`
    kIndex,
    kCast,    // to `type`
    kSizeOf,  // its operand, or else `type`
    kType,    // only for `whatis` and `ptype`
  };

  Kind kind = Kind::kLiteral;
  Operator op = Operator::kAdd;
  std::string text;
  TypeName type;
  std::vector<Expression> operands;
};

// Throws Error, saying where it is wrong.
Expression parse_expression(std::string_view text);

}  // namespace margay::debug

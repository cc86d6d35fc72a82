// What an instruction does, for code that reasons about it without running it: lowering, the compiler, the profiler,
// the debugger and the checkers. They read this and never the spelling, so an instruction that they have not heard of
// is treated correctly by default, and what is special about it is said once, in its row of its family's table.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "ptx/types.h"

namespace margay::isa {

// Only an operation that some pass treats specially needs a name.
enum class Op : std::uint8_t {
  kOther,
  // Arithmetic, on integers or on reals as the type says.
  kAdd,
  kSub,
  kMul,
  kMad,  // of integers
  kFma,
  kDiv,
  kRem,
  kAbs,
  kNeg,
  kMin,
  kMax,
  kRcp,
  kSqrt,
  kRsqrt,
  kEx2,
  kLg2,
  // Bits.
  kAnd,
  kOr,
  kXor,
  kNot,
  kShl,
  kShr,
  kShf,
  kPopc,
  kClz,
  kBfind,
  kBfe,
  kBfi,
  // Moves, comparisons and conversions.
  kMov,
  kSelp,
  kSetp,
  kCvt,
  // Warps and control.
  kShfl,
  kVote,
  kWarpBarrier,
  kCall,
};

// What a GPU spends on it. The profiler turns a class into cycles.
enum class Cost : std::uint8_t {
  kUsual,       // for its Kind and its types
  kFree,        // register allocation absorbs it
  kMultiply,    // usual, but for 64-bit integers
  kDivide,      // ptxas expands it into a long sequence
  kSpecial,     // one pass through the special function unit
  kConversion,  // the special function unit for reals, and next to nothing for integers
};

// Whose sources a lane's results depend on.
enum class LaneUse : std::uint8_t {
  kAnyLane,      // the default, which is always safe
  kOwnLane,      // equal sources give equal results. Every lifted function is so
  kSameResults,  // all lanes that take part get the same results
};

// What a row of a family's table says of all the spellings that it decodes.
struct Traits {
  Op op = Op::kOther;
  Cost cost = Cost::kUsual;
  LaneUse lanes = LaneUse::kAnyLane;
};

// The modifiers that some pass reads, each named as PTX spells it.
enum class Modifier : std::uint8_t {
  kOther,  // any but these, so that a pass can tell that there is one that it does not know
  kRn,
  kRni,
  kRmi,
  kRpi,
  kRzi,
  kFtz,
  kSat,
  kApprox,
  kLo,
  kHi,
  kWide,
  kL,
  kR,
  kWrap,
  kShiftamt,
  kAll,
  kAny,
  kBallot,
  kWarp,
  kSync,
  kNc,
};

class ModifierSet {
 public:
  constexpr ModifierSet() = default;
  constexpr ModifierSet(std::initializer_list<Modifier> modifiers) {
    for (const Modifier modifier : modifiers) add(modifier);
  }

  constexpr void add(Modifier modifier) { bits_ |= bit_of(modifier); }
  constexpr bool has(Modifier modifier) const { return (bits_ & bit_of(modifier)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool are_among(ModifierSet allowed) const { return (bits_ & ~allowed.bits_) == 0; }
  bool operator==(const ModifierSet&) const = default;

 private:
  static constexpr std::uint32_t bit_of(Modifier modifier) { return 1U << static_cast<unsigned>(modifier); }

  std::uint32_t bits_ = 0;
};

struct Operation {
  Op op = Op::kOther;
  // The first two types that are written, as in cvt.f32.s32. One that no register has, such as e4m3x2, or a third,
  // counts as Modifier::kOther.
  std::optional<ptx::Type> type;
  std::optional<ptx::Type> second_type;
  ModifierSet modifiers;
  Cost cost = Cost::kUsual;
  LaneUse lanes = LaneUse::kAnyLane;
  std::uint8_t relations = 0;  // of a comparison: see compare.h

  bool has(Modifier modifier) const { return modifiers.has(modifier); }
  bool names(ptx::Type wanted) const { return type == wanted || second_type == wanted; }
  bool names_real() const { return (type && ptx::is_float(*type)) || (second_type && ptx::is_float(*second_type)); }
};

}  // namespace margay::isa

// setp and set, for every type.
#include "isa/compare.h"

#include <array>

#include "isa/families.h"
#include "isa/floats.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

std::optional<Relations> take_comparison(Spelling& spelling) {
  return spelling.take_one_of<Relations>({{"eq", kEqual},
                                          {"ne", kLess | kGreater},
                                          {"lt", kLess},
                                          {"le", kLess | kEqual},
                                          {"gt", kGreater},
                                          {"ge", kGreater | kEqual},
                                          {"lo", kLess},
                                          {"ls", kLess | kEqual},
                                          {"hi", kGreater},
                                          {"hs", kGreater | kEqual},
                                          {"equ", kUnordered | kEqual},
                                          {"neu", kUnordered | kLess | kGreater},
                                          {"ltu", kUnordered | kLess},
                                          {"leu", kUnordered | kLess | kEqual},
                                          {"gtu", kUnordered | kGreater},
                                          {"geu", kUnordered | kGreater | kEqual},
                                          {"num", kOrdered},
                                          {"nan", kUnordered}});
}

template <class T, Relations Set>
bool holds(T a, T b) {
  if constexpr ((Set & kUnordered) != 0) return !holds < T, ~Set & kOrdered > (a, b);
  if constexpr (Set == kLess) return a < b;
  if constexpr (Set == kEqual) return a == b;
  if constexpr (Set == kGreater) return a > b;
  if constexpr (Set == (kLess | kEqual)) return a <= b;
  if constexpr (Set == (kGreater | kEqual)) return a >= b;
  if constexpr (Set == (kLess | kGreater)) return std::is_integral_v<T> ? a != b : std::islessgreater(a, b);
  return Set == kOrdered && !std::isunordered(a, b);
}

template <class T, Relations... Sets>
std::optional<Form> one_of(Relations relations, std::integer_sequence<Relations, Sets...> /*sets*/ = {}) {
  Form (*make)(Modes) = nullptr;
  ((make = relations == Sets ? &hot<holds<T, Sets>> : make), ...);
  if (make == nullptr) return std::nullopt;
  return make(0);
}

// What compilers emit: one result, and no predicate to combine it with.
std::optional<Form> plain_setp(Relations relations, Type type) {
  constexpr Relations kUnequal = kLess | kGreater;
  if (relations == kEqual || relations == kUnequal) {
    if (auto form = for_width(type, [&]<class T> { return one_of<T, kEqual, kUnequal>(relations); })) return form;
  }
  if (ptx::is_float(type)) {
    constexpr auto kEverySet = std::make_integer_sequence<Relations, kUnordered | kOrdered>();
    return for_type<float, double>(type, [&]<class T> { return one_of<T>(relations, kEverySet); });
  }
  return for_integer(
      type, [&]<class T> { return one_of < T, kLess, kGreater, kLess | kEqual, kGreater | kEqual > (relations); });
}

template <class T>
Relations relation(T a, T b) {
  const Relations ordered = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
  return ordered != 0 ? ordered : kUnordered;
}

struct FtzModes {
  U32 relations;
};

bool holds_ftz(float a, float b, FtzModes modes) {
  return (relation(flushed(a), flushed(b)) & modes.relations) != 0;
}

enum class Logic : U8 { kNone, kAnd, kOr, kXor };

// Every other spelling.
struct Comparison {
  Relations relations : 4;
  Logic logic : 2;
  bool ftz : 1;
  bool two_results : 1;
  Type source;
  Type result;
  U8 unused = 0;

  bool packed() const { return source == Type::kF16x2 || source == Type::kBf16x2; }

  Relations relate(U64 a, U64 b) const {
    if (ptx::is_float(source)) return relation(as_real(a), as_real(b));
    const unsigned width = 8 * ptx::size_of(source);
    if (ptx::is_signed(source)) return relation(extended(a, width, true), extended(b, width, true));
    return relation(a & low_bits(width), b & low_bits(width));
  }

  double as_real(U64 bits) const {
    if (source == Type::kF64) return std::bit_cast<double>(bits);
    if (source == Type::kF16 || source == Type::kF16x2) return Half::widen(ftz ? flushed16<Half>(bits) : bits);
    const float value = source == Type::kF32 ? std::bit_cast<float>(static_cast<U32>(bits)) : Bfloat16::widen(bits);
    return ftz ? flushed(value) : value;
  }

  bool combine(bool outcome, bool c) const {
    if (logic == Logic::kAnd) return outcome && c;
    if (logic == Logic::kOr) return outcome || c;
    return logic == Logic::kXor ? outcome != c : outcome;
  }

  U32 truth() const {
    if (result == Type::kF32) return std::bit_cast<U32>(1.0F);
    if (result == Type::kF16 || result == Type::kF16x2) return Half::narrow(1);
    if (result == Type::kBf16 || result == Type::kBf16x2) return Bfloat16::narrow(1);
    return kTrue;
  }
};

void compare(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const auto how = std::bit_cast<Comparison>(modes);
  const Operand* sources = operands + (how.two_results ? 2 : 1);
  for (const unsigned lane : Lanes(active)) {
    const U64 a = sources[0].get(registers, lane);
    const U64 b = sources[1].get(registers, lane);
    const bool c = how.logic != Logic::kNone && sources[2].get(registers, lane) != 0;
    const bool outcome = (how.relate(a, b) & how.relations) != 0;
    const bool other = how.packed() ? (how.relate(a >> 16, b >> 16) & how.relations) != 0 : !outcome;
    const U32 first = how.combine(outcome, c) ? how.truth() : 0;
    const U32 second = how.combine(other, c) ? how.truth() : 0;
    operands[0].set(registers, lane, how.packed() && how.result != Type::kPred ? halves(first, second) : first);
    if (how.two_results) operands[1].set(registers, lane, second);
  }
}

std::optional<Form> decode_comparison(Spelling& spelling) {
  using enum Logic;
  const std::optional<Relations> relations = take_comparison(spelling);
  const std::optional<Type> result_type = spelling.opcode() == "set" ? spelling.take_type() : Type::kPred;
  const std::optional<Type> type = spelling.take_type();
  if (!relations || !result_type || !type || type == Type::kB128 || spelling.operands().empty()) return std::nullopt;
  const Comparison how{
      .relations = *relations,
      .logic = spelling.take_one_of<Logic>({{"and", kAnd}, {"or", kOr}, {"xor", kXor}}).value_or(kNone),
      .ftz = spelling.take("ftz"),
      .two_results = spelling.operands()[0].kind == ptx::Operand::Kind::kPair,
      .source = *type,
      .result = *result_type};

  // set's integer true is all ones, like a predicate's.
  if (how.logic == kNone && !how.two_results && !ptx::is_float(how.result)) {
    std::optional<Form> form = how.ftz ? std::nullopt : plain_setp(*relations, *type);
    if (how.ftz && type == Type::kF32) form = hot<holds_ftz>(U32{*relations});
    if (form) form->operation.relations = *relations;
    if (form) return with_types({how.result, *type, *type}, std::move(form));
  }
  Form form{.roles = {result(how.result), source(*type), source(*type)},
            .function = compare,
            .modes = std::bit_cast<Modes>(how)};
  form.operation.relations = *relations;
  if (how.logic != kNone) form.roles.push_back(source(Type::kPred));
  form.rows = form.roles.size() + (how.two_results ? 1 : 0);
  return form;
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"setp", decode_comparison, {.op = Op::kSetp, .lanes = LaneUse::kOwnLane}},
    {"set", decode_comparison, {.lanes = LaneUse::kOwnLane}},
});

}  // namespace

std::span<const Opcode> comparison_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

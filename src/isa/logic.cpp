// Logic and shifts.
#include <algorithm>
#include <array>

#include "isa/families.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

template <class T>
T bit_and(T a, T b) {
  return a & b;
}

template <class T>
T bit_or(T a, T b) {
  return a | b;
}

template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}

template <class T>
T bit_not(T a) {
  return ~a;
}

template <class T>
T cnot(T a) {
  return a == 0;
}

U32 choose(U32 where, U32 set, U32 clear) {
  return (where & set) | (~where & clear);
}

U32 lop3(U32 a, U32 b, U32 c, U32 table) {
  const auto entry = [&](unsigned index) { return 0 - ((table >> index) & 1); };
  const auto by_c = [&](unsigned index) { return choose(c, entry(index + 1), entry(index)); };
  return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
}

template <bool IsAnd>
std::pair<U32, bool> lop3_and_test(U32 a, U32 b, U32 c, U32 table, bool q) {
  const U32 d = lop3(a, b, c, table);
  return {d, IsAnd ? d != 0 && q : d != 0 || q};
}

template <class T>
T shl(T a, U32 count) {
  return count >= kBits<T> ? 0 : a << count;
}

template <class T>
T shr(T a, U32 count) {
  if constexpr (std::is_signed_v<T>) return a >> std::min(count, kBits<T> - 1);
  return count >= kBits<T> ? 0 : a >> count;
}

template <bool Left, bool Clamp>
U32 shf(U32 low, U32 high, U32 count) {
  count = Clamp ? std::min(count, 32U) : count % 32;
  return Left ? shl(high, count) | shr(low, 32 - count) : shl(high, 32 - count) | shr(low, count);
}

// A predicate is 0 or all ones, so the 32-bit function serves it too.
template <class Make>
std::optional<Form> bitwise(Spelling& spelling, Make make) {
  const std::optional<Type> type = spelling.take_type();
  std::optional<Form> form = for_width(type == Type::kPred ? Type::kB32 : type, make);
  if (!form) return std::nullopt;
  for (Role& role : form->roles) role.type = *type;
  return with_flow(Flow::kBitwise, std::move(form));
}

std::optional<Form> decode_and(Spelling& spelling) {
  return bitwise(spelling, []<class T> { return hot<bit_and<T>>(); });
}

std::optional<Form> decode_or(Spelling& spelling) {
  return bitwise(spelling, []<class T> { return hot<bit_or<T>>(); });
}

std::optional<Form> decode_xor(Spelling& spelling) {
  return bitwise(spelling, []<class T> { return hot<bit_xor<T>>(); });
}

std::optional<Form> decode_not(Spelling& spelling) {
  return bitwise(spelling, []<class T> { return hot<bit_not<T>>(); });
}

std::optional<Form> decode_cnot(Spelling& spelling) {
  return for_width(spelling.take_type(), []<class T> { return cold<cnot<T>>(); });
}

std::optional<Form> decode_lop3(Spelling& spelling) {
  if (!spelling.take("b32")) return std::nullopt;
  if (spelling.take("and")) return with_flow(Flow::kBitwise, with_group(0, 2, cold<lop3_and_test<true>>()));
  if (spelling.take("or")) return with_flow(Flow::kBitwise, with_group(0, 2, cold<lop3_and_test<false>>()));
  return with_flow(Flow::kBitwise, hot<lop3>());
}

std::optional<Form> decode_shl(Spelling& spelling) {
  return with_flow(Flow::kBitwise, for_width(spelling.take_type(), []<class T> { return hot<shl<T>>(); }));
}

std::optional<Form> decode_shr(Spelling& spelling) {
  const std::optional<Type> type = bits_as_unsigned(spelling.take_type());
  return with_flow(Flow::kBitwise, for_integer(type, []<class T> { return hot<shr<T>>(); }));
}

std::optional<Form> decode_shf(Spelling& spelling) {
  const std::optional<bool> left = spelling.take_one_of<bool>({{"l", true}, {"r", false}});
  const std::optional<bool> clamp = spelling.take_one_of<bool>({{"clamp", true}, {"wrap", false}});
  if (!left || !clamp || !spelling.take("b32")) return std::nullopt;
  if (*left) return with_flow(Flow::kBitwise, *clamp ? hot<shf<true, true>>() : hot<shf<true, false>>());
  return with_flow(Flow::kBitwise, *clamp ? hot<shf<false, true>>() : hot<shf<false, false>>());
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"and", decode_and, {Op::kAnd}},
    {"or", decode_or, {Op::kOr}},
    {"xor", decode_xor, {Op::kXor}},
    {"not", decode_not, {Op::kNot}},
    {"cnot", decode_cnot},
    {"lop3", decode_lop3},
    {"shl", decode_shl, {Op::kShl}},
    {"shr", decode_shr, {Op::kShr}},
    {"shf", decode_shf, {Op::kShf}},
});

}  // namespace

std::span<const Opcode> logic_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

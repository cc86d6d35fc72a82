// Counting, finding, extracting and permuting bits.
#include <algorithm>
#include <array>

#include "isa/families.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

constexpr U32 kNotFound = 0xffffffff;

template <class T>
U32 popc(T a) {
  return std::popcount(a);
}

template <class T>
U32 clz(T a) {
  return std::countl_zero(a);
}

template <class T>
T brev(T a) {
  const auto swap_groups = [&](unsigned width, T even) { a = ((a & even) << width) | ((a >> width) & even); };
  swap_groups(1, static_cast<T>(0x5555555555555555));
  swap_groups(2, static_cast<T>(0x3333333333333333));
  swap_groups(4, static_cast<T>(0x0f0f0f0f0f0f0f0f));
  return sizeof(T) == 4 ? __builtin_bswap32(a) : __builtin_bswap64(a);
}

template <class T, bool ShiftAmount>
U32 bfind(T a) {
  const Unsigned<T> bits = std::cmp_less(a, 0) ? ~a : a;
  if (bits == 0) return kNotFound;
  return ShiftAmount ? clz(bits) : kBits<T> - 1 - clz(bits);
}

U32 fns(U32 mask, U32 base, S32 offset) {
  if (offset == 0) return base < 32 && has_lane(mask, base) ? base : kNotFound;
  const S32 step = offset > 0 ? 1 : -1;
  for (U32 position = base; position < 32; position += step) {
    if (has_lane(mask, position)) offset -= step;
    if (offset == 0) return position;
  }
  return kNotFound;
}

template <class T>
Unsigned<T> low_mask(U32 count) {
  return count >= kBits<T> ? ~Unsigned<T>{0} : (Unsigned<T>{1} << count) - 1;
}

template <class T>
T bfe(T a, U32 position, U32 length) {
  position &= 0xff;
  length &= 0xff;
  const T beyond = std::cmp_less(a, 0) ? ~T{0} : 0;
  const T field = (position >= kBits<T> ? beyond : a >> position) & low_mask<T>(length);
  const bool negative = std::is_signed_v<T> && length != 0 && ((field >> (std::min(length, kBits<T>) - 1)) & 1) != 0;
  return negative ? field | ~low_mask<T>(length) : field;
}

template <class T>
T bfi(T field, T into, U32 position, U32 length) {
  position &= 0xff;
  if (position >= kBits<T>) return into;
  const T mask = low_mask<T>(length & 0xff) << position;
  return (into & ~mask) | ((field << position) & mask);
}

template <bool Clamp>
U32 limit_count(U32 count) {
  return Clamp ? std::min(count, 32U) : count % 32;
}

template <bool Clamp>
U32 bmsk(U32 position, U32 length) {
  return low_bits(limit_count<Clamp>(length)) << limit_count<Clamp>(position);
}

template <class T, bool Clamp>
T szext(T a, U32 width) {
  width = limit_count<Clamp>(width);
  return width == 0 ? 0 : extended(a, width, std::is_signed_v<T>);
}

// Each nibble of the selector picks one of eight bytes, or with its top bit that byte's sign.
U32 prmt(U32 a, U32 b, U32 selector) {
  const auto pick = [&](unsigned index) {
    const U32 nibble = selector >> (4 * index);
    const U32 byte = (((nibble & 4) != 0 ? b : a) >> (8 * (nibble & 3))) & 0xff;
    const U32 sign = (0 - (byte >> 7)) & 0xff;
    return ((nibble & 8) != 0 ? sign : byte) << (8 * index);
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

// The named modes are four selectors each.
struct PermuteMode {
  std::string_view name;
  std::array<U16, 4> selectors;
};

constexpr auto kPermuteModes = std::to_array<PermuteMode>({
    {"f4e", {0x3210, 0x4321, 0x5432, 0x6543}},
    {"b4e", {0x5670, 0x6701, 0x7012, 0x0123}},
    {"rc8", {0x0000, 0x1111, 0x2222, 0x3333}},
    {"ecl", {0x3210, 0x3211, 0x3222, 0x3333}},
    {"ecr", {0x0000, 0x1110, 0x2210, 0x3210}},
    {"rc16", {0x1010, 0x3232, 0x1010, 0x3232}},
});

struct PermuteModes {
  U32 index;
};

U32 prmt_named(U32 a, U32 b, U32 c, PermuteModes modes) {
  return prmt(a, b, kPermuteModes[modes.index].selectors[c % 4]);
}

template <class Make>
std::optional<Form> for_word(Spelling& spelling, Make make) {
  return for_type<U32, U64>(bits_as_unsigned(spelling.take_type()), make);
}

std::optional<bool> take_clamp(Spelling& spelling) {
  return spelling.take_one_of<bool>({{"clamp", true}, {"wrap", false}});
}

std::optional<Form> decode_popc(Spelling& spelling) {
  return for_word(spelling, []<class T> { return hot<popc<T>>(); });
}

std::optional<Form> decode_clz(Spelling& spelling) {
  return for_word(spelling, []<class T> { return hot<clz<T>>(); });
}

std::optional<Form> decode_brev(Spelling& spelling) {
  return with_flow(Flow::kBitwise, for_word(spelling, []<class T> { return hot<brev<T>>(); }));
}

std::optional<Form> decode_bfind(Spelling& spelling) {
  const bool shift_amount = spelling.take("shiftamt");
  return for_type<U32, S32, U64, S64>(
      spelling.take_type(), [&]<class T> { return shift_amount ? cold<bfind<T, true>>() : cold<bfind<T, false>>(); });
}

std::optional<Form> decode_fns(Spelling& spelling) {
  if (!spelling.take("b32")) return std::nullopt;
  return cold<fns>();
}

std::optional<Form> decode_bfe(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (type == Type::kU32) return with_flow(Flow::kBitwise, hot<bfe<U32>>());
  return with_flow(Flow::kBitwise, for_type<S32, U64, S64>(type, []<class T> { return cold<bfe<T>>(); }));
}

std::optional<Form> decode_bfi(Spelling& spelling) {
  return with_flow(Flow::kBitwise, for_word(spelling, []<class T> { return hot<bfi<T>>(); }));
}

std::optional<Form> decode_bmsk(Spelling& spelling) {
  const std::optional<bool> clamp = take_clamp(spelling);
  if (!clamp || !spelling.take("b32")) return std::nullopt;
  return *clamp ? cold<bmsk<true>>() : cold<bmsk<false>>();
}

std::optional<Form> decode_szext(Spelling& spelling) {
  const std::optional<bool> clamp = take_clamp(spelling);
  if (!clamp) return std::nullopt;
  const auto make = [&]<class T> { return *clamp ? cold<szext<T, true>>() : cold<szext<T, false>>(); };
  return with_flow(Flow::kBitwise, for_type<U32, S32>(spelling.take_type(), make));
}

std::optional<Form> decode_prmt(Spelling& spelling) {
  if (!spelling.take("b32")) return std::nullopt;
  for (U32 index = 0; index < kPermuteModes.size(); ++index) {
    if (spelling.take(kPermuteModes[index].name)) return with_flow(Flow::kBitwise, cold<prmt_named>(index));
  }
  return with_flow(Flow::kBitwise, hot<prmt>());
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"popc", decode_popc, {Op::kPopc, Cost::kSpecial}},
    {"clz", decode_clz, {Op::kClz, Cost::kSpecial}},
    {"brev", decode_brev, {.cost = Cost::kSpecial}},
    {"bfind", decode_bfind, {Op::kBfind, Cost::kSpecial}},
    {"fns", decode_fns},
    {"bfe", decode_bfe, {Op::kBfe}},
    {"bfi", decode_bfi, {Op::kBfi}},
    {"bmsk", decode_bmsk},
    {"szext", decode_szext},
    {"prmt", decode_prmt},
});

}  // namespace

std::span<const Opcode> bit_field_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

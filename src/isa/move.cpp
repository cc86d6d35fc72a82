// Copying, packing, unpacking and selecting.
#include <array>

#include "isa/families.h"
#include "isa/floats.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

template <class T>
T copy(T a) {
  return a;
}

template <class Whole, class Part>
Whole pack2(Part low, Part high) {
  return Whole{low} | (Whole{high} << kBits<Part>);
}

template <class Whole, class Part>
std::pair<Part, Part> unpack2(Whole whole) {
  return {static_cast<Part>(whole), static_cast<Part>(whole >> kBits<Part>)};
}

template <class Whole, class Part>
Whole pack4(Part x, Part y, Part z, Part w) {
  return pack2<Whole>(x, y) | (pack2<Whole>(z, w) << (2 * kBits<Part>));
}

template <class Whole, class Part>
void unpack4(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  for (const unsigned lane : Lanes(active)) {
    const Whole whole = operands[4].row<Whole>(registers)[lane];
    for (unsigned i = 0; i < 4; ++i) operands[i].set(registers, lane, static_cast<Part>(whole >> (i * kBits<Part>)));
  }
}

// mov.v2 and mov.v4 between vectors. The Modes are their length.
void copy_vector(std::byte* registers, const Operand* operands, LaneMask active, Modes length) {
  for (const unsigned lane : Lanes(active)) {
    std::array<U64, 4> values{};
    for (unsigned i = 0; i < length; ++i) values[i] = operands[length + i].get(registers, lane);
    for (unsigned i = 0; i < length; ++i) operands[i].set(registers, lane, values[i]);
  }
}

template <class T>
T selp(T a, T b, bool c) {
  return c ? a : b;
}

template <class T, class Sign, bool Ftz = false>
T slct(T a, T b, Sign c) {
  if constexpr (Ftz) c = flushed(c);
  return c >= 0 ? a : b;
}

template <class Whole, class Part>
std::optional<Form> in_halves(bool packs) {
  if constexpr (sizeof(Whole) == 2 || sizeof(Whole) == 16) {
    return packs ? with_group(1, 2, cold<pack2<Whole, Part>>()) : with_group(0, 2, cold<unpack2<Whole, Part>>());
  } else {
    return packs ? with_group(1, 2, hot<pack2<Whole, Part>>()) : with_group(0, 2, hot<unpack2<Whole, Part>>());
  }
}

template <class Whole, class Part>
std::optional<Form> in_quarters(bool packs) {
  if (packs) return with_group(1, 4, cold<pack4<Whole, Part>>());
  return Form{
      .roles = {result(type_of<Part>()), source(type_of<Whole>())}, .rows = 5, .function = unpack4<Whole, Part>};
}

std::optional<Form> pack_or_unpack(Type type, std::size_t parts, bool packs) {
  const unsigned bytes = ptx::size_of(type);
  if (parts == 2 && bytes == 2) return in_halves<U16, U8>(packs);
  if (parts == 2 && bytes == 4) return in_halves<U32, U16>(packs);
  if (parts == 2 && bytes == 8) return in_halves<U64, U32>(packs);
  if (parts == 2 && bytes == 16) return in_halves<Bits128, U64>(packs);
  if (parts == 4 && bytes == 4) return in_quarters<U32, U8>(packs);
  if (parts == 4 && bytes == 8) return in_quarters<U64, U16>(packs);
  if (parts == 4 && bytes == 16) return in_quarters<Bits128, U32>(packs);
  return std::nullopt;
}

std::optional<Form> whole_copy(Type type) {
  const unsigned bytes = ptx::size_of(type);
  if (bytes == 16) return cold<copy<Bits128>>();
  return with_types({type, type}, bytes == 8 ? hot<copy<U64>>() : hot<copy<U32>>());
}

std::optional<Form> decode_mov(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (!type || spelling.operands().size() != 2) return std::nullopt;
  if (const auto length = spelling.take_one_of<Modes>({{"v2", 2}, {"v4", 4}}); length && type != Type::kB128) {
    return Form{.roles = {result(*type), source(*type)},
                .rows = 2 * *length,
                .function = copy_vector,
                .modes = *length,
                .flow = Flow::kCopy};
  }
  for (const bool packs : {false, true}) {
    const ptx::Operand& operand = spelling.operands()[packs ? 1 : 0];
    if (operand.kind == ptx::Operand::Kind::kVector && operand.elements.size() > 1) {
      return with_flow(Flow::kCopy, pack_or_unpack(*type, operand.elements.size(), packs));
    }
  }
  return with_flow(Flow::kCopy, whole_copy(*type));
}

template <class Make>
std::optional<Form> selection(std::optional<Type> type, Make make) {
  if (!type || type == Type::kB128) return std::nullopt;
  const Type cell = ptx::size_of(*type) == 8 ? Type::kU64 : Type::kU32;
  return with_flow(Flow::kSelect, with_types({*type, *type, *type}, for_type<U32, U64>(cell, make)));
}

std::optional<Form> decode_selp(Spelling& spelling) {
  return selection(spelling.take_type(), []<class T> { return hot<selp<T>>(); });
}

std::optional<Form> decode_slct(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (spelling.take("s32")) return selection(type, []<class T> { return cold<slct<T, S32>>(); });
  if (!spelling.take("f32")) return std::nullopt;
  if (spelling.take("ftz")) return selection(type, []<class T> { return cold<slct<T, float, true>>(); });
  return selection(type, []<class T> { return cold<slct<T, float>>(); });
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"mov", decode_mov, {Op::kMov, Cost::kFree, LaneUse::kOwnLane}},
    {"selp", decode_selp, {Op::kSelp}},
    {"slct", decode_slct},
});

}  // namespace

std::span<const Opcode> move_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

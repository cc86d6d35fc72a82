// Extended-precision arithmetic, through each thread's carry flag.
#include <array>

#include "isa/families.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

template <class T>
using Carried = std::pair<T, U32>;

template <class T>
Carried<T> add(T a, T b, U32 carry) {
  const Unsigned<T> partial = static_cast<Unsigned<T>>(a) + b;
  const Unsigned<T> sum = partial + (carry & 1);
  return {sum, partial < static_cast<Unsigned<T>>(a) || sum < partial};
}

// As on hardware, the flag is set when there is no borrow. Only a chain that mixes add and sub can tell.
template <class T>
Carried<T> sub(T a, T b, U32 no_borrow) {
  return add<T>(a, ~b, no_borrow);
}

template <class T, bool High>
Carried<T> mad(T a, T b, T c, U32 carry) {
  const Doubled<T> product = static_cast<Doubled<T>>(a) * b;
  return add<T>(static_cast<T>(High ? product >> kBits<T> : product), c, carry);
}

// The spellings that only write the flag, or only read it.
template <auto Function, U32 Carry, class T, class... Sources>
Carried<T> first_link(Sources... sources) {
  return Function(sources..., Carry);
}

template <auto Function, class T, class... Sources>
T last_link(Sources... sources, U32 carry) {
  return Function(sources..., carry).first;
}

template <auto Function, U32 FirstCarry, class T, class... Sources>
std::optional<Form> link(Spelling& spelling) {
  constexpr Carried<T> (*kFirst)(Sources...) = first_link<Function, FirstCarry, T, Sources...>;
  constexpr T (*kLast)(Sources..., U32) = last_link<Function, T, Sources...>;
  const bool reads = spelling.opcode().ends_with('c');
  const bool writes = spelling.take("cc");
  if (!reads && !writes) return std::nullopt;

  Form form = cold<Function>();
  if (!reads) form = cold<kFirst>();
  if (!writes) form = cold<kLast>();
  if (reads) form.roles.pop_back();
  if (writes) form.roles.erase(form.roles.begin() + 1);
  form.reads_carry = reads;
  form.writes_carry = writes;
  return form;
}

std::optional<Form> decode_add(Spelling& spelling) {
  return for_type<U32, U64>(without_sign(spelling.take_type()),
                            [&]<class T> { return link<add<T>, 0, T, T, T>(spelling); });
}

std::optional<Form> decode_sub(Spelling& spelling) {
  return for_type<U32, U64>(without_sign(spelling.take_type()),
                            [&]<class T> { return link<sub<T>, 1, T, T, T>(spelling); });
}

std::optional<Form> decode_mad(Spelling& spelling) {
  const bool high = spelling.take("hi");
  if (!high && !spelling.take("lo")) return std::nullopt;
  return for_type<U32, S32, U64, S64>(spelling.take_type(), [&]<class T> {
    return high ? link<mad<T, true>, 0, T, T, T, T>(spelling) : link<mad<T, false>, 0, T, T, T, T>(spelling);
  });
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"add", decode_add, {Op::kAdd}},
    {"addc", decode_add},
    {"sub", decode_sub, {Op::kSub}},
    {"subc", decode_sub},
    {"mad", decode_mad, {Op::kMad, Cost::kMultiply}},
    {"madc", decode_mad},
});

}  // namespace

std::span<const Opcode> carry_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

#include "isa/atomic.h"

#include <algorithm>
#include <array>

#include "isa/families.h"
#include "isa/floats.h"
#include "isa/memory.h"

namespace margay::isa {
namespace {

using enum AtomicOp;
using ptx::Space;
using ptx::Type;

template <class T, AtomicOp Op>
U64 on_integer(U64 cell_bits, U64 b_bits, U64 c, Space /*space*/) {
  const auto cell = static_cast<T>(cell_bits);
  const auto b = static_cast<T>(b_bits);
  const auto bits = [](auto value) { return static_cast<Unsigned<T>>(value); };
  switch (Op) {
    case kAdd:
      return bits(cell_bits + b_bits);
    case kExch:
      return bits(b);
    case kCas:
      return cell == b ? bits(c) : bits(cell);
    case kAnd:
      return bits(cell & b);
    case kOr:
      return bits(cell | b);
    case kXor:
      return bits(cell ^ b);
    case kMin:
      return bits(std::min(cell, b));
    case kMax:
      return bits(std::max(cell, b));
    case kInc:
      return cell >= b ? 0 : bits(cell_bits + 1);
    case kDec:
      return cell == 0 || cell > b ? bits(b) : bits(cell_bits - 1);
  }
  return cell_bits;
}

// The adder at the L2 cache flushes subnormals; a shared cell is updated by ordinary arithmetic.
U64 add_single(U64 cell, U64 b, U64 /*c*/, Space space) {
  const auto keep = [&](float value) { return space == Space::kShared ? value : flushed(value); };
  const auto read = [&](U64 bits) { return keep(std::bit_cast<float>(static_cast<U32>(bits))); };
  return std::bit_cast<U32>(canonical(keep(read(cell) + read(b))));
}

// The adder at the L2 cache passes a NaN on without quieting it.
U64 add_double(U64 cell, U64 b, U64 /*c*/, Space space) {
  for (const U64 bits : {b, cell}) {
    if (space != Space::kShared && std::isnan(std::bit_cast<double>(bits))) return bits;
  }
  return std::bit_cast<U64>(std::bit_cast<double>(cell) + std::bit_cast<double>(b));
}

template <class Format, AtomicOp Op>
U64 on_narrow(U64 cell, U64 b, U64 /*c*/, Space /*space*/) {
  const float x = Format::widen(cell);
  const float y = Format::widen(b);
  return Format::narrow(Op == kAdd ? x + y : extreme < Op == kMin > (x, y));
}

template <Combine Function>
U64 on_halves(U64 cell, U64 b, U64 c, Space space) {
  return halves(Function(cell, b, c, space), Function(cell >> 16, b >> 16, c, space));
}

template <class T, AtomicOp... Ops>
Combine integer_combine(AtomicOp op) {
  Combine combine = nullptr;
  ((combine = op == Ops ? on_integer<T, Ops> : combine), ...);
  return combine;
}

template <class Format>
Combine narrow_combine(AtomicOp op, bool packed) {
  if (op == kAdd) return packed ? on_halves<on_narrow<Format, kAdd>> : on_narrow<Format, kAdd>;
  if (op == kMin) return packed ? on_halves<on_narrow<Format, kMin>> : on_narrow<Format, kMin>;
  if (op == kMax) return packed ? on_halves<on_narrow<Format, kMax>> : on_narrow<Format, kMax>;
  return nullptr;
}

// A vector atomic is at most 128 bits.
constexpr unsigned kWidestAtomic = 16;

std::optional<Form> decode_atomic(Spelling& spelling) {
  Form form{.kind = Kind::kAtomic, .memory = take_memory_modifiers(spelling, Order::kRelaxed)};
  if (!take_atomic_operation(spelling, form) || form.memory.bytes() > kWidestAtomic) return std::nullopt;
  const MemoryForm& memory = form.memory;
  if (memory.order == Order::kRelease) spelling.take("async");  // it may complete at once
  if (spelling.opcode() == "atom") form.roles.push_back(result(memory.type));
  form.roles.push_back(address());
  form.roles.push_back(source(memory.type));
  if (memory.atomic == kCas) form.roles.push_back(source(memory.type));
  form.rows = 1 + ((form.roles.size() - 1) * memory.elements);
  if (memory.atomic == kExch || memory.atomic == kCas) form.flow = Flow::kCopy;
  if (memory.atomic == kAnd || memory.atomic == kOr || memory.atomic == kXor) form.flow = Flow::kBitwise;
  ignore_cache_policy(spelling, form);
  return form;
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"atom", decode_atomic},
    {"red", decode_atomic},
});

}  // namespace

Combine combine_for(AtomicOp op, Type type) {
  switch (type) {
    case Type::kB16:
      return integer_combine<U16, kCas>(op);
    case Type::kB32:
    case Type::kU32:
      return integer_combine<U32, kAdd, kExch, kCas, kAnd, kOr, kXor, kMin, kMax, kInc, kDec>(op);
    case Type::kB64:
    case Type::kU64:
      return integer_combine<U64, kAdd, kExch, kCas, kAnd, kOr, kXor, kMin, kMax>(op);
    case Type::kS32:
      return integer_combine<S32, kAdd, kMin, kMax>(op);
    case Type::kS64:
      return integer_combine<S64, kAdd, kMin, kMax>(op);
    case Type::kF32:
      return op == kAdd ? add_single : nullptr;
    case Type::kF64:
      return op == kAdd ? add_double : nullptr;
    case Type::kF16:
    case Type::kF16x2:
      return narrow_combine<Half>(op, type == Type::kF16x2);
    case Type::kBf16:
    case Type::kBf16x2:
      return narrow_combine<Bfloat16>(op, type == Type::kBf16x2);
    default:
      return nullptr;
  }
}

std::optional<AtomicOp> take_atomic_op(Spelling& spelling) {
  return spelling.take_one_of<AtomicOp>({{"add", kAdd},
                                         {"exch", kExch},
                                         {"cas", kCas},
                                         {"and", kAnd},
                                         {"or", kOr},
                                         {"xor", kXor},
                                         {"min", kMin},
                                         {"max", kMax},
                                         {"inc", kInc},
                                         {"dec", kDec}});
}

bool take_atomic_operation(Spelling& spelling, Form& form) {
  const std::optional<AtomicOp> op = take_atomic_op(spelling);
  if (!op || !take_element_type(spelling, form.memory)) return false;
  spelling.take("noftz");
  form.memory.atomic = *op;
  form.combine = combine_for(*op, form.memory.type);
  return form.combine != nullptr || (form.memory.type == Type::kB128 && (op == kExch || op == kCas));
}

std::span<const Opcode> atomic_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa

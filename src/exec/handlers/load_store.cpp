// Loads and stores. A store writes the bytes of its active lanes and no others, since another worker may own those.
// Each lane's vector moves as one piece, because CUB's look-back relies on 16 bytes arriving together.
#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/cpu_level.h"
#include "exec/access.h"
#include "exec/handlers/handlers.h"
#include "isa/lift.h"

namespace margay::exec {
namespace {

using program::Instruction;

// How an element of type T lies in a register.
template <class T>
using Lane =
    std::conditional_t<(sizeof(T) < 4), std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>, T>;

// Calls `Mover::move<T>(arguments...)` with the element type.
template <class Mover, class... Arguments>
[[gnu::always_inline]] inline void with_element_type(const isa::MemoryForm& memory, const Arguments&... arguments) {
  const bool is_signed = ptx::is_signed(memory.type);
  switch (memory.element_bytes) {
    case 4:
      return Mover::template move<std::uint32_t>(arguments...);
    case 8:
      return Mover::template move<std::uint64_t>(arguments...);
    case 1:
      return is_signed ? Mover::template move<std::int8_t>(arguments...)
                       : Mover::template move<std::uint8_t>(arguments...);
    case 2:
      return is_signed ? Mover::template move<std::int16_t>(arguments...)
                       : Mover::template move<std::uint16_t>(arguments...);
    default:
      return Mover::template move<isa::Bits128>(arguments...);
  }
}

template <class T>
T& local_element(const Access& access, unsigned lane, unsigned offset) {
  return *reinterpret_cast<T*>(access.at(lane, offset));
}

// Between a row and the lanes' copies of a value in local memory, which begin at `words`. No other worker sees those,
// so the words of idle lanes may be written back.
template <class T, bool Store>
[[gnu::always_inline]] inline void move_words(T* row, std::uint32_t* words, LaneMask active) {
  constexpr unsigned kWords = sizeof(T) / 4;
  if constexpr (Store) {
    for (unsigned word = 0; word < kWords; ++word) {
      alignas(isa::kRowAlignment) PerLane<std::uint32_t> parts;
      for (unsigned lane = 0; lane < kWarpSize; ++lane) parts[lane] = row[lane] >> (32 * word);
      isa::blend(words + (word * kWarpSize), parts.data(), active);
    }
  } else {
    alignas(isa::kRowAlignment) PerLane<T> values{};
    for (unsigned word = 0; word < kWords; ++word) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        values[lane] |= T{words[(word * kWarpSize) + lane]} << (32 * word);
    }
    isa::blend(row, values.data(), active);
  }
}

// The same for an element that begins `shift` bits into its word.
template <class T, bool Store>
[[gnu::always_inline]] inline void move_parts_of_words(Lane<T>* row, std::uint32_t* words, unsigned shift,
                                                       LaneMask active) {
  alignas(isa::kRowAlignment) PerLane<std::uint32_t> moved;
  const std::uint32_t field = lowest_lanes(8 * sizeof(T)) << shift;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto stored = static_cast<std::uint32_t>(row[lane]) << shift;
    moved[lane] = Store ? (words[lane] & ~field) | (stored & field) : static_cast<T>(words[lane] >> shift);
  }
  isa::blend(Store ? words : reinterpret_cast<std::uint32_t*>(row), moved.data(), active);
}

// Local memory is interleaved by words, so a wide element moves in pieces.
template <class T, bool Store>
[[gnu::noinline]] void move_local(const Access& access, const isa::Operand* values, std::byte* registers) {
  using Piece = std::conditional_t<(sizeof(T) < 4), T, std::uint32_t>;
  constexpr unsigned kPieces = (sizeof(T) + 3) / 4;
  for (unsigned index = 0; index < access.bytes / sizeof(Piece); ++index) {
    auto* const row = values[index / kPieces].row<Lane<Piece>>(registers) + (index % kPieces);
    const auto move = [&](Piece& cell, unsigned lane) {
      if constexpr (Store) {
        cell = static_cast<Piece>(row[lane * kPieces]);
      } else {
        row[lane * kPieces] = cell;  // NOLINT(bugprone-signed-char-misuse): ld.s8 extends the sign
      }
    };
    if (access.pattern == Pattern::kUniform && access.lanes == kAllLanes) {
      Piece* const cells = &local_element<Piece>(access, 0, index * sizeof(Piece));
      for (unsigned lane = 0; lane < kWarpSize; ++lane) move(cells[lane * (4 / sizeof(Piece))], lane);
    } else {
      for (const unsigned lane : Lanes(access.lanes))
        move(local_element<Piece>(access, lane, index * sizeof(Piece)), lane);
    }
  }
}

template <class T, unsigned Elements, bool Store>
[[gnu::always_inline]] inline void move_flat(const Access& access, const isa::Operand* values, std::byte* registers) {
  std::array<Lane<T>*, Elements> rows;
  for (unsigned i = 0; i < Elements; ++i) rows[i] = values[i].row<Lane<T>>(registers);
  using Vector = std::array<T, Elements>;
  const auto move = [&](std::byte* bytes, unsigned lane) {
    Vector vector;
    if constexpr (Store) {
      for (unsigned i = 0; i < Elements; ++i) vector[i] = static_cast<T>(rows[i][lane]);
      std::memcpy(bytes, &vector, sizeof vector);
    } else {
      std::memcpy(&vector, bytes, sizeof vector);
      for (unsigned i = 0; i < Elements; ++i) rows[i][lane] = vector[i];  // NOLINT(bugprone-signed-char-misuse)
    }
  };

  std::byte* const base = access.base;
  const std::uint64_t* const offsets = access.offsets;
  if (Elements > 1 && access.order != isa::Order::kWeak) {
    alignas(16) Vector whole;
    for (const unsigned lane : Lanes(access.lanes)) {
      if constexpr (!Store) copy_from(access, lane, &whole);
      move(reinterpret_cast<std::byte*>(&whole), lane);
      if constexpr (Store) copy_to(access, lane, &whole);
    }
  } else if (access.pattern == Pattern::kUniform && !Store && sizeof(T) <= 8) {
    Vector vector;
    std::memcpy(&vector, base + offsets[first_lane(access.lanes)], sizeof vector);
    for (unsigned i = 0; i < Elements; ++i) {
      using Cell = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
      PerLane<Cell> everywhere;
      everywhere.fill(static_cast<Cell>(vector[i]));
      isa::blend(values[i].row<Cell>(registers), everywhere.data(), access.lanes);
    }
  } else if (access.lanes != kAllLanes) {
    for (const unsigned lane : Lanes(access.lanes)) move(base + offsets[lane], lane);
  } else if (access.pattern == Pattern::kContiguous) {
    alignas(isa::kRowAlignment) PerLane<Vector> staged;
    if constexpr (!Store) std::memcpy(&staged, base + offsets[0], sizeof staged);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) move(reinterpret_cast<std::byte*>(&staged[lane]), lane);
    if constexpr (Store) std::memcpy(base + offsets[0], &staged, sizeof staged);
  } else {
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < kWarpSize; ++lane) move(base + offsets[lane], lane);
  }
}

// For the rare shapes, which are not worth a copy for each CPU level.
template <class T, unsigned Elements, bool Store>
[[gnu::noinline]] void move_flat_plainly(const Access& access, const isa::Operand* values, std::byte* registers) {
  move_flat<T, Elements, Store>(access, values, registers);
}

template <bool Store>
struct Values {
  template <class T>
  [[gnu::always_inline]] static void move(const Access& access, const Instruction& instruction, const Warp& warp) {
    const isa::Operand* const values = instruction.operands + (Store ? 1 : 0);
    if (access.space == ptx::Space::kLocal) {
      if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
        if (access.pattern == Pattern::kUniform) return move_rows<T>(access, values, warp);
      } else if constexpr (sizeof(T) < 4) {
        if (access.pattern == Pattern::kUniform && access.bytes == sizeof(T)) {
          const std::uint64_t offset = access.offsets[first_lane(access.lanes)];
          auto* const words = reinterpret_cast<std::uint32_t*>(access.base + interleaved(offset / 4 * 4, 0));
          return move_parts_of_words<T, Store>(values->row<Lane<T>>(warp.registers()), words, 8 * (offset % 4),
                                               access.lanes);
        }
      }
      return move_local<T, Store>(access, values, warp.registers());
    }
    switch (instruction.memory.elements) {
      case 1:
        return move_flat<T, 1, Store>(access, values, warp.registers());
      case 2:
        return move_flat_plainly<T, 2, Store>(access, values, warp.registers());
      case 4:
        return move_flat_plainly<T, 4, Store>(access, values, warp.registers());
      default:
        return move_flat_plainly<T, 8, Store>(access, values, warp.registers());
    }
  }

  template <class T>
  [[gnu::always_inline]] static void move_rows(const Access& access, const isa::Operand* values, const Warp& warp) {
    std::byte* const first = access.base + interleaved(access.offsets[first_lane(access.lanes)], 0);
    for (std::size_t i = 0; i < access.bytes / sizeof(T); ++i) {
      auto* const words = reinterpret_cast<std::uint32_t*>(first + (i * sizeof(T) * kWarpSize));
      move_words<T, Store>(values[i].row<T>(warp.registers()), words, access.lanes);
    }
  }

  [[gnu::always_inline]] void operator()(const Access& access) const {
    with_element_type<Values>(instruction.memory, access, instruction, warp);
  }

  const Instruction& instruction;
  const Warp& warp;
};

// Calls pass their arguments through the frame, at offsets that need no translation. Returns false for other accesses.
template <bool Store>
[[gnu::always_inline]] inline bool move_frame_words(const Warp& warp, const Instruction& instruction, LaneMask active) {
  if (!instruction.frame_relative || warp.environment().observed()) return false;
  const isa::MemoryForm& memory = instruction.memory;
  const auto offset = static_cast<std::uint64_t>(instruction.displacement);
  const std::uint32_t frame_bytes = warp.frame().code->frame_bytes;
  const bool plain =
      memory.elements == 1 && (memory.bytes() == 4 || memory.bytes() == 8) && memory.order == isa::Order::kWeak;
  if (!plain || offset >= frame_bytes || offset + memory.bytes() > frame_bytes || (offset & (memory.bytes() - 1)) != 0)
    return false;

  const isa::Operand& row = instruction.operands[Store ? 1 : 0];
  auto* const words =
      reinterpret_cast<std::uint32_t*>(warp.local_memory() + interleaved(warp.frame().local_base + offset, 0));
  if (memory.bytes() == 4) {
    move_words<std::uint32_t, Store>(row.row<std::uint32_t>(warp.registers()), words, active);
  } else {
    move_words<std::uint64_t, Store>(row.row<std::uint64_t>(warp.registers()), words, active);
  }
  return true;
}

// A pointer that came from memory or as an argument mostly has one value in all lanes: `this`, or a reference to a
// local variable. Returns false for other accesses.
template <bool Store>
[[gnu::always_inline]] inline bool move_through_one_pointer(Warp& warp, const Instruction& instruction,
                                                            LaneMask active) {
  const isa::MemoryForm& memory = instruction.memory;
  const isa::Operand& base = instruction.source(0);
  const bool plain = memory.space == ptx::Space::kGeneric && memory.order == isa::Order::kWeak &&
                     (memory.element_bytes == 4 || memory.element_bytes == 8) && base.lane_bytes() == 8;
  if (!plain || warp.environment().observed() || warp.local_tag() != 0) return false;
  const auto* const pointers = base.row<const std::uint64_t>(warp.registers());
  const std::uint64_t pointer = pointers[first_lane(active)];
  if (pointers[last_lane(active)] != pointer || (isa::lanes_equal_to(pointers, pointer) & active) != active)
    return false;

  const auto request = AccessRequest::of(instruction, Store ? AccessKind::kWrite : AccessKind::kRead);
  const std::uint64_t address = pointer + instruction.displacement;
  const Region region = locate(warp, request, address, first_lane(active));
  const std::uint64_t offset = address - region.origin;
  const bool local = region.space == ptx::Space::kLocal;
  if (!region.holds(offset, request.bytes) || (address & (request.bytes - 1)) != 0 || (Store && !local)) return false;
  const auto move = [&]<class T>(const isa::Operand& value, std::uint64_t at) __attribute__((always_inline)) {
    T* const row = value.row<T>(warp.registers());
    if (local)
      return move_words<T, Store>(row, reinterpret_cast<std::uint32_t*>(region.base + interleaved(at, 0)), active);
    PerLane<T> everywhere;
    everywhere.fill(*reinterpret_cast<const T*>(region.base + at));
    isa::blend(row, everywhere.data(), active);
  };
  for (std::size_t i = 0; i < memory.elements; ++i) {
    const isa::Operand& value = instruction.operands[i + (Store ? 1 : 0)];
    if (memory.element_bytes == 4) move.template operator()<std::uint32_t>(value, offset + (4 * i));
    if (memory.element_bytes == 8) move.template operator()<std::uint64_t>(value, offset + (8 * i));
  }
  return true;
}

// In a list or a tree on the device heap each lane has a small object of its own, and finding the lanes that share one
// would cost more than it saves. Gives the lanes that are left.
template <bool Store>
[[gnu::always_inline]] inline LaneMask move_small_objects(Warp& warp, const Instruction& instruction,
                                                          const PerLane<std::uint64_t>& addresses, LaneMask active) {
  const isa::MemoryForm& memory = instruction.memory;
  const bool plain = (memory.space == ptx::Space::kGeneric || memory.space == ptx::Space::kGlobal) &&
                     memory.order == isa::Order::kWeak;
  if (!plain || warp.environment().observed()) return active;
  const memory::TranslationCache& translations = warp.environment().translations;
  const std::uint64_t bytes = memory.bytes();
  const memory::Allocation* const first = translations.find_small(addresses[first_lane(active)], bytes);
  if (first == nullptr || first->contains(Address(addresses[last_lane(active)]), bytes)) return active;

  alignas(isa::kRowAlignment) PerLane<std::uint64_t> offsets;
  Access access{.space = ptx::Space::kGlobal, .bytes = memory.bytes(), .offsets = offsets.data(), .base = first->bytes};
  for (const unsigned lane : Lanes(active)) {
    const memory::Allocation* const own = translations.find_small(addresses[lane], bytes);
    if (own == nullptr || (addresses[lane] & (bytes - 1)) != 0) continue;
    offsets[lane] = Address::of(own->bytes_at(Address(addresses[lane]))) - Address::of(first->bytes);
    access.lanes |= lane_bit(lane);
  }
  Values<Store>{instruction, warp}(access);
  if (Store && access.lanes != 0) ++warp.activity.effects;
  return active & ~access.lanes;
}

struct Parameter {
  template <class T>
  [[gnu::always_inline]] static void move(const Warp& warp, const Instruction& instruction, LaneMask active) {
    const std::byte* const bytes = warp.launch().parameters.data() + instruction.displacement;
    for (unsigned i = 0; i < instruction.result_count; ++i) {
      T element;
      std::memcpy(&element, bytes + (i * sizeof element), sizeof element);
      const Lane<T> value = element;  // NOLINT(bugprone-signed-char-misuse): ld.s8 extends the sign
      auto* const row = instruction.operands[i].template row<Lane<T>>(warp.registers());
      if (active == kAllLanes) {
        std::fill_n(row, kWarpSize, value);
      } else {
        for (const unsigned lane : Lanes(active)) row[lane] = value;
      }
    }
  }
};

bool is_never_read(const program::Code& code, const Instruction& instruction, const isa::Operand& result) {
  const std::uint32_t index = code.index_of(instruction);
  return std::ranges::any_of(code.registers, [&](const program::Code::Register& each) {
    return each.row.register_offset() == result.register_offset() && each.live_from == index && each.live_to == index;
  });
}

// Compilers widen an aligned load of three elements to four, which cannot fault on a GPU. If it runs off its object
// only by elements that nothing reads, this loads the rest.
[[gnu::noinline]] bool load_used_elements(Warp& warp, const Instruction& load, std::uint64_t address, unsigned lane) {
  unsigned used = load.result_count;
  while (used > 1 && is_never_read(*warp.frame().code, load, load.operands[used - 1])) --used;
  if (used == load.result_count || load.memory.element_bytes > 8 || address % load.memory.bytes() != 0) return false;
  AccessRequest request = AccessRequest::of(load, AccessKind::kRead);
  request.bytes = used * load.memory.element_bytes;
  const Region region = locate(warp, request, address, lane);
  if (!region.holds(address - region.origin - (lane * region.lane_step), request.bytes)) return false;

  std::array<std::byte, 8 * sizeof(std::uint64_t)> bytes{};
  if (!read_lane(warp, request, address, lane, bytes.data())) return false;
  const unsigned spare = 64 - (8 * load.memory.element_bytes);
  for (std::size_t i = 0; i < used; ++i) {
    std::int64_t element = 0;
    std::memcpy(&element, &bytes[i * load.memory.element_bytes], load.memory.element_bytes);
    load.operands[i].set(warp.registers(), lane,
                         ptx::is_signed(load.memory.type) ? element << spare >> spare : element);
  }
  return true;
}

After load(Warp& warp, const Instruction& instruction, LaneMask active) {
  if (move_frame_words<false>(warp, instruction, active) || move_through_one_pointer<false>(warp, instruction, active))
    return After::kContinue;
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> addresses;
  compute_addresses(warp, instruction, addresses);
  if (instruction.memory.order != isa::Order::kWeak) ++warp.activity.polls;
  active = move_small_objects<false>(warp, instruction, addresses, active);
  const bool alive = access_lanes(
      warp, AccessRequest::of(instruction, AccessKind::kRead), addresses, active, Values<false>{instruction, warp},
      [&](unsigned lane) { clear_results(warp, instruction, lane); },
      [&](unsigned lane) { return load_used_elements(warp, instruction, addresses[lane], lane); });
  return alive ? After::kContinue : After::kFail;
}

After store(Warp& warp, const Instruction& instruction, LaneMask active) {
  if (move_frame_words<true>(warp, instruction, active) || move_through_one_pointer<true>(warp, instruction, active))
    return After::kContinue;
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> addresses;
  compute_addresses(warp, instruction, addresses);
  active = move_small_objects<true>(warp, instruction, addresses, active);
  const bool alive = access_lanes(warp, AccessRequest::of(instruction, AccessKind::kWrite), addresses, active,
                                  Values<true>{instruction, warp}, [](unsigned) {});
  if (!alive) return After::kFail;
  return instruction.memory.order == isa::Order::kWeak ? After::kContinue : signal(warp);
}

// Lowering has checked the bounds. Observers hear of it only through on_instruction.
After load_parameter(Warp& warp, const Instruction& instruction, LaneMask active) {
  with_element_type<Parameter>(instruction.memory, warp, instruction, active);
  return After::kContinue;
}

}  // namespace

[[gnu::noinline]] void clear_results(Warp& warp, const Instruction& instruction, unsigned lane) {
  for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
    const std::size_t bytes = result.lane_bytes();
    std::memset(result.row<std::byte>(warp.registers()) + (lane * bytes), 0, bytes);
  }
}

void add_load_store_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kLoad, ForCpu<load>::best());
  registry.add(isa::Kind::kStore, ForCpu<store>::best());
  registry.add(isa::Kind::kLoadParameter, ForCpu<load_parameter>::best());
}

}  // namespace margay::exec

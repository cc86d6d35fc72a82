// From a function of one lane to the Form of an instruction. The signature gives the roles:
//
//   - integers and floats stand for the PTX type of their size, and bool for a predicate;
//   - a std::pair is two results;
//   - a last parameter of class type receives the Modes.
//
// hot<f>() runs `f` on all 32 lanes as SIMD, built for each CPU level. `f` must be free of branches that matter, and
// harmless on the stale values in idle lanes. cold<f>() is a plain loop over the active lanes, and a tenth of the code.
// Compiled code has its own copy of either kind, if that is short and has no loop or call, and at most one table.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "base/cpu_level.h"
#include "isa/form.h"
#include "isa/one_lane.h"
#include "isa/scalars.h"

// Before a loop over lanes. Rows are the same or apart, so no lane depends on another. The second form overrules Clang,
// which takes only four lanes at once where there are halves.
#ifdef __clang__
#define MARGAY_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#define MARGAY_PRAGMA(text) _Pragma(#text)
#define MARGAY_LANES_AT_ONCE(count) MARGAY_PRAGMA(clang loop vectorize(assume_safety) vectorize_width(count))
#else
#define MARGAY_INDEPENDENT_LANES _Pragma("GCC ivdep")
#define MARGAY_LANES_AT_ONCE(count) MARGAY_INDEPENDENT_LANES
#endif

namespace margay::isa {

// Copies the active lanes of `cells` into `row`.
template <class Cell>
[[gnu::always_inline]] inline void blend(Cell* row, const Cell* cells, LaneMask active) {
  static constexpr auto kLaneBits = [] {
    PerLane<Cell> bits{};
    for (unsigned lane = 0; lane < kWarpSize; ++lane) bits[lane] = lane_bit(lane);
    return bits;
  }();
  MARGAY_INDEPENDENT_LANES
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const Cell keep = (Cell{active} & kLaneBits[lane]) == 0 ? ~Cell{0} : 0;
    row[lane] = (row[lane] & keep) | (cells[lane] & ~keep);
  }
}

template <class T>
[[gnu::always_inline]] inline LaneMask lanes_equal_to(const T* values, T value) {
  LaneMask equal = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) equal |= values[lane] == value ? lane_bit(lane) : 0;
  return equal;
}

namespace lifting {

template <class T>
using Cell = std::conditional_t<sizeof(T) <= 4, U32, std::conditional_t<sizeof(T) == 8, U64, Bits128>>;

template <class T>
T from_cell(Cell<T> cell) {
  if constexpr (std::is_same_v<T, bool>) {
    return static_cast<S32>(cell) < 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(cell);
  } else {
    return static_cast<T>(cell);
  }
}

template <class T>
Cell<T> to_cell(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? kTrue : 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Cell<T>>(value);
  } else {
    return static_cast<Cell<T>>(value);
  }
}

template <class T>
class Source {
 public:
  Source(std::byte* registers, const Operand* operand, Modes /*modes*/) : row_(operand->row<Cell<T>>(registers)) {}
  T operator[](unsigned lane) const { return from_cell<T>(row_[lane]); }

 private:
  const Cell<T>* row_;
};

template <class T>
  requires std::is_class_v<T>
class Source<T> {
 public:
  Source(std::byte* /*registers*/, const Operand* /*operand*/, Modes modes) : modes_(std::bit_cast<T>(modes)) {}
  T operator[](unsigned /*lane*/) const { return modes_; }

 private:
  T modes_;
};

// All 32 lanes are written straight into the row. If some are idle, their values are set aside and put back.
template <class T>
class Results {
 public:
  static constexpr unsigned kRows = 1;
  static constexpr std::array<Role, 1> kRoles = {result(type_of<T>())};
  using Saved = PerLane<Cell<T>>;

  Results(std::byte* registers, const Operand* operand) : row_(operand->row<Cell<T>>(registers)) {}

  void set(unsigned lane, T value) const { row_[lane] = to_cell(value); }
  [[gnu::always_inline]] void save(Saved& saved) const { std::memcpy(saved.data(), row_, sizeof(saved)); }
  [[gnu::always_inline]] void restore(const Saved& saved, LaneMask idle) const { blend(row_, saved.data(), idle); }

  static void store_lane(std::byte* registers, const Operand* operand, unsigned lane, T value) {
    operand->row<Cell<T>>(registers)[lane] = to_cell(value);
  }

 private:
  Cell<T>* row_;
};

template <class First, class Second>
class Results<std::pair<First, Second>> {
 public:
  static constexpr unsigned kRows = 2;
  static constexpr std::array<Role, 2> kRoles = {result(type_of<First>()), result(type_of<Second>())};
  struct Saved {
    typename Results<First>::Saved first;
    typename Results<Second>::Saved second;
  };

  Results(std::byte* registers, const Operand* operands)
      : first_(registers, operands), second_(registers, operands + 1) {}

  void set(unsigned lane, std::pair<First, Second> value) const {
    first_.set(lane, value.first);
    second_.set(lane, value.second);
  }

  [[gnu::always_inline]] void save(Saved& saved) const {
    first_.save(saved.first);
    second_.save(saved.second);
  }

  [[gnu::always_inline]] void restore(const Saved& saved, LaneMask idle) const {
    first_.restore(saved.first, idle);
    second_.restore(saved.second, idle);
  }

  static void store_lane(std::byte* registers, const Operand* operands, unsigned lane, std::pair<First, Second> value) {
    Results<First>::store_lane(registers, operands, lane, value.first);
    Results<Second>::store_lane(registers, operands + 1, lane, value.second);
  }

 private:
  Results<First> first_;
  Results<Second> second_;
};

template <class T>
using Argument = std::conditional_t<std::is_class_v<T>, Modes, Cell<T>>;

template <class T>
T from_argument(Argument<T> argument) {
  if constexpr (std::is_class_v<T>) {
    return std::bit_cast<T>(argument);
  } else {
    return from_cell<T>(argument);
  }
}

// One result of one lane, from cell to cell. Nothing calls it: the build makes jit's formulas from its LLVM IR.
template <auto Function, unsigned Which, class Result, class... Sources>
struct OneLane {
  [[gnu::used]] static auto run(Argument<Sources>... arguments) {
    const Result value = Function(from_argument<Sources>(arguments)...);
    if constexpr (std::is_class_v<Result>) {
      return to_cell(std::get<Which>(value));
    } else {
      return to_cell(value);
    }
  }

  static constexpr ScalarResult describe() {
    static_cast<void>(&run);  // instantiates it
    return {&typeid(OneLane), Results<Result>::kRoles[Which].type == ptx::Type::kPred};
  }
};

template <auto Function, class Signature = decltype(Function), class Indices = void>
struct Lifted;

template <auto Function, class Result, class... Sources>
struct Lifted<Function, Result (*)(Sources...), void>
    : Lifted<Function, Result (*)(Sources...), std::index_sequence_for<Sources...>> {};

template <auto Function, class Result, class... Sources, std::size_t... Index>
struct Lifted<Function, Result (*)(Sources...), std::index_sequence<Index...>> {
  using Out = Results<Result>;
  static constexpr std::array<Role, sizeof...(Sources)> kSources = {source(type_of<Sources>())...};
  static constexpr std::size_t kSourceCount = (std::size_t{!std::is_class_v<Sources>} + ...);
  static constexpr std::array<ScalarResult, 2> kScalarResults = {
      OneLane<Function, 0, Result, Sources...>::describe(),
      OneLane<Function, Out::kRows - 1, Result, Sources...>::describe()};

  static void all_lanes(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
    const Out results(registers, operands);
    typename Out::Saved saved;
    if (active != kAllLanes) [[unlikely]]
      results.save(saved);
    compute(results, Source<Sources>(registers, operands + Out::kRows + Index, modes)...);
    if (active != kAllLanes) [[unlikely]]
      results.restore(saved, ~active);
  }

  static void active_lanes(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
    for (const unsigned lane : Lanes(active)) {
      const Result value = Function(Source<Sources>(registers, operands + Out::kRows + Index, modes)[lane]...);
      Out::store_lane(registers, operands, lane, value);
    }
  }

  // Clang's flatten reaches only one call deep, and a call that is left would be built for the portable level.
  [[gnu::always_inline]] static void compute(Out results, Source<Sources>... sources) {
    MARGAY_LANES_AT_ONCE(16)
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
#ifdef __clang__
      [[clang::always_inline]]
#endif
      results.set(lane, Function(sources[lane]...));
    }
  }
};

Form make_form(LaneFunction function, std::span<const Role> results, std::span<const Role> sources, Modes modes);

template <auto Function>
Form form_of(LaneFunction function, Modes modes) {
  using L = Lifted<Function>;
  note_scalar_results(function, {L::kScalarResults.data(), L::Out::kRows});
  return make_form(function, L::Out::kRoles, {L::kSources.data(), L::kSourceCount}, modes);
}

}  // namespace lifting

template <auto Function>
LaneFunction hot_function() {
  return ForCpu<&lifting::Lifted<Function>::all_lanes>::best();
}

template <auto Function, class ModesType = Modes>
Form hot(ModesType modes = {}) {
  return lifting::form_of<Function>(hot_function<Function>(), std::bit_cast<Modes>(modes));
}

template <auto Function, class ModesType = Modes>
Form cold(ModesType modes = {}) {
  return lifting::form_of<Function>(&lifting::Lifted<Function>::active_lanes, std::bit_cast<Modes>(modes));
}

// These adjust a form, and pass on its absence.
std::optional<Form> with_flow(Flow flow, std::optional<Form> form);
// The written types of the first operands, where they differ from the function's: a literal is read by its role.
std::optional<Form> with_types(std::initializer_list<ptx::Type> types, std::optional<Form> form);
// `count` operands from `first` on are written as one vector or pair.
std::optional<Form> with_group(unsigned first, unsigned count, std::optional<Form> form);

}  // namespace margay::isa

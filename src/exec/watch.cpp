#include "exec/watch.h"

#include <cstring>

#include "base/cpu_level.h"
#include "isa/non_finite.h"

namespace margay::exec {
namespace {

using isa::Finiteness;
using program::Instruction;

void notify_watchers(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (lanes == 0) return;
  for (Observer* observer : warp.environment().observers) observer->on_watch(warp, instruction, lanes);
}

// jit/translate/watches.cpp has the same test.
[[gnu::always_inline]] inline LaneMask wrapping_lanes(const Instruction& instruction, std::byte* registers,
                                                      bool small_factors_only) {
  const isa::Op op = instruction.site->operation.op;
  const std::uint32_t bias = program::index_bias(instruction.site->watch.index_is_signed);
  const auto* a = instruction.source(0).row<const std::uint32_t>(registers);
  const auto* b = instruction.source(1).row<const std::uint32_t>(registers);
  const auto* last = instruction.source(instruction.source_count() - 1).row<const std::uint32_t>(registers);
  alignas(isa::kRowAlignment) PerLane<std::uint32_t> wraps;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const std::uint64_t x = program::index_value(a[lane], bias);
    const std::uint64_t y = program::index_value(b[lane], bias);
    std::uint64_t exact = (x * y) + (op == isa::Op::kMad ? program::index_value(last[lane], bias) : 0);
    if (op == isa::Op::kAdd) exact = x + y;
    if (op == isa::Op::kSub) exact = x - y;
    if (op == isa::Op::kShl) exact = x << (b[lane] % 32);
    const bool counts = !small_factors_only || (a[lane] | b[lane]) < program::kSmallFactorLimit;
    wraps[lane] = counts && exact + bias > UINT32_MAX ? isa::kTrue : 0;
  }
  return isa::true_lanes(wraps.data());
}

// A quick look at all lanes.
[[gnu::always_inline]] inline bool may_hold_non_finite(const isa::Operand& row, std::byte* registers, ptx::Type type) {
  // It goes by 32-bit words, so the low word of a double may raise a false alarm.
  const auto low = static_cast<std::uint32_t>(isa::infinity_bits(type) >> (type == ptx::Type::kF64 ? 32 : 0));
  const std::uint32_t high = isa::element_of(type) != type ? low << 16 : low;
  const auto* words = row.row<const std::uint32_t>(registers);
  const unsigned count = kWarpSize * row.lane_bytes() / 4;
  std::uint32_t found = 0;
  for (unsigned i = 0; i < count; ++i) found |= (words[i] & low) == low || (words[i] & high) == high ? 1 : 0;
  return found != 0;
}

Finiteness worst_result(const Instruction& instruction, std::byte* registers, unsigned lane) {
  const ptx::Type type = instruction.site->watch.real;
  Finiteness worst = Finiteness::kFinite;
  for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count))
    worst = std::max(worst, isa::finiteness(type, result.get(registers, lane), ptx::size_of(type)));
  return worst;
}

Finiteness worst_source(const Instruction& instruction, std::byte* registers, unsigned lane) {
  const program::Site& site = *instruction.site;
  // What a matrix product reads is spread over the warp, so the observer must judge that.
  if (instruction.kind == isa::Kind::kCollective) return Finiteness::kFinite;
  // A math function's own constants do not count.
  const isa::Op op = site.operation.op;
  if (op == isa::Op::kMov || op == isa::Op::kSelp) {
    const bool takes_first = op == isa::Op::kMov || instruction.source(2).get(registers, lane) != 0;
    return takes_first ? Finiteness::kFinite : Finiteness::kNan;
  }
  const unsigned count = instruction.source_count();
  Finiteness worst = Finiteness::kFinite;
  for (unsigned i = 0; i < (site.watch.math == program::MathCase::kExpOverflow ? 1 : count); ++i) {
    const ptx::Type type = program::source_type(site.operation, i, count);
    if (!ptx::is_float(type)) continue;
    worst = std::max(worst, isa::finiteness(type, instruction.source(i).get(registers, lane), ptx::size_of(type)));
  }
  return worst;
}

// The rows of an instruction's results, set aside because one may also be a source.
class SavedResults {
 public:
  [[gnu::always_inline]] SavedResults(const Instruction& instruction, std::byte* registers)
      : results_(instruction.operands, instruction.result_count), registers_(registers) {
    for (unsigned i = 0; i < results_.size(); ++i) copy(rows_[i].data(), results_[i].row<std::byte>(registers_), i);
  }

  void restore() const {
    for (unsigned i = 0; i < results_.size(); ++i) copy(results_[i].row<std::byte>(registers_), rows_[i].data(), i);
  }

 private:
  [[gnu::always_inline]] void copy(void* to, const void* from, unsigned result) const {
    if (results_[result].lane_bytes() == 4) {
      std::memcpy(to, from, sizeof(PerLane<std::uint32_t>));
    } else {
      std::memcpy(to, from, sizeof(PerLane<std::uint64_t>));
    }
  }

  std::span<const isa::Operand> results_;
  std::byte* registers_;
  std::array<PerLane<std::uint64_t>, program::kMostWatchedResults> rows_;
};

// The instruction has run. It is undone, so that its sources can be seen, and then done again.
[[gnu::noinline]] void look_closely(Warp& warp, const Instruction& instruction, LaneMask active,
                                    const SavedResults& saved) {
  std::byte* const registers = warp.registers();
  PerLane<Finiteness> results{};
  LaneMask non_finite = 0;
  for (const unsigned lane : Lanes(active)) {
    results[lane] = worst_result(instruction, registers, lane);
    if (results[lane] != Finiteness::kFinite) non_finite |= lane_bit(lane);
  }
  if (non_finite == 0) return;
  saved.restore();
  LaneMask made = 0;
  for (const unsigned lane : Lanes(non_finite)) {
    if (results[lane] > worst_source(instruction, registers, lane)) made |= lane_bit(lane);
  }
  notify_watchers(warp, instruction, made);
  instruction.function(registers, instruction.operands, active, instruction.modes);
}

void test_and_run(Warp& warp, const Instruction& instruction, LaneMask active) {
  std::byte* const registers = warp.registers();
  const program::Watches watches = instruction.watches & warp.launch().watches;
  if (watches != program::kWatchNonFinite) {
    const bool small_factors_only = watches == program::kWatchWrapBeforeDivision;
    notify_watchers(warp, instruction, wrapping_lanes(instruction, registers, small_factors_only) & active);
    return instruction.function(registers, instruction.operands, active, instruction.modes);
  }
  const SavedResults saved(instruction, registers);
  instruction.function(registers, instruction.operands, active, instruction.modes);
  for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
    if (may_hold_non_finite(result, registers, instruction.site->watch.real))
      return look_closely(warp, instruction, active, saved);
  }
}

}  // namespace

void run_watched(Warp& warp, const Instruction& instruction, LaneMask active) {
  static const auto kForThisCpu = ForCpu<test_and_run>::best();
  kForThisCpu(warp, instruction, active);
}

}  // namespace margay::exec

#include "profile/collect/instruction_cost.h"

#include <optional>

#include "card/attributes.h"
#include "card/timing.h"
#include "isa/matrix/warpgroup.h"

namespace margay::profile {
namespace {

using isa::Kind;
using ptx::Type;

// Slots for one warp instruction, from the throughput table in the programming guide and, for those that ptxas
// expands into sequences, from timing a loop of them on an H100.
constexpr double kIntegerSlots = 1.3;  // two half-rate units, which a mix of instructions keeps unevenly busy
constexpr double kSpecialSlots = 8;
constexpr double kFloatDivideSlots = 16;
constexpr double kLongDivideSlots = 30;
constexpr double kMatrixSlots = 8;
constexpr double kCollectiveSlots = 2;
constexpr double kBarrierSlots = 9;

bool is_wide_integer(const isa::Operation& operation) {
  return operation.names(Type::kS64) || operation.names(Type::kU64) || operation.names(Type::kB64);
}

double double_slots(const card::Card& card) {
  return card.attributes.at(card::attribute::kSingleToDoublePrecisionPerfRatio);
}

InstructionCost arithmetic_cost(const isa::Operation& operation, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  if (operation.names(Type::kF64)) return {timing.double_cycles, 1, double_slots(card)};
  // Most 64-bit additions and shifts are address arithmetic, which ptxas fuses into one or two instructions.
  return {timing.arithmetic_cycles, operation.names_real() ? 1 : kIntegerSlots};
}

InstructionCost division_cost(const program::Instruction& instruction, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  const isa::Operation& operation = instruction.site->operation;
  if (operation.names(Type::kF64)) return {2.2 * timing.divide_cycles, kLongDivideSlots, 8 * double_slots(card)};
  if (operation.names_real()) return {timing.divide_cycles, kFloatDivideSlots, kSpecialSlots};
  // By a constant it is a multiplication and a shift or two.
  if (!instruction.source(1).is_register()) return {3 * timing.arithmetic_cycles, 4 * kIntegerSlots};
  const double width = is_wide_integer(operation) ? 2 : 1;
  return {2.2 * width * timing.divide_cycles, width * kLongDivideSlots, kSpecialSlots};
}

// Nothing if the instruction costs what is usual for its kind.
std::optional<InstructionCost> cost_of_class(const program::Instruction& instruction, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  const isa::Operation& operation = instruction.site->operation;
  switch (operation.cost) {
    case isa::Cost::kUsual:
      break;
    case isa::Cost::kFree:
      return InstructionCost{};
    case isa::Cost::kMultiply:
      if (is_wide_integer(operation)) return InstructionCost{3 * timing.arithmetic_cycles, 4 * kIntegerSlots};
      break;
    case isa::Cost::kDivide:
      return division_cost(instruction, card);
    case isa::Cost::kSpecial:
      return InstructionCost{timing.special_cycles, 2, kSpecialSlots};
    case isa::Cost::kConversion:
      if (operation.names_real()) return InstructionCost{timing.special_cycles / 2, 1, kSpecialSlots / 2};
      return InstructionCost{0, 0.5};
  }
  return std::nullopt;
}

InstructionCost access_cost(const program::Instruction& instruction, const card::Timing& timing) {
  switch (instruction.memory.space) {
    case ptx::Space::kParam:  // a call's arguments travel in registers
      return {};
    case ptx::Space::kConst:
      return {timing.arithmetic_cycles, 0.5};
    case ptx::Space::kLocal:
      return {timing.l1_cycles, 1};
    default:
      return {0, 1};
  }
}

}  // namespace

InstructionCost cost_of(const program::Instruction& instruction, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  const program::Site& site = *instruction.site;
  if (const std::optional<InstructionCost> cost = cost_of_class(instruction, card)) return *cost;
  if (site.hardware == isa::Hardware::kTensorCores && instruction.kind == Kind::kCollective) {
    return {8 * timing.arithmetic_cycles, 1, kMatrixSlots};
  }
  switch (instruction.kind) {
    case Kind::kCompute:
      return arithmetic_cost(site.operation, card);
    case Kind::kCollective:
      return {timing.shared_cycles, kCollectiveSlots};
    case Kind::kLoad:
    case Kind::kStore:
    case Kind::kAtomic:
      return access_cost(instruction, timing);
    case Kind::kMatrixMemory:
    case Kind::kMbarrier:
      return {timing.shared_cycles, 1};
    case Kind::kWarpgroupProduct:
      // The data sheet's rate: one of an H100's tensor cores does a warp's 16 by 8 by 16 halves in 4 cycles.
      return {0, 1, isa::matrix::WarpgroupProduct::from(instruction.modes).n / 2.0};
    case Kind::kTexture:
      return {timing.l2_cycles, 1, kSpecialSlots};
    case Kind::kFence:
      return {instruction.memory.scope == isa::Scope::kCta ? timing.shared_cycles : timing.fence_cycles, 1};
    case Kind::kBarrier:
      return {timing.barrier_cycles, 1, kBarrierSlots};
    case Kind::kClusterBarrier:
      return {timing.l2_cycles / 2, 1, kBarrierSlots};
    case Kind::kBranch:
    case Kind::kLatch:
    case Kind::kBranchIndexed:
    case Kind::kCall:
    case Kind::kReturn:
      if (site.written == nullptr) return {};
      // About half of a branch's cycles go in waiting for its comparison.
      return {instruction.guard == program::Instruction::kUnguarded ? timing.branch_cycles / 2 : timing.branch_cycles,
              1};
    case Kind::kAsyncCopy:
    case Kind::kReadSpecial:
      return {timing.arithmetic_cycles, 1};
    default:
      return {};
  }
}

}  // namespace margay::profile

#include "profile/collect/instruction_cost.h"

#include <algorithm>

#include "card/attributes.h"
#include "card/timing.h"
#include "exec/call_slots.h"
#include "isa/interned.h"
#include "isa/matrix/narrow_product.h"
#include "isa/matrix/product.h"
#include "isa/matrix/warpgroup.h"
#include "isa/textures.h"
#include "profile/collect/instructions.h"
#include "profile/peaks.h"

namespace margay::profile {
namespace {

using isa::Kind;
using isa::matrix::Element;
using ptx::Type;

// Slots for one warp instruction, from the throughput table in the programming guide and, for those that ptxas
// expands into sequences, from timing a loop of them on an H100.
constexpr double kIntegerSlots = 1.3;  // two half-rate units, which a mix of instructions keeps unevenly busy
constexpr double kSpecialSlots = 8;
constexpr double kFloatDivideSlots = 15;
constexpr double kFloatRootSlots = 11;  // and of a reciprocal
constexpr double kConstantDivideSlots = 7;
constexpr double kIntegerDivideSlots = 20;  // 15 if the divisor stays the same
constexpr double kWideDivideSlots = 110;
constexpr double kDoubleDivideSlots = 22;
constexpr double kDoubleDivideSteps = 10;  // multiply-adds
constexpr double kWideMultiplySlots = 7;
constexpr double kBarrierCycles = 2.1;  // of a multiprocessor

InstructionCost issued(double latency, double slots, Bound unit = Bound::kIssue, double demand = 0) {
  InstructionCost cost = {latency};
  cost.demand[Bound::kIssue] = slots;
  cost.demand[unit] += demand;
  return cost;
}

bool is_wide_integer(const isa::Operation& operation) {
  return operation.names(Type::kS64) || operation.names(Type::kU64) || operation.names(Type::kB64);
}

double double_slots(const card::Card& card) {
  return card.attributes.at(card::attribute::kSingleToDoublePrecisionPerfRatio);
}

InstructionCost arithmetic_cost(const isa::Operation& operation, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  // A real's sign is a modifier of the instruction that uses it.
  if (operation.names_real() && (operation.op == isa::Op::kNeg || operation.op == isa::Op::kAbs)) return {};
  if (operation.names(Type::kF64)) return issued(timing.double_cycles, 1, Bound::kFp64, double_slots(card));
  // Most 64-bit additions and shifts are address arithmetic, which ptxas fuses into one or two instructions.
  return issued(timing.arithmetic_cycles, operation.names_real() ? 1 : kIntegerSlots);
}

InstructionCost double_division_cost(const card::Card& card) {
  InstructionCost cost = issued(2.2 * card.timing->divide_cycles, kDoubleDivideSlots, Bound::kSpecial, kSpecialSlots);
  cost.demand[Bound::kFp64] = kDoubleDivideSteps * double_slots(card);
  return cost;
}

InstructionCost division_cost(const program::Instruction& instruction, const isa::Operation& operation,
                              const card::Card& card) {
  const card::Timing& timing = *card.timing;
  if (operation.names(Type::kF64)) return double_division_cost(card);
  if (operation.names_real()) {
    return issued(timing.divide_cycles, operation.op == isa::Op::kDiv ? kFloatDivideSlots : kFloatRootSlots,
                  Bound::kSpecial, kSpecialSlots);
  }
  const double width = is_wide_integer(operation) ? 2 : 1;
  // By a constant it is a multiplication and a shift or two.
  if (!instruction.source(1).is_register()) return issued(3 * timing.arithmetic_cycles, width * kConstantDivideSlots);
  return issued(2.2 * width * timing.divide_cycles, width == 1 ? kIntegerDivideSlots : kWideDivideSlots,
                Bound::kSpecial, kSpecialSlots);
}

// The special function unit converts doubles, and rounds to whole numbers. The rest is ordinary arithmetic.
InstructionCost conversion_cost(const isa::Operation& operation, const card::Timing& timing) {
  using enum isa::Modifier;
  if (!operation.names_real()) return issued(0, 0.5);
  const bool rounds = operation.has(kRni) || operation.has(kRmi) || operation.has(kRpi) || operation.has(kRzi);
  if (rounds || operation.names(Type::kF64) || is_wide_integer(operation))
    return issued(timing.special_cycles * 0.75, 1, Bound::kSpecial, kSpecialSlots);
  return operation.type == operation.second_type ? InstructionCost{} : issued(timing.arithmetic_cycles, 1.5);
}

// Nothing if the instruction costs what is usual for its kind.
std::optional<InstructionCost> cost_of_class(const program::Instruction& instruction, const isa::Operation& operation,
                                             const card::Card& card) {
  const card::Timing& timing = *card.timing;
  switch (operation.cost) {
    case isa::Cost::kUsual:
      break;
    case isa::Cost::kFree:
      return InstructionCost{};
    case isa::Cost::kMultiply:
      if (is_wide_integer(operation)) return issued(3 * timing.arithmetic_cycles, kWideMultiplySlots);
      break;
    case isa::Cost::kDivide:
      return division_cost(instruction, operation, card);
    case isa::Cost::kSpecial:
      if (operation.names(Type::kF64) && !operation.has(isa::Modifier::kFtz)) return double_division_cost(card);
      return issued(timing.special_cycles, 2, Bound::kSpecial, kSpecialSlots);
    case isa::Cost::kConversion:
      return conversion_cost(operation, timing);
  }
  return std::nullopt;
}

InstructionCost access_cost(const program::Instruction& instruction, const card::Timing& timing, bool in_registers) {
  if (instruction.memory.space == ptx::Space::kParam || moves_argument(instruction)) return {};
  if (instruction.memory.space == ptx::Space::kConst) return issued(timing.arithmetic_cycles, 0.5);
  if (instruction.memory.space != ptx::Space::kLocal) return issued(0, 1);
  return in_registers ? InstructionCost{} : issued(instruction.kind == Kind::kLoad ? timing.l1_cycles : 0, 1);
}

struct MatrixProduct {
  double multiply_adds;  // of a warp
  Element element;
  bool sparse;
};

std::optional<MatrixProduct> product_of(const program::Instruction& instruction) {
  if (instruction.kind == Kind::kWarpgroupProduct) {
    const auto& product = isa::matrix::WarpgroupProduct::from(instruction.modes);
    return MatrixProduct{product.operations() / 2.0, product.a, product.sparse};
  }
  // With one result it is a transposition.
  if (instruction.kind != Kind::kCollective || instruction.site->hardware != isa::Hardware::kTensorCores ||
      instruction.result_count < 2)
    return std::nullopt;
  if (instruction.function == isa::matrix::quad_pair_products)
    return MatrixProduct{4 * 8 * 8 * 4, Element::kF16, false};
  if (const auto* narrow = isa::matrix::NarrowProduct::of(instruction.function, instruction.modes))
    return MatrixProduct{1.0 * narrow->shape.m * narrow->shape.n * narrow->shape.k, narrow->a.element(),
                         narrow->sparse};
  const auto& product = isa::Interned<isa::matrix::Product>::at(instruction.modes);
  return MatrixProduct{1.0 * product.shape.m * product.shape.n * product.shape.k, product.a.element(), product.sparse};
}

// Below double precision, the peak rate doubles each time that the width is halved.
double tensor_slots(const MatrixProduct& product, const card::Card& card) {
  const double rate = product.element == Element::kF64
                          ? multiply_adds_per_cycle(sched::Arithmetic::kDouble, card)
                          : multiply_adds_per_cycle(sched::Arithmetic::kHalf, card) * 16 / width_of(product.element);
  return product.multiply_adds / (product.sparse ? 2 : 1) / (rate / kPartitions);
}

InstructionCost product_cost(const MatrixProduct& product, Kind kind, const card::Card& card) {
  const card::Timing& timing = *card.timing;
  const double slots = tensor_slots(product, card);
  if (kind == Kind::kWarpgroupProduct) return issued(0, 1, Bound::kTensor, slots);
  return issued(timing.mma_cycles, 1, Bound::kTensor, slots / timing.mma_efficiency);
}

// An instruction has room for only the upper half of a double, so any other constant takes moves of its own.
double constant_slots(const program::Instruction& instruction, const isa::Operation& operation) {
  if (operation.type != Type::kF64 || instruction.kind != Kind::kCompute) return 0;
  const auto needs_moves = [](const isa::Operand& source) {
    return !source.is_register() && source.lane_bytes() == 8 && static_cast<std::uint32_t>(source.get(nullptr, 0)) != 0;
  };
  return 2.0 * static_cast<double>(std::ranges::count_if(sources_of(instruction), needs_moves));
}

isa::Operation in_single_precision(isa::Operation operation) {
  if (operation.type == Type::kF64) operation.type = Type::kF32;
  if (operation.second_type == Type::kF64) operation.second_type = Type::kF32;
  return operation;
}

InstructionCost cost_as(const program::Instruction& instruction, const isa::Operation& operation,
                        const card::Card& card, bool in_registers) {
  const card::Timing& timing = *card.timing;
  const program::Site& site = *instruction.site;
  if (const std::optional<MatrixProduct> product = product_of(instruction))
    return product_cost(*product, instruction.kind, card);
  if (const std::optional<InstructionCost> cost = cost_of_class(instruction, operation, card)) return *cost;
  switch (instruction.kind) {
    case Kind::kCompute:
      return arithmetic_cost(operation, card);
    case Kind::kCollective:
      if (operation.op == isa::Op::kWarpBarrier || operation.op == isa::Op::kVote)
        return issued(timing.arithmetic_cycles, kIntegerSlots);
      return issued(timing.shared_cycles, 1, Bound::kShared, 1);
    case Kind::kLoad:
    case Kind::kStore:
    case Kind::kAtomic:
      return access_cost(instruction, timing, in_registers);
    case Kind::kMatrixMemory:
    case Kind::kMbarrier:
      return issued(timing.shared_cycles, 1);
    case Kind::kTexture: {
      // Measured on an H100: a second coordinate halves the rate.
      const double passes = isa::TextureModes::from(instruction.modes).axes > 1 ? 2 : 1;
      return issued(timing.texture_cycles - timing.l1_cycles, 1, Bound::kL1, passes * timing.texture_interval_cycles);
    }
    case Kind::kFence:
      return issued(instruction.memory.scope == isa::Scope::kCta ? timing.shared_cycles : timing.fence_cycles, 1);
    case Kind::kBarrier:
      return issued(timing.barrier_cycles, 1, Bound::kShared, kBarrierCycles);
    case Kind::kClusterBarrier:
      return issued(timing.l2_cycles / 2, 1, Bound::kShared, kBarrierCycles);
    case Kind::kBranch:
    case Kind::kLatch:
    case Kind::kBranchIndexed:
    case Kind::kCall:
    case Kind::kReturn:
      if (site.written == nullptr) return {};
      // About half of a branch's cycles go in waiting for its comparison.
      return issued(timing.branch_cycles / (instruction.guard == program::Instruction::kUnguarded ? 2 : 1), 1);
    case Kind::kAsyncCopy:
    case Kind::kTensorAllocation:
    case Kind::kTensorMemory:
    case Kind::kReadSpecial:
      return issued(timing.arithmetic_cycles, 1);
    default:
      return {};
  }
}

}  // namespace

bool moves_argument(const program::Instruction& instruction) {
  return instruction.frame_relative && exec::accesses_call_slot(instruction.site->function->code(), instruction);
}

InstructionCost cost_of(const program::Instruction& instruction, const card::Card& card, std::optional<Remedy> remedy) {
  const isa::Operation& written = instruction.site->operation;
  const isa::Operation operation = remedy == Remedy::kUseSinglePrecision ? in_single_precision(written) : written;
  InstructionCost cost = cost_as(instruction, operation, card, remedy == Remedy::kAvoidLocalMemory);
  cost.demand[Bound::kIssue] += constant_slots(instruction, operation);
  return cost;
}

double tensor_slots(const isa::tcgen05::Product& product, const card::Card& card) {
  const double multiply_adds = static_cast<double>(product.operations()) / 2 / product.blocks();
  const MatrixProduct on_halves{multiply_adds, Element::kF16, product.qualifiers.sparse};
  return tensor_slots(on_halves, card) * product.container_width() / width_of(Element::kF16);
}

Flops flops_of(const program::Instruction& instruction) {
  using enum isa::Op;
  Flops flops;
  const isa::Operation& operation = instruction.site->operation;
  if (const std::optional<MatrixProduct> product = product_of(instruction)) {
    flops[Precision::kTensor] = 2 * product->multiply_adds / kWarpSize;
  } else if (instruction.kind == Kind::kCompute && operation.names_real()) {
    const bool is_one = operation.op == kAdd || operation.op == kSub || operation.op == kMul || operation.op == kDiv;
    const double elements = operation.names(Type::kF16x2) || operation.names(Type::kBf16x2) ? 2 : 1;
    flops[operation.names(Type::kF64) ? Precision::kDouble : Precision::kSingle] =
        elements * ((is_one ? 1 : 0) + (operation.op == kFma ? 2 : 0));
  }
  return flops;
}

}  // namespace margay::profile

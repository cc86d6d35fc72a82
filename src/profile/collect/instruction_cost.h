// One PTX instruction's cost, in terms of the profile's constants.
#pragma once

#include <optional>

#include "card/card.h"
#include "isa/tcgen05/product.h"
#include "profile/costs.h"
#include "program/code.h"

namespace margay::profile {

// What work asks of each unit. The four that compute count slots, of which one is a cycle of one of a multiprocessor's
// four partitions; L1 and shared memory count the multiprocessor's cycles; L2 and DRAM count transactions.
using Demand = PerBound;
inline constexpr double kPartitions = 4;

// Both leave out what depends on the addresses.
struct InstructionCost {
  double latency = 0;  // cycles until its result can be used
  Demand demand;
};

// As it would be after `remedy`, if that is one that changes instructions.
InstructionCost cost_of(const program::Instruction& instruction, const card::Card& card, std::optional<Remedy> remedy);

// Of one block's part of a product whose shape is known only when it runs.
double tensor_slots(const isa::tcgen05::Product& product, const card::Card& card);

// For each lane. A multiply-add is two.
Flops flops_of(const program::Instruction& instruction);

// Whether it moves a call's argument or result, which on a GPU travel in registers.
bool moves_argument(const program::Instruction& instruction);

}  // namespace margay::profile

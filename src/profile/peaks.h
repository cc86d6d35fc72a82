// The most that a card can do in a microsecond.
#pragma once

#include "card/card.h"
#include "sched/operation.h"

namespace margay::profile {

// A transaction is up to this much, to or from L2 or DRAM.
inline constexpr unsigned kTransactionBytes = 64;

// Multiply-adds in a cycle of one multiprocessor.
double multiply_adds_per_cycle(sched::Arithmetic arithmetic, const card::Card& card);
double peak_flops_per_us(sched::Arithmetic arithmetic, const card::Card& card);

double peak_l2_bytes_per_us(const card::Card& card);
double peak_dram_bytes_per_us(const card::Card& card);
// What a streaming kernel gets of that.
double dram_bytes_per_us(const card::Card& card);

}  // namespace margay::profile

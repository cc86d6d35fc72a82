#include "profile/collect/access_meter.h"

#include <algorithm>
#include <cmath>

#include "card/timing.h"
#include "isa/matrix/warpgroup.h"
#include "profile/collect/instructions.h"
#include "profile/peaks.h"
#include "sched/grid.h"

namespace margay::profile {
namespace {

using exec::AccessKind;

// Measured on an H100: one scattered atomic returns in 390 cycles, and a warp's 32 in 550.
constexpr double kAtomicLatencyFactor = 1.3;
constexpr double kAtomicCyclesEach = 5;
constexpr double kWordBytes = 4;
// A table of this size stays in each multiprocessor's L1 from block to block.
constexpr std::uint64_t kSmallTableBytes = 128 << 10;
// Random bins seldom put this many lanes on one address.
constexpr unsigned kContendedLanes = 8;
// Half a megabyte for each block that runs.
constexpr std::size_t kMostSampled = 1 << 16;

constexpr PerLane<std::uint64_t> kFirstLocalWord = [] {
  PerLane<std::uint64_t> places = {};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) places[lane] = exec::interleaved(0, lane);
  return places;
}();

bool is_float(const exec::Access& access) {
  return ptx::is_float(access.instruction->memory.type);
}

std::uint64_t start_of(const exec::Access& access) {
  return access.allocation != nullptr ? access.allocation->address.value() : 0;
}

// A matrix of narrow elements comes in pieces of less than a register, which a GPU moves together.
double least_passes(const exec::Access& access, const Footprint& footprint) {
  if (access.instruction->kind == isa::Kind::kMatrixMemory && access.bytes < kWordBytes)
    return access.bytes / kWordBytes;
  return footprint.passes - footprint.conflicts;
}

// ptxas has an instruction for adding 1, which counts the lanes on each address at once.
bool is_increment(const program::Instruction& atomic) {
  return atomic.memory.atomic == isa::AtomicOp::kAdd && !ptx::is_float(atomic.memory.type) &&
         atomic.source_count() > 1 && !atomic.source(1).is_register() && atomic.source(1).get(nullptr, 0) == 1;
}

// How long one thread would wait, doing this access for each lane in a loop.
double serial_wait(const exec::Access& access, double latency, const card::Timing& timing) {
  constexpr double kUnrolled = 4;  // nvcc's usual; the atomics of one unrolled pass overlap
  const double lanes = lane_count(access.lanes);
  if (access.kind == AccessKind::kAtomic) return lanes * latency / kUnrolled;
  // In order, most elements are in the transaction that brought the one before.
  const double misses =
      access.pattern == exec::Pattern::kScattered ? lanes : 1 + (lanes * access.bytes / kTransactionBytes);
  return (misses * latency) + (lanes * timing.l1_cycles);
}

}  // namespace

void AccessMeter::start(const exec::Block& block, Load& load, L2Cache& l2) {
  const sched::Grid& grid = sched::Grid::of(block.launch());
  load_ = &load;
  l2_ = &l2;
  if (std::exchange(card_, grid.card) != grid.card) {
    for (unsigned lines = 0; lines < lookup_cycles_.size(); ++lines)
      lookup_cycles_[lines] = lines / card_->timing->l1_lines_per_cycle;
  }
  workspace_ = grid.workspace_allocation.get();
  rank_ = block.rank();
  serial_number_ = (static_cast<std::uint64_t>(grid.origin->id) << 32) + rank_;
  blocks_ = static_cast<double>(grid.shape().grid.volume());
  first_fetch_share_ = std::min(1.0, card_->multiprocessors / blocks_);
  sampled_.clear();
  totals_ = {};
}

Latency AccessMeter::count(const exec::Access& access, LaneMask running, const Step& step, Tally& tally) {
  if (access.space == ptx::Space::kParam) return {};
  if (access.proxy != isa::Proxy::kGeneric || access.bytes > kSectorBytes) {
    count_bulk(access, tally);
    return {};
  }
  if (access.instruction->memory.space == ptx::Space::kConst) {
    count_constant(access, tally);
    return {};
  }
  // An instruction whose lanes reach several allocations comes in parts.
  const unsigned requests = has_lane(access.lanes, first_lane(running)) || is_guarded(*access.instruction) ? 1 : 0;
  if (access.kind == AccessKind::kAtomic) tally.counts[kAtomics] += lane_count(access.lanes);
  if (access.space == ptx::Space::kShared) {
    tally.counts[kSharedRequests] += requests;
    count_shared(access, step, tally);
    return {step.level != 0 ? card_->timing->shared_cycles : 0};
  }
  if (access.space == ptx::Space::kLocal) {
    tally.counts[kLocalRequests] += requests;
    count_local(access, tally);
    return {step.level != 0 ? card_->timing->l1_cycles : 0};
  }
  tally.counts[kGlobalRequests] += requests;
  return access.allocation == workspace_ ? count_grid_barrier(access, tally) : count_global(access, step, tally);
}

const Footprint& AccessMeter::footprint_of(const exec::Access& access, std::uint64_t start, unsigned bytes) const {
  const std::uint64_t first = start + access.offsets[first_lane(access.lanes)];
  const std::uint64_t origin = first - (first % kLineBytes) - start;
  const bool is_shared = access.space == ptx::Space::kShared;
  const bool keeps_pattern = bytes == access.bytes || access.pattern == exec::Pattern::kUniform;
  return caches_->footprints.find({access.offsets, origin, access.lanes, bytes, is_shared},
                                  keeps_pattern ? access.pattern : exec::Pattern::kScattered);
}

void AccessMeter::charge(Tally& tally, Bound unit, double amount) {
  load_->demand[unit] += amount;
  tally.demand[unit] += amount;
}

void AccessMeter::charge_excess(Tally& tally, Remedy remedy, Bound unit, double amount) {
  load_->excess[remedy][unit] += amount;
  tally.excess[remedy] += amount;
}

void AccessMeter::count_shared(const exec::Access& access, const Step& step, Tally& tally) {
  const isa::Kind kind = access.instruction->kind;
  if (kind == isa::Kind::kMbarrier || kind == isa::Kind::kTensorMemory) return charge(tally, Bound::kShared, 1);
  const Footprint* footprint = &footprint_of(access, 0, access.bytes);
  if (access.kind == AccessKind::kAtomic) return count_shared_atomic(access, *footprint, tally);
  if (access.instruction->kind == isa::Kind::kAsyncCopy) note_async_write(access);

  // Neighbouring accesses that make up an aligned 16 or 8 bytes in every lane are one, which the first pays for.
  for (unsigned width = footprint->common_alignment; width > std::max(access.bytes, 4U); width /= 2) {
    const unsigned before = access.offsets[first_lane(access.lanes)] % width;
    if (before > step.bytes_before || width - before > step.bytes_from) continue;
    if (before != 0) return charge(tally, Bound::kIssue, -1);
    footprint = &footprint_of(access, 0, width);
    break;
  }
  tally.counts[kBankConflicts] += footprint->conflicts;
  const double least = least_passes(access, *footprint);
  const double passes = footprint->conflicts == 0 ? least : footprint->passes;
  charge(tally, Bound::kShared, passes);
  if (footprint->conflicts_are_regular) charge_excess(tally, Remedy::kPadShared, Bound::kShared, passes - least);
}

void AccessMeter::count_shared_atomic(const exec::Access& access, const Footprint& footprint, Tally& tally) {
  const double least = footprint.passes - footprint.conflicts;
  tally.counts[kBankConflicts] += footprint.atomic_passes - footprint.passes + footprint.conflicts;
  // Shared memory has no float atomics, so each is a loop around a compare-and-swap.
  const double cycles = is_float(access) ? card_->timing->shared_float_atomic_cycles : 1;
  const double passes = is_increment(*access.instruction) ? footprint.passes : footprint.atomic_passes;
  charge(tally, Bound::kShared, cycles * passes);
  if (footprint.conflicts_are_regular)
    charge_excess(tally, Remedy::kPadShared, Bound::kShared, cycles * (footprint.passes - least));
  if (footprint.most_on_address >= kContendedLanes) {
    constexpr double kShuffles = 5;  // to add up a warp
    charge_excess(tally, Remedy::kPrivatizeAtomics, Bound::kShared,
                  std::max(0.0, (cycles * (passes - footprint.passes)) - kShuffles));
  }
}

// Local memory is global memory in which the lanes' copies of a word share a line. L1 writes it through.
void AccessMeter::count_local(const exec::Access& access, Tally& tally) {
  const std::uint64_t first = access.offsets[first_lane(access.lanes)];
  const bool is_uniform = access.pattern == exec::Pattern::kUniform;
  PerLane<std::uint64_t> spread;
  if (!is_uniform) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      spread[lane] = exec::interleaved(access.offsets[lane] & ~3U, lane);
  }
  const PerLane<std::uint64_t>& places = is_uniform ? kFirstLocalWord : spread;
  const std::uint64_t origin = places[first_lane(access.lanes)] / kLineBytes * kLineBytes;
  const Footprint& footprint =
      caches_->footprints.find({places.data(), origin, access.lanes, 4, false},
                               is_uniform ? exec::Pattern::kContiguous : exec::Pattern::kScattered);
  totals_.lowest_local = std::min(totals_.lowest_local, first);
  totals_.highest_local = std::max(totals_.highest_local, first + access.bytes);

  const double words = round_up(access.bytes, 4U) / kWordBytes;
  const double passes = words * std::max(1.0, lookup_cycles_[footprint.line_count]);
  const double transactions = words * footprint.transactions;
  charge(tally, Bound::kL1, passes);
  // An array that each lane indexes differently cannot be in registers, but can be in shared memory.
  charge_excess(tally, Remedy::kAvoidLocalMemory, Bound::kL1, is_uniform ? passes : passes - words);
  if (access.kind == AccessKind::kRead) {
    load_->local_reads += transactions;
    return;
  }
  load_->local_writes += transactions;
  load_->l2_bytes += words * footprint.sectors * kSectorBytes;
  charge(tally, Bound::kL2, kWriteCost * transactions);
  charge_excess(tally, Remedy::kAvoidLocalMemory, Bound::kL2, kWriteCost * transactions);
}

// The constant cache serves one address at a time.
void AccessMeter::count_constant(const exec::Access& access, Tally& tally) {
  if (access.pattern == exec::Pattern::kUniform) return;
  const double cycles = (footprint_of(access, 0, access.bytes).addresses - 1) * card_->timing->constant_interval_cycles;
  charge(tally, Bound::kL1, cycles);
  charge_excess(tally, Remedy::kCoalesce, Bound::kL1, cycles);
}

void AccessMeter::note_async_write(const exec::Access& access) {
  if (access.kind == AccessKind::kRead) return;
  totals_.async_bytes += access.bytes * lane_count(access.lanes);
  const std::uint64_t first = access.offsets[first_lane(access.lanes)];
  const std::uint64_t last = access.offsets[last_lane(access.lanes)];
  totals_.lowest_async = std::min({totals_.lowest_async, first, last});
  totals_.highest_async = std::max({totals_.highest_async, first + access.bytes, last + access.bytes});
}

// Bulk copies and products use the same paths as a warp's accesses, but no warp waits at them and they meet no bank
// conflict.
void AccessMeter::count_bulk(const exec::Access& access, Tally& tally) {
  if (access.proxy == isa::Proxy::kTensorMap) return;
  const std::uint64_t bytes = std::uint64_t{access.bytes} * lane_count(access.lanes);
  const double passes = static_cast<double>(bytes) / kLineBytes;
  // The four warps get B by one broadcast.
  if (access.instruction->kind == isa::Kind::kWarpgroupProduct)
    return charge(tally, Bound::kShared, passes / isa::matrix::kWarpgroupWarps);
  if (access.instruction->kind == isa::Kind::kTensorMemory) return charge(tally, Bound::kShared, passes);
  const bool reads = access.kind == AccessKind::kRead;
  if (!reads && access.proxy == isa::Proxy::kAsync) tally.counts[kBulkCopyBytes] += bytes;
  if (access.space == ptx::Space::kShared) {
    note_async_write(access);
    return charge(tally, Bound::kShared, passes);
  }
  // A transaction counts for the run that holds its first byte, since a swizzle cuts a row into several runs.
  const std::uint64_t begin = start_of(access) + access.offsets[first_lane(access.lanes)];
  tally.counts[kSectors] += (round_up(begin + bytes, kSectorBytes) - round_up(begin, kSectorBytes)) / kSectorBytes;
  load_->l2_bytes += static_cast<double>(bytes);
  for (std::uint64_t at = round_up(begin, kTransactionBytes); at < begin + bytes; at += kTransactionBytes) {
    charge(tally, Bound::kL2, reads ? 1 : kWriteCost);
    ++load_->l2_transactions;
    sample({at / kTransactionBytes, access.kind != AccessKind::kWrite, !reads, false});
  }
}

[[gnu::always_inline]] inline void AccessMeter::sample(L2Transaction transaction) {
  if (!L2Cache::is_sampled(transaction.segment)) return;
  sampled_.push_back(transaction);
  if (sampled_.size() < kMostSampled) return;
  l2_->pass(sampled_, totals_.dram);
  sampled_.clear();
}

// L1 has banks as shared memory does, and looks up only so many lines at once.
double AccessMeter::l1_passes(const exec::Access& access, const Footprint& footprint) const {
  // Measured on an H100: beyond what every fetch costs, a texel takes a cycle for each 2 bytes after its first 4.
  if (access.instruction->kind == isa::Kind::kTexture) return std::max(0.0, (access.bytes - kWordBytes) / 2);
  const double lookups = lookup_cycles_[footprint.line_count];
  if (access.instruction->kind == isa::Kind::kAsyncCopy) return lookups;
  return std::max<double>(lookups, footprint.conflicts == 0 ? least_passes(access, footprint) : footprint.passes);
}

AccessMeter::Traffic AccessMeter::pass_caches(const exec::Access& access, const Footprint& footprint) {
  const bool reads = access.kind == AccessKind::kRead;
  const bool cached = reads && access.order == isa::Order::kWeak;
  // DRAM must be read before part of a sector can be written.
  const bool fills_sectors =
      access.kind == AccessKind::kWrite && footprint.addresses * access.bytes * 2 > footprint.sectors * kSectorBytes;
  const bool is_random = !footprint.is_strided && 2 * footprint.line_count > footprint.addresses;
  const std::uint64_t first_line = (start_of(access) + access.offsets[first_lane(access.lanes)]) / kLineBytes;
  unsigned transactions = 0;
  unsigned sectors = 0;
  for (const Footprint::Line& line : footprint.lines()) {
    const std::uint64_t number = first_line + line.number;
    const unsigned missing = cached ? caches_->l1.load(number, line.sectors, serial_number_) : line.sectors;
    for (unsigned half = 0; half < 2 && missing != 0; ++half) {
      const unsigned pair = (missing >> (2 * half)) & 0b11;
      if (pair == 0) continue;
      ++transactions;
      sectors += pair == 0b11 ? 2 : 1;
      sample({(2 * number) + half, !fills_sectors, !reads, is_random});
    }
  }
  const bool is_small = access.allocation != nullptr && access.allocation->size <= kSmallTableBytes;
  const double share = cached && is_small ? first_fetch_share_ : 1;
  load_->l2_transactions += share * transactions;
  return {share * transactions * (reads ? 1 : kWriteCost), share * sectors * kSectorBytes};
}

// An access is uncoalesced if it touches twice the sectors that its bytes would fill. A small table that is looked up
// at random has no better layout.
void AccessMeter::note_uncoalesced(const exec::Access& access, const Footprint& footprint, Traffic traffic,
                                   Tally& tally) {
  const unsigned bytes = footprint.addresses * access.bytes;
  const unsigned least_sectors = (bytes + kSectorBytes - 1) / kSectorBytes;
  if (footprint.sectors < std::max(2 * least_sectors, least_sectors + 2)) return;
  if (access.instruction->kind == isa::Kind::kTexture || access.kind == AccessKind::kAtomic) return;
  if (!footprint.is_strided && access.allocation != nullptr && access.allocation->size <= kSmallTableBytes) return;

  const double passes = l1_passes(access, footprint);
  charge_excess(tally, Remedy::kCoalesce, Bound::kL1, passes - std::min(passes, least_passes(access, footprint)));
  // Whether L2 would be spared is known only for the whole block, since L1 may have held what was left over.
  const double least_demand = std::ceil(least_sectors / 2.0) * (access.kind == AccessKind::kRead ? 1 : kWriteCost);
  totals_.uncoalesced.demand += traffic.demand;
  totals_.uncoalesced.bytes += traffic.bytes;
  totals_.if_coalesced.demand += least_demand;
  totals_.if_coalesced.bytes += least_sectors * kSectorBytes;
  tally.excess[Remedy::kCoalesce] += (traffic.demand - least_demand) / card_->timing->l2_transactions_per_cycle;
}

Latency AccessMeter::count_global(const exec::Access& access, const Step& step, Tally& tally) {
  const card::Timing& timing = *card_->timing;
  const Footprint& footprint = footprint_of(access, start_of(access), access.bytes);
  tally.counts[kSectors] += footprint.sectors;
  charge(tally, Bound::kL1, l1_passes(access, footprint));
  Traffic traffic = pass_caches(access, footprint);
  note_uncoalesced(access, footprint, traffic, tally);

  Latency latency = {timing.l1_cycles};
  if (access.kind == AccessKind::kAtomic) {
    const double passes = queue_atomics(access, footprint);
    traffic.demand = kWriteCost * passes;
    tally.demand[Bound::kAtomics] += passes;
    tally.excess[Remedy::kPrivatizeAtomics] += passes;
    latency.cycles = (kAtomicLatencyFactor * timing.l2_cycles) + (kAtomicCyclesEach * passes);
    latency.from_dram = latency.cycles + timing.dram_cycles - timing.l2_cycles;
  } else if (traffic.demand > 0) {
    const double chance = std::min(traffic.demand, 1.0);
    latency.cycles += (chance * (timing.l2_cycles - timing.l1_cycles)) + traffic.demand;
    latency.from_dram = latency.cycles + (chance * (timing.dram_cycles - timing.l2_cycles));
  }
  if (traffic.demand > 0) charge(tally, Bound::kL2, traffic.demand);
  load_->l2_bytes += traffic.bytes;
  if (step.level == 0) return {};
  load_->serial_cycles += step.serial_share * serial_wait(access, latency.cycles, timing);
  return latency;
}

// L2 does one pass over a sector at a time, and in a pass one atomic on each address. Returns the passes.
double AccessMeter::queue_atomics(const exec::Access& access, const Footprint& footprint) {
  const card::Timing& timing = *card_->timing;
  if (!load_->atomics) load_->atomics = std::make_unique<GlobalAtomics>();
  GlobalAtomics& atomics = *load_->atomics;
  const isa::AtomicOp operation = access.instruction->memory.atomic;
  const bool exchanges = operation == isa::AtomicOp::kCas || operation == isa::AtomicOp::kExch;
  double passes = 0;
  if (footprint.addresses == 1) {
    // ptxas combines a warp's integer operands when it can see that they all go to one address.
    passes = is_float(access) || exchanges ? lane_count(access.lanes) : 1;
    atomics.add_pass(start_of(access) + access.offsets[first_lane(access.lanes)],
                     passes * (is_float(access) ? timing.float_atomic_cycles : timing.atomic_cycles));
  } else {
    const LaneMask openers = lanes_that_open_a_pass(access);
    for (const unsigned lane : Lanes(openers))
      atomics.add_pass(start_of(access) + access.offsets[lane], timing.atomic_cycles);
    passes = lane_count(openers);
  }
  atomics.passes += passes;
  atomics.requests += 1;
  atomics.exchanges |= exchanges;
  return passes;
}

// How often a block polls the barrier depends on margay's schedule, so a grid sync has one measured price instead.
Latency AccessMeter::count_grid_barrier(const exec::Access& access, Tally& tally) const {
  tally.counts[kSectors] += 1;
  if (access.kind != AccessKind::kAtomic) return {};
  if (rank_ == 0) tally.counts[kGridSyncs] += 1;
  const card::Timing& timing = *card_->timing;
  return {.cycles = (timing.grid_sync_us * card_->clock_khz / 1e3) + (blocks_ * timing.atomic_cycles),
          .is_certain = true};
}

Cycles AccessMeter::finish(GridLoad& grid) {
  grid.pass_l2(rank_, sampled_, *l2_);
  grid.dram.transactions += totals_.dram.transactions;
  grid.dram.at_random += totals_.dram.at_random;
  load_->excess[Remedy::kCoalesce][Bound::kL2] =
      std::max(0.0, totals_.uncoalesced.demand - totals_.if_coalesced.demand);
  load_->uncoalesced_l2_bytes = std::max(0.0, totals_.uncoalesced.bytes - totals_.if_coalesced.bytes);
  if (totals_.highest_local != 0) load_->local_bytes = totals_.highest_local - totals_.lowest_local;

  Cycles waits;
  if (totals_.async_bytes == 0) return waits;
  // A block can have no more on its way than its buffers hold, so it waits once each time that it fills them.
  const card::Timing& timing = *card_->timing;
  const double fills = totals_.async_bytes / static_cast<double>(totals_.highest_async - totals_.lowest_async);
  waits.values.fill(fills * timing.bulk_copy_cycles);
  waits[Variant::kFromDram] += fills * (timing.dram_cycles - timing.l2_cycles);
  return waits;
}

}  // namespace margay::profile

#include "profile/collect/block_meter.h"

#include <algorithm>

#include "card/timing.h"
#include "isa/matrix/warpgroup.h"
#include "profile/collect/footprint.h"
#include "sched/grid.h"

namespace margay::profile {
namespace {

using exec::AccessKind;

constexpr unsigned kSectorsPerTransaction = 2;
constexpr double kSectorsPerL1Cycle = 6;  // between the 4 that its data path carries and the 16 whose tags it looks up
// Measured on an H100: L2 takes writes and atomics at half the rate of reads.
constexpr double kWriteCost = 2;
// Measured on an H100: one scattered atomic returns in 390 cycles, and a warp's 32 in 550.
constexpr double kAtomicLatencyFactor = 1.3;
constexpr double kAtomicCyclesEach = 5;
// Shared memory has no float atomics, so each is a loop around a compare-and-swap.
constexpr double kSharedFloatAtomicCost = 8;
// A few dozen samples are enough to follow a change from one kernel's habits to the next's.
constexpr double kMissRateInertia = 16;

bool is_float(const exec::Access& access) {
  return ptx::is_float(access.instruction->memory.type);
}

// How long one thread would wait, doing this access for each lane in a loop.
double serial_wait(const exec::Access& access, double latency, const card::Timing& timing) {
  constexpr double kUnrolled = 4;  // nvcc's usual; the atomics of one unrolled pass overlap
  const double lanes = std::popcount(access.lanes);
  if (access.kind == AccessKind::kAtomic) return lanes * latency / kUnrolled;
  // In order, most elements are in the transaction that brought the one before.
  const double misses = access.pattern == exec::Pattern::kScattered
                            ? lanes
                            : 1 + (lanes * access.bytes / (kSectorsPerTransaction * kSectorBytes));
  return (misses * latency) + (lanes * timing.l1_cycles);
}

}  // namespace

void BlockMeter::start(exec::Block& block, Ledger& ledger, L2Cache& l2) {
  const sched::Grid& grid = sched::Grid::of(block.launch());
  code_ = nullptr;
  load_ = {.working_threads = block.threads()};
  clocks_.fill(0);
  last_wait = kNone;
  ledger_ = &ledger;
  l2_ = &l2;
  card_ = grid.card;
  workspace_ = grid.workspace_allocation.get();
  serial_number_ = (static_cast<std::uint64_t>(grid.origin->id) << 32) + block.rank();
}

void BlockMeter::turn_page(const exec::Warp& warp) {
  // Never freed: a block that moves to another worker turns its page again, but might still point here.
  static thread_local auto* const kWorker = new WorkerState;
  worker_ = kWorker;
  environment_ = &warp.environment();
  code_ = warp.frame().code;
  const program::Kernel& kernel = warp.launch().kernel();
  Page*& page = worker_->pages[{&kernel, code_}];
  if (page == nullptr) page = &ledger_->new_page(kernel, *code_, *card_);
  steps_ = page->costs->steps.data();
  tallies_ = page->tallies.data();
}

void BlockMeter::on_event(const exec::Warp& warp, MeterEntry::Event event, Tally& tally, LaneMask active) {
  if (event == MeterEntry::Event::kHeapCall) {
    load_.heap_calls += std::popcount(active);
    const double cycles = card_->timing->heap_call_us * card_->clock_khz / 1e3;
    if (active != 0) clocks_[warp.index()] += cycles;
    load_.serial_cycles += cycles * std::popcount(active);
    return;
  }
  if (event == MeterEntry::Event::kLoopTest || event == MeterEntry::Event::kLoopEnd)
    tally.repeats += active != 0 ? 1 : 0;
  if (event == MeterEntry::Event::kLoopEnd) return;
  const LaneMask not_taken = warp.running().lanes & ~active;
  tally.counts[kBranches] += 1;
  if (active != 0 && not_taken != 0) tally.counts[kDivergentBranches] += 1;
  if (event == MeterEntry::Event::kTakenLeaves || event == MeterEntry::Event::kTakenWorks) {
    load_.working_threads -= std::min<std::uint64_t>(
        load_.working_threads, std::popcount(event == MeterEntry::Event::kTakenLeaves ? active : not_taken));
  }
}

void BlockMeter::on_access(exec::Warp& warp, const exec::Access& access) {
  const program::Instruction& instruction = *access.instruction;
  // The device runtime's own accesses, as to printf's arguments, are part of the cost of its calls.
  if (instruction.kind == isa::Kind::kCall || instruction.memory.space == ptx::Space::kConst) return;
  if (access.space != ptx::Space::kGlobal && access.space != ptx::Space::kShared) {
    if (instruction.memory.space != ptx::Space::kParam) load_.l1_cycles += 1;
    return;
  }
  // An asynchronous copy may be announced when its warp has gone on to another function.
  if (instruction.site->function != warp.frame().function) return;
  const std::size_t index = index_of(warp, instruction);
  Tally& tally = tallies_[index];
  const bool is_shared = access.space == ptx::Space::kShared;
  if (access.proxy != isa::Proxy::kGeneric) return on_async_access(access, tally);
  // An instruction whose lanes reach several allocations comes in parts.
  const bool is_first_part = (access.lanes & lane_bit(first_lane(warp.running().lanes))) != 0 ||
                             instruction.guard != program::Instruction::kUnguarded;
  if (is_first_part) tally.counts[is_shared ? kSharedRequests : kGlobalRequests] += 1;
  if (access.kind == AccessKind::kAtomic) tally.counts[kAtomics] += std::popcount(access.lanes);

  double cycles = 0;
  if (is_shared) {
    cycles = steps_[index].wait_share * on_shared_access(access, tally);
  } else if (access.allocation == workspace_) {
    cycles = on_grid_barrier_access(warp, access, tally);
  } else {
    const double latency = on_global_access(access, tally);
    cycles = steps_[index].wait_share * latency;
    load_.serial_cycles += steps_[index].wait_share * serial_wait(access, latency, *card_->timing);
  }
  if (!is_first_part) return;
  clocks_[warp.index()] += cycles;
  tally.wait_cycles += static_cast<std::uint64_t>(cycles);
}

// Bulk copies and products use the same paths as a warp's accesses, but no warp waits at them and they meet no bank
// conflict.
void BlockMeter::on_async_access(const exec::Access& access, Tally& tally) {
  constexpr double kSharedBytesPerCycle = 128;
  if (access.proxy == isa::Proxy::kTensorMap) return;
  const std::uint64_t bytes = std::uint64_t{access.bytes} * lane_count(access.lanes);
  if (access.instruction->kind == isa::Kind::kWarpgroupProduct) {
    // The four warps get B by one broadcast.
    load_.l1_cycles += static_cast<double>(bytes) / kSharedBytesPerCycle / isa::matrix::kWarpgroupWarps;
    return;
  }
  if (access.kind != AccessKind::kRead) tally.counts[kBulkCopyBytes] += bytes;
  if (access.space == ptx::Space::kShared) {
    load_.l1_cycles += static_cast<double>(bytes) / kSharedBytesPerCycle;
    return;
  }
  // A transaction counts for the run that holds its first byte, since a swizzle cuts a row into several runs.
  constexpr std::uint64_t kTransactionBytes = std::uint64_t{kSectorsPerTransaction} * kSectorBytes;
  const auto begin = reinterpret_cast<std::uintptr_t>(access.at(first_lane(access.lanes)));
  tally.counts[kSectors] += (round_up(begin + bytes, kSectorBytes) - round_up(begin, kSectorBytes)) / kSectorBytes;
  for (std::uint64_t at = round_up(begin, kTransactionBytes); at < begin + bytes; at += kTransactionBytes) {
    load_.l2_transactions += access.kind == AccessKind::kRead ? 1 : kWriteCost;
    if (L2Cache::is_sampled(at / kTransactionBytes)) pass_l2(at / kTransactionBytes, 1, access);
  }
}

double BlockMeter::on_shared_access(const exec::Access& access, Tally& tally) {
  const BankUse use = bank_use(access);
  tally.counts[kBankConflicts] += use.conflicts;
  load_.l1_cycles +=
      access.kind == AccessKind::kAtomic && is_float(access) ? kSharedFloatAtomicCost * use.passes : use.passes;
  return card_->timing->shared_cycles;
}

double BlockMeter::on_global_access(const exec::Access& access, Tally& tally) {
  const card::Timing& timing = *card_->timing;
  const Sectors sectors(access);
  tally.counts[kSectors] += sectors.count();
  load_.l1_cycles += std::max(1.0, sectors.count() / kSectorsPerL1Cycle);

  const bool reads = access.kind == AccessKind::kRead;
  const bool cached = reads && access.order == isa::Order::kWeak;
  // DRAM must be read before part of a sector can be written.
  const bool fills_sectors = access.kind == AccessKind::kWrite &&
                             std::popcount(access.lanes) * access.bytes * 2 > sectors.count() * kSectorBytes;
  const double dram_cost = reads || fills_sectors ? 1 : 2;
  double transactions = static_cast<double>(sectors.unlisted()) / kSectorsPerTransaction;
  std::uint64_t last_segment = 0;
  for (const std::uint64_t sector : sectors) {
    const std::uint64_t segment = sector / kSectorsPerTransaction;
    if ((cached && worker_->l1.touch(sector, serial_number_)) || segment == last_segment) continue;
    last_segment = segment;
    ++transactions;
    if (L2Cache::is_sampled(segment)) pass_l2(segment, dram_cost, access);
  }
  if (access.kind == AccessKind::kAtomic) transactions = std::max(transactions, queue_atomics(access));
  load_.l2_transactions += reads ? transactions : kWriteCost * transactions;
  if (transactions == 0) return timing.l1_cycles;
  // The warp waits for the slowest of its transactions.
  const double dram_chance = std::min(1.0, worker_->l2_miss_rate * std::min(transactions, 4.0));
  const double l2_cycles = reads ? timing.l2_cycles + transactions
                                 : (kAtomicLatencyFactor * timing.l2_cycles) + (kAtomicCyclesEach * transactions);
  return l2_cycles + (dram_chance * (timing.dram_cycles - timing.l2_cycles));
}

void BlockMeter::pass_l2(std::uint64_t segment, double dram_cost, const exec::Access& access) {
  const double miss = l2_->miss_chance(segment, access.allocation->size);
  load_.dram_transactions += miss * dram_cost * L2Cache::kSampling;
  worker_->l2_miss_rate += (miss - worker_->l2_miss_rate) / kMissRateInertia;
}

// L2 does one pass over a sector at a time, and in a pass one atomic on each address. Returns the passes.
double BlockMeter::queue_atomics(const exec::Access& access) {
  const card::Timing& timing = *card_->timing;
  const auto address_of = [&](unsigned lane) {
    return reinterpret_cast<std::uintptr_t>(access.base) + access.offsets[lane];
  };
  const isa::AtomicOp operation = access.instruction->memory.atomic;
  const auto on_one_address = [&] {
    const std::uint64_t first = access.offsets[first_lane(access.lanes)];
    for (const unsigned lane : Lanes(access.lanes)) {
      if (access.offsets[lane] != first) return false;
    }
    return true;
  };
  if (on_one_address()) {
    // ptxas combines a warp's integer operands when it can see that they all go to one address.
    const bool combines = !is_float(access) && operation != isa::AtomicOp::kCas && operation != isa::AtomicOp::kExch;
    const unsigned passes = combines ? 1 : std::popcount(access.lanes);
    load_.add_atomic(address_of(first_lane(access.lanes)),
                     passes * (is_float(access) ? timing.float_atomic_cycles : timing.atomic_cycles));
    return passes;
  }
  const LaneMask openers = lanes_that_open_a_pass(access);
  for (const unsigned lane : Lanes(openers)) load_.add_atomic(address_of(lane), timing.atomic_cycles);
  return std::popcount(openers);
}

// How often a block polls the barrier depends on margay's schedule, so a grid sync has one measured price instead.
double BlockMeter::on_grid_barrier_access(const exec::Warp& warp, const exec::Access& access, Tally& tally) {
  tally.counts[kSectors] += 1;
  if (access.kind != AccessKind::kAtomic) return 0;
  if (warp.block().rank() == 0) tally.counts[kGridSyncs] += 1;
  const card::Timing& timing = *card_->timing;
  return (timing.grid_sync_us * card_->clock_khz / 1e3) + (warp.launch().shape().grid.volume() * timing.atomic_cycles);
}

void BlockMeter::on_barrier(std::uint32_t arrived, std::uint32_t released) {
  double last = 0;
  for (const unsigned warp : Lanes(arrived)) last = std::max(last, clocks_[warp]);
  for (const unsigned warp : Lanes(released)) clocks_[warp] = last;
}

double BlockMeter::clock_us(const exec::Warp& warp) const {
  return clocks_[warp.index()] * 1e3 / card_->clock_khz;
}

void BlockMeter::add_to(GridLoad& grid) {
  grid.add_block(std::move(load_), *std::ranges::max_element(clocks_), *card_);
}

}  // namespace margay::profile

#include "profile/collect/block_meter.h"

#include <algorithm>

#include "card/timing.h"
#include "profile/collect/instructions.h"

namespace margay::profile {
namespace {

// What the blocks of one worker share.
struct WorkerState {
  std::map<std::pair<const program::Kernel*, const program::Code*>, Page*> pages;
  WorkerCaches caches;
};

// One lane that acts for its warp, or the block's first few threads, are as close together as they can be.
bool is_packed(LaneMask lanes, unsigned warp) {
  return lanes == 1 || (warp == 0 && lanes == lowest_lanes(lane_count(lanes)));
}

}  // namespace

void BlockMeter::start(exec::Block& block, Ledger& ledger, L2Cache& l2) {
  ledger_ = &ledger;
  card_ = block.launch().card;
  code_ = earlier_code_ = nullptr;
  last_wait = kNone;
  load_ = {.working_threads = block.threads()};
  accesses_.start(block, load_, l2);
  warps_.resize(block.warp_count());
  for (unsigned index = 0; index < warps_.size(); ++index) {
    WarpState& state = warps_[index];
    state.clock.start();
    state.all_lanes = block.first_lanes(index);
    state.retries = false;
    state.last_stretch = {};
    state.partings.clear();
  }
}

void BlockMeter::turn_page(const exec::Warp& warp) {
  // A caller and its callee take turns.
  std::swap(code_, earlier_code_);
  std::swap(page_, earlier_page_);
  if (code_ == warp.frame().code && environment_ == &warp.environment()) return;
  if (environment_ != &warp.environment()) earlier_code_ = nullptr;
  // Never freed: a block that moves to another worker turns its page again, but might still point here.
  static thread_local auto* const kWorker = new WorkerState;
  accesses_.use(kWorker->caches);
  environment_ = &warp.environment();
  code_ = warp.frame().code;
  const program::Kernel& kernel = warp.launch().kernel();
  Page*& page = kWorker->pages[{&kernel, code_}];
  if (page == nullptr) page = &ledger_->new_page(kernel, *code_, *card_);
  page_ = page;
}

void BlockMeter::on_reach(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes) {
  WarpState& state = warps_[warp.index()];
  const std::size_t index = index_of(warp, instruction);
  const std::uint32_t number = page_->costs->steps[index].stretch;
  if (std::exchange(state.retries, false) || number == kNone) return;

  const Stretch& stretch = page_->costs->stretches[number];
  const unsigned count = lanes == kAllLanes ? kWarpSize : lane_count(lanes);
  Tally& tally = page_->tallies[index];
  tally.counts[kWarpInstructions] += 1;
  tally.counts[kThreadInstructions] += count;
  state.clock.begin(stretch);
  load_.instructions += stretch.instructions;
  load_.serial_cycles += stretch.serial_cycles * count;
  load_.demand += stretch.demand;
  if (stretch.has_excess) {
    load_.excess[Remedy::kAvoidLocalMemory] += stretch.of_local_memory;
    load_.excess[Remedy::kUseSinglePrecision] += stretch.of_double_precision;
  }
  if (stretch.work == Stretch::Work::kIfTaken) load_.working_threads -= count;
  if (stretch.calls_heap) note_heap_call(state, count);
  state.idle_share = 0;
  if (lanes != state.all_lanes) {
    note_divergence(warp, state, stretch, lanes);
  } else {
    state.partings.clear();
  }
  state.last_stretch = {lanes, page_, stretch.last};
}

// What idle lanes waste is charged to the latest branch at which they parted.
void BlockMeter::note_divergence(const exec::Warp& warp, WarpState& state, const Stretch& stretch, LaneMask lanes) {
  const auto is_part_of = [&](const Parting& parting) {
    return lanes != parting.lanes && (lanes & ~parting.lanes) == 0;
  };
  if (is_part_of(state.last_stretch)) state.partings.push_back(state.last_stretch);
  while (!state.partings.empty() && !is_part_of(state.partings.back())) state.partings.pop_back();
  if (state.partings.empty() || is_packed(lanes, warp.index())) return;

  state.idle_share = 1 - (static_cast<double>(lane_count(lanes)) / lane_count(state.all_lanes));
  const double cycles = stretch.cycles[Variant::kAsWritten];
  state.clock.note_idle(~lanes, cycles, state.idle_share);
  load_.excess[Remedy::kReduceDivergence].add(stretch.demand, state.idle_share);
  const Parting& parting = state.partings.back();
  // Another worker's page is not this one's to write.
  if (parting.page == page_)
    page_->tallies[parting.branch].excess[Remedy::kReduceDivergence] += cycles * state.idle_share;
}

void BlockMeter::note_heap_call(WarpState& state, unsigned lanes) {
  const double cycles = card_->timing->heap_call_us * card_->clock_khz / 1e3;
  state.clock.add(cycles);
  load_.heap_calls += lanes;
  load_.serial_cycles += cycles * lanes;
}

void BlockMeter::on_jump(exec::Warp& warp, const program::Instruction& branch, LaneMask lanes, LaneMask taken) {
  const std::size_t index = index_of(warp, branch);
  Tally& tally = page_->tallies[index];
  if (branch.kind == isa::Kind::kLatch) tally.repeats += 1;
  if (taken != lanes) tally.counts[kDivergentBranches] += 1;
  const Stretch& opening = page_->costs->stretches.front();
  if (opening.work == Stretch::Work::kUntested || index != opening.last) return;
  const std::int64_t count = lane_count(taken);
  load_.working_threads += opening.work == Stretch::Work::kIfTaken ? count : -count;
}

void BlockMeter::on_access(exec::Warp& warp, const exec::Access& access) {
  const program::Instruction& instruction = *access.instruction;
  // The device runtime's own accesses, as to printf's arguments, are part of the cost of its calls. And an asynchronous
  // copy may be announced when its warp has gone on to another function.
  if (instruction.kind == isa::Kind::kCall || instruction.site->function != warp.frame().function) return;
  const std::size_t index = index_of(warp, instruction);
  const Step& step = page_->costs->steps[index];
  if (step.is_free) return;
  Tally& tally = page_->tallies[index];
  WarpState& state = warps_[warp.index()];
  const Latency latency = accesses_.count(access, state.last_stretch.lanes, step, tally);
  if (latency.cycles == 0) return;

  double waited = latency.cycles;
  if (latency.is_certain) {
    state.clock.add(waited);
  } else {
    waited = step.level == 0 ? 0 : state.clock.wait_for_load(step, latency.cycles, latency.from_dram);
  }
  if (waited == 0) return;
  tally.demand[Bound::kLatency] += waited;
  if (state.idle_share != 0) state.clock.note_idle(~state.last_stretch.lanes, waited, state.idle_share);
}

// Both halves of a pair's product count for the block that issues it.
void BlockMeter::on_product(exec::Warp& warp, const exec::TensorEvent& event) {
  const std::size_t index = index_of(warp, event.instruction);
  Tally& tally = page_->tallies[index];
  const double slots = tensor_slots(*event.product, *card_);
  tally.counts[kWarpgroupOperations] += event.product->operations() / event.product->blocks();
  tally.demand[Bound::kTensor] += slots;
  load_.demand[Bound::kTensor] += slots;
}

void BlockMeter::on_barrier(std::uint32_t arrived, std::uint32_t released) {
  Cycles last;
  for (const unsigned warp : Lanes(arrived)) {
    const Cycles& now = warps_[warp].clock.now();
    for (const Variant variant : Cycles::keys()) last[variant] = std::max(last[variant], now[variant]);
  }
  for (const unsigned warp : Lanes(released)) warps_[warp].clock.wait_until(last);
}

double BlockMeter::clock_us(const exec::Warp& warp) const {
  return warps_[warp.index()].clock.now()[Variant::kAsWritten] * 1e3 / card_->clock_khz;
}

void BlockMeter::add_to(GridLoad& grid) {
  Cycles slowest;
  double longest_thread = 0;
  for (const WarpState& state : warps_) {
    for (const Variant variant : Cycles::keys())
      slowest[variant] = std::max(slowest[variant], state.clock.now()[variant]);
    longest_thread = std::max(longest_thread, state.clock.longest_thread());
  }
  slowest += accesses_.finish(grid);
  grid.add_block(std::move(load_), slowest, longest_thread, *card_);
}

}  // namespace margay::profile

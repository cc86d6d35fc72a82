#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "base/mutex.h"
#include "base/text.h"
#include "check/numerics/explain.h"
#include "check/numerics/numerics_checker.h"
#include "check/numerics/reordering.h"
#include "exec/block.h"

namespace margay::check {
namespace {

// A longer log is judged in pieces of this many additions, which take 16 MiB.
constexpr std::size_t kLongestLog = 1 << 18;

struct GlobalAdditions {
  Mutex mutex;
  std::vector<Addition> log MARGAY_GUARDED_BY(mutex);
  std::atomic<std::uint64_t> blocks_ended = 0;
};

struct BlockAdditions {
  std::vector<Addition> log;  // to its shared memory
  std::uint32_t barriers = 0;
  bool has_waited = false;
};

bool adds_reals(const program::Instruction& instruction) {
  return instruction.kind == isa::Kind::kAtomic && instruction.memory.atomic == isa::AtomicOp::kAdd &&
         ptx::is_float(instruction.memory.type);
}

bool is_in_polling_loop(const exec::Warp& warp, const program::Instruction& access) {
  const program::Instruction* instruction = &access;
  for (const exec::Frame* frame = &warp.frame(); frame != nullptr; instruction = frame->call, frame = frame->caller) {
    const std::uint32_t index = frame->code->index_of(*instruction);
    const auto polls_here = [&](const program::Loop& loop) {
      return loop.may_poll && loop.header <= index && index <= loop.latch;
    };
    if (std::ranges::any_of(frame->code->loops, polls_here)) return true;
  }
  return false;
}

Finding explain_disagreement(const exec::Launch& launch, const Disagreement& disagreement) {
  const Addition& last = disagreement.additions.back();
  const ptx::Type type = last.place.instruction->memory.type;
  const Place place{.code = last.place,
                    .origin = launch.origin,
                    .block = launch.shape().grid.position_of(last.block),
                    .thread = launch.shape().block.position_of(last.thread)};
  return {.kind = Kind::kOrderDependentResult,
          .message = fmt::format("an atomic sum in {} depends on the order in which warps run, with a spread of {:.3g}",
                                 precision_of(type), disagreement.greatest - disagreement.least),
          .locations = {{"write", place, "adds to the sum"}},
          .details = {fmt::format("in the orders that were tried, {} came to between {} and {}",
                                  counted(disagreement.additions.size(), "addition"),
                                  real_text(type, disagreement.least), real_text(type, disagreement.greatest))},
          .hint =
              "if the result must repeat, store each block's part and add the parts up in a fixed order, or add in "
              "fixed point"};
}

class SumOrderChecker final : public sched::Tool {
 public:
  explicit SumOrderChecker(Reporter& reporter) : reporter_(reporter) {}

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    if (work.kind() != sched::WorkKind::kGrid) return;
    exec::Launch& launch = static_cast<sched::Grid&>(work);
    launch.attachments.find_or_attach<GlobalAdditions>();
  }

  void on_block_start(exec::Block& block) override { block.attachments.find_or_attach<BlockAdditions>() = {}; }

  void on_barrier_complete(exec::Block& block, unsigned /*number*/, std::uint32_t /*arrived*/,
                           std::uint32_t /*released*/) override {
    ++of(block).barriers;
  }

  void on_cluster_wait_end(exec::Warp& warp, LaneMask /*lanes*/, std::uint64_t /*phase*/) override {
    of(warp.block()).has_waited = true;
  }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    if (access.order == isa::Order::kWeak) return;
    BlockAdditions& block = of(warp.block());
    if (!adds_reals(*access.instruction)) {
      block.has_waited = block.has_waited ||
                         (access.kind != exec::AccessKind::kWrite && is_in_polling_loop(warp, *access.instruction));
    } else if (is_reported(warp.place_of(*access.instruction))) {
      return;
    } else if (access.space == ptx::Space::kShared) {
      std::vector<Addition>& log = of(*access.owner).log;
      append(log, warp, access);
      if (log.size() >= kLongestLog) judge(warp.launch(), std::exchange(log, {}), access.space);
    } else if (access.space == ptx::Space::kGlobal) {
      GlobalAdditions& global = *warp.launch().attachments.find<GlobalAdditions>();
      const Lock lock(global.mutex);
      append(global.log, warp, access);
      if (global.log.size() >= kLongestLog) judge(warp.launch(), std::exchange(global.log, {}), access.space);
    }
  }

  void on_block_end(exec::Block& block) override {
    const exec::Launch& launch = block.launch();
    judge(launch, std::exchange(of(block).log, {}), ptx::Space::kShared);
    GlobalAdditions& global = *launch.attachments.find<GlobalAdditions>();
    const std::uint64_t ended = ++global.blocks_ended;
    if (ended != sched::Grid::of(block.launch()).uncancelled_blocks()) return;
    const Lock lock(global.mutex);
    judge(launch, std::exchange(global.log, {}), ptx::Space::kGlobal);
  }

 private:
  static BlockAdditions& of(exec::Block& block) { return *block.attachments.find<BlockAdditions>(); }

  static void append(std::vector<Addition>& log, exec::Warp& warp, const exec::Access& access) {
    const program::Instruction& instruction = *access.instruction;
    const unsigned bytes = instruction.memory.element_bytes;
    Addition addition{.place = warp.place_of(instruction),
                      .block = warp.block().rank(),
                      .access = static_cast<std::uint32_t>(log.size()),
                      .barriers = of(warp.block()).barriers,
                      .has_waited = of(warp.block()).has_waited};
    for (unsigned element = 0; element < instruction.memory.elements; ++element) {
      for (const unsigned lane : Lanes(access.lanes)) {
        addition.cell = access.at(lane, std::uint64_t{element} * bytes);
        std::memcpy(&addition.found, addition.cell, bytes);
        addition.addend =
            instruction.source(1 + element).get(warp.registers(), lane) & (UINT64_MAX >> (64 - (8 * bytes)));
        addition.thread = warp.thread_rank(lane);
        log.push_back(addition);
      }
    }
  }

  // For each instruction, the sum that is shown is the one with the widest spread.
  void judge(const exec::Launch& launch, std::vector<Addition> log, ptx::Space space) {
    if (log.empty()) return;
    struct Sums {
      std::uint64_t count = 0;
      double widest = 0;
      Finding finding;
    };
    std::map<program::CodePlace, Sums> by_place;
    find_disagreements(std::move(log), space, [&](const Disagreement& disagreement) {
      Sums& sums = by_place[disagreement.additions.back().place];
      ++sums.count;
      if (disagreement.greatest - disagreement.least <= sums.widest) return;
      sums.widest = disagreement.greatest - disagreement.least;
      sums.finding = explain_disagreement(launch, disagreement);
    });
    for (const auto& entry : by_place) {
      const Key key{.kind = Kind::kOrderDependentResult, .first = entry.first};
      if (!reporter_.report(key, entry.second.count, [&] { return entry.second.finding; })) continue;
      const Lock lock(mutex_);
      reported_.insert(entry.first);
    }
  }

  bool is_reported(program::CodePlace place) {
    const Lock lock(mutex_);
    return reported_.contains(place);
  }

  Reporter& reporter_;
  Mutex mutex_;
  std::set<program::CodePlace> reported_ MARGAY_GUARDED_BY(mutex_);  // which need no more logging
};

}  // namespace

std::unique_ptr<sched::Tool> make_sum_order_checker(const Context& context) {
  return std::make_unique<SumOrderChecker>(context.reporter);
}

}  // namespace margay::check

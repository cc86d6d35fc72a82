#include "check/cancellations/cancellation_checker.h"

#include <fmt/core.h>

#include <map>

#include "base/mutex.h"
#include "exec/block.h"
#include "isa/launch_control.h"

namespace margay::check {
namespace {

// Warps are recycled, so it names the block that it is about.
struct SeenFailure {
  exec::GridId grid{};
  std::uint64_t block = 0;
  unsigned warp = 0;
  LaneMask lanes = 0;
  Place test;
};

SeenFailure& seen_by(exec::Warp& warp) {
  auto& seen = warp.attachments.find_or_attach<SeenFailure>();
  const exec::GridId grid = warp.launch().origin->id;
  if (seen.grid != grid || seen.block != warp.block().rank() || seen.warp != warp.index())
    seen = {.grid = grid, .block = warp.block().rank(), .warp = warp.index()};
  return seen;
}

class CancellationChecker final : public sched::Tool {
 public:
  explicit CancellationChecker(Reporter& reporter) : reporter_(reporter) {}

  void on_cancel_response(exec::Warp& warp, const program::Instruction& request, unsigned lane,
                          bool cancelled) override {
    if (const SeenFailure& seen = seen_by(warp); has_lane(seen.lanes, lane))
      report(Place::of(warp, request, lane), seen.test);
    if (!cancelled) warp.trace(*this, true);
    note_outcome(warp.launch().kernel(), warp.place_of(request), cancelled);
  }

  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override {
    if (!isa::tests_cancellation(instruction.function)) return;
    const auto* const responses = instruction.source(0).row<const isa::Bits128>(warp.registers());
    for (const unsigned lane : Lanes(active)) {
      if (std::bit_cast<isa::CancelResponse>(responses[lane]).outcome != isa::CancelResponse::Outcome::kFailed)
        continue;
      SeenFailure& seen = seen_by(warp);
      if (seen.lanes == 0) seen.test = Place::of(warp, instruction, lane);
      seen.lanes |= lane_bit(lane);
    }
  }

 private:
  // The caveat stands until a request of the kernel succeeds.
  void note_outcome(const program::Kernel& kernel, const program::CodePlace& request, bool cancelled) {
    const Lock lock(mutex_);
    const auto [entry, added] = has_cancelled_.try_emplace(&kernel, cancelled);
    const bool is_news = added ? !cancelled : cancelled && !entry->second;
    if (!is_news) return;
    entry->second = cancelled;
    const std::string text = fmt::format(
        "no try_cancel at {} succeeded, so what its kernel does with stolen work was not checked; use --explore, on a "
        "grid of a few dozen clusters",
        to_string(program::user_frame(request)));
    reporter_.caveat(fmt::format("try_cancel {}", kernel.function.name()), cancelled ? "" : text);
  }

  void report(const Place& request, const Place& test) {
    reporter_.report({Kind::kInvalidCancel, request.code, test.code}, 1, [&] {
      return Finding{.kind = Kind::kInvalidCancel,
                     .message = "a block tries to cancel a cluster again after it has seen a try fail",
                     .locations = {{"request", request, "tries again"}, {"test", test, "saw the failure"}},
                     .hint = "leave the loop at the first failure; the clusters that are left start by themselves"};
    });
  }

  Reporter& reporter_;
  Mutex mutex_;
  std::map<const program::Kernel*, bool> has_cancelled_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_cancellation_checker(const Context& context) {
  return std::make_unique<CancellationChecker>(context.reporter);
}

}  // namespace margay::check

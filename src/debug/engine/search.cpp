#include "debug/engine/search.h"

#include "check/uninitialized/shadows.h"

namespace margay::debug {
namespace {

class CulpritSearch final : public Search {
 public:
  CulpritSearch(Culprit culprit, const Tick& clock) : Search(clock), culprit_(std::move(culprit)) {}

  bool traces(const exec::Warp& warp) const override { return lane_of(warp, culprit_.thread).has_value(); }

  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override {
    if (culprit_among(warp, instruction, active)) last_pass_ = now_;
  }

  // It is about to make a NaN, an infinity or an index that wraps. Earlier ones may have been dropped.
  void on_watch(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes) override {
    if (culprit_among(warp, instruction, lanes)) harmful_pass_ = last_pass_;
  }

  // A finding names the first load of unset bytes.
  void on_access(exec::Warp& warp, const exec::Access& access) override {
    if (harmful_pass_ || access.instruction == nullptr) return;
    const program::Instruction& load = *access.instruction;
    const std::optional<unsigned> lane = culprit_among(warp, load, access.lanes);
    for (const isa::Operand& result : std::span(load.operands, lane ? load.result_count : 0)) {
      if (holds_unset(warp, result, *lane)) harmful_pass_ = last_pass_;
    }
  }

  Reply result() override {
    if (!last_pass_) return {};
    return {.stop = Stop{.tick = harmful_pass_.value_or(*last_pass_), .thread = culprit_.thread}};
  }

 private:
  std::optional<unsigned> culprit_among(const exec::Warp& warp, const program::Instruction& instruction,
                                        LaneMask lanes) const {
    const std::optional<unsigned> lane = lane_of(warp, culprit_.thread);
    const program::Function& function = *instruction.site->function;
    const bool is_it = lane && has_lane(lanes, *lane) &&
                       function.code().index_of(instruction) == culprit_.instruction &&
                       function.name() == culprit_.function;
    return is_it ? lane : std::nullopt;
  }

  Culprit culprit_;
  std::optional<Tick> last_pass_;
  std::optional<Tick> harmful_pass_;
};

}  // namespace

std::unique_ptr<Search> search_for_culprit(const Culprit& culprit, const Tick& clock) {
  return std::make_unique<CulpritSearch>(culprit, clock);
}

bool holds_unset(const exec::Warp& warp, const isa::Operand& row, unsigned lane) {
  auto* const shadow = warp.running().frame != nullptr ? warp.attachments.find<check::WarpShadow>() : nullptr;
  const check::ShadowRegisters* const registers = shadow != nullptr ? shadow->find(warp.frame()) : nullptr;
  return registers != nullptr && has_lane(registers->tainted_lanes(row), lane);
}

}  // namespace margay::debug

#include "debug/why/searches.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "debug/engine/watchpoints.h"
#include "debug/why/journal.h"
#include "debug/why/line.h"
#include "debug/why/subject.h"
#include "exec/generic_address.h"

namespace margay::debug {
namespace {

// Logged in a fraction of a second. Of a thread that takes more, one replay only finds the subject's maker, and the
// next logs the steps just before it.
constexpr std::uint64_t kMostSteps = 1 << 16;

// The lane of `lanes` whose write the subject holds.
std::optional<unsigned> writing_lane(const Subject& subject, const exec::Warp& warp, const exec::Access& access,
                                     LaneMask lanes) {
  if (access.kind == exec::AccessKind::kRead || access.instruction == nullptr) return std::nullopt;
  const WatchTarget target{.thread = {subject.thread.grid, is_private(subject) ? subject.thread.block : subject.block,
                                      subject.thread.thread},
                           .address = subject.address,
                           .size = ptx::size_of(subject.type)};
  std::uint64_t offset = 0;
  const std::optional<unsigned> last = touching_lane(target, warp, access, lanes, offset);
  const isa::Finiteness sought = finiteness_of(subject.type, subject.bits);
  if (!last || access.instruction->kind != isa::Kind::kAtomic || sought == isa::Finiteness::kFinite) return last;

  // A sum keeps its NaN, so the atomic that matters is the one that brought it.
  std::uint64_t old_bits = 0;
  std::memcpy(&old_bits, access.base + offset, target.size);
  if (finiteness_of(subject.type, old_bits) >= sought) return std::nullopt;
  const isa::Operand& addend = access.instruction->source(access.instruction->source_count() - 1);
  for (const unsigned lane : Lanes(lanes)) {
    const bool is_bad = finiteness_of(subject.type, addend.get(warp.registers(), lane)) != isa::Finiteness::kFinite;
    if (is_bad && touching_lane(target, warp, access, lane_bit(lane), offset)) return lane;
  }
  return last;
}

class WriterSearch final : public Search {
 public:
  WriterSearch(Subject subject, const Device& device, const Tick& clock)
      : Search(clock), subject_(std::move(subject)), device_(device) {}

  bool traces(const exec::Warp& /*warp*/) const override { return false; }

  // A checkpoint may come between a block's start and its first turn, so this goes by its first warp.
  void on_warp_start(exec::Warp& warp) override {
    const ThreadId id = id_of(warp, 0);
    const exec::Block& block = warp.block();
    const auto has_begun = [&](unsigned index) {
      return index != warp.index() && (block.warp(index) != nullptr || !has_lane(block.live_warps(), index));
    };
    const bool owns = exec::space_of(subject_.address) == ptx::Space::kShared && id.grid == subject_.thread.grid &&
                      id.block == subject_.block;
    if (owns && std::ranges::none_of(std::views::iota(0U, block.warp_count()), has_begun)) reply_.reached_start = true;
  }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    const std::optional<unsigned> lane = writing_lane(subject_, warp, access, access.lanes);
    if (!lane) return;
    Subject& written = reply_.subject.emplace(subject_);
    written.thread = id_of(warp, *lane);
    written.thread_wrote = true;
    written.before = std::min(now_.end_of_event(), subject_.before);
  }

  Reply result() override {
    const Address address(subject_.address);
    const memory::AllocationPtr allocation = reply_.subject ? device_.space().find(address) : nullptr;
    if (allocation) std::memcpy(&reply_.subject->bits, allocation->bytes_at(address), ptx::size_of(subject_.type));
    return reply_;
  }

 private:
  Subject subject_;
  const Device& device_;
  Reply reply_;
};

class ThreadSearch final : public Search {
 public:
  ThreadSearch(Subject subject, const Device& device, const Tick& clock)
      : Search(clock), subject_(std::move(subject)), log_(device) {}

  bool traces(const exec::Warp& warp) const override {
    return now_.event >= subject_.log_after.value_or(Tick()).event && lane_of(warp, subject_.thread);
  }

  void on_warp_start(exec::Warp& warp) override {
    const std::optional<unsigned> lane = lane_of(warp, subject_.thread);
    if (!lane) return;
    reached_start_ = true;
    meet(warp, *lane);
  }

  void on_call(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) override {
    if (!own_lane(warp, lanes)) return;
    log_.begin_frame(frame.depth);
    if (subject_.in_register && frame.depth == subject_.depth) {
      reached_start_ = true;
      made_.reset();
    }
  }

  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override {
    const std::optional<unsigned> lane = own_lane(warp, active);
    if (!lane || now_ < subject_.log_after) return;
    if (!origin_) meet(warp, *lane);
    if (steps_++ % (kMostSteps / 2) == 0) marks_ = {steps_ == 1 ? now_ : marks_.second, now_};
    depth_ = warp.frame().depth;
    if (is_logging()) log_.add(Thread::running(warp, instruction, *lane), now_);
    if (instruction.kind != isa::Kind::kCollective) note_results(instruction);
  }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    const std::optional<unsigned> lane = own_lane(warp, access.lanes);
    if (lane && steps_ > 0 && access.instruction != nullptr) {
      const bool is_logged = is_logging() && log_.last()->instruction == access.instruction;
      if (is_logged) log_.add_access(Thread::running(warp, *access.instruction, *lane), access);
      if (!subject_.in_register && writing_lane(subject_, warp, access, lane_bit(*lane))) note_made(is_logged);
    }
    if (is_logging()) log_.forget_overwritten(access, access.lanes & ~(lane ? lane_bit(*lane) : 0));
  }

  void on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* registers,
                     const isa::Operand* operands) override {
    const std::optional<unsigned> lane = own_lane(warp, lanes);
    if (!lane || steps_ == 0) return;
    if (is_logging()) log_.add_collective(*lane, registers, operands, now_);
    // Lanes may meet from several instructions, of which the observers hear of one.
    note_results(is_logging() ? *log_.last()->instruction : collective);
  }

  Reply result() override {
    Reply reply{.reached_start = reached_start_};
    if (made_ && made_->step == nullptr && !is_logging()) {
      reply.subject = subject_;
      reply.subject->before = {made_->tick.event, made_->tick.instruction + 1};
      reply.subject->log_after = made_->log_after;
      return reply;
    }
    std::optional<Operand> next = Operand{subject_, made_ ? made_->step : nullptr};
    next->subject.log_after.reset();
    if (next->maker == nullptr && !(origin_ && is_parameter(subject_))) return reply;
    while (next && next->maker != nullptr) {
      Line line = line_that_made(*next);
      if (line.only_passes_on && line.next->subject.name.empty()) line.next->subject.name = next->subject.name;
      line.link.agent = agent_;
      if (!line.only_passes_on) append(reply.links, std::move(line.link));
      next = std::move(line.next);
    }
    if (next) reply.subject = next->subject;
    if (next && is_parameter(next->subject)) follow_parameter(reply);
    return reply;
  }

 private:
  // The subject's latest making.
  struct Made {
    const Step* step;  // null if it is not in the log
    Tick tick;
    Tick log_after;
  };

  static bool is_parameter(const Subject& subject) {
    return !subject.in_register && exec::space_of(subject.address) == ptx::Space::kParam;
  }

  std::optional<unsigned> own_lane(const exec::Warp& warp, LaneMask lanes) const {
    const std::optional<unsigned> lane = lane_of(warp, subject_.thread);
    return lane && has_lane(lanes, *lane) ? lane : std::nullopt;
  }

  bool is_logging() const { return steps_ <= kMostSteps; }

  void note_made(bool is_logged) { made_ = {is_logged ? log_.last() : nullptr, now_, marks_.first}; }

  void note_results(const program::Instruction& instruction) {
    if (!subject_.in_register || depth_ != subject_.depth) return;
    for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
      if (subject_.address - result.register_offset() < isa::kRowAlignment) note_made(is_logging());
    }
  }

  // Keeps what is needed of the thread, which may have ended by the time of the result.
  void meet(exec::Warp& warp, unsigned lane) {
    const sched::Grid& grid = sched::Grid::of(warp.launch());
    origin_ = grid.origin;
    parameter_buffer_ = grid.parameter_buffer;
    if (const auto* launched = grid.attachments.find<LaunchedAt>()) launched_at_ = launched->tick;
    agent_ = Thread{&warp, lane}.describe();
  }

  // A parent writes its child's parameters to memory, like anything else.
  void follow_parameter(Reply& reply) const {
    Subject& subject = *reply.subject;
    const auto offset = static_cast<std::uint32_t>(subject.address);
    if (parameter_buffer_) {
      subject.address = parameter_buffer_.value() + offset;
      subject.before = launched_at_;
      return;
    }
    const std::vector<program::Slot>& parameters = origin_->kernel->parameters;
    const auto number =
        std::ranges::count_if(parameters, [&](const program::Slot& slot) { return slot.offset <= offset; });
    Link link = link_on_host(origin_->host_stack);
    link.result = describe(subject);
    link.note =
        fmt::format("It is in argument {} of the launch of {}.", number, source_name(origin_->kernel->function.name()));
    link.is_last = true;
    reply.links.push_back(std::move(link));
    reply.subject.reset();
  }

  Subject subject_;
  ThreadLog log_;
  std::uint64_t steps_ = 0;
  std::uint32_t depth_ = 0;      // of the latest
  std::pair<Tick, Tick> marks_;  // the last two, which are half a log apart
  std::optional<Made> made_;
  bool reached_start_ = false;

  std::shared_ptr<const exec::Origin> origin_;
  Address parameter_buffer_;
  Tick launched_at_;
  std::string agent_;
};

}  // namespace

std::unique_ptr<Search> search_for_writer(const Subject& subject, const Device& device, const Tick& clock) {
  return std::make_unique<WriterSearch>(subject, device, clock);
}

std::unique_ptr<Search> search_in_thread(const Subject& subject, const Device& device, const Tick& clock) {
  return std::make_unique<ThreadSearch>(subject, device, clock);
}

}  // namespace margay::debug

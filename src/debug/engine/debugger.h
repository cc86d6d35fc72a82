// The debugger inside the program: a tool that stops by not returning from an event.
//
// It needs a seed. The one worker is then the only thread that runs the device, and a Tick names every moment. At each
// of a warp's events it decides whether that warp could stop before the next; if not, the warp is left untraced, and
// may run compiled code. The same object goes on in the copies that replay the past (history.h), with a task to run.
#pragma once

#include <atomic>
#include <set>
#include <thread>

#include "base/mutex.h"
#include "debug/engine/history.h"
#include "debug/engine/inspector.h"
#include "debug/engine/mirror.h"
#include "debug/engine/search.h"
#include "debug/engine/stepping.h"
#include "debug/engine/watchpoints.h"
#include "debug/why/journal.h"
#include "sched/tool.h"

namespace margay::check {
struct Finding;
}

namespace margay::debug {

struct Settings {
  std::string folder;  // of the front end
  pid_t front_end = 0;
  bool checking = false;
  std::uint64_t history_bytes = 0;  // 0: it keeps none
  Device::SchedulerFinder scheduler = nullptr;
};

// It stands in front of the worker's WarpPolicy, to learn where turns begin.
class Debugger final : public sched::Tool, public exec::WarpPolicy {
 public:
  // Null if the front end is busy with another process. It is never destroyed. Throws Error.
  static Debugger* attach(const Settings& settings);

  void on_finding(const check::Finding& finding);

  void on_block_start(exec::Block& block) override;
  void on_block_end(exec::Block& block) override;
  void on_warp_start(exec::Warp& warp) override;
  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override;
  void on_watch(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes) override;
  void on_access(exec::Warp& warp, const exec::Access& access) override;
  void on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* registers,
                     const isa::Operand* operands) override;
  void on_call(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) override;
  void on_return(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) override;
  void on_exit(exec::Warp& warp, LaneMask lanes) override;
  exec::FaultResponse on_fault(exec::Warp& warp, const exec::Fault& fault) override;
  void on_allocate(const memory::AllocationPtr& allocation) override;
  void on_release(const memory::AllocationPtr& allocation) override;
  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) override;
  void on_start(sched::Work& work) override;
  void on_body_end(sched::Work& work) override;
  void on_complete(sched::Work& work) override;
  void on_operation(sched::Operation& operation) override;
  void on_host_synchronize(sched::Work& work) override;
  void on_failed_call(const sched::FailedCall& call) override;
  bool on_deadlock(std::span<exec::Cluster* const> stuck) override;
  void on_process_exit() override;

 private:
  // Where a stop is made from.
  enum class Phase : std::uint8_t { kBeforeInstruction, kInsideInstruction, kBetweenWarps, kOnHost };

  // A stop for as long as it lasts.
  struct Standstill {
    Stop stop;
    Phase phase;
    Inspector inspector;
    Mirror mirror;
    bool is_late = false;  // it is about an earlier moment, so there is nothing to see at its own
  };

  // A search of the past for the last place to stop.
  struct Scan {
    std::optional<BackwardStep> step;
    std::optional<Stop> last_hit;
    std::vector<Breakpoint> first_bytes;
  };

  Debugger(const Settings& settings, Channel channel, Request first);

  // Running forwards: debugger.cpp.
  bool on_worker() const;
  void note_host_act();
  void post(Request request) MARGAY_REQUIRES(stopped_);
  void adopt(Request request) MARGAY_REQUIRES(stopped_);
  bool may_stop();
  std::optional<Thread> stepped_thread() const;
  std::vector<Hit> find_hits();
  std::optional<Stop> find_stop();
  void print_messages();
  void watch_flags();
  void stop_with_host();

  // Keeping time, and choosing the warps to trace: timekeeping.cpp.
  Turn choose(const exec::Block& block, std::uint32_t runnable_warps) override;
  void attend_if_due();
  void end_event();
  // `detail` goes into the trail.
  void begin_event(std::uint64_t detail);
  // A launch or a problem. `warp` is null unless it is in the middle of `instruction`.
  void begin_stopping_event(exec::Warp* warp, const program::Instruction* instruction);
  // `returning_to` is a frame that no lane is in yet.
  bool needs_tracing(exec::Warp& warp, const exec::Frame* returning_to = nullptr);
  void set_traced(exec::Warp& warp, bool traced);

  // Events that stop: events.cpp.
  bool heeds_events() const;
  Phase caller_phase() const;
  void on_launch(sched::Grid& grid);
  // Returns whether a catchpoint was hit.
  bool catch_event(Breakpoint::Kind kind, const program::Kernel* kernel, const std::function<std::string()>& describe);
  void stop_at_problem(std::string message, std::optional<ThreadId> thread, Phase phase,
                       const std::optional<Culprit>& culprit = std::nullopt);

  // Standing still: stops.cpp.
  void halt(Stop stop, Phase phase, const std::optional<Culprit>& culprit = std::nullopt);
  void stand_still(Stop stop, Phase phase, const std::optional<Culprit>& culprit) MARGAY_REQUIRES(stopped_);
  Scene scene(Phase phase) const;
  static void flush_output(const Scene& scene);
  void allow_change();
  void show(Standstill& still, bool has_returned) MARGAY_REQUIRES(stopped_);
  bool show_culprit(Stop& stop, const Culprit& culprit) MARGAY_REQUIRES(stopped_);
  void announce(Stop stop, Inspector& inspector, bool has_returned) const MARGAY_REQUIRES(stopped_);
  Reply answer(const Request& request, Standstill& still) MARGAY_REQUIRES(stopped_);
  Reply explain(const Request& request, Standstill& still) MARGAY_REQUIRES(stopped_);
  // These two return whether the program is to go on.
  bool obey(Request request, Standstill& still) MARGAY_REQUIRES(stopped_);
  bool go_forward(Request& request, Standstill& still) MARGAY_REQUIRES(stopped_);

  // In a copy: replay.cpp.
  void begin_task(ReplayTask task) MARGAY_REQUIRES(stopped_);
  void replay(LaneMask active);
  void scan_instruction();
  void note_in_scan(std::vector<Hit> hits);
  void end_if_due();
  Reply result_of_scan();
  [[noreturn]] void end_task(Reply reply);

  const Settings settings_;
  Flags& flags_;
  Device device_;
  Journal journal_;

  // Held for as long as any thread is stopped.
  Mutex stopped_;
  Channel channel_ MARGAY_GUARDED_BY(stopped_);
  History history_ MARGAY_GUARDED_BY(stopped_);
  std::optional<Request> posted_ MARGAY_GUARDED_BY(stopped_);  // for the worker to adopt
  std::vector<Breakpoint> catchpoints_ MARGAY_GUARDED_BY(stopped_);
  std::uint64_t stops_ MARGAY_GUARDED_BY(stopped_) = 0;
  bool detached_ MARGAY_GUARDED_BY(stopped_) = false;

  // The worker should take the lock before its next turn or traced instruction.
  std::atomic<bool> attention_ = true;
  std::atomic<bool> host_acted_ = true;
  std::atomic<std::uint64_t> freed_bytes_ = 0;
  std::atomic<std::thread::id> worker_;
  // Of `now_`, for other threads.
  std::atomic<std::uint64_t> latest_event_ = 0;
  std::atomic<std::uint64_t> latest_trail_ = 0;

  // The worker's own.
  Moment now_;
  std::uint64_t work_since_checkpoint_ = 0;
  bool stopped_in_instruction_ = false;               // which may be at fault in many lanes
  const program::Instruction* announcing_ = nullptr;  // to the tracers, when an event came in between
  std::set<program::CodePlace> refused_sites_;
  std::vector<exec::Cluster*> stuck_;
  exec::Warp* warp_ = nullptr;  // whose turn it is
  const program::Instruction* instruction_ = nullptr;
  exec::Environment* environment_ = nullptr;
  exec::WarpPolicy* policy_ = nullptr;
  Request orders_;
  Breakpoints breakpoints_{device_};
  Watchpoints watchpoints_{device_};
  bool is_copy_ = false;
  std::optional<Scan> scan_;
  std::unique_ptr<Search> search_;
};

}  // namespace margay::debug

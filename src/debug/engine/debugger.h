// The debugger inside the program: a tool that traces every warp, and stops by not returning from an event.
//
// It needs a seed. The one worker is then the only thread that runs the device, and the count of instructions names
// every moment. The same object goes on in the copies that replay the past (history.h), with a task to run.
#pragma once

#include <atomic>
#include <set>
#include <thread>

#include "base/mutex.h"
#include "debug/engine/history.h"
#include "debug/engine/inspector.h"
#include "debug/engine/stepping.h"
#include "debug/engine/watchpoints.h"
#include "sched/tool.h"

namespace margay::check {
struct Finding;
}

namespace margay::debug {

struct Settings {
  std::string folder;  // of the front end
  bool checking = false;
  bool keeps_history = true;
};

class Debugger final : public sched::Tool {
 public:
  // Null if the front end is busy with another process. It is never destroyed. Throws Error.
  static Debugger* attach(const Settings& settings);

  void on_finding(const check::Finding& finding);

  void on_warp_start(exec::Warp& warp) override;
  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override;
  void on_access(exec::Warp& warp, const exec::Access& access) override;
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
  void attend();
  void post(Request request);
  void adopt(Request request);
  bool may_stop();
  std::optional<Thread> stepped_thread() const;
  std::vector<Hit> find_hits();
  std::optional<Stop> find_stop();
  void watch_for_interrupts();

  // Events that stop: events.cpp.
  bool heeds_events() const;
  Phase caller_phase() const;
  void on_launch(const exec::Origin& origin);
  // Returns whether a catchpoint was hit.
  bool catch_event(Breakpoint::Kind kind, const program::Kernel* kernel, const std::function<std::string()>& describe);
  void stop_at_problem(std::string message, std::optional<ThreadId> thread, Phase phase);

  // Standing still: stops.cpp.
  void halt(Stop stop, Phase phase);
  Scene scene(Phase phase) const;
  // These two return whether the program is to go on.
  bool obey(Request request, Inspector& inspector, const Stop& present, Phase phase);
  bool travel(Request& request, Inspector& inspector, const Stop& present, Phase phase);
  void announce(Stop stop, Inspector& inspector, bool has_returned) const;

  // In a copy: replay.cpp.
  void begin_task(ReplayTask task);
  void replay();
  void scan(Scan& scan);
  void note_in_scan(std::vector<Hit> hits);
  [[noreturn]] void end_task(Reply reply) const;

  const Settings settings_;
  Channel channel_;
  std::atomic<bool>& interrupted_;
  Device device_;

  // Held for as long as any thread is stopped, and guards what follows.
  Mutex stopped_;
  History history_;
  std::optional<Request> posted_;  // for the worker to adopt
  std::vector<Breakpoint> catchpoints_;
  bool detached_ = false;

  // The worker should call attend() before its next instruction.
  std::atomic<bool> attention_ = true;
  std::atomic<bool> host_acted_ = true;
  std::atomic<std::thread::id> worker_;

  // The worker's own.
  Moment now_;
  Moment previous_;
  Tick next_checkpoint_ = 0;
  Tick last_problem_ = 0;  // one instruction may be at fault in many lanes
  std::set<program::CodePlace> refused_sites_;
  std::vector<exec::Cluster*> stuck_;
  exec::Warp* warp_ = nullptr;
  const program::Instruction* instruction_ = nullptr;
  exec::Environment* environment_ = nullptr;
  Request orders_;
  Breakpoints breakpoints_{device_};
  Watchpoints watchpoints_{device_};
  bool is_copy_ = false;
  std::optional<Scan> scan_;
};

}  // namespace margay::debug

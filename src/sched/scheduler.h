// Runs the dependency graph of all emulated devices.
//
// Workers take clusters (a lone block, unless the launch says otherwise) and run each until it ends or waits. Blocks
// are made lazily, and more are admitted only when those at hand wait, up to what the card would hold: a hand-made
// global barrier that would hang the GPU hangs here too, and is reported. A launch never recurses on the host's stack.
//
// Without a seed, all cores work and run ahead of the host. With one, a single worker runs while the host waits, on
// a virtual clock, and every choice comes from the seed.
//
// No thread starts before the first work is submitted. Safe to call from any thread.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "exec/environment.h"
#include "sched/tool.h"

namespace margay::sched {

struct Options {
  unsigned threads = 0;  // 0: the cores that the process may use
  std::optional<std::uint64_t> seed;
  exec::BuiltinFinder find_builtin = nullptr;  // devrt::find_builtin
  std::vector<Tool*> tools;                    // which outlive the scheduler
  exec::TierMaker make_tier;                   // empty: the interpreter alone
  std::function<void()> on_first_work;         // at the first grid or operation
};

class Dispatcher;

class Scheduler {
 public:
  // Registers the tools with `space`, which must not have allocated yet.
  Scheduler(memory::AddressSpace& space, Options options);
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // The scheduler that is running this warp's grid.
  static Scheduler& of(const exec::Warp& warp);

  // Null entries of `after` are skipped. `parent`, if given, has not completed, and now will not before `work`.
  void submit(const WorkPtr& work, std::span<const WorkPtr> after, Work* parent = nullptr);
  // A child that takes one of the device's pending-launch slots, which the caller has counted.
  void submit_child(WorkPtr work, std::span<const WorkPtr> after, Grid& parent, bool tail);
  // Like submit and wait, but an Operation or Marker runs on the calling thread, which saves two hand-overs.
  void run_now(const WorkPtr& work, std::span<const WorkPtr> after);

  // For host threads. Neither flushes device printf.
  void wait(const WorkPtr& work);
  bool query(const WorkPtr& work);

  // Nanoseconds; never the same twice.
  std::uint64_t now_ns();

  // Where every grid and warp stands, for Ctrl-C and --timeout. Not for use inside a signal handler.
  std::string describe_state();

  // Stops the workers where they are, for good: the process is about to end with work pending.
  void halt();

  memory::AddressSpace& space() const { return space_; }
  std::span<Tool* const> tools() const { return options_.tools; }
  const Options& options() const { return options_; }
  Dispatcher& dispatcher() const { return *dispatcher_; }

 private:
  void announce(Work& work, std::span<const WorkPtr> after);

  memory::AddressSpace& space_;
  Options options_;
  std::once_flag first_work_;
  std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace margay::sched

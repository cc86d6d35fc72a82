// The counts for each instruction of each kernel. Every worker writes its own, so counting takes no lock.
#pragma once

#include <atomic>
#include <map>

#include "base/mutex.h"
#include "profile/collect/code_costs.h"
#include "profile/run.h"
#include "program/kernel.h"

namespace margay::profile {

// One thread writes it, and any may read it.
class Count {
 public:
  void operator+=(std::uint64_t more) { value_.store(get() + more, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

struct Tally {
  // kWarpInstructions and kThreadInstructions are kept only where MeterEntry::counted.
  std::array<Count, kCounterCount> counts;
  Count wait_cycles;
  Count repeats;  // of a latch: how often it went back
};

// One worker's counts for one function, as one kernel runs it.
struct Page {
  const program::Kernel* kernel;
  const program::Code* code;
  const CodeCosts* costs;
  std::vector<Tally> tallies;  // by instruction
};

class Ledger {
 public:
  // It lasts as long as the ledger.
  Page& new_page(const program::Kernel& kernel, const program::Code& code, const card::Card& card);

  // Fills in the lines and the serial loop, from the counts so far.
  void summarize(const program::Kernel& kernel, const card::Card& card, KernelProfile& profile);

 private:
  struct Totals;

  const Place& place_of(const program::Instruction& instruction) MARGAY_REQUIRES(mutex_);
  std::vector<Totals> totals_of(const program::Kernel& kernel) const MARGAY_REQUIRES(mutex_);
  std::optional<SerialLoop> serial_loop(const std::vector<Totals>& functions, const card::Card& card)
      MARGAY_REQUIRES(mutex_);

  Mutex mutex_;
  std::map<const program::Code*, CodeCosts> costs_ MARGAY_GUARDED_BY(mutex_);
  std::multimap<const program::Kernel*, Page> pages_ MARGAY_GUARDED_BY(mutex_);
  std::map<const program::Instruction*, Place> places_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::profile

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
template <typename T>
class Count {
 public:
  void operator+=(T more) { value_.store(get() + more, std::memory_order_relaxed); }
  T get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<T> value_ = 0;
};

// What is known of an instruction only when it runs.
struct Tally {
  // kWarpInstructions and kThreadInstructions are kept only where a stretch begins.
  std::array<Count<std::uint64_t>, kCounterCount> counts;
  Count<std::uint64_t> repeats;  // of a latch: how often it went back
  Table<Bound, Count<double>> demand;
  Table<Remedy, Count<double>> excess;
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

  // Fills in the lines, the arithmetic and the loops, from the counts so far.
  void summarize(const program::Kernel& kernel, const card::Card& card, KernelProfile& profile);

 private:
  struct Totals;

  // The user's line, and if the instruction is a library's, its own.
  struct Source {
    Place place;
    std::optional<Place> inlined;
  };

  const Source& source_of(const program::Instruction& instruction) MARGAY_REQUIRES(mutex_);
  std::vector<Totals> totals_of(const program::Kernel& kernel) const MARGAY_REQUIRES(mutex_);
  void summarize_lines(const std::vector<Totals>& functions, KernelProfile& profile) MARGAY_REQUIRES(mutex_);
  void summarize_loops(const std::vector<Totals>& functions, const card::Card& card, KernelProfile& profile)
      MARGAY_REQUIRES(mutex_);

  Mutex mutex_;
  std::map<const program::Code*, CodeCosts> costs_ MARGAY_GUARDED_BY(mutex_);
  std::multimap<const program::Kernel*, Page> pages_ MARGAY_GUARDED_BY(mutex_);
  std::map<const program::Instruction*, Source> sources_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::profile

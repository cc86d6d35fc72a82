// Gathers a process's part of the Run and hands it to the command. Any thread may call it.
#pragma once

#include <chrono>
#include <map>
#include <set>

#include "base/mutex.h"
#include "profile/collect/ledger.h"
#include "program/source.h"

namespace margay::profile {

// Where a launch was made: on the device if there is a parent, and otherwise by this host stack.
struct SiteKey {
  const program::Kernel* kernel = nullptr;
  const program::Kernel* parent = nullptr;
  Stream stream = Stream::kHost;
  program::CodePlace place;
  hostcode::Stack stack;
  std::string_view routine;  // of a library, in place of a kernel

  auto operator<=>(const SiteKey&) const = default;
};

class Journal {
 public:
  // `chosen` are the words of --kernel.
  Journal(Ledger& ledger, std::string folder, std::vector<std::string> chosen)
      : ledger_(ledger), folder_(std::move(folder)), chosen_(std::move(chosen)) {}

  bool is_profiled(const program::Kernel& kernel);
  bool is_profiled(std::string_view routine);

  void use_device(const card::Card& card, std::uint64_t pending_limit);
  // `shape` is that of the launch at hand, or null if it was refused.
  std::uint32_t site_for(SiteKey key, const card::LaunchShape* shape);
  // Counts a library's call, and returns its site.
  std::uint32_t add_call(std::string_view routine, hostcode::Stack stack, const LibraryCalls& call);
  void add_grid(std::uint32_t site, const GridCosts& costs, const Occupancy& occupancy);
  void add_copy(const Copies& copy);
  void add_refusal(std::uint32_t site, const std::string& reason);

  void add(const Node& node);
  void add(Edge edge);

  // Hands in all that is known, so that a crash cannot lose it; but ever more seldom, so that it costs little.
  void save_if_due();
  void save(bool complete);

 private:
  using Clock = std::chrono::steady_clock;

  std::uint32_t kernel_number(const program::Kernel& kernel) MARGAY_REQUIRES(mutex_);
  bool choose(std::string_view name) MARGAY_REQUIRES(mutex_);
  void save_graph() MARGAY_REQUIRES(mutex_);

  Ledger& ledger_;
  std::string folder_;
  const std::vector<std::string> chosen_;
  bool write_failed_ = false;
  Mutex mutex_;
  const card::Card* card_ MARGAY_GUARDED_BY(mutex_) = nullptr;
  Catalog catalog_ MARGAY_GUARDED_BY(mutex_);
  Graph unsaved_ MARGAY_GUARDED_BY(mutex_);
  std::vector<const program::Kernel*> kernels_ MARGAY_GUARDED_BY(mutex_);  // null for a library's routine
  std::map<SiteKey, std::uint32_t> sites_ MARGAY_GUARDED_BY(mutex_);
  std::map<const program::Kernel*, bool> is_profiled_ MARGAY_GUARDED_BY(mutex_);
  unsigned saves_ MARGAY_GUARDED_BY(mutex_) = 0;
  Clock::time_point started_ MARGAY_GUARDED_BY(mutex_) = Clock::now();
  Clock::time_point next_save_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::profile

// Sees the host's accesses to managed, pinned and registered memory that unsynchronised work may use.
//
// Work claims pages when it is submitted, and they stay protected until the host has learnt that it is complete. A
// fault gives the address; the page is then opened for one instruction. That takes microseconds, so after a number of
// steps a page is left open once its first access has been seen.
//
// Workers reach managed and pinned memory through a second mapping. Registered memory is the program's own and has
// none, so it is protected only while no work runs, and only in the pages that lie wholly inside it.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <span>

#include "base/mutex.h"
#include "check/races/system_calls.h"
#include "check/races/work_state.h"
#include "memory/allocation.h"

namespace margay::check::races {

class HostWatch final : private BufferLender {
 public:
  struct Touch {
    const memory::Allocation& allocation;
    std::uint64_t offset;
    std::uint64_t length;
    bool writes;
    std::uint64_t site;  // the same for each pass of a loop; 0 if it is not known
  };
  using OnCaveat = std::function<void(std::string_view topic, const std::string& text)>;

  // `on_touch` is called on the thread that made the access, mostly in its signal handler. There is one HostWatch in a
  // process.
  HostWatch(std::function<void(const Touch&)> on_touch, OnCaveat on_caveat);

  void add(const memory::AllocationPtr& allocation);
  void remove(const memory::Allocation& allocation);
  bool is_idle() const { return watchable_ == 0; }

  // Before the host submits work.
  void prepare() { system_calls_.redirect(); }
  // These two return whether they claimed registered memory.
  // `writes` is false if the work only reads, so that the host may too.
  bool claim(const memory::Allocation& allocation, std::uint64_t offset, std::uint64_t length, bool writes,
             const WorkState& work);
  // Claims what a kernel's parameters point to, what that points to in turn, and the __managed__ variables.
  bool claim_reachable(std::span<const std::byte> parameters, const WorkState& work);
  // Ends the claims of the work that the host now knows to be complete.
  void release_claims(const VectorClock& host, Serial floor);

  // Of each piece of work that may touch memory.
  void on_work_start();
  void on_work_end();

 private:
  // Of addresses.
  struct Range {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    auto operator<=>(const Range&) const = default;
    bool empty() const { return begin >= end; }
    Range within(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  };
  struct Claim {
    bool writes;
    Range pages;

    auto operator<=>(const Claim&) const = default;
  };
  struct Watched {
    memory::AllocationPtr allocation;
    Range pages;
    std::map<Claim, std::vector<std::shared_ptr<const WorkState>>> claims;
    unsigned steps_left = 0;
    std::uint64_t last_stepped = 0;
    std::uint64_t times_claimed = 0;
    bool has_open_pages = false;

    bool is_registered() const { return allocation->kind == memory::Kind::kRegistered; }
  };

  bool begin_loan(std::uint64_t address, std::uint64_t length) override;
  void end_loan(std::uint64_t address, std::uint64_t length, std::uint64_t used, bool writes) override;

  Watched* find(std::uint64_t address) MARGAY_REQUIRES(mutex_);
  bool claim(Watched& watched, const Claim& wanted, const WorkState& work) MARGAY_REQUIRES(mutex_);
  void protect(const Watched& watched, Range range) MARGAY_REQUIRES(mutex_);
  void protect_unless_lent(Range range, int protection, std::size_t first_loan = 0) MARGAY_REQUIRES(mutex_);
  void give_up_on_some() MARGAY_REQUIRES(mutex_);
  static bool open(Range range);
  bool on_fault(const siginfo_t& fault, ucontext_t& context);
  static void on_step(int signal, siginfo_t* info, void* context);
  static bool can_step(const ucontext_t& context);

  std::function<void(const Touch&)> on_touch_;
  OnCaveat on_caveat_;
  SystemCalls system_calls_{*this};
  std::atomic<std::size_t> watchable_ = 0;
  std::atomic<std::size_t> watchable_outside_window_ = 0;

  Mutex mutex_;
  std::map<std::uint64_t, Watched> by_address_ MARGAY_GUARDED_BY(mutex_);
  std::vector<Watched*> claimed_ MARGAY_GUARDED_BY(mutex_);
  std::vector<Watched*> claimed_registered_ MARGAY_GUARDED_BY(mutex_);
  std::vector<Watched*> variables_ MARGAY_GUARDED_BY(mutex_);
  std::vector<Range> loans_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t steps_taken_ MARGAY_GUARDED_BY(mutex_) = 0;
  std::uint64_t running_work_ MARGAY_GUARDED_BY(mutex_) = 0;
  bool has_given_up_ MARGAY_GUARDED_BY(mutex_) = false;
};

}  // namespace margay::check::races

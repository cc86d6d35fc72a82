// Sees the host's accesses to managed and pinned memory that unsynchronised work may use.
//
// Work claims pages when it is submitted, and they stay protected until the host has learnt that it is complete. A
// fault gives the address; the page is then opened for one instruction. That takes microseconds, so after a number of
// steps a page is left open once its first access has been seen.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "check/races/work_state.h"
#include "memory/allocation.h"

namespace margay::check::races {

class HostWatch {
 public:
  struct Touch {
    const memory::Allocation& allocation;
    std::uint64_t offset;
    bool writes;
    std::uint64_t site;  // the same for each pass of a loop
    bool ends_stepping;
  };
  // Called in the signal handler of the thread that made the access. There is one HostWatch in a process.
  explicit HostWatch(std::function<void(const Touch&)> on_touch);

  void add(const memory::AllocationPtr& allocation);
  void remove(const memory::Allocation& allocation);
  bool is_idle() const { return watchable_ == 0; }

  // `writes` is false if the work only reads, so that the host may too.
  void claim(const memory::Allocation& allocation, std::uint64_t offset, std::uint64_t length, bool writes,
             const WorkState& work);
  // Claims what a kernel's parameters point to, what that points to in turn, and the __managed__ variables.
  void claim_reachable(std::span<const std::byte> parameters, const WorkState& work);
  // Ends the claims of the work that the host now knows to be complete.
  void release_claims(const VectorClock& host, Serial floor);

 private:
  struct Pages {
    bool writes;
    std::uint64_t begin;
    std::uint64_t end;

    auto operator<=>(const Pages&) const = default;
  };
  struct Watched {
    memory::AllocationPtr allocation;
    std::map<Pages, std::vector<std::shared_ptr<const WorkState>>> claims;
    unsigned steps_left = 0;
    std::uint64_t last_stepped = 0;
    bool has_open_pages = false;
  };

  Watched* find(std::uint64_t address);
  void claim(Watched& watched, const Pages& pages, const WorkState& work);
  static void protect(const Watched& watched, std::uint64_t begin, std::uint64_t end);
  bool on_fault(const siginfo_t& fault, ucontext_t& context);
  static void on_step(int signal, siginfo_t* info, void* context);
  static bool can_step(const ucontext_t& context);

  std::function<void(const Touch&)> on_touch_;
  std::mutex mutex_;
  std::map<std::uint64_t, Watched> by_address_;
  std::vector<Watched*> claimed_;
  std::vector<Watched*> variables_;
  std::atomic<std::size_t> watchable_ = 0;
  std::uint64_t steps_taken_ = 0;
};

}  // namespace margay::check::races

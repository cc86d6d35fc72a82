#include "check/races/host_watch.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/invariant.h"
#include "check/host_faults.h"
#include "memory/address_space.h"
#include "memory/storage.h"

namespace margay::check::races {
namespace {

using memory::kPageBytes;

// A step takes about 10 microseconds: some tens of milliseconds for each launch, and far less after two seconds in all.
constexpr unsigned kStepsPerClaim = 4096;
constexpr std::uint64_t kStepsAtFullRate = 200'000;
constexpr unsigned kStepsPerLaterClaim = 16;
// Enough for a structure of arrays, at a small share of a launch's cost.
constexpr std::size_t kMostReached = 64;
constexpr std::uint64_t kBytesSearchedForPointers = 1024;
// In a larger buffer, the rest of a page that a copy shares may well be in use by a system call that we do not see.
constexpr std::uint64_t kLargestWithEdgesClaimed = 64 << 10;
// Each may split a mapping in three, and Linux allows a process 65,530 by default.
constexpr std::size_t kMostClaimedAllocations = 8192;
// Before this many claims, faulting the pages in again would cost more than it saves.
constexpr std::uint64_t kClaimsBeforeUnmapping = 8;
constexpr greg_t kTrapFlag = 0x100;

HostWatch* the_watch = nullptr;
struct sigaction programs_trap_action;

// One instruction can touch two pages with each of two operands.
struct OpenPages {
  std::array<std::uint64_t, 4> addresses;
  unsigned count;
};
thread_local OpenPages open_for_step;

std::uint64_t page_of(std::uint64_t address) {
  return address / kPageBytes * kPageBytes;
}

}  // namespace

HostWatch::HostWatch(std::function<void(const Touch&)> on_touch, OnCaveat on_caveat)
    : on_touch_(std::move(on_touch)), on_caveat_(std::move(on_caveat)) {
  invariant(the_watch == nullptr, "a process has one host watch");
  the_watch = this;
  watch_host_faults([this](const siginfo_t& fault, ucontext_t& context) { return on_fault(fault, context); });
}

void HostWatch::add(const memory::AllocationPtr& allocation) {
  if (!is_host_visible(allocation->kind) || allocation->size == 0) return;
  const std::uint64_t start = allocation->address.value();
  Watched watched{allocation, {start, start + round_up(allocation->size, kPageBytes)}};
  const Lock lock(mutex_);
  if (watched.is_registered()) {
    watched.pages = {round_up(start, kPageBytes), page_of(start + allocation->size)};
    // Pages that cannot be opened for writing, as of a file that is mapped to be read, could not be opened again.
    if (watched.pages.empty() || allocation->read_only || !open(watched.pages)) return;
  } else if (allocation->address == Address::of(allocation->bytes)) {
    give_up_on_some();
    return;
  }
  Watched& added = by_address_[start] = std::move(watched);
  if (allocation->kind == memory::Kind::kManagedVariable) variables_.push_back(&added);
  if (!memory::AddressSpace::in_window(allocation->address)) ++watchable_outside_window_;
  ++watchable_;
}

void HostWatch::remove(const memory::Allocation& allocation) {
  if (!is_host_visible(allocation.kind)) return;
  const Lock lock(mutex_);
  const auto found = by_address_.find(allocation.address.value());
  if (found == by_address_.end()) return;
  if (std::erase(claimed_, &found->second) > 0) open(found->second.pages);
  std::erase(claimed_registered_, &found->second);
  std::erase(variables_, &found->second);
  by_address_.erase(found);
  if (!memory::AddressSpace::in_window(allocation.address)) --watchable_outside_window_;
  --watchable_;
}

void HostWatch::give_up_on_some() {
  if (std::exchange(has_given_up_, true)) return;
  on_caveat_("host memory",
             "the program has more managed or pinned allocations than margay can protect, so the host's accesses to "
             "some were not checked for races");
}

HostWatch::Watched* HostWatch::find(std::uint64_t address) {
  const auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return nullptr;
  auto& [start, watched] = *std::prev(after);
  return address < std::max(start + watched.allocation->size, watched.pages.end) ? &watched : nullptr;
}

bool HostWatch::open(Range range) {
  return range.empty() ||
         mprotect(Address(range.begin).as_pointer(), range.end - range.begin, PROT_READ | PROT_WRITE) == 0;
}

// Claims that only read come first, so those that write have the last word.
void HostWatch::protect(const Watched& watched, Range range) {
  if (watched.is_registered() && running_work_ > 0) return;
  for (const auto& [claim, claimants] : watched.claims)
    protect_unless_lent(range.within(claim.pages), claim.writes ? PROT_NONE : PROT_READ);
}

void HostWatch::protect_unless_lent(Range range, int protection, std::size_t first_loan) {
  if (range.empty()) return;
  for (std::size_t loan = first_loan; loan < loans_.size(); ++loan) {
    if (range.within(loans_[loan]).empty()) continue;
    protect_unless_lent({range.begin, loans_[loan].begin}, protection, loan + 1);
    protect_unless_lent({loans_[loan].end, range.end}, protection, loan + 1);
    return;
  }
  if (mprotect(Address(range.begin).as_pointer(), range.end - range.begin, protection) != 0) give_up_on_some();
}

bool HostWatch::claim(Watched& watched, const Claim& wanted, const WorkState& work) {
  if (wanted.pages.empty()) return false;
  if (watched.claims.empty()) {
    if (claimed_.size() == kMostClaimedAllocations) {
      give_up_on_some();
      return false;
    }
    claimed_.push_back(&watched);
    if (watched.is_registered()) claimed_registered_.push_back(&watched);
    // Changing protection takes time for each page that is mapped. The bytes stay in the second mapping, so in a loop
    // of launches this leaves only the pages that the host goes on using.
    const std::uint64_t claims = ++watched.times_claimed;
    if (!watched.is_registered() && claims >= kClaimsBeforeUnmapping && std::has_single_bit(claims))
      madvise(Address(watched.pages.begin).as_pointer(), watched.pages.end - watched.pages.begin, MADV_DONTNEED);
  }
  auto& claimants = watched.claims[wanted];
  if (!claimants.empty() && claimants.back().get() == &work) return watched.is_registered();
  claimants.push_back(work.shared_from_this());
  watched.steps_left = steps_taken_ < kStepsAtFullRate ? kStepsPerClaim : kStepsPerLaterClaim;
  if (claimants.size() == 1 || watched.has_open_pages) {
    keep_watching_host_faults();
    protect(watched, wanted.pages);
    if (wanted.pages == watched.pages) watched.has_open_pages = false;
  }
  return watched.is_registered();
}

bool HostWatch::claim(const memory::Allocation& allocation, std::uint64_t offset, std::uint64_t length, bool writes,
                      const WorkState& work) {
  const Lock lock(mutex_);
  const auto found = by_address_.find(allocation.address.value());
  if (found == by_address_.end()) return false;
  const std::uint64_t begin = allocation.address.value() + offset;
  Range pages{page_of(begin), round_up(begin + length, kPageBytes)};
  if (allocation.size > kLargestWithEdgesClaimed) {
    pages.begin = round_up(begin, kPageBytes);
    if (offset + length < allocation.size) pages.end = page_of(begin + length);
  }
  return claim(found->second, {writes, pages.within(found->second.pages)}, work);
}

bool HostWatch::claim_reachable(std::span<const std::byte> parameters, const WorkState& work) {
  const Lock lock(mutex_);
  std::vector<Watched*> reached = variables_;
  const auto search = [&](std::span<const std::byte> bytes) MARGAY_REQUIRES(mutex_) {
    for (std::size_t at = 0; at + sizeof(std::uint64_t) <= bytes.size(); at += sizeof(std::uint64_t)) {
      std::uint64_t address = 0;
      std::memcpy(&address, &bytes[at], sizeof address);
      Watched* const watched = find(address);
      if (watched != nullptr && std::ranges::find(reached, watched) == reached.end()) reached.push_back(watched);
    }
  };
  search(parameters);
  for (std::size_t next = 0; next < reached.size() && reached.size() < kMostReached; ++next) {
    const memory::Allocation& allocation = *reached[next]->allocation;
    const std::uint64_t size = std::min(allocation.size, kBytesSearchedForPointers);
    // Reading a page that nothing has touched would hide from the definedness checker that it is unset.
    if (!reached[next]->is_registered() && memory::touched_pages(allocation.bytes, size)[0])
      search({allocation.bytes, size});
  }
  bool claims_registered = false;
  for (Watched* watched : reached)
    claims_registered = claim(*watched, {true, watched->pages}, work) || claims_registered;
  return claims_registered;
}

void HostWatch::release_claims(const VectorClock& host, Serial floor) {
  const Lock lock(mutex_);
  const auto is_known = [&](const auto& work) { return work->first < floor || work->is_known_to(host); };
  for (Watched* watched : claimed_) {
    Range freed{UINT64_MAX, 0};
    for (auto& [claim, claimants] : watched->claims) {
      std::erase_if(claimants, is_known);
      if (claimants.empty()) freed = {std::min(freed.begin, claim.pages.begin), std::max(freed.end, claim.pages.end)};
    }
    if (freed.empty()) continue;
    std::erase_if(watched->claims, [](const auto& claim) { return claim.second.empty(); });
    open(freed);
    protect(*watched, freed);
  }
  const auto is_unclaimed = [](const Watched* watched) { return watched->claims.empty(); };
  std::erase_if(claimed_, is_unclaimed);
  std::erase_if(claimed_registered_, is_unclaimed);
}

void HostWatch::on_work_start() {
  const Lock lock(mutex_);
  if (running_work_++ > 0) return;
  for (const Watched* watched : claimed_registered_) open(watched->pages);
}

void HostWatch::on_work_end() {
  const Lock lock(mutex_);
  invariant(running_work_ > 0, "work starts before it ends");
  if (--running_work_ > 0) return;
  for (const Watched* watched : claimed_registered_) protect(*watched, watched->pages);
}

bool HostWatch::begin_loan(std::uint64_t address, std::uint64_t length) {
  // Most buffers are turned away without the lock, which a signal handler that writes a message must not wait for.
  if (watchable_outside_window_ == 0 && !memory::AddressSpace::in_window(Address(address))) return false;
  const Lock lock(mutex_);
  const Watched* const watched = find(address);
  if (watched == nullptr) return false;
  const Range pages{page_of(address), round_up(address + length, kPageBytes)};
  loans_.push_back(pages);
  if (!watched->claims.empty()) open(pages.within(watched->pages));
  return true;
}

void HostWatch::end_loan(std::uint64_t address, std::uint64_t length, std::uint64_t used, bool writes) {
  Lock lock(mutex_);
  const Range pages{page_of(address), round_up(address + length, kPageBytes)};
  loans_.erase(std::ranges::find(loans_, pages));
  const Watched* const watched = find(address);
  if (watched == nullptr || watched->claims.empty()) return;
  protect(*watched, pages);
  const memory::AllocationPtr allocation = watched->allocation;
  lock.unlock();
  const std::uint64_t offset = Address(address) - allocation->address;
  if (used > 0 && offset < allocation->size)
    on_touch_({*allocation, offset, std::min(used, allocation->size - offset), writes, 0});
}

bool HostWatch::can_step(const ucontext_t& context) {
  if (sigismember(&context.uc_sigmask, SIGTRAP) != 0 || open_for_step.count == open_for_step.addresses.size())
    return false;
  struct sigaction ours{};
  ours.sa_sigaction = on_step;
  ours.sa_flags = SA_SIGINFO | SA_RESTART;
  struct sigaction previous{};
  sigaction(SIGTRAP, &ours, &previous);
  if (previous.sa_sigaction != on_step) programs_trap_action = previous;
  return true;
}

bool HostWatch::on_fault(const siginfo_t& fault, ucontext_t& context) {
  if (is_idle() || fault.si_code != SEGV_ACCERR) return false;
  const auto address = reinterpret_cast<std::uint64_t>(fault.si_addr);
  const Range page{page_of(address), page_of(address) + kPageBytes};
  greg_t* const registers = context.uc_mcontext.gregs;
  Lock lock(mutex_);
  Watched* const watched = find(address);
  if (watched == nullptr || page.within(watched->pages).empty() || page_of(registers[REG_RIP]) == page.begin)
    return false;

  const int saved_errno = errno;
  const memory::AllocationPtr allocation = watched->allocation;
  // Opening one page makes a mapping of it, and a process may have only so many.
  if (!open(page)) {
    open(watched->pages);
    give_up_on_some();
  }
  const bool is_traced = host_is_traced != nullptr && *host_is_traced;
  const bool steps = watched->steps_left > 0 && !is_traced && can_step(context);
  if (steps) {
    // Polling a flag must not use up the steps that are meant for what the host does once the flag is set.
    const bool polls = std::exchange(watched->last_stepped, address) == address && steps_taken_ < kStepsAtFullRate;
    if (!polls) --watched->steps_left;
    ++steps_taken_;
    open_for_step.addresses[open_for_step.count++] = page.begin;
    registers[REG_EFL] |= kTrapFlag;
  }
  const bool ends_stepping = !steps && !std::exchange(watched->has_open_pages, true);
  lock.unlock();
  if (ends_stepping) {
    on_caveat_(
        "host accesses",
        is_traced
            ? "while gdb was attached, only the host's first access to each page was checked for races"
            : "the host made many accesses to memory that running work might use, and only the first to each page "
              "was checked for races from then on");
  }
  // A fault does not give the width of the access, so only its first byte counts.
  const std::uint64_t offset = Address(address) - allocation->address;
  const std::uint64_t site = registers[REG_RIP] ^ (registers[REG_RSP] << 16);
  if (offset < allocation->size) on_touch_({*allocation, offset, 1, is_write(context), site});
  errno = saved_errno;
  return true;
}

void HostWatch::on_step(int signal, siginfo_t* /*info*/, void* context) {
  if (open_for_step.count == 0) {
    // The program's own trap. The next step takes the signal back.
    sigaction(signal, &programs_trap_action, nullptr);
    (void)raise(signal);
    return;
  }
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  const int saved_errno = errno;
  HostWatch& watch = *the_watch;
  const Lock lock(watch.mutex_);
  for (const std::uint64_t page : std::span(open_for_step.addresses).first(std::exchange(open_for_step.count, 0))) {
    if (const Watched* const watched = watch.find(page)) watch.protect(*watched, {page, page + kPageBytes});
  }
  errno = saved_errno;
}

}  // namespace margay::check::races

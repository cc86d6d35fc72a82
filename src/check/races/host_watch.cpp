#include "check/races/host_watch.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "check/host_faults.h"
#include "memory/storage.h"

namespace margay::check::races {
namespace {

using memory::kPageBytes;

// A step takes about 10 microseconds: some tens of milliseconds for each launch, and far less after two seconds in all.
constexpr unsigned kStepsPerClaim = 4096;
constexpr std::uint64_t kStepsBeforeThrift = 200'000;
constexpr unsigned kThriftyStepsPerClaim = 16;
// Enough for a structure of arrays, at a small share of a launch's cost.
constexpr std::size_t kMostReached = 64;
constexpr std::uint64_t kBytesSearchedForPointers = 1024;
// In a larger buffer, the rest of a page that a copy shares may well be the target of read(2), which must not fail.
constexpr std::uint64_t kLargestWithEdgesClaimed = 64 << 10;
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

bool set_protection(const memory::Allocation& allocation, std::uint64_t begin, std::uint64_t end, int protection) {
  return mprotect((allocation.address + begin).as_pointer(), end - begin, protection) == 0;
}

std::uint64_t span_of(const memory::Allocation& allocation) {
  return round_up(allocation.size, kPageBytes);
}

}  // namespace

HostWatch::HostWatch(std::function<void(const Touch&)> on_touch) : on_touch_(std::move(on_touch)) {
  the_watch = this;
  watch_host_faults([this](const siginfo_t& fault, ucontext_t& context) { return on_fault(fault, context); });
}

void HostWatch::add(const memory::AllocationPtr& allocation) {
  const bool has_own_view = allocation->address != Address::of(allocation->bytes);
  if (!is_host_visible(allocation->kind) || !has_own_view || allocation->size == 0) return;
  const std::lock_guard lock(mutex_);
  Watched& watched = by_address_[allocation->address.value()];
  watched.allocation = allocation;
  if (allocation->kind == memory::Kind::kManagedVariable) variables_.push_back(&watched);
  ++watchable_;
}

void HostWatch::remove(const memory::Allocation& allocation) {
  if (!is_host_visible(allocation.kind)) return;
  const std::lock_guard lock(mutex_);
  const auto found = by_address_.find(allocation.address.value());
  if (found == by_address_.end()) return;
  if (std::erase(claimed_, &found->second) > 0)
    set_protection(allocation, 0, span_of(allocation), PROT_READ | PROT_WRITE);
  std::erase(variables_, &found->second);
  by_address_.erase(found);
  --watchable_;
}

HostWatch::Watched* HostWatch::find(std::uint64_t address) {
  const auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return nullptr;
  auto& [start, watched] = *std::prev(after);
  return address - start < span_of(*watched.allocation) ? &watched : nullptr;
}

// Claims that only read come first, so those that write have the last word.
void HostWatch::protect(const Watched& watched, std::uint64_t begin, std::uint64_t end) {
  for (const auto& [pages, claimants] : watched.claims) {
    const std::uint64_t from = std::max(begin, pages.begin);
    const std::uint64_t to = std::min(end, pages.end);
    if (from < to) set_protection(*watched.allocation, from, to, pages.writes ? PROT_NONE : PROT_READ);
  }
}

void HostWatch::claim(Watched& watched, const Pages& pages, const WorkState& work) {
  if (watched.claims.empty()) claimed_.push_back(&watched);
  auto& claimants = watched.claims[pages];
  if (!claimants.empty() && claimants.back().get() == &work) return;
  claimants.push_back(work.shared_from_this());
  watched.steps_left = steps_taken_ < kStepsBeforeThrift ? kStepsPerClaim : kThriftyStepsPerClaim;
  if (claimants.size() > 1 && !watched.has_open_pages) return;
  keep_watching_host_faults();
  protect(watched, pages.begin, pages.end);
  if (pages.end - pages.begin == span_of(*watched.allocation)) watched.has_open_pages = false;
}

void HostWatch::claim(const memory::Allocation& allocation, std::uint64_t offset, std::uint64_t length, bool writes,
                      const WorkState& work) {
  const std::lock_guard lock(mutex_);
  Watched* const watched = find(allocation.address.value());
  if (watched == nullptr) return;
  Pages pages{writes, page_of(offset), round_up(offset + length, kPageBytes)};
  if (allocation.size > kLargestWithEdgesClaimed) {
    pages.begin = round_up(offset, kPageBytes);
    if (offset + length < allocation.size) pages.end = page_of(offset + length);
  }
  if (pages.begin < pages.end) claim(*watched, pages, work);
}

void HostWatch::claim_reachable(std::span<const std::byte> parameters, const WorkState& work) {
  const std::lock_guard lock(mutex_);
  std::vector<Watched*> reached = variables_;
  const auto search = [&](std::span<const std::byte> bytes) {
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
    // Reading a page that nothing has touched would hide from the definedness checker that it is unset.
    const std::uint64_t size = std::min(allocation.size, kBytesSearchedForPointers);
    const std::vector<bool> touched = memory::touched_pages(allocation.bytes, size);
    for (std::uint64_t at = 0; at < size; at += memory::kPageBytes) {
      if (touched[at / memory::kPageBytes]) search({allocation.bytes + at, std::min(memory::kPageBytes, size - at)});
    }
  }
  for (Watched* watched : reached) claim(*watched, {true, 0, span_of(*watched->allocation)}, work);
}

void HostWatch::release_claims(const VectorClock& host, Serial floor) {
  const std::lock_guard lock(mutex_);
  const auto is_known = [&](const auto& work) { return work->first < floor || work->is_known_to(host); };
  for (Watched* watched : claimed_) {
    std::uint64_t begin = UINT64_MAX;
    std::uint64_t end = 0;
    for (auto& [pages, claimants] : watched->claims) {
      std::erase_if(claimants, is_known);
      if (!claimants.empty()) continue;
      begin = std::min(begin, pages.begin);
      end = std::max(end, pages.end);
    }
    if (end == 0) continue;
    std::erase_if(watched->claims, [](const auto& claim) { return claim.second.empty(); });
    set_protection(*watched->allocation, begin, end, PROT_READ | PROT_WRITE);
    protect(*watched, begin, end);
  }
  std::erase_if(claimed_, [](const Watched* watched) { return watched->claims.empty(); });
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
  greg_t* const registers = context.uc_mcontext.gregs;
  std::unique_lock lock(mutex_);
  Watched* const watched = find(address);
  if (watched == nullptr || page_of(registers[REG_RIP]) == page_of(address)) return false;

  const int saved_errno = errno;
  const memory::AllocationPtr allocation = watched->allocation;
  const std::uint64_t offset = address - allocation->address.value();
  // Opening one page makes a mapping of it, and a process may have only so many.
  if (!set_protection(*allocation, page_of(offset), page_of(offset) + kPageBytes, PROT_READ | PROT_WRITE)) {
    set_protection(*allocation, 0, span_of(*allocation), PROT_READ | PROT_WRITE);
  }
  const bool steps = watched->steps_left > 0 && can_step(context);
  if (steps) {
    // Polling a flag must not use up the steps that are meant for what the host does once the flag is set.
    const bool polls = std::exchange(watched->last_stepped, address) == address && steps_taken_ < kStepsBeforeThrift;
    if (!polls) --watched->steps_left;
    ++steps_taken_;
    open_for_step.addresses[open_for_step.count++] = page_of(address);
    registers[REG_EFL] |= kTrapFlag;
  }
  const bool ends_stepping = !steps && !std::exchange(watched->has_open_pages, true);
  lock.unlock();
  const std::uint64_t site = registers[REG_RIP] ^ (registers[REG_RSP] << 16);
  if (offset < allocation->size) on_touch_({*allocation, offset, is_write(context), site, ends_stepping});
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
  const std::lock_guard lock(the_watch->mutex_);
  for (const std::uint64_t page : std::span(open_for_step.addresses).first(std::exchange(open_for_step.count, 0))) {
    const Watched* const watched = the_watch->find(page);
    if (watched == nullptr) continue;
    const std::uint64_t offset = page - watched->allocation->address.value();
    protect(*watched, offset, offset + kPageBytes);
  }
  errno = saved_errno;
}

}  // namespace margay::check::races

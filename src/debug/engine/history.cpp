#include "debug/engine/history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "memory/storage.h"

namespace margay::debug {
namespace {

constexpr std::uint64_t kMostEras = 16;
// At worst each checkpoint comes to hold its own copy of all device memory. Together they may take this share.
constexpr std::uint64_t kShareOfMemory = 4;

constexpr const char* kStrayed =
    "The past cannot be replayed, since the host changed something while the device ran. The program is back in the "
    "present.";

}  // namespace

std::optional<ReplayTask> History::begin_era(sched::Scheduler& scheduler, const Device& device, Moment previous,
                                             Moment now) {
  if (!eras_.empty()) eras_.back().last = previous;
  try {
    std::variant<Channel, ReplayTask> result = take_checkpoint(scheduler, device);
    if (auto* task = std::get_if<ReplayTask>(&result)) return std::move(*task);
    const bool continues = !eras_.empty() && previous.tick == now.tick;
    eras_.push_back({std::get<Channel>(std::move(result)), now.tick, now, continues});
    forget_some(scheduler.space());
  } catch (const Error& error) {
    eras_.clear();
    remark_once(fmt::format("the debugger cannot go back past this point: {}", error.what()));
  }
  return std::nullopt;
}

// Checkpoints inside a long era only save time, so they go first: the one whose loss costs least.
void History::forget_some(const memory::AddressSpace& space) {
  static const std::uint64_t kBudget = memory::machine_memory_bytes() / kShareOfMemory;
  std::uint64_t bytes = 1;
  for (const memory::AllocationPtr& allocation : space.allocations()) bytes += allocation->size;
  while (eras_.size() > std::clamp<std::uint64_t>(kBudget / bytes, 1, kMostEras)) {
    std::size_t victim = 0;
    const auto joined_length = [&](std::size_t i) { return eras_[i].last.tick - eras_[i - 1].first; };
    for (std::size_t i = 1; i + 1 < eras_.size(); ++i) {
      if (eras_[i].continues && (victim == 0 || joined_length(i) < joined_length(victim))) victim = i;
    }
    if (victim == 0 && eras_[1].continues) victim = 1;
    if (victim > 0) eras_[victim - 1].last = eras_[victim].last;
    eras_.erase(eras_.begin() + static_cast<std::ptrdiff_t>(victim));
  }
}

Reply History::send(std::size_t era, const Request& request) {
  visited_ = era;
  eras_[era].channel.send(request);
  std::optional<Reply> reply = eras_[era].channel.receive_reply();
  if (!reply || reply->ended) {
    visited_.reset();
    throw Error(kStrayed);
  }
  if (reply->stop && request.verb != Verb::kFocus) visited_tick_ = reply->stop->tick;
  return std::move(*reply);
}

Reply History::ask(const Request& request) {
  return send(visited_.value_or(0), request);
}

void History::return_to_present() {
  if (!visited_) return;
  const Channel& channel = eras_[*std::exchange(visited_, std::nullopt)].channel;
  channel.send(Request{.verb = Verb::kKill});
  channel.receive_reply();
}

Reply History::seek(std::size_t era, Stop stop) {
  while (era > 0 && stop.tick < eras_[era].first) --era;
  const Tick until = std::max(stop.tick, eras_[era].first);
  return send(era, {.verb = Verb::kSeek, .until = until, .stop = std::move(stop)});
}

Reply History::go_back(Request request, Moment present, Tick before) {
  if (eras_.empty()) throw Error("There is no history to go back through.");
  eras_.back().last = present;
  request.verb = Verb::kScan;
  request.now = in_past() ? visited_tick_ : before;
  const std::size_t newest = visited_.value_or(eras_.size() - 1);
  return_to_present();
  for (std::size_t era = newest + 1; era-- > 0;) {
    const Moment last = eras_[era].last;
    request.until = std::min(last.tick, request.now);
    Reply found = send(era, request);
    return_to_present();
    const bool interrupted = found.stop && found.stop->reason == Stop::Reason::kInterrupt;
    if (!interrupted && request.until == last.tick && found.trail != last.trail) throw Error(kStrayed);
    if (found.stop) return seek(era, std::move(*found.stop));
    request.breakpoints = std::move(found.breakpoints);
  }
  return seek(0, {.reason = Stop::Reason::kStartOfHistory, .tick = eras_.front().first});
}

Reply History::go_forward(Request request, Moment present) {
  eras_.back().last = present;
  request.now = visited_tick_;
  for (std::size_t era = visited_.value_or(0);; ++era) {
    request.now = std::max(request.now, request.until);
    request.until = eras_[era].last.tick;
    Reply reply = send(era, request);
    if (reply.stop) return reply;
    return_to_present();
    if (era + 1 == eras_.size()) return reply;
    request.step = reply.step.value_or(request.step);
  }
}

}  // namespace margay::debug

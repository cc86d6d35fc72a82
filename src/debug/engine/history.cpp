#include "debug/engine/history.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "memory/storage.h"

namespace margay::debug {
namespace {

// Each is a process, and an open file of the program's.
constexpr std::size_t kMostEras = 128;
// Checkpoints inside a long era only save time.
constexpr std::ptrdiff_t kMostContinuingEras = 16;
// A checkpoint has page tables of its own.
constexpr std::uint64_t kBytesPerTableByte = 512;

constexpr const char* kStrayed =
    "The past cannot be replayed, since the host changed something while the device ran. The program is back in the "
    "present.";

}  // namespace

std::optional<ReplayTask> History::begin_era(sched::Scheduler& scheduler, const Device& device, Moment now,
                                             bool continues, std::uint64_t freed_bytes) {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  const std::uint64_t resident_bytes = usage.ru_maxrss * std::uint64_t{1024};
  // The first write to a page after a fork is a fault. So is that to a new page, which makes this an upper bound.
  const std::uint64_t changed_bytes = (usage.ru_minflt - std::exchange(faults_, usage.ru_minflt)) * memory::kPageBytes;
  if (!eras_.empty()) {
    eras_.back().last = now;
    eras_.back().bytes = std::min(changed_bytes + freed_bytes, resident_bytes) + (resident_bytes / kBytesPerTableByte);
  }
  try {
    std::variant<Channel, ReplayTask> result = take_checkpoint(scheduler, device);
    if (auto* task = std::get_if<ReplayTask>(&result)) return std::move(*task);
    eras_.push_back({std::get<Channel>(std::move(result)), now.tick, now, continues && !eras_.empty()});
    forget_some(resident_bytes);
  } catch (const Error& error) {
    eras_.clear();
    remark_once(fmt::format("the debugger cannot go back past this point: {}", error.what()));
  }
  return std::nullopt;
}

// Checkpoints inside a long era go first: the one whose loss costs least time. The newest always stays.
void History::forget_some(std::uint64_t resident_bytes) {
  const auto has_too_many = [&] {
    std::uint64_t bytes = 0;
    for (const Era& era : eras_) bytes += era.bytes;
    return bytes > budget_bytes_ || eras_.size() > kMostEras ||
           std::ranges::count(eras_, true, &Era::continues) > kMostContinuingEras;
  };
  const auto joined_length = [&](std::size_t i) { return eras_[i].last.tick.event - eras_[i - 1].after.event; };
  while (eras_.size() > 1 && has_too_many()) {
    std::size_t victim = 0;
    for (std::size_t i = 1; i + 1 < eras_.size(); ++i) {
      if (eras_[i].continues && (victim == 0 || joined_length(i) < joined_length(victim))) victim = i;
    }
    if (victim == 0 && eras_[1].continues) victim = 1;
    if (victim > 0) {
      Era& joined = eras_[victim - 1];
      joined.last = eras_[victim].last;
      joined.bytes = std::min(joined.bytes + eras_[victim].bytes, resident_bytes);
    }
    eras_.erase(eras_.begin() + static_cast<std::ptrdiff_t>(victim));
  }
}

void History::set_present(Moment present) {
  present_ = present.tick;
  if (!eras_.empty()) eras_.back().last = present;
}

Reply History::send(std::size_t era, const Request& request) {
  live_era_ = era;
  eras_[era].channel.send(request);
  std::optional<Reply> reply = eras_[era].channel.receive_reply();
  if (!reply || reply->ended) {
    live_era_.reset();
    visited_.reset();
    throw Error(kStrayed);
  }
  if (!reply->stop) return std::move(*reply);
  if (request.verb == Verb::kFocus && visited_) {
    reply->stop->tick = visited_->tick;
    visited_->thread = reply->stop->thread;
  } else {
    visited_ = reply->stop;
  }
  reply->stop->in_past = reply->stop->tick < present_;
  return std::move(*reply);
}

Reply History::ask(const Request& request) {
  return send(live_era_.value_or(0), request);
}

void History::return_to_present() {
  visited_.reset();
  if (!live_era_) return;
  const Channel& channel = eras_[*std::exchange(live_era_, std::nullopt)].channel;
  channel.send(Request{.verb = Verb::kKill});
  channel.receive_reply();
}

Reply History::visit(Stop stop) {
  if (eras_.empty() || stop.tick < eras_.front().after) throw Error("The history does not reach back that far.");
  return_to_present();
  std::size_t era = eras_.size() - 1;
  while (era > 0 && stop.tick <= eras_[era].after) --era;
  const Tick until = stop.tick;
  return send(era, {.verb = Verb::kSeek, .until = until, .stop = std::move(stop)});
}

std::optional<Reply> History::search(Request& task, Tick after, Tick before,
                                     const std::function<bool(Reply&)>& suffices) {
  return_to_present();
  task.now = before;
  for (std::size_t era = eras_.size(); era-- > 0 && eras_[era].last.tick > after;) {
    if (eras_[era].after >= before) continue;
    const Moment last = eras_[era].last;
    task.until = std::min(last.tick, before);
    Reply reply = send(era, task);
    return_to_present();
    if (reply.stop && reply.stop->reason == Stop::Reason::kInterrupt) return reply;
    if (task.until == last.tick && reply.trail != last.trail) throw Error(kStrayed);
    if (suffices(reply)) return reply;
  }
  return std::nullopt;
}

Reply History::go_back(Request request) {
  if (eras_.empty()) throw Error("There is no history to go back through.");
  request.verb = Verb::kScan;
  std::optional<Reply> found = search(request, {}, visited_ ? visited_->tick : present_, [&](Reply& reply) {
    request.breakpoints = std::move(reply.breakpoints);
    return reply.stop.has_value();
  });
  return visit(found ? std::move(*found->stop)
                     : Stop{.reason = Stop::Reason::kStartOfHistory, .tick = eras_.front().after});
}

Reply History::go_forward(Request request) {
  request.now = visited_ ? visited_->tick : present_;
  if (request.now >= present_) {
    return_to_present();
    return {};
  }
  for (std::size_t era = live_era_.value_or(0);; ++era) {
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

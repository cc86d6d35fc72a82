// The part of a worker that wakes a waiting cluster when a word that it polls is written.
#include <algorithm>

#include "sched/worker.h"

namespace margay::sched {
namespace {

// Fewer are tried again in less time than it takes to learn what they poll.
constexpr std::size_t kFewestWatched = 16;
// A few passes of a polling loop. It is short because the wait may end, and the interpreter is slow.
constexpr std::int32_t kLearningBudgetPerWarp = 64;
// About twice what it takes to run a cluster to no effect, so a wait that the words do not end is delayed little.
constexpr std::chrono::microseconds kPatiencePerCluster{1};

}  // namespace

// Once in each wait, so that a deadlock is still proved by runs of the usual length. A seed fixes the order by itself.
bool Worker::should_learn_polls(const Resident& resident) const {
  return resident.fruitless_runs == 1 && waiting_.size() >= kFewestWatched && warp_policy == nullptr;
}

// In the interpreter, since compiled code does not tell what it reads.
exec::Stop Worker::run_learning_polls(Resident& resident) {
  exec::Cluster& cluster = *resident.cluster;
  auto words = std::make_unique<exec::PolledWords>();
  polled_words = words.get();
  const auto warps = static_cast<std::int32_t>(cluster.size() * cluster.block(0).warp_count());
  const exec::Stop stop = cluster.run(kLearningBudgetPerWarp * warps);
  polled_words = nullptr;
  if (words->is_usable()) resident.polled = std::move(words);
  return stop;
}

bool Worker::resume_woken(std::size_t among) {
  const auto last = waiting_.begin() + static_cast<std::ptrdiff_t>(std::min(among, waiting_.size()));
  const auto woken = std::find_if(waiting_.begin(), last,
                                  [](const Resident& each) { return each.polled && each.polled->have_changed(); });
  if (woken == last) return false;
  Resident resident = std::move(*woken);
  waiting_.erase(woken);
  const std::shared_ptr<Grid> grid = resident.grid;
  // Unlike a barrier across the grid, a chain lets a cluster end while others have yet to be woken.
  if (run_cluster(std::move(resident)) == exec::Stop::kEnded && grid->chain_leader == nullptr)
    grid->chain_leader = this;
  retry_was_fruitless_ = false;
  return true;
}

// Each step of a chain from one worker to another waits for both to have a core, so it is quickest on one.
bool Worker::leaves_chain_to_leader() const {
  if (waiting_.empty() || !batch_.empty() || !report_.assigned.empty()) return false;
  const void* const leader = waiting_.front().grid->chain_leader;
  return leader != nullptr && leader != this && waiting_.size() > kFewestWatched;
}

// The oldest is the likeliest to be woken next, so it is looked at most often.
bool Worker::await_woken() {
  if (waiting_.size() < kFewestWatched || !waiting_.front().polled) return false;
  const auto end = std::chrono::steady_clock::now() + (kPatiencePerCluster * waiting_.size());
  do {
    for (std::size_t among = 1; among < 2 * waiting_.size(); among *= 2) {
      if (resume_woken(among)) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < end);
  return false;
}

}  // namespace margay::sched

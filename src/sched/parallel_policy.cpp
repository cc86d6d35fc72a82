#include <algorithm>

#include "sched/policy.h"

namespace margay::sched {
namespace {

// About a millisecond: long against the cost of a switch, short against a person's patience.
constexpr std::int32_t kSlice = 50'000;
// Neighbouring blocks stream through neighbouring memory, which the prefetcher likes, and a batch takes the lock once.
constexpr std::uint64_t kLargestBatch = 256;
// The newest work goes first, so that recursion is depth first and few launches are pending. This often, the oldest.
constexpr unsigned kTurnsPerOldest = 64;

class ParallelPolicy final : public Policy {
 public:
  explicit ParallelPolicy(unsigned workers) : workers_(workers) {}

  std::size_t choose_work(std::size_t ready) override { return ++turns_ % kTurnsPerOldest == 0 ? 0 : ready - 1; }

  // Batches shrink towards the end of a grid, so that the workers finish together.
  std::uint64_t batch_size(const Grid& grid, std::uint64_t left, std::uint64_t available) override {
    const std::uint64_t share = std::min(left / 2, grid.most_resident()) / (2 * workers_);
    return std::clamp<std::uint64_t>(share, 1, std::min(available, kLargestBatch));
  }

  void arrange(std::vector<std::uint64_t>& ranks) override { std::ranges::reverse(ranks); }
  bool wants_more(std::size_t /*runnable*/) override { return false; }
  std::size_t choose_cluster(std::size_t /*runnable*/) override { return 0; }
  bool yields_to_child() override { return false; }
  // A card would have started all that it holds.
  std::uint64_t first_to_cancel(const Grid& grid) override { return grid.most_resident(); }
  std::int32_t slice() override { return kSlice; }
  exec::WarpPolicy* warp_policy() override { return nullptr; }

 private:
  std::uint64_t workers_;
  unsigned turns_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_parallel_policy(unsigned workers) {
  return std::make_unique<ParallelPolicy>(workers);
}

}  // namespace margay::sched

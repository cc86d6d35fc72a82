// A seed picks a temperament, and then drives each choice. Uniform randomness almost never starves anything for long,
// and long starvation is what shows most bugs, so the temperaments are extreme, as in rr's chaos mode. Small seeds
// cover them all: the block order is seed mod 3, the order of grids (seed / 3) mod 3, and the warps' seed mod 4.
#include <algorithm>
#include <random>

#include "exec/block.h"
#include "sched/policy.h"

namespace margay::sched {
namespace {

enum class Order : std::uint8_t { kOldestFirst, kNewestFirst, kRandom };
enum class Warps : std::uint8_t { kLowestFirst, kHighestFirst, kRandom, kSomeStarve };

// Bounds the memory of blocks that are shuffled, and the time that reversed blocks wait for earlier ones.
constexpr std::uint64_t kLargestSeededBatch = 1024;
// How seldom the work that a temperament neglects still gets a turn, so that nothing waits for it for ever.
constexpr std::uint64_t kNeglect = 1024;
// A try_cancel may fail while clusters wait. This lets most loops go round several times, and some blocks start late.
constexpr std::uint64_t kTriesPerFailedCancel = 8;
// Slices and turns are at most two to these powers. Short ones interleave finely, and run slowly.
constexpr unsigned kLongestSliceBits = 15;
constexpr unsigned kLongestTurnBits = 10;

class SeededPolicy final : public Policy, exec::WarpPolicy {
 public:
  explicit SeededPolicy(std::uint64_t seed)
      : random_(seed),
        blocks_(static_cast<Order>(seed % 3)),
        grids_(static_cast<Order>(seed / 3 % 3)),
        warps_(static_cast<Warps>(seed % 4)),
        concurrency_(std::size_t{1} << below(4)),
        salt_(random_()) {}

  std::size_t choose_work(std::size_t ready) override { return pick(grids_, ready); }

  std::uint64_t batch_size(const Grid& /*grid*/, std::uint64_t /*left*/, std::uint64_t available) override {
    return blocks_ == Order::kOldestFirst ? 1 : std::min(available, kLargestSeededBatch);
  }

  void arrange(std::vector<std::uint64_t>& ranks) override {
    if (blocks_ != Order::kRandom) return;
    // Not std::shuffle, whose use of the generator differs between standard libraries.
    for (std::size_t i = ranks.size(); i > 1; --i) std::swap(ranks[i - 1], ranks[below(i)]);
  }

  bool wants_more(std::size_t runnable) override { return runnable < concurrency_; }
  std::size_t choose_cluster(std::size_t runnable) override { return pick(grids_, runnable); }
  bool yields_to_child() override { return pick(grids_, 2) == 1; }
  std::uint64_t first_to_cancel(const Grid& grid) override {
    return below(kTriesPerFailedCancel) == 0 ? grid.shape().grid.volume() : 0;
  }
  std::int32_t slice() override { return up_to_bits(kLongestSliceBits); }
  exec::WarpPolicy* warp_policy() override { return this; }

  Turn choose(const exec::Block& block, std::uint32_t runnable) override {
    const bool fair = below(kNeglect) == 0;
    if (warps_ == Warps::kLowestFirst && !fair) return {first_lane(runnable), 1 << kLongestTurnBits};
    if (warps_ == Warps::kHighestFirst && !fair) return {last_lane(runnable), 1 << kLongestTurnBits};
    const auto favoured = static_cast<std::uint32_t>(((block.rank() + 1) * (salt_ | 1)) >> 32);
    if (warps_ == Warps::kSomeStarve && !fair && (runnable & favoured) != 0) runnable &= favoured;
    for (std::uint64_t skipped = below(lane_count(runnable)); skipped > 0; --skipped) runnable &= runnable - 1;
    return {first_lane(runnable), up_to_bits(kLongestTurnBits)};
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return bound <= 1 ? 0 : random_() % bound; }

  std::int32_t up_to_bits(unsigned bits) {
    return 1 + static_cast<std::int32_t>(below(std::uint64_t{1} << below(bits + 1)));
  }

  std::size_t pick(Order order, std::size_t count) {
    if (count == 1) return 0;
    if (order == Order::kRandom || below(kNeglect) == 0) return below(count);
    return order == Order::kOldestFirst ? 0 : count - 1;
  }

  std::mt19937_64 random_;
  Order blocks_;
  Order grids_;
  Warps warps_;
  std::size_t concurrency_;
  std::uint64_t salt_;
};

}  // namespace

std::unique_ptr<Policy> make_seeded_policy(std::uint64_t seed) {
  return std::make_unique<SeededPolicy>(seed);
}

}  // namespace margay::sched

#include "profile/model/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "profile/model/kernel_advice.h"
#include "profile/model/rewrites.h"

namespace margay::profile {
namespace {

// Advice must save a fifth of the run. Less is within the model's error, and seldom worth a rewrite.
constexpr double kWorthwhile = 0.8;
// A more intricate rewrite must beat a simpler one by this much.
constexpr double kClearlyBetter = 0.9;
// Each candidate costs a replay, so only the sites and kernels that hold the most time are tried.
constexpr std::size_t kMostSubjects = 6;
constexpr std::size_t kMostThresholds = 8;
// A shorter loop would not fill a warp.
constexpr double kFewestPasses = 32;

// The launches that one piece of advice is about: one site's, or those of all the sites at which a kernel launches
// itself.
struct Subject {
  std::uint32_t site = 0;
  std::vector<bool> sites;
  std::uint64_t launches = 0;
  double weight_us = 0;
  std::set<std::uint64_t> size_steps;  // working threads, rounded down to powers of two
  std::set<std::uint64_t> depths;
};

template <typename Key, typename Value, typename Weight>
std::vector<std::pair<Key, Value>> heaviest(const std::map<Key, Value>& all, Weight weight) {
  std::vector<std::pair<Key, Value>> list(all.begin(), all.end());
  std::ranges::sort(list, std::greater{}, [&](const auto& entry) { return weight(entry.second); });
  list.resize(std::min(list.size(), kMostSubjects));
  return list;
}

// An even sample that leaves out the least, below which there is nothing.
std::vector<std::uint64_t> cuts_among(const std::set<std::uint64_t>& values) {
  const std::vector<std::uint64_t> all(values.begin(), values.end());
  std::vector<std::uint64_t> cuts;
  const std::size_t step = 1 + (all.size() - 1) / (kMostThresholds + 1);
  for (std::size_t index = 1; index < all.size(); index += step) cuts.push_back(all[index]);
  return cuts;
}

class Adviser {
 public:
  Adviser(const Run& run, const Timeline& timeline, const card::Card& card)
      : run_(run), timeline_(timeline), card_(card) {}

  std::vector<Advice> advise() && {
    for (const auto& [key, subject] : heaviest(subjects(), [](const Subject& each) { return each.weight_us; })) {
      kernel_at_hand_ = site_of(subject).kernel;
      const double serial_us = try_serializing(subject);
      try_thresholds(subject, serial_us);
      try_aggregating(subject);
      try_streams(subject);
    }
    try_parallelizing();
    return std::move(advice_);
  }

 private:
  // A tail launch is how a kernel waits for its children, so no other launch can stand in for one.
  std::map<std::uint64_t, Subject> subjects() const {
    std::map<std::uint64_t, Subject> found;
    for (const Node& node : run_.graph.nodes) {
      if (node.kind != NodeKind::kGrid || node.stream == Stream::kHost || node.stream == Stream::kTail) continue;
      const LaunchSite& site = run_.sites[node.site];
      Subject& subject = found[site.is_recursive() ? run_.sites.size() + site.kernel : node.site];
      if (subject.launches++ == 0) subject.site = node.site;
      subject.sites.resize(run_.sites.size());
      subject.sites[node.site] = true;
      subject.weight_us += timeline_.spans[node.id].body_end - timeline_.spans[node.id].issued;
      subject.size_steps.insert(std::bit_floor(node.working_threads));
      subject.depths.insert(node.depth);
    }
    return found;
  }

  static Chosen all_of(const Subject& subject) {
    return [&subject](const Node& node) { return node.kind == NodeKind::kGrid && subject.sites[node.site]; };
  }

  double time_of(const Graph& graph) const { return replay(graph, card_).total_us; }
  const LaunchSite& site_of(const Subject& subject) const { return run_.sites[subject.site]; }
  const std::string& kernel_of(const Subject& subject) const {
    return run_.kernels[site_of(subject).kernel].short_name;
  }

  // "4,096 launches of `visit`"
  std::string launches_of(const Subject& subject) const {
    return fmt::format("{} launch{} of `{}`", with_commas(subject.launches), subject.launches == 1 ? "" : "es",
                       kernel_of(subject));
  }

  void offer(Advice advice) {
    advice.kernel = kernel_at_hand_;
    if (advice.estimated_us <= kWorthwhile * timeline_.total_us) advice_.push_back(std::move(advice));
  }

  double try_serializing(const Subject& subject) {
    const double us = time_of(serialized(run_.graph, all_of(subject), card_));
    offer({"serialize", site_of(subject).place, us,
           fmt::format("do the work of the {} in the launching thread: it costs less than launching it",
                       launches_of(subject)),
           "// work() is the child's body\nfor (int i = 0; i < n; ++i) work(i);"});
    return us;
  }

  void try_thresholds(const Subject& subject, double serial_us) {
    std::optional<Advice> best;
    const auto consider = [&](const Chosen& small, std::uint64_t cut, const std::string& condition,
                              const std::string& test) {
      const Chosen chosen = [&, ours = all_of(subject)](const Node& node) { return ours(node) && small(node); };
      const double us = time_of(serialized(run_.graph, chosen, card_));
      if (us >= (best ? best->estimated_us : kClearlyBetter * serial_us)) return;
      const auto spared = std::ranges::count_if(run_.graph.nodes, chosen);
      best = {"threshold",
              site_of(subject).place,
              us,
              fmt::format("launch only {}, and do the rest in the launching thread; that spares {} of the {}",
                          condition, with_commas(spared), launches_of(subject)),
              fmt::format("if ({})\n  {}<<<blocks, threads>>>(...);\nelse\n  for (int i = 0; i < n; ++i) work(i);",
                          test, kernel_of(subject)),
              cut};
    };
    for (const std::uint64_t size : cuts_among(subject.size_steps)) {
      consider([size](const Node& node) { return node.working_threads < size; }, size,
               fmt::format("children with work for {} or more", counted(size, "thread")), fmt::format("n >= {}", size));
    }
    for (const std::uint64_t depth :
         site_of(subject).is_recursive() ? cuts_among(subject.depths) : std::vector<std::uint64_t>()) {
      consider([depth](const Node& node) { return node.depth >= depth; }, depth - 1,
               fmt::format("down to depth {}, the host's launch being depth 0", depth - 1),
               fmt::format("depth < {}", depth - 1));
    }
    if (best) offer(*best);
  }

  void try_aggregating(const Subject& subject) {
    struct Level {
      Gathering gathering;
      std::string_view name;
      std::string_view launch;
    };
    constexpr Level kLevels[] = {
        {Gathering::kWarp, "warp", "__syncwarp();\nif (threadIdx.x % 32 == 0)\n  {}<<<blocks, threads>>>(list);"},
        {Gathering::kBlock, "block", "__syncthreads();\nif (threadIdx.x == 0)\n  {}<<<blocks, threads>>>(list);"},
        {Gathering::kGrid, "grid",
         "if (blockIdx.x == 0 && threadIdx.x == 0)\n  {}<<<blocks, threads, 0,\n      cudaStreamTailLaunch>>>(list);"}};
    std::optional<Advice> best;
    for (const Level& level : kLevels) {
      if (subject.launches == 1 || (level.gathering == Gathering::kGrid && !card_.cdp2)) continue;
      const double us = time_of(aggregated(run_.graph, all_of(subject), level.gathering, card_));
      if (best && us >= kClearlyBetter * best->estimated_us) continue;
      best = {"aggregate", site_of(subject).place, us,
              fmt::format("merge the {} into one for each parent {}, if they do not depend on each other",
                          launches_of(subject), level.name),
              "list[atomicAdd(count, 1)] = my_work;\n" + fmt::format(fmt::runtime(level.launch), kernel_of(subject))};
    }
    if (best) offer(*best);
  }

  void try_streams(const Subject& subject) {
    const LaunchSite& site = site_of(subject);
    if (site.stream == Stream::kFireAndForget) return;
    const std::string_view why = site.stream == Stream::kImplicit
                                     ? "the children of a block run one at a time in its implicit stream"
                                     : "named streams keep an order, and cost more to start";
    const std::string_view stream = card_.cdp2 ? "cudaStreamFireAndForget" : "a_stream_of_this_thread";
    offer(
        {"use-streams", site.place, time_of(unordered(run_.graph, all_of(subject))),
         fmt::format("{}; let the {} run side by side, if they do not depend on each other", why, launches_of(subject)),
         fmt::format("{}<<<blocks, threads, 0, {}>>>(...);", kernel_of(subject), stream)});
  }

  void try_parallelizing() {
    std::map<std::uint32_t, double> idle_us;  // by kernel: how long its grids wait for their slowest block
    for (const Node& node : run_.graph.nodes) {
      if (node.kind != NodeKind::kGrid) continue;
      const std::uint32_t kernel = run_.sites[node.site].kernel;
      const std::optional<SerialLoop>& loop = run_.kernels[kernel].loop;
      // A loop that steps by the size of the grid needs only more blocks.
      if (run_.kernels[kernel].grid_stride_loop) continue;
      if (loop && loop->passes >= kFewestPasses) idle_us[kernel] += std::max(0.0F, node.latency_us - node.busy_us);
    }
    for (const auto& entry : heaviest(idle_us, std::identity{})) {
      kernel_at_hand_ = entry.first;
      const KernelProfile& kernel = run_.kernels[entry.first];
      const Chosen chosen = [&](const Node& node) {
        return node.kind == NodeKind::kGrid && run_.sites[node.site].kernel == entry.first;
      };
      offer({"parallelize", kernel.loop->place, time_of(parallelized(run_.graph, chosen, *kernel.loop, card_)),
             fmt::format(
                 "few threads of `{}` run this long loop while most of the device is idle; give each pass a thread, if "
                 "the passes do not depend on each other",
                 kernel.short_name),
             "// or launch more threads from the host\npass<<<(n + 127) / 128, 128>>>(...);"});
    }
  }

  const Run& run_;
  const Timeline& timeline_;
  const card::Card& card_;
  std::uint32_t kernel_at_hand_ = 0;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advise(const Run& run, const Timeline& timeline, std::span<const KernelTime> times,
                           const card::Card& card) {
  std::vector<Advice> advice = Adviser(run, timeline, card).advise();
  std::ranges::move(advise_on_kernels(run, timeline, times, card), std::back_inserter(advice));
  std::ranges::sort(advice, {},
                    [](const Advice& each) { return std::tie(each.estimated_us, each.action, each.place); });
  return advice;
}

}  // namespace margay::profile

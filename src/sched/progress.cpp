// The progress line, which a host thread draws while it waits for a slow kernel.
#include <fmt/core.h>

#include "base/status_line.h"
#include "base/text.h"
#include "exec/cluster.h"
#include "sched/dispatcher.h"

namespace margay::sched {
namespace {

using namespace std::chrono_literals;

constexpr auto kRedraw = 1s;
// A kernel that ends sooner needs no sign of life.
constexpr int kRedrawsBeforeLine = 3;

}  // namespace

void Dispatcher::wait_showing_progress(const Work& work) {
  exec::GridId watched{};
  int seconds = 0;
  while (!hosts_wake_.wait_for(mutex_, kRedraw, [&] { return work.is_complete(); })) {
    if (!has_status_line()) continue;
    mutex_.unlock();
    std::string line;
    with_clusters([&](const std::vector<exec::Cluster*>& clusters) {
      const Grid* oldest = nullptr;
      for (const exec::Cluster* cluster : clusters) {
        const Grid& grid = Grid::of(cluster->launch());
        if (oldest == nullptr || grid.origin->id < oldest->origin->id) oldest = &grid;
      }
      if (oldest == nullptr) return;
      seconds = std::exchange(watched, oldest->origin->id) == oldest->origin->id ? seconds + 1 : 1;
      const Lock counting(mutex_);
      const std::uint64_t done = oldest->clusters_ended_ * oldest->shape().cluster.value_or(Dim3{}).volume();
      line = fmt::format("margay: {} of {} done in kernel {}", with_commas(done),
                         counted(oldest->shape().grid.volume(), "block"), plain_name(oldest->kernel().function.name()));
    });
    if (seconds < kRedrawsBeforeLine) {
      erase_status_line();
    } else if (!line.empty()) {
      show_status_line(line);
    }
    mutex_.lock();
  }
  erase_status_line();
}

}  // namespace margay::sched

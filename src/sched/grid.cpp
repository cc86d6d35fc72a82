#include "sched/grid.h"

#include <algorithm>

namespace margay::sched {

static_assert(sizeof(Grid) + Recycler::kAlignment <= Recycler::kLargestBytes, "with its count of references");

exec::GridId Grid::take_ids(std::uint64_t count) {
  alignas(64) static std::atomic<std::uint64_t> grids = 0;
  return exec::GridId{grids.fetch_add(count, std::memory_order_relaxed) + 1};
}

Grid::Grid(Gpu& gpu, const program::Kernel& kernel, const card::LaunchShape& shape,
           std::span<const std::byte> arguments, exec::GridId id)
    : Work(WorkKind::kGrid, gpu),
      cluster_count_(shape.cluster ? shape.grid.volume() / shape.cluster->volume() : shape.grid.volume()),
      small_leaf_(cluster_count_ == 1 && kernel.needs.cdp_version == 0) {
  origin = std::allocate_shared<exec::Origin>(Recycled<exec::Origin>());
  origin->id = id;
  origin->kernel = &kernel;
  origin->shape = shape;
  parameters.resize(kernel.parameter_bytes);
  std::copy_n(arguments.begin(), std::min(arguments.size(), parameters.size()), parameters.begin());
  card = &gpu.card;
  stack_limit = gpu.limits.stack_size;

  // Every card holds a block on each multiprocessor, so a small grid need not ask.
  most_resident_ = cluster_count_;
  if (shape.grid.volume() > gpu.card.multiprocessors && !shape.cooperative) {
    const std::uint64_t blocks = card::resident_blocks(gpu.card, kernel.needs, shape);
    most_resident_ = std::max<std::uint64_t>(blocks / shape.cluster.value_or(Dim3{}).volume(), 1);
  }
}

}  // namespace margay::sched

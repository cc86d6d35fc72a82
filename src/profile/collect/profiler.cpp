#include "profile/collect/profiler.h"

#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "exec/caller.h"
#include "profile/collect/block_meter.h"
#include "profile/collect/grid_time.h"
#include "profile/collect/journal.h"
#include "profile/collect/occupancy.h"
#include "profile/collect/roofline.h"
#include "profile/records.h"
#include "session/member.h"

namespace margay::profile {
namespace {

// What the profiler hangs on each piece of work.
struct Entry {
  Node node;
  Mutex mutex;                                              // blocks end on any worker
  std::unique_ptr<GridLoad> load MARGAY_GUARDED_BY(mutex);  // only while its blocks run, since it is large
  bool faulted MARGAY_GUARDED_BY(mutex) = false;
};

Entry& entry_of(exec::Launch& launch) {
  return *sched::Grid::of(launch).attachments.find<Entry>();
}
BlockMeter& meter_of(const exec::Block& block) {
  return *block.attachments.find<BlockMeter>();
}

// The grids that --kernel leaves out are markers.
bool is_metered(exec::Launch& launch) {
  return entry_of(launch).node.kind == NodeKind::kGrid;
}

std::uint64_t steady_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Profiler final : public sched::Tool {
 public:
  Profiler(std::string folder, std::vector<std::string> chosen)
      : journal_(ledger_, std::move(folder), std::move(chosen)) {
    on_ending([this](Ending /*ending*/, std::string_view /*message*/) { journal_.save(false); });
  }

  void on_block_start(exec::Block& block) override {
    block.attachments.find_or_attach<BlockMeter>().start(block, ledger_, l2_);
  }

  void on_warp_start(exec::Warp& warp) override {
    // The block owns its meter, and outlasts the warp.
    exec::FlowObserver* const meter = is_metered(warp.launch()) ? &meter_of(warp.block()) : nullptr;
    if (warp.attachments.find<exec::FlowObserver>() != meter)
      warp.attachments.attach(std::shared_ptr<exec::FlowObserver>(std::shared_ptr<void>(), meter));
  }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    if (auto* const meter = warp.attachments.find<exec::FlowObserver>())
      static_cast<BlockMeter*>(meter)->on_access(warp, access);
  }

  void on_tensor_memory(exec::Warp& warp, const exec::TensorEvent& event) override {
    auto* const meter = warp.attachments.find<exec::FlowObserver>();
    if (meter != nullptr && event.product != nullptr) static_cast<BlockMeter*>(meter)->on_product(warp, event);
  }

  void on_barrier_complete(exec::Block& block, unsigned /*number*/, std::uint32_t arrived,
                           std::uint32_t released) override {
    meter_of(block).on_barrier(arrived, released);
  }

  void on_block_end(exec::Block& block) override {
    if (!is_metered(block.launch())) return;
    Entry& entry = entry_of(block.launch());
    const Lock lock(entry.mutex);
    entry.faulted |= block.failure().has_value();
    if (!entry.load) entry.load = std::make_unique<GridLoad>();
    meter_of(block).add_to(*entry.load);
  }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) override {
    const exec::Caller& caller = exec::Caller::current();
    Node& node = work.attachments.attach(std::make_shared<Entry>()).node;
    node = caller.on_device() ? child_node(*caller.warp, caller.lane) : host_node();
    add_edges(after, node.id);
    if (work.kind() == sched::WorkKind::kGrid) {
      auto& grid = static_cast<sched::Grid&>(work);
      // The few blocks that run at a time here would take all the work that a card spreads over its multiprocessors.
      grid.may_cancel = false;
      describe(grid, node, caller);
    }
    // A grid is recorded when it ends. The host's is recorded now too, in case it never does.
    if (node.kind != NodeKind::kGrid || !caller.on_device()) journal_.add(node);
    if (node.kind == NodeKind::kGrid && !caller.on_device()) journal_.save_if_due();
  }

  // The nodes of a CUDA graph look like the host's work until they start, with the graph's launch as their parent.
  void on_start(sched::Work& work) override {
    Node& node = work.attachments.find<Entry>()->node;
    if (node.parent != kNone || work.parent() == nullptr) return;
    node.parent = work.parent()->attachments.find<Entry>()->node.id;
    node.host_ns = 0;
    journal_.add(node);
  }

  void on_operation(sched::Operation& operation) override {
    const sched::Action& action = operation.action;
    if (action.effects.empty() || action.frees()) return;
    const sched::Gpu& gpu = operation.gpu();
    if (action.effects.front().argument.empty()) return journal_.add_copy(estimate_copy(action, gpu.card));
    if (!journal_.is_profiled(action.call)) return;
    const LibraryCalls call = estimate_roofline(action, gpu.card);
    journal_.use_device(gpu.card, gpu.limits.pending_launch_count);
    Node& node = operation.attachments.find<Entry>()->node;
    node.kind = NodeKind::kGrid;
    node.outcome = Outcome::kCompleted;
    node.site = journal_.add_call(action.call, operation.host_stack, call);
    node.latency_us = node.busy_us = static_cast<float>(call.estimated_us);
    journal_.add(node);
    unsaved_grids_.store(true, std::memory_order_relaxed);
  }

  void on_body_end(sched::Work& work) override {
    if (work.kind() != sched::WorkKind::kGrid) return;
    auto& grid = static_cast<sched::Grid&>(work);
    if (!is_metered(grid)) return;
    Entry& entry = entry_of(grid);
    const Lock lock(entry.mutex);
    entry.node.outcome = outcome_of(grid, entry);
    if (const std::unique_ptr<GridLoad> load = std::move(entry.load)) {
      load->drain(l2_);
      const Occupancy occupancy = occupancy_of(*grid.card, grid.kernel().needs, grid.shape());
      journal_.add_grid(entry.node.site, estimate_grid(*load, grid, occupancy, l2_, entry.node), occupancy);
    }
    journal_.add(entry.node);
    unsaved_grids_.store(true, std::memory_order_relaxed);
  }

  void on_host_synchronize(sched::Work& work) override {
    const Entry* entry = work.attachments.find<Entry>();
    if (entry == nullptr) return;
    Node wait = host_node();
    wait.kind = NodeKind::kHostWait;
    journal_.add(Edge{entry->node.id, wait.id});
    journal_.add(wait);
    if (unsaved_grids_.exchange(false)) journal_.save_if_due();
  }

  void on_device_synchronize(exec::Warp& warp, LaneMask lanes, std::span<const sched::WorkPtr> children) override {
    const Node wait = child_node(warp, first_lane(lanes));
    add_edges(children, wait.id);
    journal_.add(wait);
    meter_of(warp.block()).last_wait = wait.id;
  }

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind != sched::FailureKind::kLaunch || call.kernel == nullptr || !journal_.is_profiled(*call.kernel))
      return;
    const exec::Caller& caller = exec::Caller::current();
    const Stream stream = caller.on_device() ? Stream::kUnknown : Stream::kHost;
    journal_.add_refusal(site_for(*call.kernel, stream, nullptr, caller), call.failure.reason);
  }

  void on_release(const memory::AllocationPtr& allocation) override { l2_.forget(allocation->size); }

  void on_process_exit() override { journal_.save(true); }

 private:
  static Outcome outcome_of(const sched::Grid& grid, const Entry& entry) MARGAY_REQUIRES(entry.mutex) {
    if (entry.faulted) return Outcome::kFaulted;
    if (!entry.load) return Outcome::kNotRun;
    return entry.load->blocks == grid.shape().grid.volume() ? Outcome::kCompleted : Outcome::kUnfinished;
  }

  Node host_node() { return {.host_ns = steady_ns(), .id = next_id_++}; }

  Node child_node(const exec::Warp& warp, unsigned lane) {
    const BlockMeter& meter = meter_of(warp.block());
    const Node node = {.id = next_id_++,
                       .parent = entry_of(warp.launch()).node.id,
                       .parent_block = static_cast<std::uint32_t>(warp.block().rank()),
                       .parent_thread = static_cast<std::uint16_t>(warp.thread_rank(lane)),
                       .issued_us = static_cast<float>(meter.clock_us(warp))};
    if (meter.last_wait != kNone) journal_.add(Edge{meter.last_wait, node.id});
    return node;
  }

  void add_edges(std::span<const sched::WorkPtr> before, std::uint32_t id) {
    for (const sched::WorkPtr& work : before) {
      if (const Entry* entry = work ? work->attachments.find<Entry>() : nullptr) journal_.add(Edge{entry->node.id, id});
    }
  }

  void describe(const sched::Grid& grid, Node& node, const exec::Caller& caller) {
    if (!caller.on_device()) {
      l2_.set_size(grid.card->l2_bytes);
      journal_.use_device(*grid.card, grid.gpu().limits.pending_launch_count);
    }
    if (!journal_.is_profiled(grid.kernel())) return;
    node.kind = NodeKind::kGrid;
    node.depth = grid.origin->depth;
    node.grid = grid.shape().grid;
    node.block = grid.shape().block;
    node.stream = static_cast<Stream>(grid.origin->stream);
    node.can_launch = grid.kernel().needs.cdp_version != 0;
    node.site = site_for(grid.kernel(), node.stream, &grid.shape(), caller);
  }

  std::uint32_t site_for(const program::Kernel& kernel, Stream stream, const card::LaunchShape* shape,
                         const exec::Caller& caller) {
    if (caller.on_device())
      return journal_.site_for({&kernel, &caller.warp->launch().kernel(), stream, caller.place()}, shape);
    return journal_.site_for({.kernel = &kernel, .stack = hostcode::Stack::capture()}, shape);
  }

  Ledger ledger_;
  Journal journal_;
  L2Cache l2_;
  std::atomic<std::uint32_t> next_id_ = 0;
  std::atomic<bool> unsaved_grids_ = false;
};

}  // namespace

sched::Tool& make_profiler() {
  const session::Json& options = *session::options(kSection);
  return *new Profiler(options.at("folder"), options.at("kernels"));
}

}  // namespace margay::profile

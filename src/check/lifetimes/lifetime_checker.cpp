#include "check/lifetimes/lifetime_checker.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/text.h"
#include "check/objects.h"
#include "exec/block.h"
#include "hostcode/lifetime.h"
#include "memory/storage.h"

namespace margay::check {
namespace {

using End = hostcode::Lifetime::End;

struct NamedMemory {
  std::unique_ptr<hostcode::Lifetime> lifetime;
  std::uint64_t bytes = 0;
  bool written = false;
};
using NodeMemory = std::vector<NamedMemory>;

struct Registration {
  explicit Registration(const memory::Allocation& range) : lifetime(range.address, range.size) {}

  hostcode::Lifetime lifetime;
  std::once_flag refilled;
};

// The use goes ahead, and must find pages there.
void fill_holes(const memory::Allocation& range) {
  const std::uint64_t first = range.address.value() / memory::kPageBytes * memory::kPageBytes;
  for (std::uint64_t page = first; page < range.address.value() + range.size; page += memory::kPageBytes) {
    // This fails where a page is mapped, which is as it should be.
    [[maybe_unused]] const void* const mapped =
        mmap(Address(page).as_pointer(), memory::kPageBytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  }
}

bool can_go_stale(const memory::Allocation& allocation) {
  return allocation.kind == memory::Kind::kStreamOrdered || allocation.kind == memory::Kind::kRegistered;
}

bool is_stale(const memory::Allocation& allocation) {
  if (allocation.kind == memory::Kind::kStreamOrdered) return allocation.dormant.load(std::memory_order_relaxed);
  return allocation.kind == memory::Kind::kRegistered &&
         allocation.attachments.find<Registration>()->lifetime.release() == End::kUnmapped;
}

class LifetimeChecker final : public sched::Tool {
 public:
  explicit LifetimeChecker(const Context& context) : reporter_(context.reporter), objects_(context.objects) {}

  void on_allocate(const memory::AllocationPtr& allocation) override {
    if (allocation->kind != memory::Kind::kRegistered) return;
    note_if_unwatched(allocation->attachments.attach(std::make_shared<Registration>(*allocation)).lifetime);
  }

  void on_node_host_memory(sched::NodeRecord& node, Address start, std::uint64_t bytes, bool written) override {
    NodeMemory& named = node.attachments.find_or_attach<NodeMemory>();
    note_if_unwatched(
        *named.emplace_back(NamedMemory{std::make_unique<hostcode::Lifetime>(start, bytes), bytes, written}).lifetime);
  }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    const auto* const node = work.attachments.find<sched::NodeRecord>();
    const NodeMemory* const named = node != nullptr ? node->attachments.find<NodeMemory>() : nullptr;
    if (named == nullptr) return;
    for (const NamedMemory& each : *named) {
      if (const End end = each.lifetime->end(); end != End::kNotYet) report_node(*node, each, end);
    }
  }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    if (access.allocation == nullptr || !can_go_stale(*access.allocation)) return access.dismiss();
    if (!is_stale(*access.allocation)) return;
    const bool writes = access.kind != exec::AccessKind::kRead;
    report_stale(*access.allocation, Place::of(warp, *access.instruction, first_lane(access.lanes)), "a kernel",
                 writes);
  }

  void on_operation(sched::Operation& operation) override {
    if (operation.action.frees()) return;
    for (const sched::Effect& effect : operation.action.effects) {
      if (!effect.region.allocation || !is_stale(*effect.region.allocation)) continue;
      report_stale(*effect.region.allocation, Objects::place_of(operation), operation.action.call, effect.writes());
    }
  }

 private:
  void note_if_unwatched(const hostcode::Lifetime& lifetime) {
    if (lifetime.is_watched() || warned_.exchange(true)) return;
    reporter_.caveat("host-frees",
                     "the program's frees could not be watched, so freed host memory that a graph or a registration "
                     "still uses was not looked for");
  }

  void report_node(const sched::NodeRecord& node, const NamedMemory& memory, End end) {
    reporter_.report({.kind = Kind::kUseAfterFree, .other = node.host_stack.hash() + 1}, 1, [&] {
      const std::string_view verb = memory.written ? "writes" : "reads";
      Finding finding{
          .kind = Kind::kUseAfterFree,
          .message = fmt::format("a graph's copy {} {} {}", verb, counted(memory.bytes, "byte"),
                                 end == End::kReturned ? "on the stack of a function that has returned"
                                                       : "of host memory that has been freed"),
          .locations = {{memory.written ? "write" : "read",
                         {.host_stack = node.host_stack},
                         fmt::format("{} records only the address", node.call)},
                        {"launch", Place::of_host(), fmt::format("each launch {} it anew", verb)}},
          .hint = "keep the buffer for as long as the graph is launched, or pass small values as kernel arguments"};
      if (end != End::kReturned)
        finding.locations.push_back({"free", {.host_stack = memory.lifetime->released_at()}, "freed here"});
      return finding;
    });
  }

  void report_stale(const memory::Allocation& allocation, const Place& place, std::string_view user, bool writes) {
    auto* const registration = allocation.attachments.find<Registration>();
    if (registration != nullptr) std::call_once(registration->refilled, fill_holes, allocation);
    reporter_.report({.kind = Kind::kUseAfterFree, .first = place.code, .other = place.host_stack.hash()}, 1, [&] {
      const ObjectPtr known = objects_.around(allocation.address);
      const Object& object = known ? *known : Objects::of(allocation);
      const std::string use = fmt::format("{} {} {}", user, writes ? "writes" : "reads", object.describe());
      Finding finding{.kind = Kind::kUseAfterFree, .locations = {{writes ? "write" : "read", place, "uses it here"}}};
      if (registration != nullptr) {
        finding.message = use + " whose pages have been unmapped";
        finding.locations.push_back({"free", {.host_stack = registration->lifetime.released_at()}, "unmapped here"});
        finding.details = {"a GPU goes on using the old pages, whatever has since been put at their address"};
        finding.hint = "call cudaHostUnregister before the memory is freed";
      } else {
        finding.message = use + ", which a graph allocated and which has been freed";
        if (object.being_freed) finding.locations.push_back({"free", *object.being_freed, "freed here"});
        finding.hint = "every use must come after the allocation node and before the free: copy results out first";
      }
      object.add_story_to(finding);
      return finding;
    });
  }

  Reporter& reporter_;
  const Objects& objects_;
  std::atomic<bool> warned_ = false;
};

}  // namespace

std::unique_ptr<sched::Tool> make_lifetime_checker(const Context& context) {
  return std::make_unique<LifetimeChecker>(context);
}

}  // namespace margay::check

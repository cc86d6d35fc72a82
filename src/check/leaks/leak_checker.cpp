#include "check/leaks/leak_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/mutex.h"
#include "base/text.h"
#include "check/objects.h"
#include "exec/block.h"
#include "exec/warp.h"

namespace margay::check {
namespace {

// Empty for what cannot leak.
std::string_view how_to_free(memory::Kind kind) {
  switch (kind) {
    case memory::Kind::kDevice:
    case memory::Kind::kManaged:
      return "cudaFree";
    case memory::Kind::kStreamOrdered:
      return "cudaFreeAsync";
    case memory::Kind::kPinned:
      return "cudaFreeHost";
    case memory::Kind::kArray:
      return "cudaFreeArray";
    case memory::Kind::kMapped:
      return "cuMemUnmap";
    case memory::Kind::kHeap:
      return "free or delete in device code";
    default:
      return {};
  }
}

class LeakChecker final : public sched::Tool {
 public:
  explicit LeakChecker(const Context& context) : reporter_(context.reporter), objects_(context.objects) {}

  // Once a kernel has failed, cudaFree fails too.
  exec::FaultResponse on_fault(exec::Warp& warp, const exec::Fault& /*fault*/) override {
    return note_fault(warp.launch());
  }

  exec::FaultResponse on_fault_at_exit(exec::Block& block, const exec::BlockFailure& /*failure*/) override {
    return note_fault(block.launch());
  }

  void on_reset(sched::Gpu& gpu) override { report(&gpu); }
  // The program never came to where it frees.
  void on_abandon() override { abandoned_ = true; }
  void on_process_exit() override {
    if (!abandoned_) report(nullptr);
  }

 private:
  exec::FaultResponse note_fault(exec::Launch& launch) {
    const Lock lock(mutex_);
    faulted_.insert(&sched::Grid::of(launch).gpu());
    return exec::FaultResponse::kUnreported;
  }

  bool has_failed(int device) {
    const Lock lock(mutex_);
    return std::ranges::any_of(faulted_,
                               [&](const sched::Gpu* gpu) { return gpu->ordinal == device && gpu->failed(); });
  }

  void report(const sched::Gpu* resetting) {
    std::map<Key, std::vector<ObjectPtr>> by_place;
    for (const ObjectPtr& object : objects_.live()) {
      if (how_to_free(object->kind).empty() || has_failed(object->device)) continue;
      const bool outlives_reset = object->kind == memory::Kind::kStreamOrdered;
      if (resetting != nullptr && (resetting->ordinal != object->device || outlives_reset)) continue;
      const std::uint64_t other = object->made.host_stack.hash() + (resetting != nullptr ? 1 : 0);
      by_place[{.kind = Kind::kLeak, .first = object->made.code, .other = other}].push_back(object);
    }
    // In the order of their allocation.
    std::map<Address, const decltype(by_place)::value_type*> ordered;
    for (const auto& entry : by_place) ordered[entry.second.front()->address] = &entry;
    for (const auto& [address, entry] : ordered) {
      reporter_.report(entry->first, entry->second.size(),
                       [&] { return explain(entry->second, resetting != nullptr); });
    }
  }

  static Finding explain(const std::vector<ObjectPtr>& leaked, bool at_reset) {
    const Object& first = *leaked.front();
    std::uint64_t bytes = 0;
    for (const ObjectPtr& object : leaked) bytes += object->size;
    const std::string what =
        leaked.size() == 1
            ? first.describe() + " is"
            : fmt::format("{} of {} in all are", counted(leaked.size(), describe(first.kind)), counted(bytes, "byte"));
    return {.kind = Kind::kLeak,
            .note = at_reset,
            .message = what + (at_reset ? " freed only by the device's reset" : " never freed"),
            .locations = {{"allocation", first.made, "allocated here"}},
            .hint = fmt::format("release it with {} on every path, early returns too", how_to_free(first.kind))};
  }

  Reporter& reporter_;
  const Objects& objects_;
  bool abandoned_ = false;
  Mutex mutex_;
  std::set<const sched::Gpu*> faulted_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_leak_checker(const Context& context) {
  return std::make_unique<LeakChecker>(context);
}

}  // namespace margay::check

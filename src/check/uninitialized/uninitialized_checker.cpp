// What happens to definedness outside warps: allocation, operations and launches.
#include "check/uninitialized/uninitialized_checker.h"

#include <fmt/core.h>

#include "check/objects.h"
#include "check/uninitialized/leftovers.h"
#include "check/uninitialized/traced_outputs.h"
#include "check/uninitialized/warp_tracker.h"
#include "exec/caller.h"
#include "sched/operation.h"

namespace margay::check {
namespace {

using memory::Allocation;
using sched::Effect;

ShadowMemory* shadow_of(const Effect& effect) {
  GlobalShadow* const shadow = effect.fits() ? effect.region.allocation->attachments.find<GlobalShadow>() : nullptr;
  return shadow != nullptr ? &shadow->memory : nullptr;
}

bool host_can_read(const Effect& effect) {
  const sched::Region& region = effect.region;
  return region.allocation ? is_host_visible(region.allocation->kind)
                           : !memory::AddressSpace::in_window(region.address);
}

class UninitializedChecker final : public WarpTracker {
 public:
  using WarpTracker::WarpTracker;

  void on_allocate(const memory::AllocationPtr& allocation) override {
    const memory::Kind kind = allocation->kind;
    const bool managed = kind == memory::Kind::kManaged;
    if ((memory::is_host_visible(kind) && !managed) || kind == memory::Kind::kConstantVariable) return;
    GlobalShadow& shadow = allocation->attachments.find_or_attach<GlobalShadow>();
    if (allocation->shadow_bytes != nullptr) {
      shadow.memory.borrow(allocation->shadow_bytes, allocation->size);
      return;
    }
    shadow.memory.reset(allocation->size,
                        managed || kind == memory::Kind::kGlobalVariable || kind == memory::Kind::kInternal);
    shadow.awaits_first_access = managed;
    if (kind == memory::Kind::kInternal) return;
    const Lock lock(mutex_);
    live_[allocation->address] = allocation;
  }

  void on_release(const memory::AllocationPtr& allocation) override {
    if (allocation->kind == memory::Kind::kInternal) return;
    report_results_left_in(*allocation, Objects::of(*allocation).freed.value_or(Place()), "when that is freed");
    const Lock lock(mutex_);
    live_.erase(allocation->address);
  }

  void on_process_exit() override {
    Lock lock(mutex_);
    const std::map<Address, memory::AllocationPtr> live = live_;
    lock.unlock();
    for (const auto& [address, allocation] : live) report_results_left_in(*allocation, {}, "when the program ends");
  }

  void on_marked_initialized(const Allocation& allocation, std::uint64_t offset, std::uint64_t size) override {
    if (GlobalShadow* shadow = allocation.attachments.find<GlobalShadow>()) shadow->memory.set(offset, size, Taint());
  }

  void on_block_start(exec::Block& block) override { start_shared(block); }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    if (access.allocation != nullptr) {
      const memory::Annotations* const annotations = sched::Grid::of(warp.launch()).annotations.get();
      if (access.allocation->kind == memory::Kind::kManaged) note_first_access(warp, *access.allocation);
      if (annotations != nullptr) {
        unset_leftovers(*annotations, access);
      } else if (access.kind == exec::AccessKind::kRead && AccessShadow(warp, access).all_defined()) {
        return access.dismiss();
      }
    }
    WarpTracker::on_access(warp, access);
  }

  void on_host_synchronize(sched::Work& /*work*/) override { forget_untouched_pages(); }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    const exec::Caller& caller = exec::Caller::current();
    if (!caller.on_device()) forget_untouched_pages();
    if (work.kind() != sched::WorkKind::kGrid || !caller.on_device()) return;
    auto& grid = static_cast<sched::Grid&>(work);
    const std::uint64_t size = grid.parameters.size();
    const auto* buffer = caller.warp->environment().translations.find(1, grid.parameter_buffer.value(), size);
    if (buffer == nullptr) return;
    ShadowMemory& shadow = buffer->allocation->attachments.find<GlobalShadow>()->memory;
    const std::uint64_t start = grid.parameter_buffer.value() - buffer->address;
    if (shadow.is_defined(start, size)) return;
    std::vector<Taint>& taints = static_cast<exec::Launch&>(grid).attachments.find_or_attach<ParameterTaints>().bytes;
    for (std::uint64_t index = 0; index < size; ++index) taints.push_back(shadow.at(start + index));
    shadow.define(start, size);
  }

  void on_operation(sched::Operation& operation) override {
    for (const Effect& effect : operation.action.effects) {
      if (operation.annotations) unset_leftovers(*operation.annotations, effect);
    }
    if (operation.action.flow == sched::Action::Flow::kCopy) {
      follow_copy(operation);
    } else if (const auto* const traced = operation.attachments.find<TracedOutputs>()) {
      follow_traced(operation, *traced);
    } else {
      follow_computation(operation);
      follow_destruction(operation);
    }
  }

 private:
  void follow_copy(const sched::Operation& operation) {
    const Effect& source = operation.action.effects[0];
    const Effect& destination = operation.action.effects[1];
    const ShadowMemory* const from = shadow_of(source);
    ShadowMemory* const to = shadow_of(destination);
    const sched::Extent& extent = source.extent;
    for (std::uint64_t row = 0; row < extent.height * extent.depth; ++row) {
      const std::uint64_t from_start = from != nullptr ? source.start() + source.region.row_offset(extent, row) : 0;
      if (host_can_read(destination) && from != nullptr) report_computed(operation, *from, from_start, extent.width);
      if (to == nullptr) continue;
      const std::uint64_t to_start = destination.start() + destination.region.row_offset(extent, row);
      if (host_can_read(destination) || from == nullptr || from->is_defined(from_start, extent.width)) {
        to->define(to_start, extent.width);
      } else {
        copy(*from, from_start, *to, to_start, extent.width);
      }
    }
  }

  void follow_traced(const sched::Operation& operation, const TracedOutputs& traced) {
    using Byte = TracedOutputs::Byte;
    const Taint taint = traced.bytes.empty() ? Taint() : first_taint(operation);
    for (std::size_t index = 0; index < operation.action.effects.size(); ++index) {
      const Effect& effect = operation.action.effects[index];
      ShadowMemory* const shadow = effect.writes() ? shadow_of(effect) : nullptr;
      if (shadow == nullptr) continue;
      const auto bytes = traced.bytes.find(index);
      effect.for_each_range([&](std::uint64_t start, std::uint64_t length) {
        if (bytes == traced.bytes.end()) {
          shadow->define(start, length);
          return;
        }
        for (std::uint64_t at = start; at < start + length; ++at) {
          const Byte byte = bytes->second[at - effect.start()];
          if (byte == Byte::kDefined || !taint) {
            shadow->define(at, 1);
          } else if (byte != Byte::kUntouched) {
            shadow->set(at, 1, byte == Byte::kComputed ? taint.computed() : taint);
          }
        }
      });
    }
  }

  Taint first_taint(const sched::Operation& operation) {
    Taint taint;
    for (const Effect& effect : operation.action.effects) {
      if (effect.reads() && !taint) taint = first_taint(operation, effect);
    }
    return taint;
  }

  void follow_computation(const sched::Operation& operation) {
    const Taint taint = first_taint(operation).computed();
    if (taint && follow_dependents(operation, taint)) return;
    for (const Effect& effect : operation.action.effects) {
      if (!effect.writes()) continue;
      if (taint && host_can_read(effect)) report_reaching_host(operation, taint);
      ShadowMemory* const shadow = shadow_of(effect);
      if (shadow == nullptr) continue;
      effect.for_each_range([&](std::uint64_t start, std::uint64_t length) {
        if (taint && !host_can_read(effect)) {
          shadow->set(start, length, taint);
        } else {
          shadow->define(start, length);
        }
      });
    }
  }

  void follow_destruction(const sched::Operation& operation) {
    for (const Effect& effect : operation.action.effects) {
      ShadowMemory* const shadow = effect.destroys && !host_can_read(effect) ? shadow_of(effect) : nullptr;
      if (shadow == nullptr) continue;
      shadow->set(effect.start(), effect.span(), origins().of_destroyed(operation, effect).computed());
    }
  }

  // False if the operation cannot tell which of its results depend on the undefined bytes.
  bool follow_dependents(const sched::Operation& operation, Taint taint) {
    const sched::Action& action = operation.action;
    const auto is_defined = [](const sched::Range& range) {
      const GlobalShadow* const shadow = range.allocation->attachments.find<GlobalShadow>();
      return shadow == nullptr || shadow->memory.is_defined(range.start, range.length);
    };
    const auto dependents = action.dependents ? action.dependents(is_defined) : std::nullopt;
    if (!dependents) return false;
    for (const Effect& effect : action.effects) {
      ShadowMemory* const shadow = effect.writes() ? shadow_of(effect) : nullptr;
      if (shadow == nullptr) continue;
      effect.for_each_range([&](std::uint64_t start, std::uint64_t length) { shadow->define(start, length); });
    }
    for (const sched::Range& range : *dependents) {
      if (is_host_visible(range.allocation->kind)) {
        report_reaching_host(operation, taint);
      } else if (GlobalShadow* const shadow = range.allocation->attachments.find<GlobalShadow>()) {
        shadow->memory.set(range.start, range.length, taint);
      }
    }
    return true;
  }

  Taint first_taint(const sched::Operation& operation, const Effect& effect) {
    const ShadowMemory* const shadow = shadow_of(effect);
    if (shadow == nullptr) return {};
    std::optional<std::uint64_t> first;
    effect.for_each_range([&](std::uint64_t start, std::uint64_t length) {
      if (first || shadow->is_defined(start, length)) return;
      for (std::uint64_t at = start; at < start + length && !first; ++at) {
        if (shadow->at(at)) first = at;
      }
    });
    if (!first) return {};
    const Taint taint = shadow->at(*first);
    return taint == Taint::unset() ? origins().of_argument(operation, effect, *first) : taint;
  }

  // The host may have written them since.
  void forget_untouched_pages() {
    const Lock lock(mutex_);
    for (const memory::AllocationPtr& allocation : std::exchange(partly_unset_, {})) {
      allocation->attachments.find<GlobalShadow>()->memory.define(0, allocation->size);
    }
  }

  void note_first_access(exec::Warp& warp, const Allocation& allocation) {
    GlobalShadow& shadow = *allocation.attachments.find<GlobalShadow>();
    if (!shadow.awaits_first_access.load(std::memory_order_acquire)) return;
    const Lock lock(mutex_);
    if (!shadow.awaits_first_access) return;
    find_untouched_pages(allocation, shadow.memory);
    if (memory::AllocationPtr held = warp.environment().space.find(allocation.address))
      partly_unset_.push_back(std::move(held));
    shadow.awaits_first_access = false;
  }

  static void copy(const ShadowMemory& from, std::uint64_t from_start, ShadowMemory& to, std::uint64_t to_start,
                   std::uint64_t length) {
    for (std::uint64_t done = 0; done < length;) {
      const Taint taint = from.at(from_start + done);
      std::uint64_t run = 1;
      while (done + run < length && from.at(from_start + done + run) == taint) ++run;
      to.set(to_start + done, run, taint);
      done += run;
    }
  }

  void report_computed(const sched::Operation& operation, const ShadowMemory& from, std::uint64_t start,
                       std::uint64_t length) {
    for (const Taint taint : from.computed_values(start, length)) report_reaching_host(operation, taint);
  }

  void report_reaching_host(const sched::Operation& operation, Taint taint) {
    origins().report(taint, [&] { return Objects::place_of(operation); }, "reaches the host", 1);
  }

  // Results that stay on the device are as wrong as those that are copied back.
  void report_results_left_in(const Allocation& allocation, const Place& place, std::string_view when) {
    const GlobalShadow* const shadow = allocation.attachments.find<GlobalShadow>();
    if (shadow == nullptr) return;
    for (const Taint taint : shadow->memory.computed_values(0, allocation.size)) {
      origins().report_unused(taint, place, when);
    }
  }

  Mutex mutex_;
  std::vector<memory::AllocationPtr> partly_unset_ MARGAY_GUARDED_BY(mutex_);
  std::map<Address, memory::AllocationPtr> live_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_uninitialized_checker(const Context& context) {
  return std::make_unique<UninitializedChecker>(context.reporter);
}

}  // namespace margay::check

#include "check/objects.h"

#include <fmt/core.h>

#include "base/text.h"
#include "exec/caller.h"

namespace margay::check {
namespace {

// Freed objects that are remembered. A stale pointer to an older one is still caught, but without its story.
constexpr std::size_t kQuarantine = 100'000;
// Outside margay's window, the neighbourhood of a registered range is the host's own memory.
constexpr std::uint64_t kHostNeighbourhood = 512;

std::uint64_t distance(std::uint64_t point, std::uint64_t start, std::uint64_t size) {
  if (point < start) return start - point;
  return point - start < size ? 0 : point - start - size + 1;
}

// "_ZZ6kernelPiE4tile" is "kernel(int*)::tile".
std::string variable_name(std::string_view symbol) {
  const std::string name = demangle(symbol);
  const std::size_t scope = name.rfind(")::");
  return scope == std::string::npos ? name : name.substr(scope + 3);
}

}  // namespace

std::string Object::describe() const {
  const std::string_view noun = in_pool ? "pool block" : memory::describe(kind);
  if (name.empty()) return fmt::format("a {} of {}", noun, counted(size, "byte"));
  return fmt::format("the {} '{}' of {}", noun, is_variable(kind) ? variable_name(name) : name, counted(size, "byte"));
}

void Object::add_story_to(Finding& finding) const {
  if (freed) finding.locations.push_back({"free", *freed, "freed here"});
  finding.locations.push_back({"allocation", made, counted(size, "byte") + " allocated here"});
}

SharedObject shared_object_at(const exec::Launch& launch, std::uint64_t offset) {
  const program::SharedLayout& layout = launch.kernel().shared;
  const std::uint64_t dynamic = launch.shape().dynamic_shared;
  SharedObject nearest{"the launch's dynamic shared memory of " + counted(dynamic, "byte"), layout.dynamic_offset,
                       dynamic, true};
  for (const auto& [variable, start] : layout.placements) {
    const bool unused = nearest.dynamic && dynamic == 0 && offset < layout.dynamic_offset;
    if (!unused && distance(offset, start, variable->size) >= distance(offset, nearest.offset, nearest.size)) continue;
    nearest = shared_object_of(launch, *variable);
  }
  return nearest;
}

SharedObject shared_object_of(const exec::Launch& launch, const program::SharedVariable& variable) {
  const std::uint32_t offset = launch.kernel().shared.offset_of(variable);
  if (variable.dynamic) return shared_object_at(launch, offset);
  return {
      fmt::format("the __shared__ variable '{}' of {}", variable_name(variable.name), counted(variable.size, "byte")),
      offset, variable.size};
}

ObjectPtr Objects::around(Address address) const {
  const Lock lock(mutex_);
  const auto after = objects_.upper_bound(address);
  ObjectPtr nearest;
  std::uint64_t least = memory::AddressSpace::in_window(address) ? UINT64_MAX : kHostNeighbourhood;
  for (const auto& candidate : {after == objects_.begin() ? objects_.end() : std::prev(after), after}) {
    if (candidate == objects_.end()) continue;
    const std::uint64_t away = distance(address.value(), candidate->first.value(), candidate->second->size);
    if (away >= least) continue;
    least = away;
    nearest = candidate->second;
  }
  return nearest ? std::make_shared<Object>(*nearest) : nullptr;
}

std::vector<ObjectPtr> Objects::live() const {
  const Lock lock(mutex_);
  std::vector<ObjectPtr> all;
  for (const auto& [address, object] : objects_) {
    if (!object->freed) all.push_back(object);
  }
  return all;
}

void Objects::on_allocate(const memory::AllocationPtr& allocation) {
  const auto object = std::make_shared<Object>(
      Object{allocation->address, allocation->size, allocation->kind, allocation->device, allocation->name});
  if (!memory::is_variable(object->kind) && object->kind != memory::Kind::kInternal) object->made = Place::of_caller();
  allocation->attachments.attach(object);
  const Lock lock(mutex_);
  objects_[object->address] = object;
}

void Objects::on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) {
  if (work.kind() != sched::WorkKind::kOperation) return;
  work.attachments.attach(std::make_shared<Place>(Place::of(sched::Operation::of(work))));
}

void Objects::on_operation(sched::Operation& operation) {
  if (!operation.action.frees()) return;
  const Lock lock(mutex_);
  operation.action.effects.front().region.allocation->attachments.find<Object>()->being_freed = place_of(operation);
}

void Objects::on_named(const memory::Allocation& allocation, const std::string& name) {
  const Lock lock(mutex_);
  allocation.attachments.find<Object>()->name = name;
}

void Objects::on_release(const memory::AllocationPtr& allocation) {
  const Place caller = Place::of_caller();
  const Lock lock(mutex_);
  const ObjectPtr object = objects_[allocation->address];
  object->freed = object->being_freed.value_or(caller);
  // An unregistered range is the host's again, and margay's own buffers have no story to tell.
  if (!memory::AddressSpace::in_window(object->address) || object->kind == memory::Kind::kInternal) {
    objects_.erase(object->address);
    return;
  }
  quarantine_.push_back(object);
  if (quarantine_.size() <= kQuarantine) return;
  const auto oldest = objects_.find(quarantine_.front()->address);
  if (oldest != objects_.end() && oldest->second == quarantine_.front()) objects_.erase(oldest);
  quarantine_.pop_front();
}

}  // namespace margay::check

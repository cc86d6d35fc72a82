// Names memory in a report: which allocation or variable an address is in, and where that was made and freed.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/mutex.h"
#include "check/finding.h"
#include "sched/tool.h"

namespace margay::check {

// An allocation's story, which outlasts it.
struct Object {
  Address address;
  std::uint64_t size = 0;
  memory::Kind kind = memory::Kind::kDevice;
  int device = 0;
  std::string name;
  Place made;
  std::optional<Place> freed;
  std::optional<Place> being_freed;  // by an operation in a stream
  bool in_pool = false;              // a block that the program's own allocator handed out

  // "a device allocation of 4,096 bytes", "the __device__ variable 'table' of 16 bytes"
  std::string describe() const;
  // Adds where it was made and freed, as background.
  void add_story_to(Finding& finding) const;
};

using ObjectPtr = std::shared_ptr<Object>;

// "the __shared__ variable 'tile' of 256 bytes", "dynamic shared memory of 64 bytes": the one that `offset` is in or
// nearest.
struct SharedObject {
  std::string description;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  bool dynamic = false;
};
SharedObject shared_object_at(const exec::Launch& launch, std::uint64_t offset);
SharedObject shared_object_of(const exec::Launch& launch, const program::SharedVariable& variable);

class Objects final : public sched::Tool {
 public:
  static const Object& of(const memory::Allocation& allocation) { return *allocation.attachments.find<Object>(); }

  // The call that asked for an operation.
  static const Place& place_of(const sched::Operation& operation) { return *operation.attachments.find<Place>(); }

  // The object, live or recently freed, that `address` is in, or else that it most likely strayed from.
  ObjectPtr around(Address address) const;
  std::vector<ObjectPtr> live() const;

  void on_allocate(const memory::AllocationPtr& allocation) override;
  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) override;
  void on_operation(sched::Operation& operation) override;
  void on_release(const memory::AllocationPtr& allocation) override;
  void on_named(const memory::Allocation& allocation, const std::string& name) override;

 private:
  mutable Mutex mutex_;
  std::map<Address, ObjectPtr> objects_ MARGAY_GUARDED_BY(mutex_);
  std::deque<ObjectPtr> quarantine_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace margay::check

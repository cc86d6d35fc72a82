#include "check/memory/explain.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/text.h"
#include "exec/warp.h"
#include "memory/storage.h"

namespace margay::check {
namespace {

// "is just past the end of", "is 8 bytes before"
std::string relation(const BadAccess& access, std::uint64_t start, std::uint64_t size) {
  const auto offset = static_cast<std::int64_t>(access.address - start);
  if (offset < 0) return fmt::format("is {} before", counted(start - access.address, "byte"));
  const std::uint64_t inside = offset;
  if (inside < size) return fmt::format("runs {} past the end of", counted(inside + access.bytes - size, "byte"));
  return inside == size ? "is just past the end of"
                        : fmt::format("is {} past the end of", counted(inside - size, "byte"));
}

// "writes index 1,024 of 1,024 elements", when the access has the size of an element.
std::string element_label(const BadAccess& access, std::uint64_t start, std::uint64_t size) {
  const auto offset = static_cast<std::int64_t>(access.address - start);
  const auto bytes = static_cast<std::int64_t>(access.bytes);
  const std::string_view verb = access.writes ? "writes" : "reads";
  if (!access.place.on_device() || bytes == 0 || offset % bytes != 0 || size % access.bytes != 0) {
    return fmt::format("{} at offset {}", verb, offset);
  }
  const std::string index = offset < 0 ? std::to_string(offset / bytes) : with_commas(offset / bytes);
  return fmt::format("{} index {} of {}", verb, index, counted(size / access.bytes, "element"));
}

Finding out_of_bounds(const BadAccess& access, std::uint64_t start, std::uint64_t size, std::string_view object) {
  Finding finding = explain_simply(
      Kind::kOutOfBounds, access, fmt::format("{} {} {}", access.subject, relation(access, start, size), object),
      access.place.on_device()
          ? "check the index against the length: a grid that is rounded up to whole blocks has spare threads"
          : "check the size and the offset, which are in bytes");
  finding.locations[0].label = element_label(access, start, size);
  return finding;
}

Finding use_after_free(const BadAccess& access, const Object& object) {
  std::string hint =
      "free it after its last use, and replace every copy of the pointer when a buffer is allocated anew";
  if (object.kind == memory::Kind::kHeap) hint = "a child may run after its parent has ended: free it in a tail launch";
  if (object.kind == memory::Kind::kStreamOrdered) hint = "every use must come before cudaFreeAsync in stream order";
  if (object.in_pool) hint = "submit all the work that uses a block before giving it back to the pool";
  return explain_simply(Kind::kUseAfterFree, access,
                        fmt::format("{} is in {} that has been freed", access.subject, object.describe()), hint);
}

// The array that an offset in the frame lies just outside of, if there is one.
const program::Code::LocalArray* array_beside(const program::Code& code, std::uint64_t offset) {
  const program::Code::LocalArray* nearest = nullptr;
  std::int64_t least = program::Code::kArrayGap;
  for (const program::Code::LocalArray& array : code.local_arrays) {
    const auto from_start = static_cast<std::int64_t>(offset - array.slot.offset);
    const std::int64_t distance = from_start < 0 ? -from_start : from_start - array.slot.size;
    if (distance >= least) continue;
    least = distance;
    nearest = &array;
  }
  return nearest;
}

}  // namespace

std::string subject_of(exec::AccessKind kind, std::uint64_t bytes) {
  if (kind == exec::AccessKind::kAtomic) return "an atomic on " + counted(bytes, "byte");
  return (kind == exec::AccessKind::kRead ? "a read of " : "a write of ") + counted(bytes, "byte");
}

bool is_host_memory(Address address) {
  unsigned char resident = 0;
  const Address page(address.value() / memory::kPageBytes * memory::kPageBytes);
  return mincore(page.as_pointer(), 1, &resident) == 0;
}

Kind classify_global(Address address, const Object* object) {
  if (object != nullptr) return object->freed ? Kind::kUseAfterFree : Kind::kOutOfBounds;
  return is_host_memory(address) ? Kind::kHostPointer : Kind::kOutOfBounds;
}

Finding explain_simply(Kind kind, const BadAccess& access, std::string message, std::string hint) {
  const std::string label = fmt::format("{} at {:#x}", access.writes ? "writes" : "reads", access.address);
  return {.kind = kind,
          .message = std::move(message),
          .locations = {{access.writes ? "write" : "read", access.place, label}},
          .hint = std::move(hint)};
}

Finding explain_global(const BadAccess& access, const Object* object) {
  if (object != nullptr) {
    Finding finding = object->freed ? use_after_free(access, *object)
                                    : out_of_bounds(access, object->address.value(), object->size, object->describe());
    object->add_story_to(finding);
    return finding;
  }
  if (is_host_memory(Address(access.address))) {
    return explain_simply(Kind::kHostPointer, access,
                          access.subject + " is in the host's own memory, which the device cannot reach",
                          "copy the data to device memory, or allocate it with cudaMallocManaged; a pointer inside a "
                          "struct is copied as it is, without what it points to");
  }
  if (access.address < memory::kNullPageBytes) {
    return explain_simply(Kind::kOutOfBounds, access, access.subject + " goes through a null pointer",
                          "check that the allocation succeeded, and that the pointer is set before it is used");
  }
  return explain_simply(Kind::kOutOfBounds, access, access.subject + " is nowhere near any allocation",
                        "the pointer or the index is garbage: look for an overflow, or a value that was never set");
}

Finding explain_shared(const BadAccess& access, const SharedObject& object) {
  Finding finding = out_of_bounds(access, object.offset, object.size, object.description);
  finding.hint = object.dynamic
                     ? "the third launch parameter gives the size of extern __shared__ memory, in bytes"
                     : "check the index against the array's length; on a GPU this touches whatever lies beside it";
  return finding;
}

Finding explain_local(const BadAccess& access, const exec::Frame& frame) {
  const exec::Frame* owner = nullptr;
  for (const exec::Frame* candidate = &frame; candidate != nullptr; candidate = candidate->caller) {
    if (candidate->code->variable_bytes == 0) continue;
    owner = candidate;
    if (static_cast<std::int64_t>(access.address) >= candidate->local_base) break;
  }
  const std::string hint = "check the index against the array's length, and that no pointer outlives its function";
  if (owner == nullptr) {
    return explain_simply(Kind::kOutOfBounds, access, access.subject + " is in no live part of the thread's stack",
                          hint);
  }
  if (const program::Code::LocalArray* array = array_beside(*owner->code, access.address - owner->local_base)) {
    Finding finding =
        out_of_bounds(access, owner->local_base + array->slot.offset, array->slot.size,
                      fmt::format("the local array '{}' of {}", array->name, counted(array->slot.size, "byte")));
    finding.hint = "check the index against the array's length; on a GPU this touches whatever lies beside it";
    return finding;
  }
  const std::uint32_t size = owner->code->variable_bytes;
  Finding finding =
      out_of_bounds(access, owner->local_base + owner->code->variables_offset, size,
                    fmt::format("the local variables of {}, which take {}", plain_name(owner->function->name()),
                                counted(owner->code->bytes_on_gpu(), "byte")));
  finding.hint = hint;
  return finding;
}

Finding explain_escaped(const BadAccess& access, ptx::Space space) {
  const bool shared = space == ptx::Space::kShared;
  const std::string_view whose = shared ? "another block's shared memory" : "another thread's local memory";
  Finding finding = explain_simply(
      Kind::kEscapedPointer, access, fmt::format("{} goes through a pointer to {}", access.subject, whose),
      fmt::format(
          "such a pointer means nothing to {} or to a child grid: pass the data by value, or through global memory",
          shared ? "another block" : "another thread"));
  finding.locations[0].label = access.writes ? "writes through it" : "reads through it";
  return finding;
}

}  // namespace margay::check

#include "device/allocations.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.h"
#include "device/capture.h"
#include "device/graph_memory.h"
#include "device/operation.h"
#include "device/pool.h"
#include "memory/storage.h"

namespace margay::device {
namespace {

using memory::Kind;

constexpr std::uint64_t kPitchAlignment = 512;
// No machine has this much, so asking for it is the program's own doing and needs no remark.
constexpr std::uint64_t kBeyondAnyMachine = std::uint64_t{1} << 44;

struct Records {
  std::map<Address, AllocationRecord> by_address;
  std::uint64_t made = 0;
};

[[noreturn]] void fail_to_allocate(std::uint64_t size, std::string reason) {
  throw CallFailure{{.failure = {Status::kMemoryAllocation, std::move(reason), "allocate less, or free memory first"},
                     .kind = sched::FailureKind::kAllocation,
                     .bytes = size}};
}

bool is_mapped(Address address, std::uint64_t size) {
  const Address page(address.value() / memory::kPageBytes * memory::kPageBytes);
  return msync(page.as_pointer(), size + (address - page), MS_ASYNC) == 0;
}

// Adding zero is the one way to try a write that changes nothing, and that fails with an error instead of a signal.
bool is_writable(Address address) {
  void* const word = Address(address.value() / sizeof(int) * sizeof(int)).as_pointer();
  int nobody_waits = 0;
  const int add_zero = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0);
  return syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, word, add_zero) >= 0 || errno != EFAULT;
}

void begin_release(Address address) {
  const AllocationRecord* const record = find_record(address);
  current_context_or(record != nullptr ? record->context : nullptr);
  forbid_unsafe_call_in_capture();
}

void synchronize_and_release(const AllocationRecord& record) {
  const memory::AllocationPtr allocation = record.allocation;
  const Context* const owner = record.context;
  const Context& current = current_context_or(owner);
  current.wait();
  if (owner != nullptr && owner != &current) owner->wait();
  current.device.notice_fault();
  // Another thread may have freed it meanwhile.
  if (allocation->released) fail_to_free(allocation->address, "memory");
  forget_record(allocation->address);
  space().release(allocation);
}

// cudaFree leaves it to the program to finish with pooled memory first. A GPU seldom punishes one that does not, so
// only tools see the memory go at once.
void release_without_waiting(const AllocationRecord& record) {
  const memory::AllocationPtr allocation = record.allocation;
  const Context& context = current_context_or(record.context);
  forget_record(allocation->address);
  if (config().tools.empty()) {
    scheduler().submit(release_work(context.device.gpu, allocation), context.all_work());
  } else {
    space().release(allocation);
  }
}

}  // namespace

sched::WorkPtr release_work(sched::Gpu& gpu, memory::AllocationPtr allocation) {
  const auto release = [&from = space(), allocation] { from.release(allocation); };
  sched::Action action = sched::free_action(Call::current().name(), std::move(allocation), release);
  return std::make_shared<sched::Operation>(gpu, std::move(action), stack_for_tools());
}

memory::AllocationPtr allocate_unrecorded(const Device& device, Kind kind, std::uint64_t size, unsigned flags,
                                          std::shared_ptr<const memory::DeviceSet> granted) {
  for (sched::Tool* tool : config().tools) tool->on_allocation_attempt();
  const std::uint64_t capacity = device.card().memory_bytes;
  const std::uint64_t room = capacity - std::min(capacity, space().bytes_used(device.ordinal()));
  if (!memory::is_host_visible(kind) && size > room) {
    fail_to_allocate(size, fmt::format("{} exceed the {} that are free on the {}", counted(size, "byte"),
                                       with_commas(room), device.card().short_name));
  }
  memory::AllocationPtr allocation;
  if (size < kBeyondAnyMachine) {
    allocation = space().allocate(
        {.kind = kind, .size = size, .device = device.ordinal(), .flags = flags, .granted = std::move(granted)});
  }
  if (!allocation) fail_to_allocate(size, fmt::format("this machine has no room for {}", counted(size, "byte")));
  return allocation;
}

AllocationRecord& record_allocation(memory::AllocationPtr allocation, const Context* context) {
  Records& records = lasting<Records>();
  AllocationRecord& record = records.by_address[allocation->address];
  record = {.allocation = std::move(allocation), .context = context, .id = ++records.made};
  return record;
}

AllocationRecord* find_record(Address address) {
  auto& records = lasting<Records>().by_address;
  const auto found = records.find(address);
  return found != records.end() ? &found->second : nullptr;
}

void forget_record(Address address) {
  const auto entry = lasting<Records>().by_address.extract(address);
  if (entry && entry.mapped().pool) entry.mapped().pool->usage.shrink(entry.mapped().allocation->size);
}

Address allocate(Kind kind, std::uint64_t size, unsigned flags) {
  const Context& context = current_context();
  forbid_unsafe_call_in_capture();
  if (size == 0) return {};
  return record_allocation(allocate_unrecorded(context.device, kind, size, flags), &context).allocation->address;
}

std::uint64_t pitch_for(std::uint64_t width) {
  return round_up(std::min(width, kBeyondAnyMachine), kPitchAlignment);
}

std::uint64_t size_product(std::uint64_t left, std::uint64_t right) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? UINT64_MAX : product;
}

void free_device(Address address) {
  begin_release(address);
  if (!address) return;
  if (free_graph_memory(address)) return;
  const AllocationRecord* const record = find_record(address);
  if (record == nullptr || (!record->pool && record->allocation->kind != Kind::kDevice &&
                            record->allocation->kind != Kind::kManaged && record->allocation->kind != Kind::kArray)) {
    fail_to_free(address, "device or managed memory");
  }
  if (record->pool) {
    release_without_waiting(*record);
  } else {
    synchronize_and_release(*record);
  }
}

void free_host(Address address) {
  begin_release(address);
  if (!address) return;
  const AllocationRecord* const record = find_record(address);
  if (record == nullptr || record->allocation->kind != Kind::kPinned) fail_to_free(address, "pinned host memory");
  synchronize_and_release(*record);
}

void register_host(Address address, std::uint64_t size, unsigned flags, bool read_only) {
  const Context& context = current_context();
  forbid_unsafe_call_in_capture();
  require(address && size != 0, "the range is null or empty");
  const memory::AllocationPtr holder = space().find(address);
  require(!holder || holder->kind == Kind::kRegistered, "the range lies in memory that CUDA allocated");
  require(size < kBeyondAnyMachine && is_mapped(address, size), "the range is not all mapped in the host's memory");
  if (!read_only && !holder && !space().find(address + (size - 1)) &&
      !(is_writable(address) && is_writable(address + (size - 1)))) {
    fail(Status::kInvalidValue, "the range cannot be written", "register it with cudaHostRegisterReadOnly");
  }
  const memory::Request request = {
      .kind = Kind::kRegistered, .size = size, .device = context.device.ordinal(), .flags = flags};
  memory::AllocationPtr allocation = space().adopt(request, address, static_cast<std::byte*>(address.as_pointer()));
  require(allocation != nullptr, "the range overlaps one that is registered", Status::kHostMemoryAlreadyRegistered);
  allocation->read_only = read_only;
  record_allocation(std::move(allocation), &context);
}

void unregister_host(Address address) {
  begin_release(address);
  const AllocationRecord* const record = find_record(address);
  if (record == nullptr || record->allocation->kind != Kind::kRegistered) {
    const bool unknown = address && !space().find(address);
    fail_to_free(address, "registered host memory", unknown ? Status::kHostMemoryNotRegistered : Status::kInvalidValue);
  }
  synchronize_and_release(*record);
}

void fail_to_free(Address address, std::string_view what, Status status) {
  const memory::AllocationPtr holder = space().find(address);
  std::string reason = fmt::format("{} is not the start of live {}", address.as_pointer(), what);
  if (holder) {
    reason += fmt::format(": it is {} into a {}", counted(address - holder->address, "byte"), describe(holder->kind));
  }
  throw CallFailure{{.failure = {status, std::move(reason),
                                 "free each allocation once, by the address that it was given and the matching call"},
                     .kind = sched::FailureKind::kFree,
                     .address = address}};
}

memory::AllocationPtr allocation_at(Address address) {
  memory::AllocationPtr allocation = space().find(address);
  return allocation && allocation->kind != Kind::kHeap && allocation->contains(address, 1) ? allocation : nullptr;
}

void release_allocations(const Context& context) {
  std::vector<memory::AllocationPtr> owned;
  for (const auto& [address, record] : lasting<Records>().by_address) {
    if (record.context == &context && !record.pool) owned.push_back(record.allocation);
  }
  for (const memory::AllocationPtr& allocation : owned) {
    forget_record(allocation->address);
    space().release(allocation);
  }
}

void release_device_heap(const Device& device) {
  for (const memory::AllocationPtr& allocation : space().allocations()) {
    if (allocation->kind == Kind::kHeap && allocation->device == device.ordinal()) space().release(allocation);
  }
}

}  // namespace margay::device

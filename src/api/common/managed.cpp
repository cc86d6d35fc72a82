// Advice and prefetching. Managed memory never moves here, so these are checked and kept only to be read back.
#include <driver_types.h>

#include <algorithm>
#include <span>

#include "api/lists.h"
#include "device/allocations.h"
#include "device/capture.h"
#include "device/stream.h"
#include "memory/storage.h"

namespace margay::api {
namespace {

using device::Advice;

// The advice for each run of pages in a range, split so that none reaches outside it.
std::vector<Advice*> advice_for(const void* pointer, std::size_t size) {
  const Address address = Address::of(pointer);
  const memory::AllocationPtr allocation = device::allocation_at(address);
  require(allocation && (is_managed(allocation->kind)), "the pointer is not to managed memory");
  require(size != 0 && allocation->contains(address, size), "the range is empty, or reaches beyond the allocation");
  device::AllocationRecord* record = device::find_record(allocation->address);
  if (record == nullptr) record = &device::record_allocation(allocation, nullptr);

  auto& runs = record->advice;
  runs.try_emplace(0);
  const auto split = [&](std::uint64_t at) {
    return runs.try_emplace(at, std::prev(runs.upper_bound(at))->second).first;
  };
  const std::uint64_t offset = address - allocation->address;
  const auto last = split(round_up(offset + size, memory::kPageBytes));
  std::vector<Advice*> covered;
  for (auto run = split(offset / memory::kPageBytes * memory::kPageBytes); run != last; ++run)
    covered.push_back(&run->second);
  return covered;
}

cudaMemLocation location_of(int ordinal) {
  return {ordinal == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, ordinal};
}

int place_of(cudaMemLocation location) {
  require(location.type >= cudaMemLocationTypeDevice && location.type <= cudaMemLocationTypeHostNumaCurrent,
          "the location has no type");
  if (location.type != cudaMemLocationTypeDevice) return Advice::kHost;
  const device::Device& device = device::device_at(location.id);
  require(device.attribute(cudaDevAttrConcurrentManagedAccess) != 0,
          "the device lacks concurrent managed access, and so cannot be advised or prefetched to",
          Status::kInvalidDevice);
  return location.id;
}

void prefetch(const void* pointer, std::size_t size, cudaMemLocation location, unsigned flags, cudaStream_t stream) {
  forbid_if_capturing(*device::stream_of(stream));
  require(flags == 0, "the flags are not zero");
  const int place = place_of(location);
  for (Advice* advice : advice_for(pointer, size)) advice->prefetched = place;
}

void prefetch_to_ordinal(const void* pointer, std::size_t size, int ordinal, cudaStream_t stream) {
  prefetch(pointer, size, location_of(ordinal), 0, stream);
}

void prefetch_batch(void** pointers, std::size_t* sizes, std::size_t count, cudaMemLocation* locations,
                    std::size_t* first_uses, std::size_t location_count, unsigned long long flags,
                    cudaStream_t stream) {
  require(pointers != nullptr && sizes != nullptr && locations != nullptr && count != 0 && location_count != 0 &&
              need(first_uses) == 0 && flags == 0,
          "a list is null or empty, or the flags are not zero");
  std::size_t location = 0;
  for (std::size_t index = 0; index < count; ++index) {
    if (location + 1 < location_count && first_uses[location + 1] == index) ++location;
    prefetch(pointers[index], sizes[index], locations[location], 0, stream);
  }
}

// Discarded memory may hold anything, its old contents included.
void discard_batch(void** pointers, std::size_t* sizes, std::size_t count, unsigned long long flags,
                   cudaStream_t stream) {
  forbid_if_capturing(*device::stream_of(stream));
  require(pointers != nullptr && sizes != nullptr && count != 0 && flags == 0,
          "a list is null or empty, or the flags are not zero");
  for (std::size_t index = 0; index < count; ++index) advice_for(pointers[index], sizes[index]);
}

void advise(const void* pointer, std::size_t size, cudaMemoryAdvise what, cudaMemLocation location) {
  require(what >= cudaMemAdviseSetReadMostly && what <= cudaMemAdviseUnsetAccessedBy, "that is not advice");
  const bool placed = what == cudaMemAdviseSetPreferredLocation || what >= cudaMemAdviseSetAccessedBy;
  device::current_context();
  require(location.type != cudaMemLocationTypeInvalid, "the location has no type");
  require(!placed || location.type != cudaMemLocationTypeDevice || location.id >= 0, "the location names no device");
  const int place = placed ? place_of(location) : Advice::kNowhere;
  for (Advice* advice : advice_for(pointer, size)) {
    if (what == cudaMemAdviseSetAccessedBy) {
      advice->accessed_by.insert(place);
    } else if (what == cudaMemAdviseUnsetAccessedBy) {
      advice->accessed_by.erase(place);
    } else if (what >= cudaMemAdviseSetPreferredLocation) {
      advice->preferred = place;
    } else {
      advice->read_mostly = what == cudaMemAdviseSetReadMostly;
    }
  }
}

void advise_ordinal(const void* pointer, std::size_t size, cudaMemoryAdvise what, int ordinal) {
  advise(pointer, size, what, location_of(ordinal));
}

// What holds for every page of the range.
Advice common_advice(const void* pointer, std::size_t size) {
  const std::vector<Advice*> runs = advice_for(pointer, size);
  Advice common = *runs.front();
  for (const Advice* run : runs) {
    common.read_mostly &= run->read_mostly;
    if (run->preferred != common.preferred) common.preferred = Advice::kNowhere;
    if (run->prefetched != common.prefetched) common.prefetched = Advice::kNowhere;
    std::erase_if(common.accessed_by, [&](int place) { return !run->accessed_by.contains(place); });
  }
  return common;
}

int type_of(int place) {
  if (place == Advice::kNowhere) return cudaMemLocationTypeInvalid;
  return place == Advice::kHost ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
}

int scalar_attribute(const Advice& advice, cudaMemRangeAttribute attribute) {
  switch (attribute) {
    case cudaMemRangeAttributeReadMostly:
      return advice.read_mostly ? 1 : 0;
    case cudaMemRangeAttributePreferredLocation:
    case cudaMemRangeAttributePreferredLocationId:
      return advice.preferred;
    case cudaMemRangeAttributeLastPrefetchLocation:
    case cudaMemRangeAttributeLastPrefetchLocationId:
      return advice.prefetched;
    case cudaMemRangeAttributePreferredLocationType:
      return type_of(advice.preferred);
    case cudaMemRangeAttributeLastPrefetchLocationType:
      return type_of(advice.prefetched);
    default:
      fail(Status::kInvalidValue, "that is not a range attribute");
  }
}

void get_range_attribute(void* data, std::size_t bytes, cudaMemRangeAttribute attribute, const void* pointer,
                         std::size_t size) {
  device::current_context();
  const Advice advice = common_advice(pointer, size);
  require(data != nullptr && bytes != 0 && bytes % sizeof(int) == 0, "the result needs a multiple of 4 bytes");
  const std::span<int> result(static_cast<int*>(data), bytes / sizeof(int));
  if (attribute == cudaMemRangeAttributeAccessedBy) {
    std::ranges::fill(result, Advice::kNowhere);
    std::copy_n(advice.accessed_by.begin(), std::min(result.size(), advice.accessed_by.size()), result.begin());
  } else {
    require(result.size() == 1, "the result needs exactly 4 bytes");
    result.front() = scalar_attribute(advice, attribute);
  }
}

void get_range_attributes(void** data, std::size_t* bytes, cudaMemRangeAttribute* attributes, std::size_t count,
                          const void* pointer, std::size_t size) {
  require(data != nullptr && bytes != nullptr && attributes != nullptr && count != 0, "a list is null or empty");
  for (std::size_t index = 0; index < count; ++index) {
    get_range_attribute(data[index], bytes[index], attributes[index], pointer, size);
  }
}

void attach(cudaStream_t handle, void* pointer, std::size_t size, unsigned flags) {
  const device::StreamPtr stream = device::stream_of(handle);
  forbid_if_capturing(*stream);
  require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost || flags == cudaMemAttachSingle,
          "the flags are unknown");
  require(flags != cudaMemAttachSingle || stream->kind != device::Stream::Kind::kLegacy,
          "memory cannot be attached to the legacy default stream alone");
  advice_for(pointer, std::max<std::size_t>(size, 1));
  const memory::AllocationPtr allocation = device::allocation_at(Address::of(pointer));
  require(allocation->address == Address::of(pointer) && (size == 0 || size == allocation->size),
          "only a whole allocation can be attached");
}

}  // namespace

void list_managed(Table& table) {
  table.add<prefetch, "cudaMemPrefetchAsync">(Cudart::k13);
  table.add<prefetch, "cudaMemPrefetchAsync_v2", "cuMemPrefetchAsync_v2">();
  table.add<prefetch_to_ordinal, "cudaMemPrefetchAsync">(Cudart::k12);
  table.add<prefetch_to_ordinal, "cuMemPrefetchAsync">();
  table.add<prefetch_batch, "cudaMemPrefetchBatchAsync", "cuMemPrefetchBatchAsync">();
  table.add<prefetch_batch, "cudaMemDiscardAndPrefetchBatchAsync", "cuMemDiscardAndPrefetchBatchAsync">();
  table.add<discard_batch, "cudaMemDiscardBatchAsync", "cuMemDiscardBatchAsync">();
  table.add<advise, "cudaMemAdvise">(Cudart::k13);
  table.add<advise, "cudaMemAdvise_v2", "cuMemAdvise_v2">();
  table.add<advise_ordinal, "cudaMemAdvise">(Cudart::k12);
  table.add<advise_ordinal, "cuMemAdvise">();
  table.add<get_range_attribute, "cudaMemRangeGetAttribute", "cuMemRangeGetAttribute">();
  table.add<get_range_attributes, "cudaMemRangeGetAttributes", "cuMemRangeGetAttributes">();
  table.add<attach, "cudaStreamAttachMemAsync", "cuStreamAttachMemAsync">();
}

}  // namespace margay::api

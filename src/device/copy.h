// Copies and memsets: checking them, and deciding whether the host waits.
//
//   from        to           cudaMemcpy    cudaMemcpyAsync
//   pageable    device       waits         returns once the source has been read
//   device      pageable     waits         waits
//   pinned      device       waits         returns, and so the other way
//   host        host         waits         waits
//   device      device       returns       returns
//
// A memset returns at once, like a copy on the device. Either waits if it touches pinned or managed memory and is not
// Async.
#pragma once

#include "device/operation.h"

namespace margay::device {

// Where the call says that the memory is.
enum class Side : std::uint8_t { kAny, kHost, kDevice };

struct Place {
  Address address;
  Side side = Side::kAny;
  std::uint64_t pitch = 0;
  std::uint64_t rows = 0;  // of a slice
  // The first byte of the copy, from `address`.
  std::uint64_t x = 0;
  std::uint64_t y = 0;
  std::uint64_t z = 0;
};

// Pageable, pinned or registered.
bool is_host(const sched::Region& region);

Copy describe_copy(const Place& to, const Place& from, const sched::Extent& extent);
Copy describe_fill(const Place& to, sched::Fill fill, const sched::Extent& extent);
// For a copy that is run again: finds its allocations afresh if they have been released.
void refresh(Copy& copy);

// In the default stream.
void copy_synchronously(Copy copy);
void copy_async(Stream& stream, Copy copy);
// Ordered with the legacy streams of the current context and of these two.
void copy_between(Context& to, Context& from, Copy copy);

}  // namespace margay::device

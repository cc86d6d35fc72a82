// Each way of describing a copy or a memset gives two calls, the second of which takes a stream as well.
#pragma once

#include "device/capture.h"
#include "device/copy.h"

namespace margay::api {

template <auto Describe>
struct CopyCalls;

template <class... Parameters, device::Copy (*Describe)(Parameters...)>
struct CopyCalls<Describe> {
  static void now(Parameters... arguments) {
    device::current_context();
    device::copy_synchronously(Describe(arguments...));
  }

  static void in_stream(Parameters... arguments, const void* handle) {
    const device::StreamPtr stream = device::stream_of(handle);
    device::copy_async(*stream, Describe(arguments...));
  }

  static void between_devices(Parameters... arguments, const void* handle) {
    forbid_if_capturing(*device::stream_of(handle));
    in_stream(arguments..., handle);
  }
};

template <auto Describe>
inline constexpr auto kNow = &CopyCalls<Describe>::now;
template <auto Describe>
inline constexpr auto kInStream = &CopyCalls<Describe>::in_stream;
template <auto Describe>
inline constexpr auto kBetweenDevices = &CopyCalls<Describe>::between_devices;

}  // namespace margay::api

// Copies and memsets.
#include "api/driver/copies.h"

#include "api/common/copies.h"
#include "api/lists.h"
#include "device/allocations.h"
#include "device/arrays.h"

namespace margay::api {
namespace {

using device::Copy;
using device::Place;
using device::Side;

// One side of a CUDA_MEMCPY3D.
struct End {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  Place layout;
};

Place place_of(const End& end, const sched::Extent& extent) {
  require(end.type >= CU_MEMORYTYPE_HOST && end.type <= CU_MEMORYTYPE_UNIFIED, "a memory type is unknown");
  Place place = end.layout;
  if (end.type == CU_MEMORYTYPE_ARRAY)
    return device::lookup<device::Array>(end.array)->place(place.x, place.y, place.z, extent);
  place.address = end.type == CU_MEMORYTYPE_HOST ? Address::of(end.host) : Address(end.device);
  if (end.type != CU_MEMORYTYPE_UNIFIED) place.side = end.type == CU_MEMORYTYPE_HOST ? Side::kHost : Side::kDevice;
  return place;
}

template <Side To, Side From>
Copy describe_1d(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  return describe_copy(Place{Address(to), To}, Place{Address(from), From}, {size});
}

constexpr auto kUnified = describe_1d<Side::kAny, Side::kAny>;
constexpr auto kToDevice = describe_1d<Side::kDevice, Side::kHost>;
constexpr auto kToHost = describe_1d<Side::kHost, Side::kDevice>;
constexpr auto kOnDevice = describe_1d<Side::kDevice, Side::kDevice>;

Copy describe_2d(const CUDA_MEMCPY2D* parameters) {
  const CUDA_MEMCPY2D& copy = need(parameters);
  const End to = {copy.dstMemoryType,
                  copy.dstHost,
                  copy.dstDevice,
                  copy.dstArray,
                  {.pitch = copy.dstPitch, .x = copy.dstXInBytes, .y = copy.dstY}};
  const End from = {copy.srcMemoryType,
                    copy.srcHost,
                    copy.srcDevice,
                    copy.srcArray,
                    {.pitch = copy.srcPitch, .x = copy.srcXInBytes, .y = copy.srcY}};
  const sched::Extent extent = {copy.WidthInBytes, copy.Height};
  return describe_copy(place_of(to, extent), place_of(from, extent), extent);
}

Copy describe_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, std::size_t size) {
  device::context_of(to_context);
  device::context_of(from_context);
  return kOnDevice(to, from, size);
}

void copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, std::size_t size) {
  copy_between(device::context_of(to_context), device::context_of(from_context), kOnDevice(to, from, size));
}

// It has contexts where CUDA_MEMCPY3D has reserved members.
Copy describe_3d_peer(const CUDA_MEMCPY3D_PEER* parameters) {
  return describe_driver_3d(reinterpret_cast<const CUDA_MEMCPY3D*>(parameters));
}

void copy_3d_peer(const CUDA_MEMCPY3D_PEER* parameters) {
  Copy copy = describe_3d_peer(parameters);
  const auto context_of = [](CUcontext handle) -> device::Context& {
    return handle != nullptr ? device::context_of(handle) : device::current_context();
  };
  copy_between(context_of(parameters->dstContext), context_of(parameters->srcContext), std::move(copy));
}

template <class Element>
Copy describe_fill_2d(CUdeviceptr to, std::size_t pitch, Element value, std::size_t width, std::size_t height) {
  return describe_fill(Place{Address(to), Side::kDevice, pitch}, {value, sizeof value},
                       {device::size_product(width, sizeof value), height});
}

template <class Element>
Copy describe_fill_1d(CUdeviceptr to, Element value, std::size_t count) {
  return describe_fill_2d(to, 0, value, count, 1);
}

}  // namespace

Copy describe_driver_3d(const CUDA_MEMCPY3D* parameters) {
  const CUDA_MEMCPY3D& copy = need(parameters);
  const End to = {
      copy.dstMemoryType,
      copy.dstHost,
      copy.dstDevice,
      copy.dstArray,
      {.pitch = copy.dstPitch, .rows = copy.dstHeight, .x = copy.dstXInBytes, .y = copy.dstY, .z = copy.dstZ}};
  const End from = {
      copy.srcMemoryType,
      copy.srcHost,
      copy.srcDevice,
      copy.srcArray,
      {.pitch = copy.srcPitch, .rows = copy.srcHeight, .x = copy.srcXInBytes, .y = copy.srcY, .z = copy.srcZ}};
  const sched::Extent extent = {copy.WidthInBytes, copy.Height, copy.Depth};
  return describe_copy(place_of(to, extent), place_of(from, extent), extent);
}

void list_driver_copies(Table& table) {
  table.add<kNow<kUnified>, "cuMemcpy">();
  table.add<kInStream<kUnified>, "cuMemcpyAsync">();
  table.add<kNow<kToDevice>, "cuMemcpyHtoD_v2">();
  table.add<kInStream<kToDevice>, "cuMemcpyHtoDAsync_v2">();
  table.add<kNow<kToHost>, "cuMemcpyDtoH_v2">();
  table.add<kInStream<kToHost>, "cuMemcpyDtoHAsync_v2">();
  table.add<kNow<kOnDevice>, "cuMemcpyDtoD_v2">();
  table.add<kInStream<kOnDevice>, "cuMemcpyDtoDAsync_v2">();
  table.add<kNow<describe_2d>, "cuMemcpy2D_v2", "cuMemcpy2DUnaligned_v2">();
  table.add<kInStream<describe_2d>, "cuMemcpy2DAsync_v2">();
  table.add<kNow<describe_driver_3d>, "cuMemcpy3D_v2">();
  table.add<kInStream<describe_driver_3d>, "cuMemcpy3DAsync_v2">();
  table.add<copy_peer, "cuMemcpyPeer">();
  table.add<kBetweenDevices<describe_peer>, "cuMemcpyPeerAsync">();
  table.add<copy_3d_peer, "cuMemcpy3DPeer">();
  table.add<kBetweenDevices<describe_3d_peer>, "cuMemcpy3DPeerAsync">();
  table.add<kNow<describe_fill_1d<std::uint8_t>>, "cuMemsetD8_v2">();
  table.add<kNow<describe_fill_1d<std::uint16_t>>, "cuMemsetD16_v2">();
  table.add<kNow<describe_fill_1d<std::uint32_t>>, "cuMemsetD32_v2">();
  table.add<kInStream<describe_fill_1d<std::uint8_t>>, "cuMemsetD8Async">();
  table.add<kInStream<describe_fill_1d<std::uint16_t>>, "cuMemsetD16Async">();
  table.add<kInStream<describe_fill_1d<std::uint32_t>>, "cuMemsetD32Async">();
  table.add<kNow<describe_fill_2d<std::uint8_t>>, "cuMemsetD2D8_v2">();
  table.add<kNow<describe_fill_2d<std::uint16_t>>, "cuMemsetD2D16_v2">();
  table.add<kNow<describe_fill_2d<std::uint32_t>>, "cuMemsetD2D32_v2">();
  table.add<kInStream<describe_fill_2d<std::uint8_t>>, "cuMemsetD2D8Async">();
  table.add<kInStream<describe_fill_2d<std::uint16_t>>, "cuMemsetD2D16Async">();
  table.add<kInStream<describe_fill_2d<std::uint32_t>>, "cuMemsetD2D32Async">();
}

}  // namespace margay::api

// Copies and memsets.
#include "api/runtime/copies.h"

#include <fmt/core.h>

#include "api/common/copies.h"
#include "api/lists.h"
#include "base/text.h"
#include "device/allocations.h"
#include "device/registration.h"

namespace margay::api {
namespace {

using device::Copy;
using device::Place;
using device::Side;

Place place_of(cudaArray_t array, const cudaPitchedPtr& pitched, const cudaPos& position, Side side,
               const sched::Extent& extent) {
  require((array == nullptr) != (pitched.ptr == nullptr), "each side of the copy needs either an array or a pointer");
  if (array != nullptr) {
    const std::shared_ptr<device::Array> texels = array_for(array, side);
    return texels->place(device::size_product(position.x, texels->shape.format.bytes()), position.y, position.z,
                         extent);
  }
  return {Address::of(pitched.ptr), side, pitched.pitch, pitched.ysize, position.x, position.y, position.z};
}

Address symbol_address(const void* symbol, std::size_t size, std::size_t offset, bool writes) {
  const memory::AllocationPtr variable = variable_in(device::current_context(), symbol);
  if (offset <= variable->size && size <= variable->size - offset) return variable->address + offset;
  const std::string reason = fmt::format("{} at offset {} reach beyond `{}`, which has {}", counted(size, "byte"),
                                         with_commas(offset), demangle(variable->name), with_commas(variable->size));
  throw device::CallFailure{
      {.failure = {Status::kInvalidValue, reason, "check the size and the offset, which are in bytes"},
       .kind = sched::FailureKind::kTransfer,
       .address = variable->address + offset,
       .bytes = size,
       .writes = writes}};
}

Copy describe_2d(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                 std::size_t height, cudaMemcpyKind kind) {
  const Direction direction = direction_of(kind);
  // Several rows have an error code of their own.
  const auto holds_row = [&](std::size_t pitch) { return pitch == 0 || pitch >= width; };
  require(height != 1 || (holds_row(to_pitch) && holds_row(from_pitch)), "a pitch is less than the width");
  return describe_copy(Place{Address::of(to), direction.to, to_pitch},
                       Place{Address::of(from), direction.from, from_pitch}, {width, height});
}

Copy describe_peer(void* to, int to_device, const void* from, int from_device, std::size_t size) {
  device::runtime_context(to_device);
  device::runtime_context(from_device);
  return describe_1d(to, from, size, cudaMemcpyDeviceToDevice);
}

Copy describe_3d_peer(const cudaMemcpy3DPeerParms* parameters) {
  const cudaMemcpy3DPeerParms& peer = need(parameters);
  device::runtime_context(peer.dstDevice);
  device::runtime_context(peer.srcDevice);
  const cudaMemcpy3DParms plain = {peer.srcArray, peer.srcPos, peer.srcPtr, peer.dstArray,
                                   peer.dstPos,   peer.dstPtr, peer.extent, cudaMemcpyDeviceToDevice};
  return describe_3d(&plain);
}

void copy_peer(void* to, int to_device, const void* from, int from_device, std::size_t size) {
  Copy copy = describe_peer(to, to_device, from, from_device, size);
  copy_between(device::runtime_context(to_device), device::runtime_context(from_device), std::move(copy));
}

void copy_3d_peer(const cudaMemcpy3DPeerParms* parameters) {
  Copy copy = describe_3d_peer(parameters);
  copy_between(device::runtime_context(parameters->dstDevice), device::runtime_context(parameters->srcDevice),
               std::move(copy));
}

device::StreamPtr stream_for_batch(cudaStream_t handle) {
  device::StreamPtr stream = device::stream_of(handle);
  require(stream->kind != device::Stream::Kind::kLegacy, "a batch cannot be put in the legacy default stream");
  // Unlike other such calls, it leaves the capture unharmed.
  require(!stream->capture, "a batch cannot be captured", Status::kStreamCaptureUnsupported);
  return stream;
}

// The attributes are hints, but for a source that must be read during the call.
void copy_batch(void* const* to, const void* const* from, const std::size_t* sizes, std::size_t count,
                const cudaMemcpyAttributes* attributes, const std::size_t* first_uses, std::size_t attribute_count,
                cudaStream_t handle) {
  const device::StreamPtr stream = stream_for_batch(handle);
  require(to != nullptr && from != nullptr && sizes != nullptr && attributes != nullptr && count != 0 &&
              attribute_count != 0 && need(first_uses) == 0,
          "a list is null or empty");
  std::vector<Copy> copies;
  std::size_t attribute = 0;
  for (std::size_t index = 0; index < count; ++index) {
    if (attribute + 1 < attribute_count && first_uses[attribute + 1] == index) ++attribute;
    require(attributes[attribute].srcAccessOrder != cudaMemcpySrcAccessOrderInvalid,
            "the source's access order is not set");
    Copy& copy = copies.emplace_back(describe_1d(to[index], from[index], sizes[index], cudaMemcpyDefault));
    copy.reads_source_late = attributes[attribute].srcAccessOrder == cudaMemcpySrcAccessOrderStream;
  }
  for (Copy& copy : copies) copy_async(*stream, std::move(copy));
}

// CUDA 12.8 and 12.9 would say which copy is at fault.
void copy_batch_with_index(void* const* to, const void* const* from, const std::size_t* sizes, std::size_t count,
                           const cudaMemcpyAttributes* attributes, const std::size_t* first_uses,
                           std::size_t attribute_count, std::size_t* failed, cudaStream_t stream) {
  give(failed, SIZE_MAX);
  copy_batch(to, from, sizes, count, attributes, first_uses, attribute_count, stream);
}

// With an array on either side of a copy, widths count its texels.
unsigned unit_of(cudaArray_t to, cudaArray_t from) {
  cudaArray_t array = from != nullptr ? from : to;
  return array != nullptr ? device::lookup<device::Array>(array)->shape.format.bytes() : 1;
}

cudaArray_t array_of(const cudaMemcpy3DOperand& operand) {
  return operand.type == cudaMemcpyOperandTypeArray ? operand.op.array.array : nullptr;
}

Place place_of(const cudaMemcpy3DOperand& operand, const sched::Extent& extent, unsigned unit) {
  if (operand.type == cudaMemcpyOperandTypeArray) {
    const cudaOffset3D& offset = operand.op.array.offset;
    return place_of(array_of(operand), {}, {offset.x, offset.y, offset.z}, Side::kAny, extent);
  }
  require(operand.type == cudaMemcpyOperandTypePointer, "an operand's type is unknown");
  const auto& layout = operand.op.ptr;
  return {Address::of(layout.ptr), Side::kAny,
          layout.rowLength != 0 ? device::size_product(layout.rowLength, unit) : extent.width,
          layout.layerHeight != 0 ? layout.layerHeight : extent.height};
}

void copy_3d_batch(std::size_t count, const cudaMemcpy3DBatchOp* list, unsigned long long flags, cudaStream_t handle) {
  const device::StreamPtr stream = stream_for_batch(handle);
  require(list != nullptr && count != 0 && flags == 0, "the list is null or empty, or the flags are not zero");
  std::vector<Copy> copies;
  for (const cudaMemcpy3DBatchOp& each : std::span(list, count)) {
    const unsigned unit = unit_of(array_of(each.dst), array_of(each.src));
    const sched::Extent extent = {device::size_product(each.extent.width, unit), each.extent.height, each.extent.depth};
    Copy& copy =
        copies.emplace_back(describe_copy(place_of(each.dst, extent, unit), place_of(each.src, extent, unit), extent));
    copy.reads_source_late = each.srcAccessOrder == cudaMemcpySrcAccessOrderStream;
  }
  for (Copy& copy : copies) copy_async(*stream, std::move(copy));
}

void copy_3d_batch_with_index(std::size_t count, const cudaMemcpy3DBatchOp* list, std::size_t* failed,
                              unsigned long long flags, cudaStream_t stream) {
  give(failed, SIZE_MAX);
  copy_3d_batch(count, list, flags, stream);
}

Copy describe_fill_3d(cudaPitchedPtr to, int value, cudaExtent extent) {
  return describe_fill(Place{Address::of(to.ptr), Side::kDevice, to.pitch, to.ysize},
                       {static_cast<std::uint8_t>(value)}, {extent.width, extent.height, extent.depth});
}

Copy describe_fill_2d(void* to, std::size_t pitch, int value, std::size_t width, std::size_t height) {
  return describe_fill_3d({to, pitch, width, height}, value, {width, height, 1});
}

Copy describe_fill_1d(void* to, int value, std::size_t size) {
  return describe_fill_2d(to, size, value, size, 1);
}

}  // namespace

Direction direction_of(cudaMemcpyKind kind) {
  switch (kind) {
    case cudaMemcpyHostToHost:
      return {Side::kHost, Side::kHost};
    case cudaMemcpyHostToDevice:
      return {Side::kDevice, Side::kHost};
    case cudaMemcpyDeviceToHost:
      return {Side::kHost, Side::kDevice};
    case cudaMemcpyDeviceToDevice:
      return {Side::kDevice, Side::kDevice};
    case cudaMemcpyDefault:
      return {Side::kAny, Side::kAny};
  }
  fail(Status::kInvalidMemcpyDirection, fmt::format("{} is not a cudaMemcpyKind", static_cast<int>(kind)));
}

Copy describe_1d(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
  return describe_2d(to, size, from, size, size, 1, kind);
}

Copy describe_3d(const cudaMemcpy3DParms* parameters) {
  const cudaMemcpy3DParms& copy = need(parameters);
  const Direction direction = direction_of(copy.kind);
  const unsigned unit = unit_of(copy.dstArray, copy.srcArray);
  const sched::Extent extent = {device::size_product(copy.extent.width, unit), copy.extent.height, copy.extent.depth};
  return describe_copy(place_of(copy.dstArray, copy.dstPtr, copy.dstPos, direction.to, extent),
                       place_of(copy.srcArray, copy.srcPtr, copy.srcPos, direction.from, extent), extent);
}

Copy describe_to_symbol(const void* symbol, const void* from, std::size_t size, std::size_t offset,
                        cudaMemcpyKind kind) {
  const Address to = symbol_address(symbol, size, offset, true);
  require(direction_of(kind).to != Side::kHost, "a symbol is on the device", Status::kInvalidMemcpyDirection);
  return describe_1d(to.as_pointer(), from, size, kind);
}

Copy describe_from_symbol(void* to, const void* symbol, std::size_t size, std::size_t offset, cudaMemcpyKind kind) {
  const Address from = symbol_address(symbol, size, offset, false);
  require(direction_of(kind).from != Side::kHost, "a symbol is on the device", Status::kInvalidMemcpyDirection);
  return describe_1d(to, from.as_pointer(), size, kind);
}

void list_runtime_copies(Table& table) {
  table.add<kNow<describe_1d>, "cudaMemcpy">();
  table.add<kInStream<describe_1d>, "cudaMemcpyAsync">();
  table.add<kNow<describe_2d>, "cudaMemcpy2D">();
  table.add<kInStream<describe_2d>, "cudaMemcpy2DAsync">();
  table.add<kNow<describe_3d>, "cudaMemcpy3D">();
  table.add<kInStream<describe_3d>, "cudaMemcpy3DAsync">();
  table.add<kNow<describe_to_symbol>, "cudaMemcpyToSymbol">();
  table.add<kInStream<describe_to_symbol>, "cudaMemcpyToSymbolAsync">();
  table.add<kNow<describe_from_symbol>, "cudaMemcpyFromSymbol">();
  table.add<kInStream<describe_from_symbol>, "cudaMemcpyFromSymbolAsync">();
  table.add<copy_peer, "cudaMemcpyPeer">();
  table.add<kBetweenDevices<describe_peer>, "cudaMemcpyPeerAsync">();
  table.add<copy_3d_peer, "cudaMemcpy3DPeer">();
  table.add<kBetweenDevices<describe_3d_peer>, "cudaMemcpy3DPeerAsync">();
  table.add<copy_batch, "cudaMemcpyBatchAsync">(Cudart::k13);
  table.add<copy_batch, "cuMemcpyBatchAsync_v2">();
  table.add<copy_batch_with_index, "cudaMemcpyBatchAsync">(Cudart::k12);
  table.add<copy_batch_with_index, "cuMemcpyBatchAsync">();
  table.add<copy_3d_batch, "cudaMemcpy3DBatchAsync">(Cudart::k13);
  table.add<copy_3d_batch, "cuMemcpy3DBatchAsync_v2">();
  table.add<copy_3d_batch_with_index, "cudaMemcpy3DBatchAsync">(Cudart::k12);
  table.add<copy_3d_batch_with_index, "cuMemcpy3DBatchAsync">();
  table.add<kNow<describe_fill_1d>, "cudaMemset">();
  table.add<kInStream<describe_fill_1d>, "cudaMemsetAsync">();
  table.add<kNow<describe_fill_2d>, "cudaMemset2D">();
  table.add<kInStream<describe_fill_2d>, "cudaMemset2DAsync">();
  table.add<kNow<describe_fill_3d>, "cudaMemset3D">();
  table.add<kInStream<describe_fill_3d>, "cudaMemset3DAsync">();
}

}  // namespace margay::api

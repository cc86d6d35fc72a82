// Making tensor maps. A call is turned down for what driver 580 turns it down for on an H200.
#include <cuda.h>
#include <fmt/core.h>

#include <cstring>

#include "api/lists.h"
#include "device/context.h"
#include "isa/tensor/box.h"

namespace margay::api {
namespace {

namespace tensor = isa::tensor;
using tensor::clipped;
using tensor::Map;

constexpr unsigned kCapabilityWithTensorMaps = 90;

void require_tensor_map_room(const CUtensorMap* map) {
  const card::Card& card = device::current_context().device.card();
  if (card.capability < kCapabilityWithTensorMaps) {
    fail(Status::kNotSupported, card::capability_gap(card, "tensor maps need", kCapabilityWithTensorMaps));
  }
  require(map != nullptr, "the tensor map is null");
}

tensor::Element tensor_element_of(CUtensorMapDataType type) {
  switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
      return tensor::Element::kF64;
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
      return tensor::Element::kBf16;
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ:
      return tensor::Element::kF32Ftz;
    default:
      // Blackwell's packed types follow Hopper's.
      if (type > CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ && type <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B &&
          device::current_context().device.card().capability > kCapabilityWithTensorMaps) {
        device::unsupported("a tensor map of packed 4-bit or 6-bit values");
      }
      return tensor::Element{clipped<std::uint8_t>(type)};
  }
}

// All but the box.
Map describe_tensor(CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* sizes,
                    const cuuint64_t* strides, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require(rank >= 1 && rank <= tensor::kMostRank, "the rank is not from 1 to 5");
  require(sizes != nullptr && steps != nullptr && strides != nullptr, "an array of sizes or strides is null");
  require(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "the L2 promotion is unknown");
  if (swizzle > CU_TENSOR_MAP_SWIZZLE_128B && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B &&
      device::current_context().device.card().capability > kCapabilityWithTensorMaps) {
    device::unsupported("a tensor map whose swizzle moves 32 or 64 bytes at a time");
  }
  Map map{.address = Address::of(address).value(),
          .rank = static_cast<std::uint8_t>(rank),
          .element = tensor_element_of(type),
          .interleave = tensor::Interleave{clipped<std::uint8_t>(interleave)},
          .swizzle = tensor::Swizzle{clipped<std::uint8_t>(swizzle)},
          .fills_with_nan = clipped<std::uint8_t>(fill)};
  std::copy_n(sizes, rank, map.sizes.begin());
  std::copy_n(strides, rank - 1, map.strides.begin());
  std::transform(steps, steps + rank, map.steps.begin(), clipped<std::uint8_t>);
  return map;
}

void give_map(const Map& map, CUtensorMap* result) {
  if (const std::optional<std::string> defect = map.defect()) fail(Status::kInvalidValue, *defect);
  // The driver rounds each count down, so it lets through some boxes that no copy could use.
  Map counted = map;
  for (unsigned i = 0; map.im2col == 0 && i < map.rank; ++i) counted.box[i] -= map.box[i] % map.steps[i];
  require(fits_a_block(counted), "the box is larger than shared memory");
  std::memcpy(result, &map, sizeof map);
}

void encode_tiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                  const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps,
                  CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                  CUtensorMapFloatOOBfill fill) {
  require_tensor_map_room(result);
  Map map = describe_tensor(type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill);
  std::transform(&need(box), box + rank, map.box.begin(), clipped<std::uint16_t>);
  give_map(map, result);
}

void encode_im2col(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                   const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower, const int* upper,
                   cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                   CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require_tensor_map_room(result);
  Map map = describe_tensor(type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill);
  map.im2col = 1;
  map.box = {clipped<std::uint16_t>(channels), clipped<std::uint16_t>(pixels)};
  require(rank >= 3, "the rank is not from 3 to 5");
  require(lower != nullptr && upper != nullptr, "an array of corners is null");
  // The coordinates of a corner share 16 bits.
  const int limit = 1 << ((16 / (rank - 2)) - 1);
  for (unsigned i = 0; i < rank - 2; ++i) {
    if (std::min(lower[i], upper[i]) < -limit || std::max(lower[i], upper[i]) >= limit) {
      fail(Status::kInvalidValue, fmt::format("a corner is not from {} to {}", -limit, limit - 1));
    }
    map.lower[i] = static_cast<std::int16_t>(lower[i]);
    map.upper[i] = static_cast<std::int16_t>(upper[i]);
    require(std::int64_t{static_cast<std::uint32_t>(sizes[map.pixel_dimension(i)])} + upper[i] > lower[i],
            "the corners enclose no pixel");
  }
  give_map(map, result);
}

void replace_tensor_address(CUtensorMap* map, void* address) {
  require_tensor_map_room(map);
  const std::uint64_t value = Address::of(address).value();
  require(value != 0 && value % tensor::kChunkBytes == 0, "the tensor's address is null, or not a multiple of 16");
  std::memcpy(reinterpret_cast<std::byte*>(map) + offsetof(Map, address), &value, sizeof value);
}

}  // namespace

void list_driver_tensor_maps(Table& table) {
  table.add<encode_tiled, "cuTensorMapEncodeTiled">();
  table.add<encode_im2col, "cuTensorMapEncodeIm2col">();
  table.add<replace_tensor_address, "cuTensorMapReplaceAddress">();
}

}  // namespace margay::api

// Making tensor maps. A call is turned down for what driver 580 turns it down for on an H200. What only
// Blackwell has is held to the rules in cuda.h.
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
constexpr unsigned kCapabilityWithPackedTypes = 100;

void require_tensor_map_room(const CUtensorMap* map) {
  const card::Card& card = device::current_context().device.card();
  if (card.capability < kCapabilityWithTensorMaps) {
    fail(Status::kNotSupported, card::capability_gap(card, "tensor maps need", kCapabilityWithTensorMaps));
  }
  require(map != nullptr, "the tensor map is null");
}

void require_blackwell(std::string_view what_needs, Status status) {
  const card::Card& card = device::current_context().device.card();
  if (card.capability < kCapabilityWithPackedTypes)
    fail(status, card::capability_gap(card, what_needs, kCapabilityWithPackedTypes));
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
  if (type >= CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B && type <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B)
    require_blackwell("packed types need", Status::kInvalidValue);
  if (type == CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B && interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
    device::unsupported("an interleaved tensor map of padded 4-bit values");
  Map map{.address = Address::of(address).value(),
          .rank = static_cast<std::uint8_t>(rank),
          .element = tensor_element_of(type),
          .interleave = tensor::Interleave{clipped<std::uint8_t>(interleave)},
          .swizzle = tensor::Swizzle{clipped<std::uint8_t>(swizzle)},
          .fills_with_nan = clipped<std::uint8_t>(fill)};
  if (swizzle > CU_TENSOR_MAP_SWIZZLE_128B && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B) {
    require_blackwell("a swizzle that moves 32 or 64 bytes at a time needs", Status::kInvalidValue);
    map.swizzle = tensor::Swizzle::k128Bytes;
    map.atomicity = static_cast<tensor::Atomicity>(swizzle - CU_TENSOR_MAP_SWIZZLE_128B);
  }
  std::copy_n(sizes, rank, map.sizes.begin());
  std::copy_n(strides, rank - 1, map.strides.begin());
  std::transform(steps, steps + rank, map.steps.begin(), clipped<std::uint8_t>);
  return map;
}

void give_map(const Map& map, CUtensorMap* result) {
  if (const std::optional<std::string> defect = map.defect()) fail(Status::kInvalidValue, *defect);
  // The driver rounds each count down, so it lets through some boxes that no copy could use.
  Map counted = map;
  for (unsigned i = 0; map.layout == tensor::Layout::kTiled && i < map.rank; ++i)
    counted.box[i] -= map.box[i] % map.steps[i];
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

// Along W, H or D, whose coordinates have so many bits.
void set_corners(Map& map, unsigned index, int lower, int upper, unsigned bits) {
  const int limit = 1 << (bits - 1);
  if (std::min(lower, upper) < -limit || std::max(lower, upper) >= limit) {
    fail(Status::kInvalidValue, fmt::format("a corner is not from {} to {}", -limit, limit - 1));
  }
  map.lower[index] = static_cast<std::int16_t>(lower);
  map.upper[index] = static_cast<std::int16_t>(upper);
  require(std::int64_t{static_cast<std::uint32_t>(map.sizes[map.pixel_dimension(index)])} + upper > lower,
          "the corners enclose no pixel");
}

void encode_im2col(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                   const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower, const int* upper,
                   cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                   CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require_tensor_map_room(result);
  Map map = describe_tensor(type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill);
  map.layout = tensor::Layout::kIm2col;
  map.box = {clipped<std::uint16_t>(channels), clipped<std::uint16_t>(pixels)};
  require(rank >= 3, "the rank is not from 3 to 5");
  require(lower != nullptr && upper != nullptr, "an array of corners is null");
  // The coordinates of a corner share 16 bits.
  for (unsigned i = 0; i < rank - 2; ++i) set_corners(map, i, lower[i], upper[i], 16 / (rank - 2));
  give_map(map, result);
}

void encode_wide_im2col(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                        const cuuint64_t* sizes, const cuuint64_t* strides, int lower, int upper, cuuint32_t channels,
                        cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                        CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                        CUtensorMapFloatOOBfill fill) {
  require_tensor_map_room(result);
  require_blackwell("wide im2col maps need", Status::kNotSupported);
  Map map = describe_tensor(type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill);
  require(mode <= CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128, "the mode is unknown");
  require(rank >= 3, "the rank is not from 3 to 5");
  map.layout = tensor::Layout::kWideIm2col;
  map.box = {clipped<std::uint16_t>(channels),
             clipped<std::uint16_t>(mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 ? 128 : pixels)};
  set_corners(map, 0, lower, upper, 16);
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
  table.add<encode_wide_im2col, "cuTensorMapEncodeIm2colWide">();
  table.add<replace_tensor_address, "cuTensorMapReplaceAddress">();
}

}  // namespace margay::api

// The commonest fetches, a row of lanes at a time: from an image of one level and one layer, with no offsets, into
// registers of 32 bits.
#include <cstring>

#include "base/cpu_level.h"
#include "exec/handlers/textures.h"
#include "isa/lift.h"
#include "isa/textures.h"
#include "texture/filter.h"

namespace margay::exec {
namespace {

using texture::TexelRows;

template <class Channel>
[[gnu::always_inline]] inline void read_channels(const Access& access, unsigned channels, TexelRows& texels) {
  const std::uint64_t* const offsets = access.offsets;
  for (std::size_t i = 0; i < channels; ++i) {
    const std::byte* const first = access.base + (i * sizeof(Channel));
    const auto read = [&](unsigned lane) {
      Channel value = 0;
      std::memcpy(&value, first + offsets[lane], sizeof value);
      texels[i][lane] = value;
    };
    if (access.lanes == kAllLanes) {
#pragma GCC unroll 32
      for (unsigned lane = 0; lane < kWarpSize; ++lane) read(lane);
    } else {
      for (const unsigned lane : Lanes(access.lanes)) read(lane);
    }
  }
}

// Where an address is 0, the texel is the border's or, by index, zero. Returns false if the block has failed.
[[gnu::always_inline]] inline bool read_texels(const TextureCall& call, const PerLane<std::uint64_t>& addresses,
                                               LaneMask lanes, TexelRows& texels) {
  const texture::Format format = call.object.image.format;
  const auto set = [&](unsigned lane, const texture::Texel& texel) {
    for (unsigned i = 0; i < format.channels; ++i) texels[i][lane] = texel[i];
  };
  const LaneMask outside = lanes & isa::lanes_equal_to<std::uint64_t>(addresses.data(), 0);
  for (unsigned i = 0; i < format.channels; ++i) texels[i].fill(0);
  if (outside != 0 && !isa::TextureModes::from(call.instruction.modes).integer_coordinates) {
    const texture::Texel border = format.from_border(call.object.sampler.border);
    for (const unsigned lane : Lanes(outside)) set(lane, border);
  }
  const auto read = [&](const Access& access) __attribute__((always_inline)) {
    if (format.bits == 32) return read_channels<std::uint32_t>(access, format.channels, texels);
    if (format.bits == 16) return read_channels<std::uint16_t>(access, format.channels, texels);
    if (format.bits == 8) return read_channels<std::uint8_t>(access, format.channels, texels);
    for (const unsigned lane : Lanes(access.lanes)) set(lane, format.unpack(access.at(lane)));
  };
  return access_lanes(call.warp, {&call.instruction, AccessKind::kRead, ptx::Space::kGlobal, format.bytes()}, addresses,
                      lanes & ~outside, read, [](unsigned) {});
}

// Channels that the format lacks are zero.
[[gnu::always_inline]] inline void give_channels(const TextureCall& call, const TexelRows& registers) {
  alignas(isa::kRowAlignment) static constexpr PerLane<std::uint32_t> kZeros{};
  for (unsigned i = 0; i < call.instruction.result_count; ++i) {
    auto* const row = call.instruction.operands[i].row<std::uint32_t>(call.warp.registers());
    const PerLane<std::uint32_t>& values = i < call.object.image.format.channels ? registers[i] : kZeros;
    if (call.lanes == kAllLanes) {
      std::memcpy(row, values.data(), sizeof values);
    } else {
      isa::blend(row, values.data(), call.lanes);
    }
  }
}

void fetch_nearest(const TextureCall& call, texture::Coordinates coordinates) {
  const bool by_index = isa::TextureModes::from(call.instruction.modes).integer_coordinates;
  alignas(isa::kRowAlignment) PerLane<std::uint64_t> addresses;
  texture::locate_nearest(call.object, coordinates, by_index, addresses);
  alignas(isa::kRowAlignment) TexelRows texels;
  if (!read_texels(call, addresses, call.lanes, texels)) return;
  call.object.image.format.to_registers(texels);
  give_channels(call, texels);
}

void fetch_squares(const TextureCall& call, texture::Coordinates coordinates) {
  alignas(isa::kRowAlignment) texture::SquareRows square;
  texture::locate_squares(call.object, coordinates, square);
  alignas(isa::kRowAlignment) std::array<TexelRows, texture::Footprint::kSquare> texels;
  for (unsigned tap = 0; tap < square.size(); ++tap) {
    const LaneMask lanes = call.lanes & isa::true_lanes(square[tap].used.data());
    if (!read_texels(call, square[tap].addresses, lanes, texels[tap])) return;
  }
  alignas(isa::kRowAlignment) TexelRows registers;
  texture::blend(call.object.image.format, square, texels, registers);
  give_channels(call, registers);
}

}  // namespace

bool fetch_by_rows(const TextureCall& call) {
  static const auto kFetchNearest = ForCpu<fetch_nearest>::best();
  static const auto kFetchSquares = ForCpu<fetch_squares>::best();
  const auto modes = isa::TextureModes::from(call.instruction.modes);
  const isa::MemoryForm& values = call.instruction.memory;
  const bool plain_results = values.type != ptx::Type::kF16 && values.type != ptx::Type::kF16x2 &&
                             call.instruction.result_count == values.elements;
  if (modes.op != isa::TextureOp::kFetch || modes.layered || modes.cube || modes.has_offsets || !plain_results)
    return false;
  const bool nearest = texture::has_nearest_texels(call.object, modes.integer_coordinates);
  if (!nearest && (modes.integer_coordinates || !texture::has_squares(call.object))) return false;

  std::array<const std::uint32_t*, 3> rows{};
  for (unsigned axis = 0; axis < modes.axes; ++axis)
    rows[axis] = call.instruction.source(1 + axis).row<const std::uint32_t>(call.warp.registers());
  (nearest ? kFetchNearest : kFetchSquares)(call, std::span(rows).first(modes.axes));
  return true;
}

}  // namespace margay::exec

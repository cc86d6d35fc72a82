// Texture fetches and queries. src/texture says which texels a lane needs; they are then read as ordinary accesses, one
// tap of the whole warp at a time, so that checkers see them.
#include "exec/handlers/textures.h"

#include <fmt/core.h>

#include "exec/handlers/handlers.h"
#include "isa/floats.h"
#include "isa/lift.h"
#include "isa/textures.h"
#include "texture/filter.h"
#include "texture/level_of_detail.h"

namespace margay::exec {
namespace {

using isa::TextureModes;
using isa::TextureOp;
using program::Instruction;
using texture::Footprint;
using texture::Texel;

class Fetcher {
 public:
  explicit Fetcher(const TextureCall& call)
      : call_(call), modes_(TextureModes::from(call.instruction.modes)), format_(call.object.image.format) {}

  void run() {
    if (modes_.integer_coordinates) {
      for (const unsigned lane : Lanes(call_.lanes)) plan_by_index(lane);
    } else {
      plan();
    }
    unsigned most_taps = 0;
    for (const unsigned lane : Lanes(call_.lanes)) most_taps = std::max(most_taps, footprints_[lane].count);
    for (unsigned tap = 0; tap < most_taps && !call_.warp.block().failure(); ++tap) read_tap(tap);
    if (call_.warp.block().failure()) return;
    PerLane<Texel> results;
    for (const unsigned lane : Lanes(call_.lanes)) results[lane] = registers_of(lane);
    give(results);
  }

 private:
  unsigned first_coordinate() const { return modes_.layered ? 2 : 1; }
  unsigned after_coordinates() const { return 1U + modes_.coordinate_rows; }
  std::uint32_t layer(unsigned lane) const { return modes_.layered ? call_.source(1, lane) : 0; }

  std::uint32_t offset(unsigned axis, unsigned lane) const {
    if (!modes_.has_offsets || axis >= modes_.axes) return 0;
    const unsigned level_rows = modes_.op == TextureOp::kFetchAtLevel ? 1 : 0;
    return call_.source(after_coordinates() + level_rows + (2U * modes_.gradient_rows) + axis, lane);
  }

  texture::Vector vector_at(unsigned first, unsigned lane) const {
    texture::Vector vector{};
    for (unsigned axis = 0; axis < modes_.axes; ++axis)
      vector[axis] = std::bit_cast<float>(call_.source(first + axis, lane));
    return vector;
  }

  int level_of(unsigned lane) const {
    const texture::Object& object = call_.object;
    const unsigned first = after_coordinates();
    if (modes_.op == TextureOp::kFetchAtLevel)
      return explicit_level(object, std::bit_cast<float>(call_.source(first, lane)));
    if (modes_.op != TextureOp::kFetchByGradients) return base_level(object);
    return level_from_gradients(object, vector_at(first, lane), vector_at(first + modes_.gradient_rows, lane));
  }

  void plan() {
    PerLane<texture::Fetch> fetches;
    for (unsigned axis = 0; axis < modes_.axes; ++axis) {
      const auto* const row =
          call_.instruction.source(first_coordinate() + axis).row<const float>(call_.warp.registers());
      for (unsigned lane = 0; lane < kWarpSize; ++lane) fetches[lane].position[axis] = row[lane];
    }
    const bool gathers = modes_.op == TextureOp::kGather;
    const bool has_levels = call_.object.image.levels.size() > 1 && !gathers;
    for (const unsigned lane : Lanes(modes_.layered || modes_.has_offsets || has_levels ? call_.lanes : 0)) {
      texture::Fetch& fetch = fetches[lane];
      fetch.layer = layer(lane);
      for (unsigned axis = 0; axis < modes_.axes; ++axis) fetch.offsets[axis] = static_cast<int>(offset(axis, lane));
      if (has_levels) fetch.level = level_of(lane);
    }
    (gathers ? texture::gather : texture::sample)(call_.object, fetches, call_.lanes, footprints_);
  }

  void plan_by_index(unsigned lane) {
    std::array<std::uint32_t, 3> position{};
    for (unsigned axis = 0; axis < modes_.axes; ++axis)
      position[axis] = call_.source(first_coordinate() + axis, lane) + offset(axis, lane);
    const std::uint32_t level = modes_.op == TextureOp::kFetchAtLevel ? call_.source(after_coordinates(), lane) : 0;
    footprints_[lane].count = 1;
    footprints_[lane].taps[0] = {
        locate_texel(call_.object.image, position, layer(lane), level, modes_.op == TextureOp::kFetchAtLevel),
        texture::kOne, true};
  }

  void read_tap(unsigned index) {
    PerLane<std::uint64_t> addresses{};
    LaneMask reading = 0;
    for (const unsigned lane : Lanes(call_.lanes)) {
      const texture::Tap& tap = footprints_[lane].taps[index];
      if (index >= footprints_[lane].count || !tap.used) continue;
      addresses[lane] = tap.address.value();
      if (tap.address) {
        reading |= lane_bit(lane);
      } else {
        texels_[lane][index] = modes_.integer_coordinates ? Texel{} : format_.from_border(call_.object.sampler.border);
      }
    }
    const auto unpack = [&](const Access& access) {
      for (const unsigned lane : Lanes(access.lanes)) texels_[lane][index] = format_.unpack(access.at(lane));
    };
    access_lanes(call_.warp, {&call_.instruction, AccessKind::kRead, ptx::Space::kGlobal, format_.bytes()}, addresses,
                 reading, unpack, [&](unsigned lane) { texels_[lane][index] = {}; });
  }

  Texel registers_of(unsigned lane) const {
    const texture::Texels& texels = texels_[lane];
    if (modes_.op == TextureOp::kGather) {
      const auto of = [&](unsigned tap) {
        const Texel& texel = texels[tap];
        return (format_.is_integer() ? format_.to_registers(texel)
                                     : pass_through_filter(format_, texel))[modes_.component];
      };
      return {of(2), of(3), of(1), of(0)};
    }
    const texture::Sampler& sampler = call_.object.sampler;
    const bool filters = sampler.linear || footprints_[lane].count > 1;
    if (!filters || modes_.integer_coordinates || format_.is_integer()) return format_.to_registers(texels[0]);
    return blend(format_, footprints_[lane], texels);
  }

  void give(PerLane<Texel>& results) const {
    const Instruction& instruction = call_.instruction;
    const ptx::Type type = instruction.memory.type;
    for (const unsigned lane : Lanes(type == ptx::Type::kF16 || type == ptx::Type::kF16x2 ? call_.lanes : 0)) {
      Texel& values = results[lane];
      for (std::uint32_t& value : values) value = isa::Half::narrow(std::bit_cast<float>(value));
      if (type == ptx::Type::kF16x2) values = {values[0] | (values[1] << 16), values[2] | (values[3] << 16)};
    }
    for (unsigned i = 0; i < instruction.result_count; ++i) {
      // A result after the values says that the texels are resident, as all are.
      const bool is_value = i < instruction.memory.elements;
      fill_row(instruction.operands[i], call_.warp.registers(), call_.lanes,
               [&](unsigned lane) { return is_value ? results[lane][i] : isa::kTrue; });
    }
  }

  const TextureCall& call_;
  const TextureModes modes_;
  const texture::Format format_;
  PerLane<Footprint> footprints_;
  PerLane<texture::Texels> texels_;
};

// The layers are the side after the last, and the sides after that are 0.
std::uint32_t side_of(const texture::Object& object, unsigned side, std::uint32_t level) {
  const texture::Image& image = object.image;
  if (level >= image.levels.size()) return 0;
  const std::array<std::uint32_t, 3>& sides = image.levels[level].sides;
  if (side < std::max(image.dimensions, 1U)) return sides[side];
  if (side != image.dimensions) return 0;
  if (object.is_surface) return image.layered || image.cube ? sides[2] : 0;
  if (image.layered) return sides[2] / (image.cube ? texture::kCubeFaces : 1);
  return side == 1 ? 1 : 0;
}

void query(const TextureCall& call) {
  const unsigned side = TextureModes::from(call.instruction.modes).component;
  for (const unsigned lane : Lanes(call.lanes)) {
    const std::uint32_t level = call.instruction.source_count() > 1 ? call.source(1, lane) : 0;
    call.instruction.operands[0].set(call.warp.registers(), lane, side_of(call.object, side, level));
  }
}

// The fault has no bytes, and its address is the handle if that was once good.
[[gnu::noinline]] void raise_missing_object(Warp& warp, const Instruction& instruction, LaneMask lanes,
                                            std::uint64_t handle, bool surface) {
  const bool destroyed = texture::was_published(handle) && texture::find(handle) == nullptr;
  const std::string_view noun = surface ? "surface object" : "texture object";
  const Fault fault{.kind = FaultKind::kBadAddress,
                    .status = Status::kIllegalAddress,
                    .instruction = &instruction,
                    .lane = first_lane(lanes),
                    .message = destroyed ? fmt::format("the {} has been destroyed", noun)
                                         : fmt::format("{:#x} is not a {}", handle, noun),
                    .address = destroyed ? handle : 0};
  if (!warp.raise(fault)) return;
  for (const unsigned lane : Lanes(lanes)) clear_results(warp, instruction, lane);
}

[[gnu::noinline]] void run_on_object(const TextureCall& call) {
  const TextureModes modes = TextureModes::from(call.instruction.modes);
  if (modes.op == TextureOp::kQuery || modes.op == TextureOp::kSurfaceQuery) return query(call);
  if (call.object.is_surface) return access_surface(call);
  if (modes.op == TextureOp::kFetchByGradients && call.object.sampler.anisotropy > 1) {
    refuse_instruction(call.warp, call.instruction, "margay has no anisotropic filtering; set maxAnisotropy to 1");
  }
  if (modes.op == TextureOp::kFetchByGradients && modes.cube && call.object.image.levels.size() > 1) {
    refuse_instruction(call.warp, call.instruction,
                       "margay cannot choose a cube's level from gradients; give the level");
  }
  if (!fetch_by_rows(call)) Fetcher(call).run();
}

After texture_instruction(Warp& warp, const Instruction& instruction, LaneMask active) {
  const bool wants_surface = TextureModes::from(instruction.modes).op >= TextureOp::kSurfaceQuery;
  const auto* const handles = instruction.source(0).row<const std::uint64_t>(warp.registers());
  while (active != 0) {
    const std::uint64_t handle = handles[first_lane(active)];
    const LaneMask alike = active & isa::lanes_equal_to(handles, handle);
    active &= ~alike;
    const texture::Object* const object = texture::find(handle);
    if (object != nullptr && object->is_surface == wants_surface) {
      run_on_object({warp, instruction, *object, alike});
    } else {
      raise_missing_object(warp, instruction, alike, handle, wants_surface);
    }
    if (warp.block().failure()) return After::kFail;
  }
  return After::kContinue;
}

}  // namespace

void add_texture_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kTexture, ForCpu<texture_instruction>::best());
}

}  // namespace margay::exec

#include "device/arrays.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "device/allocations.h"

namespace margay::device {
namespace {

using Shape = ArrayShape;

constexpr unsigned kColorAttachment = 0x20;
constexpr unsigned kSparse = 0x40;
constexpr unsigned kDeferredMapping = 0x80;

// The cudaDeviceAttr of the longest width, height and depth; 0 for a side that is not limited by itself.
using Limits = std::array<int, 3>;
struct ArrayKind {
  Limits texture;
  Limits surface;
};
constexpr ArrayKind k1d = {{21, 0, 0}, {55, 0, 0}};
constexpr ArrayKind k2d = {{22, 23, 0}, {56, 57, 0}};
constexpr ArrayKind k3d = {{24, 25, 26}, {58, 59, 60}};
constexpr ArrayKind kLayered1d = {{42, 0, 43}, {61, 0, 62}};
constexpr ArrayKind kLayered2d = {{27, 28, 29}, {63, 64, 65}};
constexpr ArrayKind kCube = {{52, 0, 0}, {66, 0, 0}};
constexpr ArrayKind kLayeredCube = {{53, 0, 54}, {67, 0, 68}};
constexpr Limits kAlternative3d = {47, 48, 49};
constexpr Limits kGather = {45, 46, 0};

unsigned dimensions_of(const Shape& shape) {
  if (shape.height == 0) return 1;
  return shape.depth == 0 || shape.has(Shape::kLayered | Shape::kCube) ? 2 : 3;
}

const ArrayKind& kind_of(const Shape& shape) {
  if (shape.has(Shape::kCube)) return shape.has(Shape::kLayered) ? kLayeredCube : kCube;
  if (shape.has(Shape::kLayered)) return shape.height == 0 ? kLayered1d : kLayered2d;
  if (shape.height == 0) return k1d;
  return shape.depth == 0 ? k2d : k3d;
}

void check_size(const Shape& shape, const Device& device) {
  const auto fits = [&](const Limits& limits) {
    const std::array sides = {shape.width, shape.height, shape.depth};
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (limits[i] != 0 && sides[i] > static_cast<std::uint64_t>(device.attribute(limits[i]).value_or(0)))
        return false;
    }
    return true;
  };
  const ArrayKind& kind = kind_of(shape);
  if ((fits(kind.texture) || (&kind == &k3d && fits(kAlternative3d))) &&
      (!shape.has(Shape::kSurface) || fits(kind.surface)) && (!shape.has(Shape::kGather) || fits(kGather))) {
    return;
  }
  fail(Status::kInvalidValue,
       fmt::format("an array of {} x {} x {} is too large for the {}", shape.width, shape.height, shape.depth,
                   device.card().short_name),
       "the sides count texels, not bytes");
}

void check(const Shape& shape, const Device& device) {
  require(!shape.has(kSparse | kDeferredMapping), "the device has no sparse or deferred arrays", Status::kNotSupported);
  require(!shape.has(~(Shape::kLayered | Shape::kSurface | Shape::kCube | Shape::kGather | kColorAttachment)),
          "a flag is unknown");
  require(shape.width != 0, "the width is 0");
  const bool layered = shape.has(Shape::kLayered);
  require(layered ? shape.depth != 0 : shape.height != 0 || shape.depth == 0, "the sides do not suit the flags");
  if (shape.has(Shape::kCube)) {
    require(shape.width == shape.height, "a cube's faces are not square");
    require(layered ? shape.depth % texture::kCubeFaces == 0 : shape.depth == texture::kCubeFaces,
            "a cube's depth counts its 6 faces");
  }
  require(!shape.has(Shape::kGather) || &kind_of(shape) == &k2d, "only a 2D array can be for gathering");
  check_size(shape, device);
}

texture::Level level_of(const Shape& shape, Address address) {
  const auto side = [](std::uint64_t length) { return static_cast<std::uint32_t>(std::max<std::uint64_t>(length, 1)); };
  return {address, {side(shape.width), side(shape.height), side(shape.depth)}, shape.width * shape.format.bytes()};
}

Shape shape_at(Shape shape, unsigned level) {
  const auto halve = [&](std::uint64_t& side) { side = side == 0 ? 0 : std::max<std::uint64_t>(side >> level, 1); };
  if (dimensions_of(shape) == 3) halve(shape.depth);
  halve(shape.width);
  halve(shape.height);
  return shape;
}

std::vector<std::shared_ptr<Array>> create_levels(const Shape& shape, unsigned wanted) {
  const Context& context = current_context();
  check(shape, context.device);
  const std::uint64_t longest = std::max({shape.width, shape.height, dimensions_of(shape) == 3 ? shape.depth : 0});
  const unsigned count = std::clamp(wanted, 1U, static_cast<unsigned>(std::bit_width(longest)));
  std::vector<std::uint64_t> offsets = {0};
  for (unsigned index = 0; index < count; ++index) {
    const texture::Level level = level_of(shape_at(shape, index), {});
    offsets.push_back(round_up(offsets.back(), texture::kMostTexelBytes) +
                      (level.pitch * level.sides[1] * level.sides[2]));
  }
  const Address address = allocate(memory::Kind::kArray, offsets.back());
  std::vector<std::shared_ptr<Array>> levels;
  levels.reserve(count);
  for (unsigned index = 0; index < count; ++index) {
    levels.push_back(
        create<Array>(context, shape_at(shape, index), address + round_up(offsets[index], texture::kMostTexelBytes)));
  }
  return levels;
}

}  // namespace

Array::Array(const Context& context, const ArrayShape& its_shape, Address address)
    : Object(&context), shape(its_shape), level(level_of(its_shape, address)) {}

Place Array::place(std::uint64_t x, std::uint64_t y, std::uint64_t z, const sched::Extent& extent) const {
  const auto inside = [](std::uint64_t start, std::uint64_t length, std::uint64_t side) {
    return start <= side && length <= side - start;
  };
  if (!inside(x, extent.width, level.pitch) || !inside(y, extent.height, level.sides[1]) ||
      !inside(z, extent.depth, level.sides[2])) {
    fail(Status::kInvalidValue,
         fmt::format("a box of {} x {} x {} at ({}, {}, {}) leaves an array of {} x {} x {}, where x counts bytes",
                     extent.width, extent.height, extent.depth, x, y, z, level.pitch, level.sides[1], level.sides[2]),
         "check which of the sizes count bytes and which count texels");
  }
  return {level.address, Side::kDevice, level.pitch, level.sides[1], x, y, z};
}

Place Array::flat_place(std::uint64_t x, std::uint64_t y, std::uint64_t size) const {
  require(x <= level.pitch && y < level.sides[1], "the offset lies outside the array");
  const std::uint64_t start = (y * level.pitch) + x;
  if (size > bytes() - start) {
    fail(Status::kInvalidValue, fmt::format("{} at offset {} leave an array of {}", counted(size, "byte"),
                                            with_commas(start), counted(bytes(), "byte")));
  }
  return {level.address + start, Side::kDevice};
}

Handle create_array(const ArrayShape& shape) {
  return create_levels(shape, 1).front()->handle();
}

Handle create_mipmapped_array(const ArrayShape& shape, unsigned levels) {
  std::vector<std::shared_ptr<Array>> arrays = create_levels(shape, levels);
  for (const std::shared_ptr<Array>& array : arrays) array->in_mipmap = true;
  const auto mipmap = create<MipmappedArray>(&current_context());
  mipmap->levels = std::move(arrays);
  return mipmap->handle();
}

void destroy_array(const void* handle) {
  const auto array = lookup<Array>(handle);
  require(!array->in_mipmap, "the array is a level of a mipmapped array, and goes with that");
  free_device(array->level.address);
  withdraw(*array);
}

void destroy_mipmapped_array(const void* handle) {
  const auto mipmap = lookup<MipmappedArray>(handle);
  free_device(mipmap->levels.front()->level.address);
  for (const std::shared_ptr<Array>& array : mipmap->levels) withdraw(*array);
  withdraw(*mipmap);
}

texture::Image image_of(std::span<const std::shared_ptr<Array>> levels) {
  const Shape& shape = levels.front()->shape;
  texture::Image image{shape.format, dimensions_of(shape), shape.has(Shape::kLayered), shape.has(Shape::kCube)};
  for (const std::shared_ptr<Array>& array : levels) image.levels.push_back(array->level);
  return image;
}

}  // namespace margay::device

#include "device/textures.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "card/attributes.h"
#include "device/allocations.h"

namespace margay::device {
namespace {

using texture::Numeric;
using Type = Resource::Type;

struct TextureRecords {
  std::map<std::uint64_t, TextureRecord> by_handle;
  // Destroyed while kernels may still use them, with the work to wait for.
  std::vector<std::pair<std::uint64_t, std::vector<sched::WorkPtr>>> retiring;
};

std::uint64_t limit(const Device& device, int attribute) {
  return device.attribute(attribute).value_or(0);
}

// A GPU does not check that the texels lie inside the allocation. Margay does when one is fetched.
texture::Image image_in_memory(const Resource& resource, const Device& device) {
  require(allocation_at(resource.address) != nullptr, "the texels are not in memory that the device can reach");
  if (const std::uint64_t alignment = limit(device, card::attribute::kTextureAlignment);
      resource.address.value() % alignment != 0) {
    fail(Status::kInvalidValue, fmt::format("the texels are not aligned to {} bytes", alignment));
  }
  const bool linear = resource.type == Type::kLinear;
  const std::uint64_t width = linear ? resource.bytes / resource.format.bytes() : resource.width;
  if (linear) {
    require(width <= widest_linear_texture(device, resource.format), "the texture has too many texels");
  } else {
    require(resource.bytes % limit(device, card::attribute::kTexturePitchAlignment) == 0,
            "the pitch is not a multiple of texturePitchAlignment");
    require(width <= limit(device, card::attribute::kMaxTexture2DLinearWidth) &&
                resource.height <= limit(device, card::attribute::kMaxTexture2DLinearHeight) &&
                resource.bytes <= limit(device, card::attribute::kMaxTexture2DLinearPitch),
            "the texture is too large");
    require(width != 0, "the width is 0");
  }
  const auto height = static_cast<std::uint32_t>(std::max<std::uint64_t>(resource.height, 1));
  return {.format = resource.format,
          .dimensions = linear ? 0U : 2U,
          .levels = {{resource.address, {static_cast<std::uint32_t>(width), height, 1}, resource.bytes}}};
}

void narrow(texture::Image& image, const View& view) {
  require(!view.format || view.format->bytes() == image.format.bytes(),
          "the view's texels have another size than the array's");
  require(view.sides[0] == image.levels[0].sides[0], "the view has another width than the array");
  require(view.levels[0] <= view.levels[1] && view.levels[1] < image.levels.size(),
          "the view's levels are not all in the array");
  image.format = view.format.value_or(image.format);
  image.levels = {image.levels.begin() + view.levels[0], image.levels.begin() + view.levels[1] + 1};
  if (!image.layered) return;
  require(view.layers[0] <= view.layers[1] && view.layers[1] < image.levels[0].sides[2],
          "the view's layers are not all in the array");
  for (texture::Level& level : image.levels) {
    level.address = level.row(0, view.layers[0]);
    level.sides[2] = view.layers[1] - view.layers[0] + 1;
    require(!image.cube || level.sides[2] % texture::kCubeFaces == 0, "the view's layers are not whole cubes");
  }
}

texture::Image image_of(const Resource& resource, const std::optional<View>& view) {
  if (resource.type >= Type::kLinear) return image_in_memory(resource, current_context().device);
  texture::Image image = resource.type == Type::kArray ? image_of(std::array{lookup<Array>(resource.array)})
                                                       : image_of(lookup<MipmappedArray>(resource.array)->levels);
  if (view) narrow(image, *view);
  return image;
}

void withdraw_retired() {
  std::erase_if(lasting<TextureRecords>().retiring, [](const auto& entry) {
    const bool unused = std::ranges::all_of(entry.second, &sched::Work::is_complete);
    if (unused) texture::withdraw(entry.first);
    return unused;
  });
}

std::uint64_t record(texture::Object object, TextureRecord entry) {
  entry.is_surface = object.is_surface;
  entry.context = &current_context();
  const std::uint64_t handle = texture::publish(std::move(object));
  lasting<TextureRecords>().by_handle.emplace(handle, entry);
  return handle;
}

}  // namespace

texture::Format format_of(const Resource& resource, const std::optional<View>& view) {
  return image_of(resource, view).format;
}

bool can_be_normalized(const texture::Format& format) {
  return format.is_integer() && format.bits <= 16;
}

std::uint64_t widest_linear_texture(const Device& device, const texture::Format& format) {
  // The attribute holds for the largest texels. Smaller ones may fill as many bytes, up to a limit of their own.
  constexpr unsigned kSmallestCounted = 4;
  return limit(device, card::attribute::kMaxTexture1DLinearWidth) * texture::kMostTexelBytes /
         std::max(format.bytes(), kSmallestCounted);
}

std::uint64_t create_texture(const Resource& resource, const Sampling& sampling, const std::optional<View>& view) {
  texture::Object object{image_of(resource, view), sampling.sampler};
  texture::Format& format = object.image.format;
  if (sampling.normalizes_integers && can_be_normalized(format)) {
    format.numeric = format.numeric == Numeric::kSigned ? Numeric::kSnorm : Numeric::kUnorm;
  }
  format.srgb = sampling.srgb && format.numeric == Numeric::kUnorm && format.bits == 8;
  texture::Sampler& sampler = object.sampler;
  if (resource.type == Type::kMipmappedArray || object.image.cube) sampler.normalized = true;
  if (resource.type == Type::kLinear) {
    sampler = {.address = {texture::AddressMode::kBorder, texture::AddressMode::kClamp, texture::AddressMode::kClamp}};
  }
  return record(std::move(object),
                {resource, sampling, resource.type < Type::kLinear ? view : std::nullopt, format_of(resource, {})});
}

std::uint64_t create_surface(const Resource& resource) {
  require(resource.type == Type::kArray, "a surface can only be made of an array");
  return record({.image = image_of(resource, {}), .is_surface = true}, {resource});
}

const TextureRecord& texture_record(std::uint64_t handle, bool is_surface) {
  const auto& records = lasting<TextureRecords>().by_handle;
  const auto found = records.find(handle);
  if (found == records.end() || found->second.is_surface != is_surface) {
    fail(Status::kInvalidValue,
         fmt::format("{:#x} names no live {} object", handle, is_surface ? "surface" : "texture"));
  }
  return found->second;
}

// Programs destroy an object straight after the launch that uses it, and get away with that on a GPU.
void destroy_texture(std::uint64_t handle) {
  current_context();
  TextureRecords& records = lasting<TextureRecords>();
  if (const auto entry = records.by_handle.extract(handle))
    records.retiring.emplace_back(handle, entry.mapped().context->all_work());
  withdraw_retired();
}

void release_textures(const Context& context) {
  std::erase_if(lasting<TextureRecords>().by_handle, [&](const auto& entry) {
    if (entry.second.context == &context) texture::withdraw(entry.first);
    return entry.second.context == &context;
  });
  withdraw_retired();
}

}  // namespace margay::device

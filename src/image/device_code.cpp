#include "image/device_code.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace margay::image {
namespace {

// __fatBinC_Wrapper_t, of the toolkit's fatbinary_section.h.
struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const void* data;
  const void* const* objects;  // null-terminated, in kLinkedVersion
};

constexpr std::string_view kWrapperMagic = "\xb1\x43\x62\x46";
constexpr std::uint32_t kLinkedVersion = 2;

}  // namespace

Format format_of(const void* image) {
  // No magic number holds a zero, and PTX text may be shorter than one.
  const auto* const text = static_cast<const char*>(image);
  const Bytes start(text, strnlen(text, 4));
  if (start == kWrapperMagic) return Format::kWrapper;
  if (FatBinary::starts(start)) return Format::kFatBinary;
  return start == ELFMAG ? Format::kCubin : Format::kPtx;
}

std::vector<FatBinary> relocatable_units(Bytes file) {
  std::vector<FatBinary> units;
  // An archive stores its members as they are, so each object is found by its magic number.
  for (std::size_t at = file.find(ELFMAG); at != Bytes::npos; at = file.find(ELFMAG, at + 1)) {
    const std::optional<ElfFile> object = ElfFile::parse(file.substr(at));
    if (!object) continue;
    for (FatBinary& unit : FatBinary::parse_all(object->section("__nv_relfatbin"))) {
      if (!unit.is_device_runtime()) units.push_back(std::move(unit));
    }
  }
  return units;
}

DeviceCode DeviceCode::in_memory(const void* image) {
  if (format_of(image) != Format::kWrapper) return DeviceCode(FatBinary::in_memory(image));
  const auto& wrapper = *static_cast<const Wrapper*>(image);
  FatBinary whole = FatBinary::in_memory(wrapper.data);
  if (wrapper.version != kLinkedVersion || wrapper.objects == nullptr) return DeviceCode(std::move(whole));
  std::vector<FatBinary> objects;
  for (const void* const* object = wrapper.objects; *object != nullptr; ++object) {
    objects.push_back(FatBinary::in_memory(*object));
  }
  return {std::move(whole), std::move(objects)};
}

std::vector<DeviceCode> DeviceCode::in_file(const ElfFile& file) {
  // The wrappers' pointers are not filled in until the file is loaded, so they tell only how many device links there
  // were. Each left an image without PTX, and all their objects are taken as one module.
  const std::vector<FatBinary> objects = FatBinary::parse_all(file.section("__nv_relfatbin"));
  const Bytes wrappers = file.section(".nvFatBinSegment");
  std::size_t links = 0;
  for (std::size_t at = 0; const auto wrapper = read_at<Wrapper>(wrappers, at); at += sizeof(Wrapper)) {
    links += wrapper->version == kLinkedVersion ? 1 : 0;
  }

  std::vector<DeviceCode> modules;
  bool objects_used = objects.empty();
  for (FatBinary& whole : FatBinary::parse_all(file.section(".nv_fatbin"))) {
    if (links == 0 || whole.oldest_ptx() != nullptr) {
      modules.emplace_back(std::move(whole));
      continue;
    }
    --links;
    if (!std::exchange(objects_used, true)) modules.emplace_back(std::move(whole), objects);
  }
  if (!objects_used) modules.emplace_back(FatBinary(), objects);
  return modules;
}

DeviceCode::DeviceCode(FatBinary whole) : image_(std::move(whole)), units_{image_} {}

DeviceCode::DeviceCode(FatBinary linked, std::vector<FatBinary> objects)
    : image_(std::move(linked)), units_(std::move(objects)) {
  std::erase_if(units_, [](const FatBinary& unit) { return unit.is_device_runtime(); });
  // Link-time optimisation leaves its PTX, if any, in the linked image.
  if (image_.oldest_ptx() != nullptr) units_ = {image_};
}

bool DeviceCode::has_ptx() const {
  return std::ranges::any_of(units_, [](const FatBinary& unit) { return unit.oldest_ptx() != nullptr; });
}

unsigned DeviceCode::least_capability() const {
  unsigned least = 0;
  for (const FatBinary& unit : units_) {
    if (const Entry* ptx = unit.oldest_ptx()) least = std::max(least, ptx->arch);
  }
  return least;
}

std::vector<const Entry*> DeviceCode::ptx_for(unsigned capability) const {
  std::vector<const Entry*> chosen;
  for (const FatBinary& unit : units_) {
    if (unit.oldest_ptx() == nullptr) continue;
    chosen.push_back(unit.best(EntryKind::kPtx, capability));
    if (chosen.back() == nullptr) return {};
  }
  return chosen;
}

std::string DeviceCode::no_ptx_advice() const {
  // With its suffix, without which the code for wgmma or tcgen05 would be left out.
  const std::string target = image_.entries().empty() ? "sm_80" : image_.entries().front().target();
  const std::string arch = target.substr(target.find('_') + 1);
  return fmt::format(
      "has no PTX, only machine code ({0}), and margay runs PTX.\n"
      "  Rebuild with -arch=sm_{1}, or in CMake with CUDA_ARCHITECTURES {1} (not {1}-real or native).\n"
      "  To leave the build files alone, rebuild from clean with NVCC_APPEND_FLAGS='-gencode "
      "arch=compute_{1},code=compute_{1}'",
      image_.targets(), arch);
}

}  // namespace margay::image

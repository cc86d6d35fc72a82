#include "device/code.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "device/device.h"
#include "image/carried_ptx.h"
#include "ptx/parser.h"

namespace margay::device {
namespace {

// The driver that margay stands in for stops at 9.0. Later toolkits of CUDA 13 are let through, up to 13.5.
constexpr unsigned kNewestPtxVersion = 95;

// Current nvcc cannot target the older cards, so a profile applies its limits to newer PTX.
void accept_newer_ptx(unsigned target, Status strict_status) {
  const card::Card& card = device_at(0).card();
  if (target <= card.capability) return;
  const std::string gap = card::capability_gap(card, "this program's PTX is for", target);
  if (config().strict_arch) {
    remark_once(gap + ", so its driver refuses the code");
    fail(strict_status, gap, fmt::format("build with -arch=sm_{}", card.capability));
  }
  remark_once(gap + ". Running it under that card's limits; --strict-arch refuses it, as the driver would");
}

// Such as sm_90a, on a later card.
void refuse_other_architecture(const ptx::Module& unit) {
  const card::Card& card = device_at(0).card();
  const image::Entry target{.kind = image::EntryKind::kPtx,
                            .arch = unit.target,
                            .arch_specific = unit.target_suffix == 'a',
                            .family_specific = unit.target_suffix == 'f'};
  if (unit.target > card.capability || target.runs_on(card.capability)) return;
  const std::string reason = fmt::format("PTX for {} does not run on the {}, which has compute capability {}",
                                         target.target(), card.short_name, card::capability_text(card.capability));
  remark_once(reason);
  fail(Status::kInvalidPtx, reason, fmt::format("build it for sm_{}, or choose another --device", card.capability));
}

// The program may be trying PTX out, so it gets the error. The fault may be margay's, so the user gets the reason.
std::shared_ptr<const ptx::Module> parse_given_ptx(std::string text, bool is_validated = false) {
  std::shared_ptr<const ptx::Module> unit;
  try {
    unit = ptx::parse_module(std::move(text));
    if (!is_validated) ptx::validate(*unit);
  } catch (const Error& error) {
    remark(fmt::format("{} cannot read the PTX that it was given: {}", Call::current().name(), error.what()));
    fail(Status::kInvalidPtx, error.what());
  }
  if (unit->version > kNewestPtxVersion) {
    const std::string reason =
        fmt::format("PTX version {}.{} is newer than the driver", unit->version / 10, unit->version % 10);
    remark_once(reason);
    fail(Status::kUnsupportedPtxVersion, reason, "compile it with an older toolkit");
  }
  accept_newer_ptx(unit->target, Status::kInvalidPtx);
  refuse_other_architecture(*unit);
  return unit;
}

Code code_in_cubin(image::Bytes cubin) {
  const std::optional<image::ElfFile> file = image::ElfFile::parse(cubin);
  require(file.has_value(), "the cubin is damaged", Status::kInvalidKernelImage);
  Code code;
  for (const image::Bytes text : carried_ptx(*file)) code.units.push_back(parse_given_ptx(std::string(text), true));
  if (code.units.empty()) {
    throw Error(
        fmt::format("the program gives {} a cubin, which holds only machine code, and margay runs PTX.\n"
                    "  Build the module with nvcc -ptx, or with nvcc -fatbin -arch=sm_90, which keeps the PTX, or "
                    "build it under margay",
                    Call::current().name()));
  }
  code.resources = image::kernel_resources(cubin);
  return code;
}

}  // namespace

Code code_of(const image::DeviceCode& binary, std::string_view subject) {
  if (!binary.has_ptx()) throw Error(fmt::format("{} {}", subject, binary.no_ptx_advice()));
  accept_newer_ptx(binary.least_capability(), Status::kNoKernelImageForDevice);
  const card::Card& card = device_at(0).card();
  std::vector<const image::Entry*> entries = binary.ptx_for(std::max(card.capability, binary.least_capability()));
  if (entries.empty()) {
    // Such as compute_90a, on a later card.
    const std::string reason =
        fmt::format("{} has PTX only for another architecture than the {}'s", subject, card.short_name);
    remark_once(reason);
    fail(Status::kNoKernelImageForDevice, reason, fmt::format("build with -arch=sm_{}", card.capability));
  }

  Code code;
  for (const image::Entry* entry : entries) code.units.push_back(ptx::parse_module(entry->unpack()));
  const image::Entry* const cubin = binary.cubin_beside(*entries.front(), card.capability);
  if (cubin != nullptr) code.resources = image::kernel_resources(cubin->unpack());
  return code;
}

Code code_in_memory(const void* image) {
  require(image != nullptr, "the image is null");
  switch (image::format_of(image)) {
    case image::Format::kCubin:
      return code_in_cubin(image::elf_in_memory(image));
    case image::Format::kPtx: {
      const std::string_view text = static_cast<const char*>(image);
      require(text.find(".version") != std::string_view::npos, "the image is not PTX, a cubin or a fat binary",
              Status::kInvalidKernelImage);
      return {.units = {parse_given_ptx(std::string(text))}};
    }
    case image::Format::kWrapper:
    case image::Format::kFatBinary:
      break;
  }
  return code_of(image::DeviceCode::in_memory(image), fmt::format("the module given to {}", Call::current().name()));
}

Code code_in_object(image::Bytes file) {
  Code all;
  for (image::FatBinary& unit : image::relocatable_units(file)) {
    const Code code = code_of(image::DeviceCode(std::move(unit)), "an object given to the linker");
    all.units.insert(all.units.end(), code.units.begin(), code.units.end());
  }
  return all;
}

}  // namespace margay::device

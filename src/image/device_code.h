// The device code of one module, as a program registers it or hands it to the driver: which PTX margay should link
// and run, and which cubin tells the kernels' register counts.
#pragma once

#include <string>
#include <vector>

#include "image/elf.h"
#include "image/fat_binary.h"

namespace margay::image {

// What a pointer passed to cuModuleLoadData and its kin may hold.
enum class Format { kWrapper, kFatBinary, kCubin, kPtx };
Format format_of(const void* image);

// Those of a host object file or an archive of them, without NVIDIA's device runtime. Throws Error.
std::vector<FatBinary> relocatable_units(Bytes file);

class DeviceCode {
 public:
  // From the argument of __cudaRegisterFatBinary, or a bare fat binary. Throws Error.
  static DeviceCode in_memory(const void* image);
  // Every module of a program or library, read from its sections. Throws Error.
  static std::vector<DeviceCode> in_file(const ElfFile& file);
  explicit DeviceCode(FatBinary whole);
  // The result of a device link (-rdc=true): `linked` holds only cubins, and the objects hold the PTX.
  DeviceCode(FatBinary linked, std::vector<FatBinary> objects);

  // The translation units, without NVIDIA's device runtime.
  const std::vector<FatBinary>& units() const { return units_; }

  bool has_ptx() const;
  // The lowest compute capability for which every unit that has PTX has some that runs; 0 without PTX.
  unsigned least_capability() const;

  // One PTX entry for each unit that has any, to be linked together. Empty if there is no PTX, or if the capability
  // is below least_capability(). A unit without PTX is left out, since it often holds no code: what it should have
  // defined is then missed by name.
  std::vector<const Entry*> ptx_for(unsigned capability) const;
  // The cubin that a device of this capability would run, or null.
  const Entry* cubin_for(unsigned capability) const { return image_.best(EntryKind::kCubin, capability); }
  // Failing the card's own cubin, the one that was made from this PTX is much the best guide.
  const Entry* cubin_beside(const Entry& ptx, unsigned capability) const {
    const Entry* const own = cubin_for(capability);
    return own != nullptr ? own : cubin_for(ptx.arch);
  }

  // Why code without PTX cannot run and how to rebuild it, as the rest of a sentence that begins with its name.
  std::string no_ptx_advice() const;

 private:
  FatBinary image_;
  std::vector<FatBinary> units_;
};

}  // namespace margay::image

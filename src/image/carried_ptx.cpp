#include "image/carried_ptx.h"

#include <cstring>

#include "base/address.h"
#include "base/diagnostics.h"

namespace margay::image {
namespace {

// In the range that ELF leaves to applications.
constexpr std::uint32_t kCarriedPtxSection = SHT_LOUSER + 0x707478;

template <class T>
void append(std::string& file, const T& record) {
  file.append(reinterpret_cast<const char*>(&record), sizeof record);
}

std::string empty_cubin() {
  Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                       .e_type = ET_EXEC,
                       .e_machine = EM_CUDA,
                       .e_version = EV_CURRENT};
  header.e_ehsize = header.e_shoff = sizeof header;
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = 1;
  std::string file;
  append(file, header);
  append(file, Elf64_Shdr{});
  return file;
}

}  // namespace

std::string carry_ptx(std::string cubin, std::span<const std::string_view> units) {
  if (cubin.empty()) cubin = empty_cubin();
  const std::optional<ElfFile> file = ElfFile::parse(cubin);
  if (!file) throw Error("a compiler has made a cubin that is not an ELF file");
  Elf64_Ehdr header = file->header();
  std::vector<Elf64_Shdr> sections;
  for (const Section& section : file->sections()) sections.push_back(section.header);

  for (const std::string_view text : units) {
    sections.push_back(
        {.sh_type = kCarriedPtxSection, .sh_offset = cubin.size(), .sh_size = text.size(), .sh_addralign = 1});
    cubin += text;
  }
  cubin.resize(round_up(cubin.size(), alignof(Elf64_Shdr)));
  header.e_shoff = cubin.size();
  header.e_shnum = sections.size();
  for (const Elf64_Shdr& section : sections) append(cubin, section);
  std::memcpy(cubin.data(), &header, sizeof header);
  return cubin;
}

std::vector<Bytes> carried_ptx(const ElfFile& cubin) {
  std::vector<Bytes> units;
  for (const Section& section : cubin.sections()) {
    if (section.header.sh_type == kCarriedPtxSection) units.push_back(section.bytes);
  }
  return units;
}

}  // namespace margay::image

#include "image/elf.h"

#include <algorithm>

namespace margay::image {
namespace {

template <class Entry>
std::vector<Entry> read_table(Bytes bytes, std::uint64_t offset, std::uint64_t count) {
  if (offset == 0 || count == 0 || count > bytes.size() / sizeof(Entry)) return {};
  const auto table = slice(bytes, offset, count * sizeof(Entry));
  if (!table) return {};
  std::vector<Entry> entries(count);
  std::memcpy(entries.data(), table->data(), table->size());
  return entries;
}

}  // namespace

Symbol SymbolTable::operator[](std::size_t index) const {
  const auto entry = read_at<Elf64_Sym>(entries, index * sizeof(Elf64_Sym));
  return entry ? Symbol{string_at(names, entry->st_name), *entry} : Symbol{};
}

std::optional<ElfFile> ElfFile::parse(Bytes bytes) {
  const auto header = read_at<Elf64_Ehdr>(bytes, 0);
  if (!header || !bytes.starts_with(ELFMAG)) return std::nullopt;
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB) return std::nullopt;
  ElfFile file;
  file.bytes_ = bytes;
  file.header_ = *header;
  file.read_sections();
  file.read_segments();
  return file;
}

void ElfFile::read_sections() {
  // A count or an index too large for the file's header is kept in the first section's.
  const Elf64_Shdr first = read_at<Elf64_Shdr>(bytes_, header_.e_shoff).value_or(Elf64_Shdr{});
  const std::uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  const std::uint32_t names = header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link;

  for (const Elf64_Shdr& header : read_table<Elf64_Shdr>(bytes_, header_.e_shoff, count)) {
    const std::uint64_t size = header.sh_type == SHT_NOBITS ? 0 : header.sh_size;
    sections_.push_back({.header = header, .bytes = slice(bytes_, header.sh_offset, size).value_or(Bytes())});
  }
  if (names >= sections_.size()) return;
  for (Section& section : sections_) section.name = string_at(sections_[names].bytes, section.header.sh_name);
}

void ElfFile::read_segments() {
  segments_ = read_table<Elf64_Phdr>(bytes_, header_.e_phoff, header_.e_phnum);
}

bool ElfFile::is_truncated() const {
  const auto is_missing = [&](std::uint64_t offset, std::uint64_t size) {
    return size != 0 && !slice(bytes_, offset, size);
  };
  return is_missing(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)) ||
         is_missing(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr)) ||
         std::ranges::any_of(segments_,
                             [&](const Elf64_Phdr& each) { return is_missing(each.p_offset, each.p_filesz); });
}

Bytes ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? Bytes() : found->bytes;
}

Bytes ElfFile::linked_bytes(const Section& section) const {
  return section.header.sh_link < sections_.size() ? sections_[section.header.sh_link].bytes : Bytes();
}

SymbolTable ElfFile::symbol_table(std::uint32_t type) const {
  for (const Section& section : sections_) {
    if (section.header.sh_type == type) return {section.bytes, linked_bytes(section), section.header.sh_addr};
  }
  return {};
}

std::vector<std::string_view> ElfFile::dynamic_strings(std::int64_t tag) const {
  std::vector<std::string_view> strings;
  const auto dynamic = std::ranges::find(sections_, SHT_DYNAMIC, [](const Section& s) { return s.header.sh_type; });
  if (dynamic == sections_.end()) return strings;
  for (std::size_t at = 0; const auto entry = read_at<Elf64_Dyn>(dynamic->bytes, at); at += sizeof(Elf64_Dyn)) {
    if (entry->d_tag == DT_NULL) break;
    if (entry->d_tag == tag) strings.push_back(string_at(linked_bytes(*dynamic), entry->d_un.d_val));
  }
  return strings;
}

std::string_view ElfFile::interpreter() const {
  const auto found = std::ranges::find(segments_, PT_INTERP, &Elf64_Phdr::p_type);
  return found == segments_.end() ? std::string_view() : string_at(bytes_, found->p_offset);
}

Bytes elf_in_memory(const void* start) {
  const auto* const first = static_cast<const char*>(start);
  Elf64_Ehdr header;
  std::memcpy(&header, first, sizeof header);
  std::uint64_t size = std::max(header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr)),
                                header.e_phoff + (header.e_phnum * sizeof(Elf64_Phdr)));
  for (const Elf64_Shdr& section : read_table<Elf64_Shdr>(Bytes(first, size), header.e_shoff, header.e_shnum)) {
    // Only these kinds are sure to take room in the file: a cubin has kinds of its own that take none.
    const bool stored = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    if (stored) size = std::max(size, section.sh_offset + section.sh_size);
  }
  return {first, size};
}

}  // namespace margay::image

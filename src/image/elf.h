// A view of a 64-bit little-endian ELF file: a program, a shared library or a cubin.
//
// It never throws and never reads outside its bytes: a table that lies outside the file reads as empty. The audit
// library uses it inside the dynamic loader, so it needs nothing from the other folders.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "image/bytes.h"

namespace margay::image {

struct Section {
  std::string_view name;
  Elf64_Shdr header = {};
  Bytes bytes;  // empty if the section takes no room in the file
};

struct Symbol {
  std::string_view name;
  Elf64_Sym entry = {};

  bool defined() const { return entry.st_shndx != SHN_UNDEF; }
  bool is_function() const { return ELF64_ST_TYPE(entry.st_info) == STT_FUNC; }
};

struct SymbolTable {
  Bytes entries;
  Bytes names;
  std::uint64_t address = 0;  // of the entries once loaded, relative to the file's base

  std::size_t size() const { return entries.size() / sizeof(Elf64_Sym); }
  // An index out of range gives a nameless, undefined symbol.
  Symbol operator[](std::size_t index) const;
};

class ElfFile {
 public:
  static std::optional<ElfFile> parse(Bytes bytes);

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }

  // Whether its headers name anything past its end.
  bool is_truncated() const;

  // The bytes of the first section of that name, or none.
  Bytes section(std::string_view name) const;

  // Every symbol, local ones too; empty in a stripped file.
  SymbolTable symbols() const { return symbol_table(SHT_SYMTAB); }
  // What the file imports and exports.
  SymbolTable dynamic_symbols() const { return symbol_table(SHT_DYNSYM); }
  // The strings of the dynamic section that have this tag, such as DT_NEEDED.
  std::vector<std::string_view> dynamic_strings(std::int64_t tag) const;
  // The dynamic loader that the file asks for; empty for a static program.
  std::string_view interpreter() const;

 private:
  void read_sections();
  void read_segments();
  Bytes linked_bytes(const Section& section) const;
  SymbolTable symbol_table(std::uint32_t type) const;

  Bytes bytes_;
  Elf64_Ehdr header_ = {};
  std::vector<Section> sections_;
  std::vector<Elf64_Phdr> segments_;
};

// The ELF file that starts at `start`, for APIs that pass one without its size. Its headers are trusted.
Bytes elf_in_memory(const void* start);

}  // namespace margay::image

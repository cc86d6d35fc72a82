// The DWARF that nvcc -G writes as text inside PTX. Addresses are the names of labels and variables, and a register's
// number is its name, packed. This file knows the encoding, not what the entries mean.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/syntax.h"

namespace margay::dwarf {

enum class Tag : std::uint16_t {
  kArray = 0x01,
  kClass = 0x02,
  kEnumeration = 0x04,
  kParameter = 0x05,
  kBlock = 0x0b,
  kMember = 0x0d,
  kPointer = 0x0f,
  kReference = 0x10,
  kUnit = 0x11,
  kStruct = 0x13,
  kTypedef = 0x16,
  kUnion = 0x17,
  kInheritance = 0x1c,
  kInlinedCall = 0x1d,
  kBase = 0x24,
  kConst = 0x26,
  kEnumerator = 0x28,
  kFunction = 0x2e,
  kVariable = 0x34,
  kVolatile = 0x35,
  kRestrict = 0x37,
  kNamespace = 0x39,
  kRvalueReference = 0x42,
};

enum class At : std::uint16_t {
  kLocation = 0x02,
  kName = 0x03,
  kByteSize = 0x0b,
  kBitOffset = 0x0c,
  kBitSize = 0x0d,
  kLowPc = 0x11,
  kHighPc = 0x12,
  kConstValue = 0x1c,
  kUpperBound = 0x2f,
  kAbstractOrigin = 0x31,
  kCount = 0x37,
  kMemberLocation = 0x38,
  kDeclarationLine = 0x3b,
  kDeclaration = 0x3c,
  kEncoding = 0x3e,
  kSpecification = 0x47,
  kType = 0x49,
  kCallFile = 0x58,
  kCallLine = 0x59,
  kLinkageName = 0x6e,
  kMipsLinkageName = 0x2007,
};

struct Attribute {
  At name;
  std::uint64_t number = 0;               // a constant, an address, or an entry's offset
  std::optional<std::string_view> bytes;  // a string or a block
};

struct Entry {
  Tag tag;
  std::uint64_t offset = 0;
  const Entry* parent = nullptr;
  std::vector<const Entry*> children;
  std::vector<Attribute> attributes;
};

// Where a variable is.
struct Location {
  enum class Kind : std::uint8_t { kUnknown, kRegister, kSymbol, kConstant };
  Kind kind = Kind::kUnknown;
  std::string name;          // "%r2", "__local_depot0"
  std::uint64_t number = 0;  // the offset from the symbol, or the constant
};

struct LocationRange {
  std::string_view begin;  // labels; both are empty for a location that holds throughout
  std::string_view end;
  Location location;
};

class Info {
 public:
  // Throws Error if the sections are malformed. They must outlive this.
  explicit Info(const ptx::Module& module);
  Info(const Info&) = delete;
  Info& operator=(const Info&) = delete;

  const std::map<std::uint64_t, Entry>& entries() const { return entries_; }

  // These look through DW_AT_abstract_origin and DW_AT_specification.
  const Attribute* find(const Entry& entry, At name) const;
  std::optional<std::uint64_t> number(const Entry& entry, At name) const;
  std::string_view text(const Entry& entry, At name) const;
  const Entry* reference(const Entry& entry, At name) const;
  std::string_view label(const Entry& entry, At name) const;

  std::vector<LocationRange> locations(const Entry& variable) const;
  std::uint64_t member_offset(const Entry& member) const;

 private:
  class Cursor;
  struct Abbreviation;
  using Abbreviations = std::map<std::uint64_t, Abbreviation>;

  void assemble(std::string_view text, std::string& bytes);
  std::uint64_t value_of(std::string_view term);
  std::string_view symbol_at(std::uint64_t address) const;
  std::string_view section(std::string_view name, std::uint64_t from = 0) const;
  Abbreviations read_abbreviations(std::uint64_t offset) const;
  void read_unit(Cursor& cursor);
  Attribute read_attribute(Cursor& cursor, At name, std::uint64_t form, std::uint64_t unit) const;
  Location decode(std::string_view expression) const;

  std::map<std::string_view, std::string> sections_;
  std::map<std::string_view, std::uint64_t> values_;  // of labels and symbols
  std::vector<std::string_view> symbols_;
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace margay::dwarf

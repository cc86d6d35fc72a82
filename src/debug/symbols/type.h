// The types of C++ values. A typedef or a qualified type is a copy of what it names, under another name.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace margay::debug {

struct Type;

struct Member {
  std::string name;  // empty for a base class, or an anonymous union
  const Type* type = nullptr;
  std::uint64_t offset = 0;
  unsigned first_bit = 0;  // of a bit-field, from the least significant
  unsigned bits = 0;
  bool is_base = false;
};

struct Type {
  enum class Kind : std::uint8_t { kVoid, kBool, kInteger, kEnum, kFloat, kPointer, kReference, kArray, kStruct };

  Kind kind = Kind::kVoid;
  std::string name;
  std::uint64_t size = 0;
  bool is_signed = false;
  bool is_union = false;
  const Type* target = nullptr;      // of a pointer or reference; an array's element
  const Type* stands_for = nullptr;  // of a typedef
  std::uint64_t count = 0;           // of an array; 0 if it has no bound
  std::vector<std::pair<std::string, std::int64_t>> enumerators;
  // Read on first use, since a struct may point to itself.
  std::function<const std::vector<Member>&()> members;
  // The pointer and the arrays that have been made of it.
  mutable std::shared_ptr<const Type> pointer;
  mutable std::map<std::uint64_t, std::shared_ptr<const Type>> arrays;

  bool is_integral() const { return kind == Kind::kBool || kind == Kind::kInteger || kind == Kind::kEnum; }
  bool is_character() const { return kind == Kind::kInteger && size == 1; }
};

// These live as long as the type that they are made of.
const Type& pointer_to(const Type& target);
const Type& array_of(const Type& element, std::uint64_t count);
// "unsigned long", "size_t", "float4", "__half"; null for any other name.
const Type* find_builtin_type(std::string_view name);
const Type& builtin_type(std::string_view name);
const Type& integer_type(std::uint64_t size, bool is_signed);

// As `ptype` shows it: with the members or enumerators.
std::string describe_in_full(const Type& type);

}  // namespace margay::debug

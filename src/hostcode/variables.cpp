#include "hostcode/variables.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "hostcode/activations.h"
#include "hostcode/debug_information.h"

namespace margay::hostcode {
namespace {

using Class = Variable::Class;

std::optional<Dwarf_Die> type_of(Dwarf_Die* entry) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), &type) == nullptr) return std::nullopt;
  return dwarf_peel_type(&type, &type) == 0 ? std::optional(type) : std::nullopt;
}

// 0 if unknown.
std::uint64_t bytes_of(Dwarf_Die type) {
  Dwarf_Word size = 0;
  return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

std::string name_of(Dwarf_Die* entry) {
  const char* const name = text_of(entry, DW_AT_name);
  return name != nullptr ? name : "?";
}

template <class Visit>
void for_each_child(Dwarf_Die* parent, Visit visit) {
  Dwarf_Die child;
  for (bool more = dwarf_child(parent, &child) == 0; more; more = dwarf_siblingof(&child, &child) == 0) visit(child);
}

Class class_of(Dwarf_Die type) {
  if (dwarf_tag(&type) == DW_TAG_pointer_type) return Class::kPointer;
  if (dwarf_tag(&type) != DW_TAG_base_type) return Class::kOther;
  switch (number_of(&type, DW_AT_encoding)) {
    case DW_ATE_float:
      return Class::kFloat;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
    case DW_ATE_boolean:
      return Class::kSigned;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
      return Class::kUnsigned;
    default:
      return Class::kOther;
  }
}

// Descends through members and elements to the scalar at `offset`.
void find_scalar(Dwarf_Die type, std::uint64_t offset, Variable& variable) {
  const int tag = dwarf_tag(&type);
  if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) {
    for_each_child(&type, [&](Dwarf_Die member) {
      if (dwarf_tag(&member) != DW_TAG_member || dwarf_hasattr(&member, DW_AT_data_member_location) == 0) return;
      const std::optional<Dwarf_Die> inner = type_of(&member);
      const std::uint64_t inside = offset - number_of(&member, DW_AT_data_member_location);
      if (!inner || inside >= bytes_of(*inner) || dwarf_hasattr(&member, DW_AT_bit_size) != 0) return;
      variable.name += "." + name_of(&member);
      find_scalar(*inner, inside, variable);
    });
  } else if (tag == DW_TAG_array_type) {
    const std::optional<Dwarf_Die> element = type_of(&type);
    const std::uint64_t size = element ? bytes_of(*element) : 0;
    if (size == 0 || (class_of(*element) != Class::kFloat && class_of(*element) != Class::kOther)) return;
    variable.name += fmt::format("[{}]", offset / size);
    find_scalar(*element, offset % size, variable);
  } else if (offset == 0) {
    variable.scalar = class_of(type);
    variable.scalar_bytes = bytes_of(type);
    variable.scalar_type = variable.scalar == Class::kPointer ? "pointer" : name_of(&type);
  }
}

// The one operation of a location, if that is all it has.
const Dwarf_Op* simple_location(Dwarf_Die* entry, unsigned name, Dwarf_Addr address) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(entry, name, &attribute) == nullptr) return nullptr;
  return dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) == 1 && count == 1 ? operations : nullptr;
}

class VariableSearch {
 public:
  explicit VariableSearch(std::span<void* const> addresses) : addresses_(addresses), found_(addresses.size()) {}

  void look_in(const Activation& call, Dwarf_Die* unit, Dwarf_Addr bias) {
    const Scopes scopes(unit, call.call - bias);
    std::optional<std::uintptr_t> frame_base;
    for (Dwarf_Die& scope : scopes) {
      if (dwarf_tag(&scope) != DW_TAG_subprogram) continue;
      const Dwarf_Op* const base = simple_location(&scope, DW_AT_frame_base, call.call - bias);
      if (base != nullptr && base->atom == DW_OP_call_frame_cfa) frame_base = call.top;
      if (base != nullptr && base->atom == DW_OP_reg6) frame_base = call.frame_pointer;
      if (base != nullptr && base->atom == DW_OP_reg7) frame_base = call.bottom;
      break;
    }
    for (Dwarf_Die& scope : scopes) {
      for_each_child(&scope, [&](Dwarf_Die entry) {
        if (dwarf_tag(&entry) != DW_TAG_variable && dwarf_tag(&entry) != DW_TAG_formal_parameter) return;
        const Dwarf_Op* const place = simple_location(&entry, DW_AT_location, call.call - bias);
        if (place != nullptr && place->atom == DW_OP_addr && place->number != 0) consider(entry, place->number + bias);
        if (place != nullptr && place->atom == DW_OP_fbreg && frame_base) consider(entry, *frame_base + place->number);
      });
    }
  }

  std::vector<std::optional<Variable>> results() const {
    std::vector<std::optional<Variable>> all;
    all.reserve(found_.size());
    for (const auto& candidates : found_) {
      all.push_back(candidates.size() == 1 ? std::optional(candidates.begin()->second) : std::nullopt);
    }
    return all;
  }

 private:
  void consider(Dwarf_Die entry, std::uintptr_t start) {
    const std::optional<Dwarf_Die> type = type_of(&entry);
    const std::uint64_t size = type ? bytes_of(*type) : 0;
    for (std::size_t index = 0; index < addresses_.size(); ++index) {
      const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(addresses_[index]) - start;
      if (offset >= size) continue;
      Variable variable = {.name = name_of(&entry), .room = size - offset};
      find_scalar(*type, offset, variable);
      found_[index][entry.addr] = std::move(variable);
    }
  }

  std::span<void* const> addresses_;
  // By their entries. The compiler may give several variables one place.
  std::vector<std::map<const void*, Variable>> found_;
};

}  // namespace

std::vector<std::optional<Variable>> variables_at(std::span<void* const> addresses) {
  VariableSearch search(addresses);
  for (const Activation& call : activations()) {
    with_unit_at(call.call, [&](Dwarf_Die* unit, Dwarf_Addr bias) { search.look_in(call, unit, bias); });
  }
  return search.results();
}

}  // namespace margay::hostcode

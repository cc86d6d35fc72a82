#include "program/local_arrays.h"

#include "base/address.h"
#include "base/diagnostics.h"
#include "ptx/dwarf.h"

namespace margay::program {
namespace {

// Of typedefs, qualifiers and dimensions. The limit ends a cycle in damaged DWARF.
constexpr unsigned kDeepestType = 32;

// The size of an array, and 0 for any other variable or for one whose size is unknown.
std::uint64_t array_bytes(const dwarf::Info& info, const dwarf::Entry& variable) {
  using dwarf::At;
  using dwarf::Tag;
  std::optional<std::uint64_t> elements;
  const dwarf::Entry* type = info.reference(variable, At::kType);
  for (unsigned depth = 0; type != nullptr && depth < kDeepestType; ++depth) {
    if (type->tag == Tag::kArray) {
      for (const dwarf::Entry* range : type->children) {
        const std::uint64_t upper_bound = info.number(*range, At::kUpperBound).value_or(UINT64_MAX);
        elements = elements.value_or(1) * info.number(*range, At::kCount).value_or(upper_bound + 1);
      }
    } else if (type->tag == Tag::kPointer || type->tag == Tag::kReference || type->tag == Tag::kRvalueReference) {
      return elements.value_or(0) * sizeof(Address);
    } else if (const std::optional<std::uint64_t> size = info.number(*type, At::kByteSize)) {
      return elements.value_or(0) * *size;
    }
    type = info.reference(*type, At::kType);
  }
  return 0;
}

}  // namespace

LocalArrays read_local_arrays(const ptx::Module& module) try {
  LocalArrays arrays;
  const dwarf::Info info(module);
  for (const auto& [offset, entry] : info.entries()) {
    const std::uint64_t bytes = entry.tag == dwarf::Tag::kVariable ? array_bytes(info, entry) : 0;
    if (bytes == 0 || bytes > UINT32_MAX) continue;
    const std::vector<dwarf::LocationRange> ranges = info.locations(entry);
    if (ranges.empty()) continue;
    const dwarf::Location& location = ranges.front().location;
    if (location.kind != dwarf::Location::Kind::kSymbol || location.number > UINT32_MAX) continue;
    arrays[location.name].push_back({std::string(info.text(entry, dwarf::At::kName)),
                                     {static_cast<std::uint32_t>(location.number), static_cast<std::uint32_t>(bytes)}});
  }
  return arrays;
} catch (const Error& error) {
  remark_once(std::string("overruns from one local array into the next are not checked: ") + error.what());
  return {};
}

}  // namespace margay::program

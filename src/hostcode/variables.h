// Which variable of the host program an address is in, by its debug information: a local variable of one of this
// thread's calls, or a static one of the files that make those calls. Memory on the heap has no type.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace margay::hostcode {

struct Variable {
  enum class Class : std::uint8_t { kOther, kSigned, kUnsigned, kFloat, kPointer };

  std::string name;  // "options.step"
  // The number or pointer that begins at the address. It is kOther inside a union or an array of integers or pointers,
  // which programs use as untyped storage.
  Class scalar = Class::kOther;
  std::uint64_t scalar_bytes = 0;
  std::string scalar_type;  // "double"
  // From the address to the end of the whole variable.
  std::uint64_t room = 0;
};

// Nothing for an address that no variable, or more than one, is known to hold.
std::vector<std::optional<Variable>> variables_at(std::span<void* const> addresses);

}  // namespace margay::hostcode

// The instructions that a program reaches only through a function of CUDA C++ that older cards lack, as the
// programming guide lists them. A newer spelling of what every card can do, such as ld.acquire, is not among them.
#pragma once

#include <optional>
#include <string_view>

#include "ptx/syntax.h"

namespace margay::isa {

struct Feature {
  std::string_view name;  // "atomicAdd on a double"
  unsigned capability = 0;
};

// The newest one that the instruction needs.
std::optional<Feature> feature_of(const ptx::Instruction& instruction);

}  // namespace margay::isa

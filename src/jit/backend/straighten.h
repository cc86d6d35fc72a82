// Rewrites a function of one lane as a Formula's text: every branch is taken, and selections choose among the results.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace margay::jit {

struct Straightened {
  struct Step {
    std::uint32_t parameters;
    std::string type;
    std::string operation;

    bool operator==(const Step&) const = default;
  };

  std::vector<std::string> parameter_types;
  std::vector<Step> steps;
  std::vector<std::uint64_t> table;
  bool reads_subnormals = false;

  bool operator==(const Straightened&) const = default;
};

// Nothing if it is long, or has a loop or an instruction that is not harmless on any operands.
std::optional<Straightened> straighten(LLVMValueRef function);

}  // namespace margay::jit

// Rewrites a function of one lane as a Formula's text: every branch is taken, and selections choose among the results.
#pragma once

#include <llvm-c/Core.h>

#include <optional>
#include <string>

namespace margay::jit {

struct Straightened {
  std::string parameters;
  std::string body;
  bool reads_subnormals = false;
};

// Nothing if it is long, or has a loop or an instruction that is not harmless on any operands.
std::optional<Straightened> straighten(LLVMValueRef function);

}  // namespace margay::jit

// The scalar functions of isa as straight-line LLVM IR, so that the compiler can inline an instruction that it knows
// nothing about. The build extracts them from isa's own objects (backend/extract_formulas.cpp), if Clang made those.
#pragma once

#include <span>
#include <string_view>

namespace margay::jit {

struct Formula {
  std::string_view name;  // as std::type_info names its isa::lifting::OneLane
  bool wide = false;      // of the result
  unsigned parameter_count = 0;
  bool reads_subnormals = false;  // or makes them: it does arithmetic on reals
  // For any number of lanes: {i32} is a type, [i32 7] a constant, and # stands where an intrinsic's name says how long
  // its vectors are.
  std::string_view parameters;
  std::string_view body;
};

// Sorted by name.
std::span<const Formula> all_formulas();

}  // namespace margay::jit

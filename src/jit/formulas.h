// The scalar functions of isa as straight-line LLVM IR, so that the compiler can inline an instruction that it knows
// nothing about. The build extracts them from isa's own objects (backend/extract_formulas.cpp), if Clang made those.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace margay::jit {

// Its text serves for any number of lanes: {i32} is a type, [i32 7] a constant, and # stands where a function's name
// says how long its vectors are. Parameter n is %an, and step n is %sn.
struct FormulaStep {
  std::uint32_t parameters = 0;  // a bit for each one that it depends on
  std::string_view type;
  std::string_view operation;
};

struct Formula {
  std::string_view name;          // as std::type_info names its isa::lifting::OneLane
  bool reads_subnormals = false;  // or makes them: it does arithmetic on reals
  std::span<const std::string_view> parameter_types;
  std::span<const FormulaStep> steps;  // the last gives the result
  // What a step reads by calling @table.#i64. Its length is a power of two, and the index is taken modulo that.
  std::span<const std::uint64_t> table;
};

// Sorted by name.
std::span<const Formula> all_formulas();

}  // namespace margay::jit

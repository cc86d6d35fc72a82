// Prints docs/coverage.md from the tables of instructions and calls.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "api/entry_points.h"
#include "isa/decode.h"
#include "libraries/entry_points.h"

namespace {

using Names = std::vector<std::string_view>;

// No table has these, since they are what the decoders leave out.
constexpr std::string_view kRefused = R"(
## What is refused

A program that reaches one of these, or an opcode or a call that this page does not list, ends with exit status 125.
The message names it, and for an instruction gives its source line. A modifier that margay does not know is refused
too, never ignored. `margay inspect PROGRAM` lists what a program would be refused for, without running it.

| Refused | What to do |
|---|---|
| `tcgen05.ld.red`; and when they are reached, a `tcgen05` product with K = 96 or a descriptor with an absolute address | Build for `sm_100a` rather than `sm_103a` |
| `tcgen05.mma.ws` that shifts a transposed B by part of 16 bytes, when it is reached | Shift by whole multiples of 16 bytes, or store B by K |
| `multimem` | Use ordinary atomics on each device's copy |
| `istypep` | Use texture and surface objects |
| `cvt` to or from `.s2f6x2`, of PTX 9.1 | Scale and round to an integer |
| `st` of 256 bits with `_` among its values | Store the other values one by one |
| `tensormap.replace` with the 96-byte swizzle of `sm_103a` | Use another swizzle |
| An interleaved tensor map of `16U4_ALIGN16B` values | Use a map without interleave |
)";

void print_section(std::string_view heading, const Names& names) {
  constexpr std::size_t kWidth = 120;
  if (names.empty()) return;
  fmt::print("\n## {} ({})\n\n", heading, names.size());
  std::string line;
  for (const std::string_view name : names) {
    const std::string word = fmt::format("`{}`", name);
    if (line.size() + 1 + word.size() > kWidth) {
      fmt::print("{}\n", line);
      line.clear();
    }
    line += (line.empty() ? "" : " ") + word;
  }
  fmt::print("{}\n", line);
}

void print_instructions() {
  fmt::print("\n## PTX instructions\n\n| Family | Opcodes |\n|---|---|\n");
  for (const margay::isa::Family& family : margay::isa::families()) {
    std::set<std::string_view> names;
    for (const margay::isa::Opcode& opcode : family.opcodes) names.insert(opcode.name);
    fmt::print("| {} |", family.name);
    for (const std::string_view name : names) fmt::print(" `{}`", name);
    fmt::print(" |\n");
  }
}

Names without(const Names& names, const Names& others) {
  Names rest;
  std::ranges::set_difference(names, others, std::back_inserter(rest));
  return rest;
}

}  // namespace

int main() {
  fmt::print(R"(# Coverage

The instructions and calls that margay implements, and [what it refuses](#what-is-refused).

This page is generated from margay's tables by `cmake --build build --target coverage_page`.
)");
  fmt::print("{}", kRefused);
  print_instructions();
  const Names cuda12 = margay::api::runtime_entry_names(12);
  const Names cuda13 = margay::api::runtime_entry_names(13);
  print_section("Runtime API", cuda13);
  print_section("Runtime API of CUDA 12 only", without(cuda12, cuda13));
  print_section("Driver API", margay::api::driver_entry_names());
  for (const auto& [library, calls] : margay::libraries::coverage()) print_section(library, calls);
}

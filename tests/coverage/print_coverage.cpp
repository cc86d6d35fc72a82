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

The instructions and calls that margay implements. Reaching any other ends the program with exit status 125 and its
name. A listed opcode or call can still have a form that is refused in the same way: see
[Instructions](instructions.md#what-is-refused). `margay inspect PROGRAM` checks a particular program.

This page is generated from margay's tables by `cmake --build build --target coverage_page`.
)");
  print_instructions();
  const Names cuda12 = margay::api::runtime_entry_names(12);
  const Names cuda13 = margay::api::runtime_entry_names(13);
  print_section("Runtime API", cuda13);
  print_section("Runtime API of CUDA 12 only", without(cuda12, cuda13));
  print_section("Driver API", margay::api::driver_entry_names());
  for (const auto& [library, calls] : margay::libraries::coverage()) print_section(library, calls);
}

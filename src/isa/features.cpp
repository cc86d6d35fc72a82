#include "isa/features.h"

#include <algorithm>
#include <array>

namespace margay::isa {
namespace {

// An instruction needs the feature if it has one of the opcodes and, unless none is listed, one of the modifiers.
struct FeatureRow {
  std::string_view opcodes;
  std::string_view modifiers;
  Feature feature;
};

// The newest come first.
constexpr auto kFeatureRows = std::to_array<FeatureRow>({
    {"tcgen05", "", {"tensor memory", 100}},
    {"clusterlaunchcontrol", "", {"cluster launch control", 100}},
    {"cvt", "rs", {"stochastic rounding", 100}},
    {"cvt", "e2m1x2 e2m3x2 e3m2x2 ue8m0x2", {"a conversion of 4-bit or 6-bit floats, or of their scales", 100}},
    {"cp", "tile::gather4 tile::scatter4", {"a tensor copy that gathers or scatters rows", 100}},
    {"cp", "im2col::w im2col::w::128", {"a tensor copy in wide im2col mode", 100}},
    {"cp", "cp_mask", {"a bulk copy with a mask", 100}},
    {"st", "bulk", {"st.bulk", 100}},
    {"ldmatrix stmatrix", "b8 b8x16", {"ldmatrix or stmatrix on bytes", 100}},
    {"redux", "f32", {"a warp reduction of floats", 100}},
    {"atom red", "v2 v4 v8", {"an atomic on a vector", 90}},
    {"atom", "b128", {"a 128-bit atomic", 90}},
    {"cp", "bulk", {"a bulk asynchronous copy", 90}},
    {"wgmma", "", {"a warpgroup's matrix product", 90}},
    {"stmatrix", "", {"stmatrix", 90}},
    {"mapa getctarank", "", {"distributed shared memory", 90}},
    {"griddepcontrol", "", {"a programmatic dependent launch", 90}},
    {"redux", "", {"a warp reduction such as __reduce_add_sync", 80}},
    {"cp", "async", {"cp.async", 80}},
    {"mbarrier", "", {"mbarrier", 80}},
    {"ldmatrix movmatrix", "", {"ldmatrix or movmatrix", 75}},
    {"match", "", {"__match_any_sync or __match_all_sync", 70}},
    {"nanosleep", "", {"__nanosleep", 70}},
    {"atom red", "f16 b16", {"a 16-bit atomic", 70}},
    {"dp4a dp2a", "", {"__dp4a or __dp2a", 61}},
    {"atom red", "f64", {"atomicAdd on a double", 60}},
    {"atom red", "cta sys", {"an atomic with the scope of a block or the system", 60}},
    {"add sub mul fma", "f16 f16x2", {"half-precision arithmetic", 53}},
});

bool is_listed(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t end = std::min(words.find(' '), words.size());
    if (words.substr(0, end) == word) return true;
    words.remove_prefix(std::min(end + 1, words.size()));
  }
  return false;
}

}  // namespace

std::optional<Feature> feature_of(const ptx::Instruction& instruction) {
  for (const FeatureRow& row : kFeatureRows) {
    if (!is_listed(row.opcodes, instruction.opcode)) continue;
    const auto matches = [&](std::string_view modifier) { return is_listed(row.modifiers, modifier); };
    if (row.modifiers.empty() || std::ranges::any_of(instruction.modifiers, matches)) return row.feature;
  }
  return std::nullopt;
}

}  // namespace margay::isa

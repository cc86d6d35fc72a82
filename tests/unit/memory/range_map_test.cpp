#include "memory/range_map.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

namespace margay::memory {
namespace {

constexpr unsigned kAddresses = 200;
using Model = std::array<int, kAddresses>;  // 0 where there is no range

void expect_same(const RangeMap<int>& map, const Model& model) {
  Model visited{};
  map.for_each(Address(0), Address(kAddresses), [&](const RangeMap<int>::Range& range) {
    std::fill(visited.begin() + range.begin.value(), visited.begin() + range.end.value(), range.value);
  });
  EXPECT_EQ(visited, model);
  for (unsigned address = 0; address < kAddresses; ++address) {
    const auto* const range = map.find(Address(address));
    EXPECT_EQ(range != nullptr ? range->value : 0, model[address]);
  }
}

TEST(RangeMap, EveryCopyStaysAsItWas) {
  std::mt19937 random(1);
  std::vector<std::pair<RangeMap<int>, Model>> history(1);
  for (int step = 1; step <= 500; ++step) {
    auto [map, model] = history.back();
    const unsigned begin = random() % kAddresses;
    const unsigned end = std::min<unsigned>(kAddresses, begin + (random() % 20));
    const int value = step % 4 == 0 ? 0 : step;
    if (value == 0) {
      map.erase(Address(begin), Address(end));
    } else {
      map.assign(Address(begin), Address(end), value);
    }
    std::fill(model.begin() + begin, model.begin() + end, value);
    history.emplace_back(map, model);
  }
  for (const auto& [map, model] : history) expect_same(map, model);
}

}  // namespace
}  // namespace margay::memory

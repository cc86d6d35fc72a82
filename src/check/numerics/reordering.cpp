#include "check/numerics/reordering.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "check/numerics/explain.h"

namespace margay::check {
namespace {

// Each gives an order to blocks and warps, by the product with their numbers: ascending, descending, and four mixed.
constexpr std::uint64_t kShuffles[] = {
    1, UINT64_MAX, 0x9e37'79b9'7f4a'7c15, 0x6a09'e667'f3bc'c909, 0xbb67'ae85'84ca'a73b, 0x3c6e'f372'fe94'f82b};

using Additions = std::span<const Addition>;

const program::Instruction& instruction_of(const Addition& addition) {
  return *addition.place.instruction;
}

std::uint64_t add_to(std::uint64_t sum, const Addition& addition, ptx::Space space) {
  const program::Instruction& instruction = instruction_of(addition);
  const std::uint64_t bits = instruction.site->combine(sum, addition.addend, 0, space);
  return bits & (UINT64_MAX >> (64 - (8 * instruction.memory.element_bytes)));
}

bool by_one_warp(const Addition& a, const Addition& b) {
  return a.block == b.block && a.barriers == b.barriers && a.thread / kWarpSize == b.thread / kWarpSize;
}

// How many of the additions go to the first one's cell before something else writes it.
std::size_t length_of_sum(Additions rest, ptx::Space space) {
  const Addition& first = rest.front();
  std::uint64_t sum = first.found;
  std::size_t length = 0;
  for (; length < rest.size() && rest[length].cell == first.cell; ++length) {
    const Addition& next = rest[length];
    if (instruction_of(next).memory.type != instruction_of(first).memory.type) break;
    if (length > 0 && next.access != rest[length - 1].access && next.found != sum) break;
    sum = add_to(sum, next, space);
  }
  return length;
}

std::vector<std::uint64_t> sums_in_other_orders(Additions additions, ptx::Space space) {
  std::vector<Additions> turns;
  for (std::size_t begin = 0, end = 1; end <= additions.size(); ++end) {
    if (end < additions.size() && by_one_warp(additions[begin], additions[end])) continue;
    turns.push_back(additions.subspan(begin, end - begin));
    begin = end;
  }
  std::vector<std::uint64_t> sums;
  for (const std::uint64_t shuffle : kShuffles) {
    std::ranges::sort(turns, {}, [shuffle](Additions turn) {
      const Addition& first = turn.front();
      return std::tuple((first.block + 1) * shuffle, first.barriers, ((first.thread / kWarpSize) + 1) * shuffle,
                        &first);
    });
    std::uint64_t sum = additions.front().found;
    for (const Additions turn : turns) {
      for (const Addition& addition : turn) sum = add_to(sum, addition, space);
    }
    sums.push_back(sum);
  }
  return sums;
}

std::optional<Disagreement> disagreement_in(Additions additions, ptx::Space space) {
  const Addition& first = additions.front();
  const auto is_like_first = [&](const Addition& other) { return other.addend == first.addend; };
  if (std::ranges::all_of(additions, is_like_first) || by_one_warp(first, additions.back())) return std::nullopt;
  if (std::ranges::any_of(additions, &Addition::has_waited)) return std::nullopt;

  const std::vector<std::uint64_t> sums = sums_in_other_orders(additions, space);
  const ptx::Type type = instruction_of(first).memory.type;
  for (unsigned half = 0; half < (isa::element_of(type) != type ? 2 : 1); ++half) {
    const auto value_of = [&](std::uint64_t sum) { return real_value(type, sum, half); };
    const auto [least, greatest] = std::ranges::minmax(sums, {}, value_of);
    if (value_of(least) < value_of(greatest)) return Disagreement{additions, value_of(least), value_of(greatest)};
  }
  return std::nullopt;
}

}  // namespace

void find_disagreements(std::vector<Addition> log, ptx::Space space,
                        const std::function<void(const Disagreement&)>& found) {
  std::ranges::sort(log, {}, [](const Addition& each) { return std::tuple(each.cell, each.access, each.thread); });
  for (Additions rest = log; !rest.empty();) {
    const std::size_t length = length_of_sum(rest, space);
    if (const std::optional<Disagreement> disagreement = disagreement_in(rest.first(length), space))
      found(*disagreement);
    rest = rest.subspan(length);
  }
}

}  // namespace margay::check

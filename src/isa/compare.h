// A comparison is the set of relations for which it holds.
#pragma once

#include <cstdint>

namespace margay::isa {

using Relations = std::uint8_t;
inline constexpr Relations kLess = 1;
inline constexpr Relations kEqual = 2;
inline constexpr Relations kGreater = 4;
inline constexpr Relations kUnordered = 8;
inline constexpr Relations kOrdered = kLess | kEqual | kGreater;

}  // namespace margay::isa

// Device attributes. Most follow from a profile's own figures; the rest are set by name in its [attributes] table. No
// profile can advertise a feature that margay lacks, since a program would then go on to use it.
#pragma once

#include <span>
#include <string_view>

#include "card/card.h"

namespace margay::card {

// The numbers of cudaDeviceAttr stand here and in attributes.cpp alone. These are the ones that margay itself reads.
namespace attribute {
inline constexpr int kTextureAlignment = 14;
inline constexpr int kPciBusId = 33;
inline constexpr int kTexturePitchAlignment = 51;
inline constexpr int kMaxTexture1DLinearWidth = 69;
inline constexpr int kMaxTexture2DLinearWidth = 70;
inline constexpr int kMaxTexture2DLinearHeight = 71;
inline constexpr int kMaxTexture2DLinearPitch = 72;
inline constexpr int kSingleToDoublePrecisionPerfRatio = 87;
inline constexpr int kMaxPersistingL2CacheSize = 108;
inline constexpr int kMemoryPoolsSupported = 115;
}  // namespace attribute

struct NamedAttribute {
  std::string_view name;
  int id;
};

// Those that a profile may set.
std::span<const NamedAttribute> settable_attributes();

// Fills in all the others.
void derive_attributes(Card& card);

}  // namespace margay::card

// How a device and its driver name themselves, to CUDA's APIs and to NVML alike.
#pragma once

#include <array>

#include "device/device.h"

namespace margay::device {

inline constexpr int kDriverVersion = 13000;

// The same for a card and an ordinal in every run.
std::array<char, 16> uuid_of(const Device& device);

// The domain, the bus and the device.
using PciPlace = std::array<unsigned, 3>;
PciPlace pci_place_of(const Device& device);
// From "[domain:]bus:device[.function]".
PciPlace parse_pci_place(const char* text);

}  // namespace margay::device

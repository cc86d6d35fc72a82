// Whether a card can load a kernel's code at all. A newer spelling of what the card can do, such as ld.acquire, passes.
#pragma once

#include <optional>

#include "base/status.h"
#include "card/card.h"
#include "program/kernel.h"

namespace margay::program {

// Why it cannot: it lacks the tensor cores, an instruction or the device-side cudaDeviceSynchronize. The answer is
// kept, since every child launch asks; a kernel is loaded on one device, and so is asked about one card.
const std::optional<Failure>& missing_hardware(const Kernel& kernel, const card::Card& card);

}  // namespace margay::program

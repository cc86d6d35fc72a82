// What both APIs say of a device.
#pragma once

#include <driver_types.h>

#include "device/context.h"

namespace margay::api {

cudaUUID_t cuda_uuid_of(const device::Device& device);

// For the current context.
void enable_peer_access(const device::Context& peer, unsigned flags);
void disable_peer_access(const device::Context& peer);

}  // namespace margay::api

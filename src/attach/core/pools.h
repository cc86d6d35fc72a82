// What the ways of describing pools share: margay_pool.h and NVTX's memory API.
#pragma once

#include <functional>

#include "memory/address_space.h"
#include "memory/annotations.h"

namespace margay::attach {

// Does nothing unless the checkers are on and the program has begun to use the device. Lets no exception out.
void annotate(const std::function<void(memory::AddressSpace&)>& change);

// Returns false, having done nothing, for host memory that the device cannot reach.
bool add_pool(memory::AddressSpace& space, Address address, std::uint64_t size);

}  // namespace margay::attach

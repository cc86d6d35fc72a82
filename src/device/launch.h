// Kernel launches from the host.
#pragma once

#include "device/library.h"
#include "device/operation.h"

namespace margay::device {

// A kernel's arguments, as the program gives them: a pointer to each, or the driver's list that names a packed buffer.
struct Arguments {
  void** pointers = nullptr;
  void** extra = nullptr;
};

// Fails if the card refuses the shape, and tells the user why if an H100 would not have.
void check_shape(const Function& function, card::LaunchShape& shape);

// `named` is what function_in takes.
KernelLaunch describe_launch(Context& context, const void* named, const card::LaunchShape& shape, Arguments arguments);

void launch(Stream& stream, KernelLaunch launch);
void launch(Stream& stream, HostCall call);

}  // namespace margay::device

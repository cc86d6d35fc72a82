// What nvcc's generated code registers before main: fat binaries, and the host addresses that stand for their kernels
// and variables. Registering reads nothing and starts nothing.
#pragma once

#include "device/library.h"

namespace margay::device {

Library& register_fat_binary(const void* wrapper);
// Its kernels stay known, because static destructors that run later may still launch them.
void unregister_fat_binary(const Library& library);

void register_kernel(Library& library, const void* host_function, const char* name);
void register_variable(Library& library, const void* host_variable, const char* name);
// Host code reaches a __managed__ variable through `host_pointer`, once bind_managed_variables has set it.
void register_managed_variable(Library& library, void** host_pointer, const char* name);
void bind_managed_variables(Library& library);

// The lowest compute capability that runs all registered code.
unsigned registered_ptx_target();
// A framework's libraries have PTX only for the newest cards, which should not decide the card unless their kernels
// run.
void ignore_framework_targets();

// The kernel that a host function or a kernel's handle stands for, or null.
Kernel* find_kernel(const void* named);
// From a host function, a kernel's handle or a function's.
Function& function_in(Context& context, const void* named);
// The same in the current context. A CUfunction has one of its own, and so needs none.
Function& function_named(const void* named);
// From a variable's address in host code.
memory::AllocationPtr variable_in(Context& context, const void* symbol);

}  // namespace margay::device

// The calls that nvcc writes to register a program's device code.
#include <driver_types.h>

#include "api/common/libraries.h"
#include "api/lists.h"
#include "device/registration.h"

namespace margay::api {
namespace {

device::Library& library_of(void* handle) {
  return *device::lookup<device::Library>(handle);
}

void* register_fat_binary(const void* wrapper) {
  return device::register_fat_binary(wrapper).handle();
}

// Nothing is read until it is needed.
void end_fat_binary(void* /*library*/) {}

void unregister_fat_binary(void* library) {
  device::unregister_fat_binary(library_of(library));
}

// These have further parameters, all of which the PTX tells too.
void register_function(void* library, const void* host_function, char* /*device_function*/, const char* name) {
  register_kernel(library_of(library), host_function, name);
}

void register_variable(void* library, const void* host_variable, char* /*device_address*/, const char* name) {
  device::register_variable(library_of(library), host_variable, name);
}

void register_managed_variable(void* library, void** host_pointer, char* /*device_address*/, const char* name) {
  device::register_managed_variable(library_of(library), host_pointer, name);
}

char initialize_module(void* library) {
  bind_managed_variables(library_of(library));
  return 1;
}

void get_kernel(cudaKernel_t* handle, const void* host_function) {
  const device::Kernel* const kernel = device::find_kernel(host_function);
  require(kernel != nullptr, "the pointer is not to a __global__ function", Status::kInvalidDeviceFunction);
  need(handle) = kernel->handle();
}

void get_function(cudaFunction_t* handle, const void* host_function) {
  need(handle) = function_in(device::current_context(), host_function).handle();
}

void get_symbol_address(void** address, const void* symbol) {
  const memory::AllocationPtr variable = variable_in(device::current_context(), symbol);
  give_variable(variable, variable->name.c_str(), &need(address), nullptr);
}

void get_symbol_size(std::size_t* size, const void* symbol) {
  need(size) = variable_in(device::current_context(), symbol)->size;
}

}  // namespace

void list_runtime_registration(Table& table) {
  table.add<register_fat_binary, "__cudaRegisterFatBinary">();
  table.add<end_fat_binary, "__cudaRegisterFatBinaryEnd">();
  table.add<unregister_fat_binary, "__cudaUnregisterFatBinary">();
  table.add<register_function, "__cudaRegisterFunction">();
  table.add<register_variable, "__cudaRegisterVar">();
  table.add<register_managed_variable, "__cudaRegisterManagedVar">();
  table.add<initialize_module, "__cudaInitModule">();
  table.add<get_kernel, "__cudaGetKernel", "cudaGetKernel">();
  table.add<get_function, "cudaGetFuncBySymbol">();
  table.add<get_symbol_address, "cudaGetSymbolAddress">();
  table.add<get_symbol_size, "cudaGetSymbolSize">();
}

}  // namespace margay::api

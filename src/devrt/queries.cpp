// What a kernel may ask about the device and about other kernels.
#include <fmt/core.h>

#include <array>

#include "devrt/calls.h"
#include "program/program.h"

namespace margay::devrt {
namespace {

// The part of cudaFuncAttributes that the device runtime fills.
struct FunctionAttributes {
  std::uint64_t shared_bytes;
  std::uint64_t constant_bytes;
  std::uint64_t local_bytes;
  unsigned max_threads_per_block;
  unsigned registers;
  unsigned ptx_version;
  unsigned binary_version;
  unsigned cache_mode;
  unsigned max_dynamic_shared;
};

template <class T>
Outcome answer(const Thread& thread, const T& value) {
  const auto address = thread.argument<std::uint64_t>(0);
  if (address == 0) return failed(Status::kInvalidValue, "the pointer for the result is null");
  thread.write(address, value);
  return std::nullopt;
}

Outcome get_device(const Thread& thread) {
  return answer(thread, grid_of(thread).gpu().ordinal);
}

Outcome get_device_count(const Thread& thread) {
  return answer(thread, grid_of(thread).gpu().device_count);
}

Outcome get_attribute(const Thread& thread) {
  const sched::Gpu& gpu = grid_of(thread).gpu();
  const auto device = thread.argument<int>(2);
  if (device < 0 || device >= gpu.device_count)
    return failed(Status::kInvalidDevice, fmt::format("there is no device {}", device));
  const auto found = gpu.card.attributes.find(thread.argument<int>(1));
  if (found == gpu.card.attributes.end()) return failed(Status::kInvalidValue, "the attribute is unknown");
  return answer(thread, found->second);
}

Outcome get_limit(const Thread& thread) {
  const sched::Limits& limits = grid_of(thread).gpu().limits;
  // In the order of cudaLimit.
  const std::array values = {limits.stack_size, limits.printf_fifo_size, limits.malloc_heap_size, limits.sync_depth,
                             limits.pending_launch_count};
  constexpr unsigned kSyncDepth = 3;
  const auto limit = thread.argument<unsigned>(1);
  if (limit >= values.size() || (limit == kSyncDepth && !is_cdp1(thread))) {
    return failed(Status::kUnsupportedLimit, "the device runtime has no such limit");
  }
  return answer(thread, values[limit]);
}

// Margay has no caches or bank modes to configure, so both read as their default, 0.
Outcome get_default_config(const Thread& thread) {
  return answer(thread, 0);
}

// The runtime that compiled this PTX: CUDA 13.0 writes PTX 9.0, and 12.4 writes 8.4.
Outcome get_runtime_version(const Thread& thread) {
  const unsigned ptx = thread.warp().frame().function->unit().module().version;
  return answer(thread, (((ptx / 10) + 4) * 1000) + (ptx % 10 * 10));
}

Outcome get_function_attributes(const Thread& thread) {
  const program::Kernel* const kernel = kernel_at(thread.argument<Address>(1));
  if (kernel == nullptr) return not_a_kernel(thread.argument<Address>(1));
  const card::Card& card = grid_of(thread).gpu().card;
  const card::KernelNeeds& needs = kernel->needs;
  return answer(thread, FunctionAttributes{.shared_bytes = needs.static_shared,
                                           .constant_bytes = needs.constant_bytes,
                                           .local_bytes = needs.local_bytes,
                                           .max_threads_per_block = card::max_threads_per_block(card, needs),
                                           .registers = needs.registers,
                                           .ptx_version = needs.ptx_target,
                                           .binary_version = card.capability,
                                           .cache_mode = 0,
                                           .max_dynamic_shared = card::max_dynamic_shared(card, needs)});
}

Outcome get_occupancy(const Thread& thread) {
  const program::Kernel* const kernel = kernel_at(thread.argument<Address>(1));
  if (kernel == nullptr) return not_a_kernel(thread.argument<Address>(1));
  const auto threads = thread.argument<int>(2);
  if (threads <= 0) return failed(Status::kInvalidValue, "the block size is not positive");
  return answer(thread, card::blocks_per_multiprocessor(grid_of(thread).gpu().card, kernel->needs, threads,
                                                        thread.argument<std::uint64_t>(3)));
}

constexpr auto kQueryBuiltins = std::to_array<exec::Builtin>({
    {"cudaGetDevice", api_call<get_device>},
    {"cudaGetDeviceCount", api_call<get_device_count>},
    {"cudaDeviceGetAttribute", api_call<get_attribute>},
    {"cudaDeviceGetLimit", api_call<get_limit>},
    {"cudaDeviceGetCacheConfig", api_call<get_default_config>},
    {"cudaDeviceGetSharedMemConfig", api_call<get_default_config>},
    {"cudaRuntimeGetVersion", api_call<get_runtime_version>},
    {"cudaFuncGetAttributes", api_call<get_function_attributes>},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessor", api_call<get_occupancy>},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", api_call<get_occupancy>},
});

}  // namespace

const program::Kernel* kernel_at(Address address) {
  const program::Function* const function = program::Function::at(address);
  return function != nullptr ? function->kernel() : nullptr;
}

Outcome not_a_kernel(Address address) {
  return failed(Status::kInvalidDeviceFunction,
                fmt::format("{:#x} is not the device address of a kernel", address.value()),
                "take the kernel's address in device code: the host's pointer to it is not valid here");
}

std::span<const exec::Builtin> query_builtins() {
  return kQueryBuiltins;
}

}  // namespace margay::devrt

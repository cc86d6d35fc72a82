#include "device/launch.h"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/capture.h"
#include "device/cooperative_watch.h"
#include "device/registration.h"
#include "program/hardware.h"

namespace margay::device {
namespace {

// CU_LAUNCH_PARAM_BUFFER_POINTER and CU_LAUNCH_PARAM_BUFFER_SIZE; a null key ends the list.
constexpr std::uintptr_t kBufferKey = 1;
constexpr std::uintptr_t kBufferSizeKey = 2;

bool launches_block() {
  static const bool kBlock = [] {
    const char* const setting = std::getenv("CUDA_LAUNCH_BLOCKING");
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  return kBlock;
}

[[noreturn]] void fail_launch(const Function& function, Failure failure) {
  throw CallFailure{{.failure = std::move(failure), .kind = sched::FailureKind::kLaunch, .kernel = &function.kernel}};
}

// A launch that any card refuses is the program's own business, and a clean run writes nothing.
bool is_due_to_card(const Function& function, const card::LaunchShape& shape, const Failure& failure) {
  if (failure.status == Status::kCdpNotSupported || failure.status == Status::kNotSupported) return true;
  static const card::Card& usual = *new card::Card(card::default_for(0));
  return !card::refusal(usual, function.kernel.needs, shape, card::Launcher::kHost);
}

void copy_packed(const Function& function, void** extra, std::vector<std::byte>& into) {
  const void* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; extra[0] != nullptr; extra += 2) {
    const std::uintptr_t key = Handle::of(extra[0]).value();
    require(key == kBufferKey || key == kBufferSizeKey, "`extra` holds an unknown key");
    if (key == kBufferKey) buffer = extra[1];
    if (key == kBufferSizeKey) size = static_cast<const std::size_t*>(extra[1]);
  }
  if (into.empty()) return;
  require(buffer != nullptr && size != nullptr, "`extra` must give both the argument buffer and its size");
  if (*size > into.size()) {
    fail_launch(function, {Status::kLaunchOutOfResources,
                           fmt::format("the argument buffer has {}, and the kernel takes {}", counted(*size, "byte"),
                                       with_commas(into.size())),
                           "give the size up to the end of the last argument, without padding"});
  }
  // A GPU launches with a buffer that is too short.
  for (sched::Tool* tool : config().tools) tool->on_packed_arguments(function.kernel, *size);
  std::memcpy(into.data(), buffer, *size);
}

std::vector<std::byte> pack(const Function& function, Arguments arguments) {
  const program::Kernel& kernel = function.kernel;
  require(arguments.pointers == nullptr || arguments.extra == nullptr, "the arguments are given in two ways at once");
  const std::size_t used =
      kernel.parameters.empty() ? 0 : kernel.parameters.back().offset + kernel.parameters.back().size;
  std::vector<std::byte> bytes(used);
  if (arguments.extra != nullptr) {
    copy_packed(function, arguments.extra, bytes);
  } else {
    for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
      if (arguments.pointers == nullptr || arguments.pointers[index] == nullptr) {
        fail_launch(function, {Status::kInvalidValue, fmt::format("the pointer to argument {} is null", index + 1)});
      }
      const program::Slot& slot = kernel.parameters[index];
      std::memcpy(bytes.data() + slot.offset, arguments.pointers[index], slot.size);
    }
    // What nvcc writes for <<<...>>> has been through the compiler's own checks.
    if (Call::current().name() != "__cudaLaunchKernel") {
      for (sched::Tool* tool : config().tools)
        tool->on_untyped_arguments(kernel, {arguments.pointers, kernel.parameters.size()});
    }
  }
  bytes.resize(kernel.parameter_bytes);
  return bytes;
}

}  // namespace

void check_shape(const Function& function, card::LaunchShape& shape) {
  const card::KernelNeeds& needs = function.kernel.needs;
  if (!shape.cluster) shape.cluster = needs.required_cluster;
  const card::Card& card = function.device().card();
  const card::LaunchShape in_blocks = card::shape_in_blocks(needs, shape);
  if (shape.cooperative && cooperative_watcher != nullptr) cooperative_watcher(function.kernel, card, in_blocks);
  std::optional<Failure> failure = card::refusal(card, needs, in_blocks, card::Launcher::kHost);
  if (!failure) failure = program::missing_hardware(function.kernel, card);
  if (!failure) return;
  if (is_due_to_card(function, in_blocks, *failure)) {
    remark_once(fmt::format("the launch of `{}` fails with {}: {}", plain_name(function.name),
                            error_name(failure->status), failure->reason));
  }
  fail_launch(function, std::move(*failure));
}

KernelLaunch describe_launch(Context& context, const void* named, const card::LaunchShape& shape, Arguments arguments) {
  const Function& function = function_in(context, named);
  KernelLaunch launch = {
      .function = &function, .module = function.module.shared_from_this(), .shape = shape, .named_as = named};
  check_shape(function, launch.shape);
  launch.arguments = pack(function, arguments);
  launch.host_stack = stack_for_tools();
  return launch;
}

void launch(Stream& stream, KernelLaunch launch) {
  const Function& function = *launch.function;
  if (&function.module.context != &stream.context) {
    fail_across_contexts("kernel", function.module.context, "stream", stream.context);
  }
  if (stream.capture) {
    capture_node(stream, std::move(launch));
    return;
  }
  Device& device = function.device();
  function.note_launch();
  device.gpu.printf_buffer.flush();
  const bool overlaps = launch.programmatic && stream.last && stream.last->kind() == sched::WorkKind::kGrid;
  const std::shared_ptr<sched::Grid> grid = make_work(std::move(launch));
  if (overlaps) grid->may_overlap = {stream.last};
  stream.submit(grid);
  if (launches_block()) {
    wait_for(stream.last);
    device.notice_fault();
  } else {
    stream.pace();
  }
}

void launch(Stream& stream, HostCall call) {
  require(call.function != nullptr, "the host function is null");
  if (stream.capture) {
    capture_node(stream, call);
  } else {
    stream.submit(make_work(stream.gpu(), call));
  }
}

}  // namespace margay::device

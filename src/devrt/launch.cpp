// Child launches, by both ABIs: <<<>>> names the kernel when it asks for a buffer, cudaLaunchDevice when it launches.
#include <fmt/core.h>

#include <array>

#include "devrt/parameter_buffers.h"
#include "devrt/streams.h"
#include "program/hardware.h"

namespace margay::devrt {
namespace {

// So that the workers seldom meet at the counter.
constexpr std::uint64_t kIdsAtOnce = 64;

card::LaunchShape shape_from_arguments(const Thread& thread, unsigned first) {
  return {.grid = thread.argument<Dim3>(first),
          .block = thread.argument<Dim3>(first + 1),
          .dynamic_shared = thread.argument<std::uint32_t>(first + 2)};
}

Outcome check_depth(const Thread& thread) {
  const sched::Grid& parent = grid_of(thread);
  const card::Card& card = parent.gpu().card;
  const bool is_legacy = card.cdp1 && (is_cdp1(thread) || !card.cdp2);
  if (!is_legacy || parent.origin->depth + 2 <= card.nesting_depth) return std::nullopt;
  return failed(Status::kLaunchMaxDepthExceeded,
                fmt::format("legacy dynamic parallelism nests at most {} levels deep", card.nesting_depth),
                "end the recursion sooner, with a loop for small cases");
}

Outcome check_version(const Thread& thread, const program::Kernel& kernel) {
  const unsigned version = is_cdp1(thread) ? 1 : 2;
  if (kernel.needs.cdp_version == 0 || kernel.needs.cdp_version == version) return std::nullopt;
  return failed(Status::kCdpVersionMismatch,
                fmt::format("a CDP{} kernel cannot launch a CDP{} one", version, kernel.needs.cdp_version),
                "build every file with -DCUDA_FORCE_CDP1_IF_SUPPORTED, or none");
}

void describe_origin(const Thread& thread, StreamHandle stream, exec::Origin& origin) {
  const exec::Warp& warp = thread.warp();
  const std::shared_ptr<exec::Origin>& parent = warp.launch().origin;
  origin.stream = kind_of(stream);
  origin.depth = parent->depth + 1;
  origin.ancestor = parent->depth > exec::Origin::kLinkedDepth ? parent->ancestor : parent;
  origin.launched_at = warp.place_of(thread.instruction());
  origin.parent_block = warp.block().index();
  origin.parent_thread = warp.thread_index(thread.lane());
}

Outcome check_rules(const Thread& thread, const program::Kernel& kernel, const card::LaunchShape& shape) {
  const card::Card& card = grid_of(thread).gpu().card;
  if (std::optional<Failure> refusal = card::refusal(card, kernel.needs, shape, card::Launcher::kDevice)) {
    return sched::FailedCall{.failure = std::move(*refusal)};
  }
  if (const auto& missing = program::missing_hardware(kernel, card)) return sched::FailedCall{.failure = *missing};
  if (Outcome outcome = check_depth(thread)) return outcome;
  return check_version(thread, kernel);
}

// All that check_rules looks at. A grid's children are mostly alike, so each worker remembers the last that passed.
struct CheckedLaunch {
  exec::GridId parent{};
  const program::Function* call = nullptr;
  const program::Kernel* kernel = nullptr;
  card::LaunchShape shape;

  bool operator==(const CheckedLaunch&) const = default;
};

// Tools show the ids, so for them there are no gaps.
exec::GridId take_id(bool observed) {
  static thread_local struct {
    std::uint64_t next = 0;
    std::uint64_t end = 0;
  } ids;
  if (ids.next == ids.end) {
    const std::uint64_t count = observed ? 1 : kIdsAtOnce;
    ids.next = static_cast<std::uint64_t>(sched::Grid::take_ids(count));
    ids.end = ids.next + count;
  }
  return exec::GridId{ids.next++};
}

Outcome launch_kernel(const Thread& thread, const program::Kernel& kernel, card::LaunchShape shape,
                      const ParameterBuffer* buffer, StreamHandle stream) {
  static thread_local CheckedLaunch last;
  const sched::Grid& parent = grid_of(thread);
  shape = card::shape_in_blocks(kernel.needs, shape);
  shape.cluster = kernel.needs.required_cluster;
  shape.cdp2_stream = stream == StreamHandle::kTailLaunch || stream == StreamHandle::kFireAndForget;
  if (const CheckedLaunch now{parent.origin->id, &thread.callee(), &kernel, shape}; now != last) {
    if (Outcome outcome = check_rules(thread, kernel, shape)) return outcome;
    last = now;
  }
  if (kernel.parameter_bytes > (buffer != nullptr ? buffer->capacity : 0)) {
    return failed(Status::kInvalidValue, "the parameter buffer is missing, used already, or too small",
                  "get one for each launch from cudaGetParameterBuffer");
  }
  const Slot slot = take_launch_slot(thread);
  if (slot != Slot::kTaken) return slot == Slot::kRetry ? std::nullopt : no_launch_slot(thread);

  const std::span arguments(buffer != nullptr ? buffer->bytes : nullptr, kernel.parameter_bytes);
  auto child = std::allocate_shared<sched::Grid>(Recycled<sched::Grid>(), parent.gpu(), kernel, shape, arguments,
                                                 take_id(thread.warp().environment().observed()));
  if (buffer != nullptr) child->parameter_buffer = buffer->address;
  describe_origin(thread, stream, *child->origin);
  return enqueue(thread, stream, std::move(child));
}

Outcome launch(const Thread& thread, Address function, const card::LaunchShape& shape, ParameterBuffer* buffer,
               StreamHandle stream) {
  const program::Kernel* const kernel = kernel_at(function);
  Outcome outcome = kernel != nullptr ? launch_kernel(thread, *kernel, shape, buffer, stream) : not_a_kernel(function);
  if (buffer != nullptr && !thread.retried()) give_back(*buffer);
  if (outcome) {
    outcome->kind = sched::FailureKind::kLaunch;
    outcome->kernel = kernel;
  }
  return outcome;
}

void get_parameter_buffer(const Thread& thread) {
  const ParameterBuffer* const buffer = take_parameter_buffer(thread, thread.argument<std::uint64_t>(1));
  thread.set_result(buffer != nullptr ? buffer->address : Address());
}

void get_parameter_buffer_v2(const Thread& thread) {
  const auto function = thread.argument<Address>(0);
  const program::Kernel* const kernel = kernel_at(function);
  ParameterBuffer* const buffer =
      take_parameter_buffer(thread, kernel != nullptr ? kernel->parameter_bytes : kMostParameterBytes);
  if (buffer != nullptr) {
    buffer->function = function;
    buffer->shape = shape_from_arguments(thread, 1);
  } else {
    record_failure(thread, {.failure = {Status::kMemoryAllocation, "there is no memory for its parameters"},
                            .kind = sched::FailureKind::kLaunch,
                            .kernel = kernel});
  }
  thread.set_result(buffer != nullptr ? buffer->address : Address());
}

Outcome launch_device(const Thread& thread) {
  return launch(thread, thread.argument<Address>(0), shape_from_arguments(thread, 2),
                find_parameter_buffer(thread, thread.argument<Address>(1)), thread.argument<StreamHandle>(5));
}

Outcome launch_device_v2(const Thread& thread) {
  ParameterBuffer* const buffer = find_parameter_buffer(thread, thread.argument<Address>(0));
  if (buffer == nullptr) return launch(thread, {}, {}, nullptr, StreamHandle::kNull);
  return launch(thread, buffer->function, buffer->shape, buffer, thread.argument<StreamHandle>(1));
}

constexpr auto kLaunchBuiltins = std::to_array<exec::Builtin>({
    {"cudaGetParameterBuffer", exec::per_thread<get_parameter_buffer>},
    {"cudaGetParameterBufferV2", exec::per_thread<get_parameter_buffer_v2>},
    {"cudaLaunchDevice", api_call<launch_device>},
    {"cudaLaunchDeviceV2", api_call<launch_device_v2>},
});

}  // namespace

std::span<const exec::Builtin> launch_builtins() {
  return kLaunchBuiltins;
}

}  // namespace margay::devrt

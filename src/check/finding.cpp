#include "check/finding.h"

#include <array>

#include "exec/block.h"
#include "exec/caller.h"
#include "sched/operation.h"

namespace margay::check {
namespace {

// In the order of Kind.
constexpr auto kNames = std::to_array<std::string_view>({
    "out-of-bounds",
    "use-after-free",
    "misaligned-access",
    "host-pointer",
    "device-pointer-on-host",
    "invalid-free",
    "leak",
    "uninitialized-read",
    "escaped-pointer",
    "stack-overflow",
    "launch-failed",
    "unchecked-error",
    "data-race",
    "barrier-divergence",
    "invalid-warp-mask",
    "invalid-grid-sync",
    "deadlock",
    "assertion",
    "index-overflow",
    "wrong-device",
    "call-after-shutdown",
    "escaped-capture",
    "restrict-violation",
    "overlapping-copy",
    "argument-mismatch",
    "invalid-cancel",
    "nan-produced",
    "order-dependent-result",
});

}  // namespace

std::string_view to_string(Kind kind) {
  return kNames[static_cast<std::size_t>(kind)];
}

std::vector<std::string> kind_names() {
  return {kNames.begin(), kNames.end()};
}

Place Place::of(const exec::Warp& warp, const program::Instruction& instruction, unsigned lane) {
  return {warp.place_of(instruction), warp.launch().origin, warp.block().index(), warp.thread_index(lane)};
}

Place Place::of(const sched::Operation& operation) {
  return operation.host_stack.empty() ? of_caller() : Place{.host_stack = operation.host_stack};
}

Place Place::of_host() {
  return {.host_stack = hostcode::Stack::capture()};
}

Place Place::of_caller() {
  const exec::Caller& caller = exec::Caller::current();
  return caller.on_device() ? of(*caller.warp, *caller.instruction, caller.lane) : of_host();
}

}  // namespace margay::check

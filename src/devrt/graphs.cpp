// What a kernel can do to the graph that it runs in.
#include <array>

#include "devrt/calls.h"

namespace margay::devrt {
namespace {

// A conditional handle is the address of its value.
void set_conditional(const Thread& thread) {
  thread.write(thread.argument<std::uint64_t>(0), thread.argument<std::uint32_t>(1));
}

constexpr auto kGraphBuiltins = std::to_array<exec::Builtin>({
    {"cudaGraphSetConditional", exec::per_thread<set_conditional>},
});

}  // namespace

std::span<const exec::Builtin> graph_builtins() {
  return kGraphBuiltins;
}

}  // namespace margay::devrt

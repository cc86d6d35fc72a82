#include "jit/arguments.h"

#include "exec/generic_address.h"
#include "exec/observer.h"
#include "isa/lift.h"

namespace margay::jit {

void ArgumentSamples::take(const exec::Warp& warp) {
  const exec::Frame& frame = warp.frame();
  if (frame.caller == nullptr) return;
  std::uint64_t varying = 0;
  std::uint64_t on_stack = 0;
  for (unsigned word = 0; word < std::min(frame.code->parameter_bytes / 4, ArgumentGuess::kMostWords); ++word) {
    const std::byte* const row = warp.local_memory() + exec::interleaved(frame.local_base + (4 * word), 0);
    const auto* const cells = reinterpret_cast<const std::uint32_t*>(row);
    const std::uint32_t first = cells[first_lane(frame.lanes)];
    if ((isa::lanes_equal_to(cells, first) & frame.lanes) != frame.lanes) varying |= std::uint64_t{1} << word;
    const ptx::Space space = exec::space_of(std::uint64_t{first} << 32);
    if (space == ptx::Space::kLocal) on_stack |= std::uint64_t{1} << word;
    // Compiled code cannot reach a kernel's parameters through a uniform pointer.
    if (space == ptx::Space::kParam) varying |= std::uint64_t{1} << word;
  }
  varying_ |= varying;
  on_stack_ |= on_stack;
  elsewhere_ |= ~on_stack;
}

ArgumentGuess ArgumentSamples::guess() const {
  const std::uint64_t on_stack = on_stack_;
  return {.uniform = (on_stack ^ elsewhere_) & ~varying_, .on_stack = on_stack};
}

}  // namespace margay::jit

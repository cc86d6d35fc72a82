#include "exec/handlers/handlers.h"

#include <fmt/core.h>

#include "base/diagnostics.h"

namespace margay::exec {
namespace {

After unsupported(Warp& warp, const program::Instruction& instruction, LaneMask /*active*/) {
  const std::string& reason = instruction.site->unsupported;
  refuse_instruction(warp, instruction, reason.empty() ? "margay does not implement it" : reason);
}

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const bool space = c == ' ' || c == '\t' || c == '\n' || c == '\r';
    if (!space || !line.ends_with(' ')) line += space ? ' ' : c;
  }
  return line;
}

}  // namespace

HandlerTable make_handler_table() {
  HandlerRegistry registry;
  registry.table.fill(unsupported);
  add_address_handlers(registry);
  add_async_copy_handlers(registry);
  add_atomic_handlers(registry);
  add_barrier_handlers(registry);
  add_call_handlers(registry);
  add_collective_handlers(registry);
  add_control_handlers(registry);
  add_latch_handlers(registry);
  add_load_store_handlers(registry);
  add_mbarrier_handlers(registry);
  add_matrix_handlers(registry);
  add_special_register_handlers(registry);
  add_tensor_map_handlers(registry);
  add_tensor_allocation_handlers(registry);
  add_tensor_memory_handlers(registry);
  add_warpgroup_handlers(registry);
  add_texture_handlers(registry);
  return registry.table;
}

void refuse_instruction(Warp& warp, const program::Instruction& instruction, std::string_view reason) {
  const ptx::Instruction* written = instruction.site->written;
  refuse(fmt::format(
      "unsupported instruction '{}' at {} in kernel {}: {}. Build without the code that uses it, or for an older "
      "architecture; 'margay inspect' lists all that cannot run",
      written != nullptr ? on_one_line(written->text) : "", to_string(program::user_frame(warp.place_of(instruction))),
      describe_launch_path(*warp.launch().origin), reason));
}

After wait_and_retry(Warp& warp, const program::Instruction& instruction, LaneMask lanes) {
  Group& group = warp.split(lanes);
  group.wait = Wait::kSpin;
  group.next = &instruction;
  group.waits_at = &instruction;
  return After::kSelect;
}

After signal(Warp& warp) {
  ++warp.activity.signals;
  if (warp.converged()) return After::kContinue;
  warp.wake_retried();
  return After::kSelect;
}

}  // namespace margay::exec

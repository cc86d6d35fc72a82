#include "check/uninitialized/traced_outputs.h"

#include "check/uninitialized/shadows.h"

namespace margay::check {

bool may_be_unset(const memory::Allocation& allocation) {
  const GlobalShadow* const shadow = allocation.attachments.find<GlobalShadow>();
  return shadow != nullptr && !shadow->memory.all_defined();
}

bool find_unset(const memory::Allocation& allocation, std::uint64_t offset, std::span<std::uint8_t> flags) {
  if (!may_be_unset(allocation)) return false;
  const ShadowMemory& shadow = allocation.attachments.find<GlobalShadow>()->memory;
  if (shadow.is_defined(offset, flags.size())) return false;
  for (std::uint64_t index = 0; index < flags.size(); ++index) flags[index] = shadow.at(offset + index) ? 1 : 0;
  return true;
}

}  // namespace margay::check

#include "exec/launch.h"

#include <fmt/core.h>

#include "base/text.h"

namespace margay::exec {

std::uint64_t lineage_of(const Origin* origin) {
  std::uint64_t hash = 0;
  for (; origin != nullptr; origin = origin->ancestor.get()) {
    if (origin->ancestor && origin->ancestor->kernel == origin->kernel) continue;
    hash = (hash + reinterpret_cast<std::uintptr_t>(origin->kernel)) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

std::string describe_thread(Dim3 thread, Dim3 block) {
  return fmt::format("thread {} of block {}", to_string(thread), to_string(block));
}

std::string describe_launch_path(const Origin& origin) {
  std::string text = plain_name(origin.kernel->function.name());
  for (const Origin* child = &origin; child->ancestor; child = child->ancestor.get()) {
    text += fmt::format(", launched at {}", to_string(program::user_frame(child->launched_at)));
    if (const unsigned omitted = child->depth - child->ancestor->depth - 1; omitted > 0) {
      text += fmt::format(", {} below", counted(omitted + 1, "level"));
    } else {
      text += " by";
    }
    text += " " + plain_name(child->ancestor->kernel->function.name());
  }
  return text;
}

}  // namespace margay::exec

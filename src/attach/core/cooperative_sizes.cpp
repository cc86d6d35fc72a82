#include "attach/core/cooperative_sizes.h"

#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "base/mutex.h"
#include "base/text.h"
#include "device/cooperative_watch.h"
#include "session/member.h"
#include "session/protocol.h"

namespace margay::attach {
namespace {

void record_size(const program::Kernel& kernel, const card::Card& card, const card::LaunchShape& shape) {
  static Mutex mutex;
  static std::set<std::tuple<const program::Kernel*, std::uint64_t, std::uint64_t>> recorded;
  const Lock lock(mutex);
  if (!recorded.emplace(&kernel, shape.block.volume(), shape.dynamic_shared).second) return;
  session::record(session::kCooperativeSection,
                  {{"kernel", plain_name(kernel.function.name())},
                   {"threads", shape.block.volume()},
                   {"dynamic_shared", shape.dynamic_shared},
                   {"largest_grid", card.cooperative_launch ? card::resident_blocks(card, kernel.needs, shape) : 0},
                   {"estimated", kernel.needs.registers_estimated}});
}

}  // namespace

void record_cooperative_sizes() {
  device::cooperative_watcher = record_size;
}

}  // namespace margay::attach

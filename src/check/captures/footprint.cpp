#include "check/captures/footprint.h"

#include <algorithm>

namespace margay::check::captures {

void Footprint::add(const exec::Access& access) {
  if (access.allocation == nullptr) return;
  std::uint64_t lowest = UINT64_MAX;
  std::uint64_t highest = 0;
  for (const unsigned lane : Lanes(access.lanes)) {
    lowest = std::min(lowest, access.offsets[lane]);
    highest = std::max(highest, access.offsets[lane]);
  }
  const Address start = access.allocation->address;
  widen(access.instruction, *access.allocation,
        {start + lowest, start + (highest + access.bytes), access.kind != exec::AccessKind::kRead});
}

void Footprint::add(const sched::Effect& effect) {
  if (!effect.fits() || effect.use == sched::Use::kFree) return;
  widen(&effect, *effect.region.allocation,
        {effect.region.address, effect.region.address + effect.span(), effect.writes()});
}

void Footprint::widen(const void* source, const memory::Allocation& allocation, Range range) {
  if (allocation.kind == memory::Kind::kInternal) return;
  const Lock lock(mutex_);
  Range& known = ranges_.try_emplace({source, allocation.address}, range).first->second;
  known = {std::min(known.begin, range.begin), std::max(known.end, range.end), known.written || range.written};
}

std::vector<Range> Footprint::ranges() const {
  const Lock lock(mutex_);
  std::vector<Range> all;
  all.reserve(ranges_.size());
  for (const auto& [key, range] : ranges_) all.push_back(range);
  return all;
}

}  // namespace margay::check::captures

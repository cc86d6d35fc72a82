#include "check/pipelines/tile_history.h"

namespace margay::check::pipelines {
namespace {

using isa::tensor::kChunkBytes;

// Calls found(cause, earlier) for what in the cell conflicts with an access.
template <class Found>
void judge_cell(const TileHistory::Cell& cell, const Mark& mark, bool writes, bool is_async, const Order& order,
                Found found) {
  const auto in_flight = [&](const Mark& earlier) {
    return !order.is_complete(mark.warp, earlier.queue, earlier.time);
  };
  // A copy writes a chunk in two parts where a row ends in it, or where its halves are swapped.
  const bool is_own = is_async && writes && cell.async_write.queue == mark.queue && cell.async_write.time == mark.time;
  if (!is_own && in_flight(cell.async_write) && !(mark.reduces && cell.async_write.reduces)) {
    found(Hazard::kWriteInFlight, cell.async_write);
  }
  for (const Mark& read : cell.async_reads) {
    if (writes && in_flight(read)) found(Hazard::kReadInFlight, read);
  }
  if (!is_async) return;
  const auto seen = [&](const Mark& earlier) { return order.clock_of(mark.warp).has_seen(earlier.warp, earlier.time); };
  const auto fenced = [&](const Mark& earlier) {
    return order.is_fenced(mark.warp, earlier.warp, earlier.lane, earlier.time);
  };
  if (cell.write && seen(cell.write) && !fenced(cell.write)) found(Hazard::kUnfencedWrite, cell.write);
  if (writes && cell.read && !fenced(cell.read)) {
    found(seen(cell.read) ? Hazard::kUnfencedRead : Hazard::kUnorderedRead, cell.read);
  }
}

void remember(TileHistory::Cell& cell, const Mark& mark, bool writes, bool is_async) {
  if (!is_async) {
    (writes ? cell.write : cell.read) = mark;
  } else if (writes) {
    cell = {.async_write = mark};
  } else {
    if (cell.async_reads[0].queue != mark.queue) cell.async_reads[1] = cell.async_reads[0];
    cell.async_reads[0] = mark;
  }
}

}  // namespace

std::vector<Hazard> TileHistory::access(const exec::Access& access, Mark mark, const Order& order) {
  std::vector<Hazard> hazards;
  if (cells_.empty()) cells_.resize(access.owner->shared_bytes() / kChunkBytes);
  const bool writes = access.kind != exec::AccessKind::kRead;
  const bool is_async = access.proxy == isa::Proxy::kAsync;
  mark.reduces = access.kind == exec::AccessKind::kAtomic;
  for (const unsigned lane : Lanes(access.lanes)) {
    mark.lane = static_cast<std::uint8_t>(lane);
    const std::uint64_t last = (access.offsets[lane] + access.bytes - 1) / kChunkBytes;
    for (std::uint64_t index = access.offsets[lane] / kChunkBytes; index <= last; ++index) {
      Cell& cell = cells_[index];
      judge_cell(cell, mark, writes, is_async, order, [&](Hazard::Cause cause, const Mark& earlier) {
        const auto same = [&](const Hazard& known) { return known.earlier.site == earlier.site; };
        if (std::ranges::any_of(hazards, same)) return;
        hazards.push_back(
            {cause, earlier, mark, writes, access.owner, static_cast<std::uint32_t>(index * kChunkBytes)});
      });
      remember(cell, mark, writes, is_async);
    }
  }
  return hazards;
}

}  // namespace margay::check::pipelines

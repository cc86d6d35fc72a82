#include "check/pipelines/global_writes.h"
#include "check/statements.h"

#include <fmt/core.h>

namespace margay::check::pipelines {
namespace {

constexpr std::uint64_t kLineBytes = 128;
// They take about as much memory as they describe.
constexpr std::size_t kMostLines = 1 << 21;

isa::Bits128 bytes_in_line(std::uint64_t line, std::uint64_t begin, std::uint64_t end) {
  const std::uint64_t first = std::max(begin, line * kLineBytes);
  const std::uint64_t count = std::min(end, (line + 1) * kLineBytes) - first;
  return ~isa::Bits128{0} >> (kLineBytes - count) << (first % kLineBytes);
}

}  // namespace

void GlobalWrites::on_access(const exec::Warp& warp, const exec::Access& access) {
  const bool writes = access.kind != exec::AccessKind::kRead;
  if (!writes && access.proxy == isa::Proxy::kGeneric && !has_stores_.load(std::memory_order_relaxed)) return;
  const Lock lock(mutex_);
  for (const unsigned lane : Lanes(access.lanes)) {
    const std::uint64_t begin = access.allocation->address.value() + access.offsets[lane];
    const std::uint64_t end = begin + access.bytes;
    for (std::uint64_t line = begin / kLineBytes; line * kLineBytes < end; ++line) {
      const isa::Bits128 bytes = bytes_in_line(line, begin, end);
      const auto known = lines_.find(line);
      if (known != lines_.end() && (known->second.bytes & bytes) != 0) judge(warp, access, lane, begin, known->second);
      if (writes) remember(warp, access, lane, line, bytes);
    }
  }
}

void GlobalWrites::judge(const exec::Warp& warp, const exec::Access& access, unsigned lane, std::uint64_t address,
                         const Write& write) {
  const program::CodePlace here = warp.place_of(*access.instruction);
  const auto report = [&](std::string_view message, std::string_view label,
                          fmt::format_string<std::string, std::string> hint) {
    reporter_.report({Kind::kDataRace, write.place, here}, 1, [&] {
      const exec::Launch& launch = warp.launch();
      const Place earlier{write.place, launch.origin, launch.shape().grid.position_of(write.block),
                          launch.shape().block.position_of(write.thread)};
      return Finding{
          .kind = Kind::kDataRace,
          .message = std::string(message),
          .locations = {{"write", earlier, write.stores != nullptr ? "writes asynchronously" : "writes"},
                        {access.kind == exec::AccessKind::kRead ? "read" : "write",
                         Place::of(warp, *access.instruction, lane), std::string(label)}},
          .identifying = 2,
          .hint = fmt::format(hint, to_string(user_statement(write.place)), to_string(user_statement(here)))};
    });
  };
  if (write.stores != nullptr) {
    const bool commute = write.reduces && access.kind == exec::AccessKind::kAtomic;
    if (write.stores->complete >= write.time || commute) return;
    return report("global memory is used while a bulk store may still be writing it", "uses the same bytes",
                  "commit the store at {} and wait with cp.async.bulk.wait_group, not its .read form, before the "
                  "barrier or flag that leads to {}");
  }
  if (access.proxy == isa::Proxy::kGeneric) return;
  Fences& own = fences_[warp.block().cluster().rank()];
  if (access.proxy == isa::Proxy::kAsync) {
    if (std::max(write.fences->async, own.async) > write.time) return;
    report("a bulk copy uses global memory through the async proxy, with no proxy fence after a thread's write",
           "copies the same bytes",
           "put fence.proxy.async.global after {}, before the barrier or flag that leads to {}; the .shared::cta form "
           "does not cover global memory");
  } else if (write.fences->map_release <= write.time) {
    report("a tensor map is used after it was changed, with no release of the change", "uses the map",
           "put fence.proxy.tensormap::generic.release.gpu after {}, and its .acquire form before {}");
  } else if (own.map_acquires[address] <= write.time) {
    report("a tensor map is used after it was changed, with no acquire of the change", "uses the map",
           "put fence.proxy.tensormap::generic.acquire.gpu, with the map's address, between the change at {} and {}");
  }
}

void GlobalWrites::remember(const exec::Warp& warp, const exec::Access& access, unsigned lane, std::uint64_t line,
                            isa::Bits128 bytes) {
  if (lines_.size() >= kMostLines) {
    lines_.clear();
    if (!std::exchange(overflowed_, true)) {
      reporter_.caveat(
          "pipelines",
          "a kernel with bulk copies wrote over 256 MiB, and the pipeline checker forgot its older writes");
    }
  }
  Write write{.bytes = bytes,
              .place = warp.place_of(*access.instruction),
              .block = warp.block().rank(),
              .thread = warp.thread_rank(lane),
              .reduces = access.kind == exec::AccessKind::kAtomic};
  if (access.proxy == isa::Proxy::kAsync) {
    write.stores = &storers_[{write.block, write.thread}];
    write.time = write.stores->committed + 1;
    has_stores_ = true;
  } else {
    write.fences = &fences_[warp.block().cluster().rank()];
    write.time = tick_;
  }
  Write& known = lines_[line];
  if (known.fences == write.fences && known.stores == write.stores && known.time == write.time)
    write.bytes |= known.bytes;
  known = write;
}

void GlobalWrites::on_proxy_fence(const exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) {
  const bool of_maps =
      fence.kind == isa::Kind::kTensorMap || static_cast<isa::Proxy>(fence.modes) == isa::Proxy::kTensorMap;
  if (!of_maps && fence.memory.space == ptx::Space::kShared) return;
  const Lock lock(mutex_);
  Fences& fences = fences_[warp.block().cluster().rank()];
  ++tick_;
  if (!of_maps) {
    fences.async = tick_;
  } else if (fence.memory.order != isa::Order::kAcquire) {
    fences.map_release = tick_;
  } else {
    for (const unsigned lane : Lanes(lanes)) fences.map_acquires[fence.source(0).get(warp.registers(), lane)] = tick_;
  }
}

template <class Visit>
void GlobalWrites::for_each_storer(const exec::Warp& warp, LaneMask lanes, Visit visit) {
  const Lock lock(mutex_);
  const std::uint64_t block = warp.block().rank();
  const auto end = storers_.lower_bound({block, warp.thread_rank(kWarpSize)});
  for (auto each = storers_.lower_bound({block, warp.thread_rank(0)}); each != end; ++each) {
    if (has_lane(lanes, each->first.second % kWarpSize)) visit(each->second);
  }
}

void GlobalWrites::commit(const exec::Warp& warp, LaneMask lanes) {
  for_each_storer(warp, lanes, [](Stores& stores) { ++stores.committed; });
}

void GlobalWrites::wait(const exec::Warp& warp, LaneMask lanes, std::uint64_t left_pending) {
  for_each_storer(warp, lanes, [&](Stores& stores) {
    stores.complete = std::max(stores.complete, stores.committed - std::min(stores.committed, left_pending));
  });
}

}  // namespace margay::check::pipelines

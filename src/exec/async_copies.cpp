#include "exec/async_copies.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "exec/block.h"
#include "isa/asynchronous.h"
#include "isa/tensor/box.h"

namespace margay::exec {
namespace {

using Run = TensorRuns::Run;

template <class T>
void reduce_as(isa::Combine combine, ptx::Space space, const Run& run) {
  for (std::uint32_t offset = 0; offset < run.bytes; offset += sizeof(T)) {
    const std::atomic_ref cell(*reinterpret_cast<T*>(run.to + offset));
    const T operand = *reinterpret_cast<const T*>(run.from + offset);
    T old = cell.load();
    while (!cell.compare_exchange_weak(old, static_cast<T>(combine(old, operand, 0, space)))) {
    }
  }
}

void reduce(isa::Combine combine, unsigned element_bytes, ptx::Space space, const Run& run) {
  if (element_bytes == 2) reduce_as<std::uint16_t>(combine, space, run);
  if (element_bytes == 4) reduce_as<std::uint32_t>(combine, space, run);
  if (element_bytes == 8) reduce_as<std::uint64_t>(combine, space, run);
}

void move_runs(const TensorRuns& tensor) {
  for (const Run& run : tensor.runs) {
    if (run.from == nullptr && tensor.fill == 0) {
      std::memset(run.to, 0, run.bytes);
    } else if (run.from == nullptr) {
      std::fill_n(reinterpret_cast<std::uint16_t*>(run.to), run.bytes / 2, tensor.fill);
    } else if (tensor.combine != nullptr) {
      reduce(tensor.combine, tensor.element_bytes, ptx::Space::kGlobal, run);
    } else if (tensor.packs_six_bit_values) {
      isa::tensor::pack_six_bit_values(run.from, run.to);
    } else if (tensor.rounds_to_tf32) {
      const auto* const from = reinterpret_cast<const std::uint32_t*>(run.from);
      std::transform(from, from + (run.bytes / 4), reinterpret_cast<std::uint32_t*>(run.to),
                     isa::tensor::rounded_to_tf32);
    } else {
      std::memcpy(run.to, run.from, run.bytes);
    }
  }
}

void move_bytes(AsyncCopy& copy, LaneMask lanes) {
  const program::Instruction& instruction = *copy.place.instruction;
  const ptx::Space space = instruction.memory.space == ptx::Space::kGlobal ? ptx::Space::kGlobal : ptx::Space::kShared;
  if (copy.tensor && lanes != 0) {
    move_runs(*copy.tensor);
    copy.lanes = 0;
    return;
  }
  for (const unsigned lane : Lanes(lanes)) {
    const AsyncCopy::Piece& piece = copy.pieces[lane];
    if (instruction.site->combine != nullptr) {
      reduce(instruction.site->combine, instruction.memory.element_bytes, space,
             {piece.to, piece.from, copy.source_bytes});
    } else {
      if (copy.source_bytes != 0) std::memmove(piece.to, piece.from, copy.source_bytes);
      std::fill(piece.to + copy.source_bytes, piece.to + copy.bytes, std::byte{});
    }
  }
  copy.lanes &= ~lanes;
}

// Moves the bytes of the lanes that `due(copy)` gives, oldest copy first.
template <class Due>
void complete_due(std::deque<AsyncCopy>& copies, Due due) {
  for (AsyncCopy& copy : copies) move_bytes(copy, copy.lanes & due(copy));
  std::erase_if(copies, [](const AsyncCopy& copy) { return copy.lanes == 0; });
}

// The bytes that an access touches, with their hull for a quick test.
class Footprint {
 public:
  explicit Footprint(const Access& access) : access_(access) {
    for (const unsigned lane : Lanes(access.lanes)) {
      low_ = std::min(low_, start_of(lane));
      high_ = std::max(high_, start_of(lane) + access.bytes);
    }
  }

  std::optional<unsigned> lane_touching(const std::byte* bytes, std::uint32_t count) const {
    const auto start = reinterpret_cast<std::uintptr_t>(bytes);
    if (count == 0 || start >= high_ || start + count <= low_) return std::nullopt;
    for (const unsigned lane : Lanes(access_.lanes)) {
      if (start < start_of(lane) + access_.bytes && start_of(lane) < start + count) return lane;
    }
    return std::nullopt;
  }

 private:
  std::uintptr_t start_of(unsigned lane) const { return reinterpret_cast<std::uintptr_t>(access_.at(lane)); }

  const Access& access_;
  std::uintptr_t low_ = UINTPTR_MAX;
  std::uintptr_t high_ = 0;
};

std::optional<AsyncCopies::Conflict> conflict(const AsyncCopy& copy, const Access& access, const Footprint& footprint) {
  const bool writes = access.kind != AccessKind::kRead;
  if (copy.tensor) {
    if (!writes || std::ranges::count(copy.tensor->allocations, access.allocation) == 0) return std::nullopt;
    for (const Run& run : copy.tensor->runs) {
      if (const std::optional<unsigned> found = footprint.lane_touching(run.from, run.bytes)) {
        return AsyncCopies::Conflict{*found, false, copy.place, copy.block,
                                     (copy.warp * kWarpSize) + first_lane(copy.lanes)};
      }
    }
    return std::nullopt;
  }
  // Copies that overlap are ordinary writes to the checker; reductions commute with atomics.
  const bool both_copies = writes && access.instruction != nullptr && access.instruction->kind == isa::Kind::kAsyncCopy;
  const bool both_atomic = access.kind == AccessKind::kAtomic && copy.place.instruction->site->combine != nullptr;
  const std::uint32_t written = both_copies || both_atomic ? 0 : copy.bytes;
  for (const unsigned lane : Lanes(copy.lanes)) {
    const AsyncCopy::Piece& piece = copy.pieces[lane];
    std::optional<unsigned> found = footprint.lane_touching(piece.to, written);
    const bool copy_writes = found.has_value();
    if (!found && writes) found = footprint.lane_touching(piece.from, copy.source_bytes);
    if (found)
      return AsyncCopies::Conflict{*found, copy_writes, copy.place, copy.block, (copy.warp * kWarpSize) + lane};
  }
  return std::nullopt;
}

}  // namespace

AsyncCopies::Sequence& AsyncCopies::sequence_of(const Warp& warp, bool bulk) {
  const std::size_t warp_in_cluster = (warp.block().rank_in_cluster() * warp.block().warp_count()) + warp.index();
  const std::size_t index = (warp_in_cluster * 2) + (bulk ? 1 : 0);
  if (sequences_.size() <= index) sequences_.resize(index + 1);
  if (!sequences_[index]) sequences_[index] = std::make_unique<Sequence>();
  return *sequences_[index];
}

void AsyncCopies::add_to_group(const Warp& warp, bool bulk, AsyncCopy copy) {
  Sequence& sequence = sequence_of(warp, bulk);
  copy.serial = serial_++;
  for (const unsigned lane : Lanes(copy.lanes)) copy.pieces[lane].group = sequence.committed[lane];
  sequence.copies.push_back(std::move(copy));
}

void AsyncCopies::commit(const Warp& warp, bool bulk, LaneMask lanes) {
  Sequence& sequence = sequence_of(warp, bulk);
  for (const unsigned lane : Lanes(lanes)) ++sequence.committed[lane];
}

void AsyncCopies::wait(const Warp& warp, bool bulk, LaneMask lanes, std::uint32_t groups_left_pending) {
  Sequence& sequence = sequence_of(warp, bulk);
  complete_due(sequence.copies, [&](const AsyncCopy& copy) {
    LaneMask due = 0;
    for (const unsigned lane : Lanes(lanes & copy.lanes)) {
      if (sequence.committed[lane] - copy.pieces[lane].group > groups_left_pending) due |= lane_bit(lane);
    }
    return due;
  });
}

void AsyncCopies::complete_on(MbarrierRecord& mbarrier, AsyncCopy copy) {
  reports_.push_back({.mbarrier = &mbarrier, .copy = std::make_unique<AsyncCopy>(std::move(copy))});
}

void AsyncCopies::arrive_on(MbarrierRecord& mbarrier, const Warp& warp, LaneMask lanes) {
  reports_.push_back({.mbarrier = &mbarrier, .sequence = &sequence_of(warp, false), .lanes = lanes, .serial = serial_});
}

void AsyncCopies::complete(Report& report) {
  MbarrierRecord& mbarrier = *report.mbarrier;
  if (report.copy) {
    move_bytes(*report.copy, report.copy->lanes);
    ++mbarrier.copies_done;
    mbarrier.add_bytes(-std::int64_t{report.copy->bytes});
    return;
  }
  complete_due(report.sequence->copies,
               [&](const AsyncCopy& copy) { return copy.serial < report.serial ? report.lanes : 0; });
  for (unsigned i = 0; i < lane_count(report.lanes); ++i) mbarrier.arrive(1);
}

bool AsyncCopies::advance(const MbarrierRecord& mbarrier) {
  const auto report = std::ranges::find(reports_, &mbarrier, &Report::mbarrier);
  if (report == reports_.end()) return false;
  complete(*report);
  reports_.erase(report);
  return true;
}

void AsyncCopies::complete_all() {
  for (; !reports_.empty(); reports_.pop_front()) complete(reports_.front());
  for (const std::unique_ptr<Sequence>& sequence : sequences_) {
    if (sequence) complete_due(sequence->copies, [](const AsyncCopy&) { return kAllLanes; });
  }
}

std::vector<std::pair<const AsyncCopy*, const MbarrierRecord*>> AsyncCopies::in_flight() const {
  std::vector<std::pair<const AsyncCopy*, const MbarrierRecord*>> all;
  for (const Report& report : reports_) {
    if (report.copy) all.emplace_back(report.copy.get(), report.mbarrier);
  }
  for (const std::unique_ptr<Sequence>& sequence : sequences_) {
    if (!sequence) continue;
    for (const AsyncCopy& copy : sequence->copies) all.emplace_back(&copy, nullptr);
  }
  return all;
}

std::optional<AsyncCopies::Conflict> AsyncCopies::conflict_with(const Access& access) const {
  if (access.space != ptx::Space::kShared && access.space != ptx::Space::kGlobal) return std::nullopt;
  const Footprint footprint(access);
  for (const std::unique_ptr<Sequence>& sequence : sequences_) {
    if (!sequence) continue;
    for (const AsyncCopy& copy : sequence->copies) {
      if (const std::optional<Conflict> found = conflict(copy, access, footprint)) return found;
    }
  }
  for (const Report& report : reports_) {
    if (!report.copy) continue;
    if (const std::optional<Conflict> found = conflict(*report.copy, access, footprint)) return found;
  }
  return std::nullopt;
}

}  // namespace margay::exec

// A piece of work, as the race detector remembers it: a grid, a transfer, a marker, or an access by the host.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "base/spin_lock.h"
#include "check/finding.h"
#include "check/races/keys.h"

namespace margay::memory {
struct Annotations;
}

namespace margay::check::races {

struct WorkState;
using WorkStatePtr = std::shared_ptr<WorkState>;

struct WorkState : std::enable_shared_from_this<WorkState> {
  enum class Kind : std::uint8_t { kGrid, kOperation, kHostAccess, kOther };

  WorkState(Kind its_kind, std::uint64_t block_count);
  ~WorkState();
  WorkState(const WorkState&) = delete;
  WorkState& operator=(const WorkState&) = delete;

  bool owns(Serial serial) const { return serial - first < blocks; }
  bool descends_from(const WorkState& other) const;
  // Whether `knowledge` has all that this work did, by its own completion or an ancestor's.
  bool is_known_to(const VectorClock& knowledge) const;
  // What is known to whoever has waited for it.
  VectorClock completion() const;

  // A block is sealed when it has ended without ever releasing or launching. Only the grid's completion can then order
  // its accesses before anything, so one of them subsumes all of the grid's that are like it.
  void seal(Serial block);
  bool is_sealed(Serial block) const;

  const Kind kind;
  const std::uint64_t blocks;
  Serial first = 0;  // the serial of its first block

  // For reports.
  std::shared_ptr<const exec::Origin> origin;  // of a grid
  std::unique_ptr<Place> place;                // of anything else
  std::string_view call;
  std::shared_ptr<const memory::Annotations> annotations;
  // The site of a fence that reaches only its block or cluster, and whether any reaches further.
  std::atomic<std::uint32_t> narrow_fence = 0;
  std::atomic<bool> has_wide_fence = false;
  std::atomic<bool> has_system_fence = false;
  // If not, no shadow cell of global memory can name it, nor of a root any of its descendants.
  std::atomic<bool> may_have_records;
  // It has made a strong write, at system scope, to memory that the host can read.
  std::atomic<bool> signals_host = false;
  // Of a root: its family has polled memory that the host can write, so it may know more of the host than we do.
  std::atomic<bool> polls_host = false;

  // Settled when it starts. `base` is all that precedes it, and `root` its ancestor that the host submitted.
  VectorClock base;
  WorkStatePtr parent;
  WorkState* root = this;
  bool is_tail = false;
  Serial chain = 0;
  Epoch place_in_chain = 0;

  // Programmatic dependent launch: the grids that this one may overlap, and what it knows once it has waited for them.
  std::vector<Serial> overlapped;
  VectorClock prerequisites;
  // Whether any block lets its dependents start early, and whether any has waited before it did so or ended.
  std::atomic<bool> triggers = false;
  std::atomic<bool> waits_before_trigger = false;

  // Of a copy from pageable memory whose call returns once the bytes are staged: how many there are, and the serial of
  // the first work that was submitted after it returned.
  std::uint64_t staged_bytes = 0;
  std::atomic<Serial> returned_before = 0;
  // An H100 read stale bytes every time after a copy of 1 MiB. Up to this size the bytes go with the command itself.
  static constexpr std::uint64_t kLargestPromptCopy = 64 << 10;
  // The last larger copy from pageable memory that this work is or follows. Such copies arrive in the order of their
  // calls, whatever their streams: an H200 read nothing stale after one in 600 tries.
  Serial latest_upload = 0;
  bool is_large_upload = false;

  // What its threads and descendants have learnt by acquiring. Once they have ended it is read without the lock.
  SpinLock acquired_lock;
  VectorClock acquired;
  // It is complete, or has only tail launches left.
  std::atomic<bool> body_ended = false;

  // The Timeline's.
  std::vector<WorkStatePtr> predecessors;
  WorkStatePtr last_tail;
  bool chain_continues = false;
  bool complete = false;
  Serial learnt_by_host_at = 0;

 private:
  std::atomic<std::uint64_t>& seal_word(std::uint64_t rank) const;

  mutable std::atomic<std::uint64_t> few_seals_ = 0;
  std::unique_ptr<std::atomic<std::uint64_t>[]> many_seals_;
};

}  // namespace margay::check::races

#include "check/races/work_state.h"

#include <utility>

namespace margay::check::races {
namespace {

constexpr std::uint64_t kSealsPerWord = 64;
// The blocks of a larger grid are sealed only up to here, which costs speed and nothing else.
constexpr std::uint64_t kMostSeals = 1 << 28;

}  // namespace

WorkState::WorkState(Kind its_kind, std::uint64_t block_count)
    : kind(its_kind), blocks(block_count), may_have_records(kind == Kind::kOperation || kind == Kind::kHostAccess) {
  if (blocks <= kSealsPerWord) return;
  many_seals_ = std::make_unique<std::atomic<std::uint64_t>[]>((std::min(blocks, kMostSeals) / kSealsPerWord) + 1);
}

// Without recursion: a family may be as deep as memory allows.
WorkState::~WorkState() {
  for (WorkStatePtr next = std::move(parent); next.use_count() == 1;) next = std::exchange(next->parent, nullptr);
}

bool WorkState::descends_from(const WorkState& other) const {
  for (const WorkState* work = parent.get(); work != nullptr; work = work->parent.get()) {
    if (work == &other) return true;
  }
  return false;
}

bool WorkState::is_known_to(const VectorClock& knowledge) const {
  if (knowledge.empty()) return false;
  if (root->body_ended && knowledge.at(keys::chain(root->chain)) >= root->place_in_chain) return true;
  bool through_tail = false;
  for (const WorkState* work = this; work != nullptr && work->body_ended; work = work->parent.get()) {
    if (knowledge.at(keys::chain(work->chain)) >= work->place_in_chain) return true;
    if (!through_tail && knowledge.at(keys::body(work->first)) != 0) return true;
    through_tail = work->is_tail;
  }
  return false;
}

VectorClock WorkState::completion() const {
  VectorClock knowledge = base;
  knowledge.join(acquired);
  knowledge.join(prerequisites);
  knowledge.raise(keys::chain(chain), place_in_chain);
  return knowledge;
}

std::atomic<std::uint64_t>& WorkState::seal_word(std::uint64_t rank) const {
  return many_seals_ ? many_seals_[rank / kSealsPerWord] : few_seals_;
}

void WorkState::seal(Serial block) {
  const std::uint64_t rank = block - first;
  if (rank < kMostSeals)
    seal_word(rank).fetch_or(std::uint64_t{1} << (rank % kSealsPerWord), std::memory_order_relaxed);
}

bool WorkState::is_sealed(Serial block) const {
  const std::uint64_t rank = block - first;
  if (rank >= std::min(blocks, kMostSeals)) return false;
  return ((seal_word(rank).load(std::memory_order_relaxed) >> (rank % kSealsPerWord)) & 1) != 0;
}

}  // namespace margay::check::races

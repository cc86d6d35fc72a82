#include "check/races/vector_clock.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace margay::check::races {

// Holds the keys that share all but their last `free_bits` with `first`.
struct VectorClock::Node {
  Key first;
  unsigned free_bits;

  Key end() const { return first + (Key{1} << free_bits); }
  bool holds(Key key) const { return (key ^ first) >> free_bits == 0; }
};

namespace {

using Key = VectorClock::Key;
using Node = VectorClock::Node;
using NodePtr = std::shared_ptr<const Node>;

constexpr unsigned kRowBits = 5;

struct Row : Node {
  PerLane<Epoch> epochs;
};

struct Fork : Node {
  NodePtr low;
  NodePtr high;

  bool is_high(Key key) const { return ((key >> (free_bits - 1)) & 1) != 0; }
};

bool is_row(const Node& node) {
  return node.free_bits == kRowBits;
}

NodePtr make_row(Key first, const PerLane<Epoch>& epochs) {
  return std::make_shared<Row>(Row{{first, kRowBits}, epochs});
}

// `node` itself if these are its halves already.
NodePtr with_halves(const NodePtr& node, NodePtr low, NodePtr high) {
  const auto& fork = static_cast<const Fork&>(*node);
  if (low == fork.low && high == fork.high) return node;
  return std::make_shared<Fork>(Fork{*node, std::move(low), std::move(high)});
}

NodePtr link_disjoint(const NodePtr& a, const NodePtr& b) {
  const unsigned free_bits = std::bit_width(a->first ^ b->first);
  const bool a_is_low = a->first < b->first;
  return std::make_shared<Fork>(
      Fork{{a->first >> free_bits << free_bits, free_bits}, a_is_low ? a : b, a_is_low ? b : a});
}

// One of the nodes that were joined, or a new one. Most are the former, and then no reference is counted.
struct Joined {
  const NodePtr* old = nullptr;
  NodePtr made;

  bool is(const NodePtr& node) const { return old != nullptr && *old == node; }
  NodePtr take() && {
    if (old != nullptr) return *old;
    return std::move(made);
  }
};

Joined with_joined_halves(const NodePtr& node, Joined low, Joined high) {
  const auto& fork = static_cast<const Fork&>(*node);
  if (low.is(fork.low) && high.is(fork.high)) return {&node};
  return {.made = with_halves(node, std::move(low).take(), std::move(high).take())};
}

Joined join_rows(const NodePtr& a, const NodePtr& b) {
  const PerLane<Epoch>& left = static_cast<const Row&>(*a).epochs;
  const PerLane<Epoch>& right = static_cast<const Row&>(*b).epochs;
  PerLane<Epoch> joined;
  Epoch new_to_left = 0;
  Epoch new_to_right = 0;
  for (unsigned i = 0; i < kWarpSize; ++i) {
    joined[i] = std::max(left[i], right[i]);
    new_to_left |= joined[i] ^ left[i];
    new_to_right |= joined[i] ^ right[i];
  }
  if (new_to_right == 0) return {&b};
  return new_to_left == 0 ? Joined{&a} : Joined{.made = make_row(a->first, joined)};
}

// Gives back one of its arguments wherever it can, and `b` of two equal ones, so that trees come to share nodes.
Joined join_nodes(const NodePtr& a, const NodePtr& b) {
  if (a == b) return {&b};
  const bool a_is_wider = a->free_bits > b->free_bits;
  const NodePtr& wide = a_is_wider ? a : b;
  const NodePtr& narrow = a_is_wider ? b : a;
  if (!wide->holds(narrow->first)) return {.made = link_disjoint(a, b)};
  if (is_row(*wide)) return join_rows(a, b);

  const auto& fork = static_cast<const Fork&>(*wide);
  if (wide->free_bits > narrow->free_bits) {
    const auto join_half = [&](const NodePtr& half) { return a_is_wider ? join_nodes(half, b) : join_nodes(a, half); };
    return fork.is_high(narrow->first) ? with_joined_halves(wide, {&fork.low}, join_half(fork.high))
                                       : with_joined_halves(wide, join_half(fork.low), {&fork.high});
  }
  const auto& other = static_cast<const Fork&>(*a);
  Joined low = join_nodes(other.low, fork.low);
  Joined high = join_nodes(other.high, fork.high);
  const bool is_b = low.is(fork.low) && high.is(fork.high);
  return with_joined_halves(is_b ? b : a, std::move(low), std::move(high));
}

NodePtr without(const NodePtr& node, Key begin, Key end) {
  if (node->first >= begin && node->end() <= end) return nullptr;
  if (is_row(*node) || node->first >= end || node->end() <= begin) return node;
  const auto& fork = static_cast<const Fork&>(*node);
  NodePtr low = without(fork.low, begin, end);
  NodePtr high = without(fork.high, begin, end);
  if (!low || !high) return low ? low : high;
  return with_halves(node, std::move(low), std::move(high));
}

}  // namespace

const PerLane<Epoch>* VectorClock::row_at(Key first) const {
  const Node* node = root_.get();
  while (node != nullptr && node->holds(first)) {
    if (is_row(*node)) return &static_cast<const Row*>(node)->epochs;
    const auto& fork = static_cast<const Fork&>(*node);
    node = (fork.is_high(first) ? fork.high : fork.low).get();
  }
  return nullptr;
}

Epoch VectorClock::at(Key key) const {
  const PerLane<Epoch>* const row = row_at(key);
  return row != nullptr ? (*row)[key % kWarpSize] : 0;
}

void VectorClock::raise(Key key, Epoch epoch) {
  if (epoch == 0) return;
  PerLane<Epoch> epochs{};
  epochs[key % kWarpSize] = epoch;
  raise_row(key / kWarpSize * kWarpSize, epochs);
}

void VectorClock::raise_row(Key first, const PerLane<Epoch>& epochs) {
  if (epochs == PerLane<Epoch>{}) return;
  NodePtr row = make_row(first, epochs);
  root_ = root_ ? join_nodes(row, root_).take() : std::move(row);
}

void VectorClock::join_differing(const VectorClock& other) {
  root_ = root_ ? join_nodes(root_, other.root_).take() : other.root_;
}

void VectorClock::forget(Key begin, Key end) {
  if (root_) root_ = without(root_, begin, end);
}

}  // namespace margay::check::races

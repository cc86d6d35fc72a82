// Values for ranges of addresses that do not overlap.
//
// It is a persistent treap: a copy is one pointer, later changes leave the copy as it was, and any number of threads
// may read a copy without a lock.
#pragma once

#include <memory>
#include <utility>

#include "base/address.h"

namespace margay::memory {

template <class Value>
class RangeMap {
 public:
  struct Range {
    Address begin;
    Address end;
    Value value;
  };

  bool empty() const { return root_ == nullptr; }

  // These three give null if there is none. What they give is valid until this map changes.
  const Range* find(Address address) const {
    const Range* const range = first_from(address);
    return range != nullptr && range->begin <= address ? range : nullptr;
  }
  // The range that holds `address`, or else the next.
  const Range* first_from(Address address) const {
    const Range* found = nullptr;
    for (const Node* node = root_.get(); node != nullptr;) {
      if (node->range.end > address) found = &node->range;
      node = (node->range.end > address ? node->left : node->right).get();
    }
    return found;
  }
  // The last range that ends at or before `address`.
  const Range* last_before(Address address) const {
    const Range* found = nullptr;
    for (const Node* node = root_.get(); node != nullptr;) {
      if (node->range.end <= address) found = &node->range;
      node = (node->range.end <= address ? node->right : node->left).get();
    }
    return found;
  }

  // Visits each range that overlaps [begin, end), in order. `visit` may change the map, and does not see the changes.
  template <class Visit>
  void for_each(Address begin, Address end, Visit visit) const {
    const RangeMap fixed = *this;
    for (const Range* range = fixed.first_from(begin); range != nullptr && range->begin < end;
         range = fixed.first_from(range->end)) {
      visit(*range);
    }
  }

  // Ranges that stick out of [begin, end) keep the parts that do.
  void assign(Address begin, Address end, Value value) { replace(begin, end, leaf({begin, end, std::move(value)})); }
  void erase(Address begin, Address end) { replace(begin, end, nullptr); }

 private:
  struct Node;
  using NodePtr = std::shared_ptr<const Node>;
  struct Node {
    Range range;
    NodePtr left;
    NodePtr right;

    // MurmurHash3's finaliser, so that evenly spaced addresses give a balanced tree.
    std::uint64_t priority() const {
      std::uint64_t hash = range.begin.value();
      hash = (hash ^ (hash >> 33)) * 0xff51afd7ed558ccd;
      hash = (hash ^ (hash >> 33)) * 0xc4ceb9fe1a85ec53;
      return hash ^ (hash >> 33);
    }
  };

  static NodePtr make(Range range, NodePtr left, NodePtr right) {
    return std::make_shared<const Node>(Node{std::move(range), std::move(left), std::move(right)});
  }
  static NodePtr leaf(Range range) { return make(std::move(range), nullptr, nullptr); }

  static NodePtr merge(const NodePtr& low, const NodePtr& high) {
    if (!low || !high) return low ? low : high;
    if (low->priority() > high->priority()) return make(low->range, low->left, merge(low->right, high));
    return make(high->range, merge(low, high->left), high->right);
  }

  // The ranges that end at or before `limit`.
  static NodePtr below(const NodePtr& node, Address limit) {
    if (!node) return nullptr;
    return node->range.end > limit ? below(node->left, limit)
                                   : make(node->range, node->left, below(node->right, limit));
  }
  // The ranges that begin at or after `limit`.
  static NodePtr above(const NodePtr& node, Address limit) {
    if (!node) return nullptr;
    return node->range.begin < limit ? above(node->right, limit)
                                     : make(node->range, above(node->left, limit), node->right);
  }

  void replace(Address begin, Address end, const NodePtr& middle) {
    if (begin >= end) return;
    NodePtr low = below(root_, begin);
    NodePtr high = above(root_, end);
    if (const Range* cut = find(begin); cut != nullptr && cut->begin < begin)
      low = merge(low, leaf({cut->begin, begin, cut->value}));
    if (const Range* cut = find(end); cut != nullptr && cut->begin < end)
      high = merge(leaf({end, cut->end, cut->value}), high);
    root_ = merge(merge(low, middle), high);
  }

  NodePtr root_;
};

}  // namespace margay::memory

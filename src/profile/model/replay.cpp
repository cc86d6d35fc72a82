#include "profile/model/replay.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "card/timing.h"
#include "profile/model/families.h"

namespace margay::profile {
namespace {

bool is_child_grid(const Node& node) {
  return node.kind == NodeKind::kGrid && node.stream != Stream::kHost;
}

class Replay {
 public:
  Replay(const Graph& graph, const card::Card& card)
      : nodes_(graph.nodes),
        card_(card),
        timing_(*card.timing),
        families_(graph.nodes),
        states_(nodes_.size()),
        first_successor_(nodes_.size() + 1),
        successors_(graph.edges.size()) {
    timeline_.spans.resize(nodes_.size());
    for (const Edge& edge : graph.edges) {
      ++first_successor_[edge.from];
      ++states_[edge.to].unmet;
    }
    std::partial_sum(first_successor_.begin(), first_successor_.end(), first_successor_.begin());
    for (const Edge& edge : graph.edges) successors_[--first_successor_[edge.from]] = edge.to;
  }

  Timeline run() && {
    advance_host();
    while (!events_.empty()) {
      const Event event = events_.top();
      events_.pop();
      now_ = event.time;
      (this->*kHandlers[static_cast<unsigned>(event.kind)])(event.node);
    }
    timeline_.total_us = now_;
    return std::move(timeline_);
  }

 private:
  enum class EventKind : std::uint8_t { kIssue, kStart, kBodyEnd, kComplete };

  struct Event {
    double time;
    std::uint32_t node;
    EventKind kind;

    bool operator>(const Event& other) const { return time != other.time ? time > other.time : node > other.node; }
  };

  struct State {
    std::uint32_t unmet = 1;      // its launch, its predecessors and, for a tail launch, its turn
    std::uint32_t open = 1;       // its body and those of its children that are not tail launches
    std::uint32_t next_tail = 0;  // where among its children to look for one
    std::uint32_t place_in_stream = 0;
    std::uint32_t next_of_warp = kNone;  // a warp's launches join the events one by one, which keeps those few
    bool launched_children = false;
    bool waited_for_children = false;
  };

  void at(double time, EventKind kind, std::uint32_t node) { events_.push({time, node, kind}); }
  Span& span(std::uint32_t id) { return timeline_.spans[id]; }

  // The host makes its launches in order, up to its next wait.
  void advance_host() {
    host_time_ = std::max(host_time_, now_);
    while (next_host_node_ < nodes_.size()) {
      const Node& node = nodes_[next_host_node_++];
      if (node.parent != kNone) continue;
      if (node.kind == NodeKind::kGrid)
        host_time_ += timing_.host_launch_us + (node.can_launch ? timing_.device_runtime_us : 0);
      at(host_time_, EventKind::kIssue, node.id);
      if (node.kind == NodeKind::kHostWait) return;
    }
  }

  void issue(std::uint32_t id) {
    span(id).issued = now_;
    if (const std::uint32_t next = states_[id].next_of_warp; next != kNone)
      at(std::max(now_, span(next).issued), EventKind::kIssue, next);
    satisfy(id);
  }

  void satisfy(std::uint32_t id) {
    if (--states_[id].unmet != 0) return;
    const Node& node = nodes_[id];
    if (node.kind != NodeKind::kGrid) return run_body(id);
    if (node.stream == Stream::kHost) {
      return at(std::max(span(id).issued + timing_.host_latency_us, now_ + timing_.host_gap_us), EventKind::kStart, id);
    }
    at(std::max(now_ + child_latency(node), pass_launch_queue(node.stream)), EventKind::kStart, id);
  }

  double child_latency(const Node& node) {
    const std::uint32_t place = states_[node.id].place_in_stream;
    if (place > 0 && now_ > span(node.id).issued)
      return timing_.stream_gap_us + (timing_.stream_warmup_us / std::sqrt(place));
    return node.stream == Stream::kTail ? timing_.tail_latency_us : timing_.child_latency_us;
  }

  double pass_launch_queue(Stream stream) {
    burst_ = queue_free_ > now_ ? burst_ + 1 : 1;
    double interval = timing_.fire_and_forget_interval_us;
    if (stream == Stream::kNamed) interval = timing_.named_interval_us;
    if (stream == Stream::kImplicit) interval = timing_.implicit_interval_us;
    queue_free_ = std::max(queue_free_, now_) + interval + (timing_.launch_warmup_us / std::sqrt(burst_));
    return queue_free_;
  }

  unsigned slots_for(const Node& node) const {
    if (node.kind != NodeKind::kGrid) return 0;
    if (node.stream != Stream::kImplicit && node.stream != Stream::kNamed) return 1;
    return static_cast<unsigned>(
        std::clamp<double>(card_.resident_grids / timing_.ordered_grids, 1, card_.resident_grids));
  }

  void start(std::uint32_t id) {
    waiting_for_slot_.push(id);
    admit();
  }

  void admit() {
    while (!waiting_for_slot_.empty()) {
      const std::uint32_t id = waiting_for_slot_.front();
      if (slots_taken_ + slots_for(nodes_[id]) > card_.resident_grids) return;
      waiting_for_slot_.pop();
      slots_taken_ += slots_for(nodes_[id]);
      run_body(id);
    }
  }

  void run_body(std::uint32_t id) {
    const Node& node = nodes_[id];
    span(id).start = now_;
    const double launching_us = issue_children(id);
    if (node.kind != NodeKind::kGrid) return at(now_, EventKind::kBodyEnd, id);
    device_free_ = std::max(device_free_, now_) + node.busy_us;
    at(std::max(now_ + node.latency_us + launching_us, device_free_), EventKind::kBodyEnd, id);
  }

  // Returns the most time that any one warp spends in launch calls.
  double issue_children(std::uint32_t id) {
    State& state = states_[id];
    double most_us = 0;
    double warp_us = 0;
    const Node* previous = nullptr;  // the warp's last grid
    const Node* last = nullptr;
    for (const std::uint32_t child_id : families_.children(id)) {
      const Node& child = nodes_[child_id];
      const bool same_warp = last != nullptr && launching_warp(*last) == launching_warp(child);
      if (!same_warp) {
        previous = nullptr;
        warp_us = 0;
      }
      if (is_child_grid(child)) {
        const bool same_call = previous != nullptr && previous->issued_us == child.issued_us &&
                               previous->parent_thread < child.parent_thread;
        warp_us += same_call ? timing_.launch_lane_us : timing_.launch_call_us;
        most_us = std::max(most_us, warp_us);
        previous = &child;
        state.launched_children = true;
        state.waited_for_children |= child.stream != Stream::kTail;
      }
      if (child.stream == Stream::kTail) {
        ++states_[child_id].unmet;
      } else {
        ++state.open;
      }
      span(child_id).issued = now_ + child.issued_us + warp_us;
      if (same_warp) {
        states_[last->id].next_of_warp = child_id;
      } else {
        at(span(child_id).issued, EventKind::kIssue, child_id);
      }
      last = &child;
    }
    return most_us;
  }

  void end_body(std::uint32_t id) {
    span(id).body_end = now_;
    slots_taken_ -= slots_for(nodes_[id]);
    admit();
    if (--states_[id].open == 0) release_next_tail(id, 0);
  }

  // With no tail launch left, the node completes.
  void release_next_tail(std::uint32_t id, std::uint32_t place_in_stream) {
    State& state = states_[id];
    const auto children = families_.children(id);
    while (state.next_tail < children.size()) {
      const std::uint32_t child = children[state.next_tail++];
      if (nodes_[child].stream != Stream::kTail) continue;
      states_[child].place_in_stream = place_in_stream;
      return satisfy(child);
    }
    double delay = state.waited_for_children ? timing_.child_completion_us : 0;
    if (state.launched_children && nodes_[id].stream == Stream::kHost) delay += timing_.first_child_us;
    at(now_ + delay, EventKind::kComplete, id);
  }

  void complete(std::uint32_t id) {
    const Node& node = nodes_[id];
    span(id).end = now_;
    const std::uint32_t next_place = states_[id].place_in_stream + 1;
    for (std::uint32_t edge = first_successor_[id]; edge < first_successor_[id + 1]; ++edge) {
      states_[successors_[edge]].place_in_stream = next_place;
      satisfy(successors_[edge]);
    }
    if (node.parent == kNone) {
      if (node.kind == NodeKind::kHostWait) advance_host();
    } else if (node.stream == Stream::kTail) {
      release_next_tail(node.parent, next_place);
    } else if (--states_[node.parent].open == 0) {
      release_next_tail(node.parent, 0);
    }
  }

  // Indexed by EventKind.
  static constexpr void (Replay::* kHandlers[])(std::uint32_t) = {&Replay::issue, &Replay::start, &Replay::end_body,
                                                                  &Replay::complete};

  const std::vector<Node>& nodes_;
  const card::Card& card_;
  const card::Timing& timing_;
  Families families_;
  std::vector<State> states_;
  std::vector<std::uint32_t> first_successor_;
  std::vector<std::uint32_t> successors_;

  Timeline timeline_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  double now_ = 0;
  double host_time_ = 0;
  std::size_t next_host_node_ = 0;
  double queue_free_ = 0;
  std::uint64_t burst_ = 0;
  std::queue<std::uint32_t> waiting_for_slot_;
  unsigned slots_taken_ = 0;
  double device_free_ = 0;
};

}  // namespace

Timeline replay(const Graph& graph, const card::Card& card) {
  return Replay(graph, card).run();
}

}  // namespace margay::profile

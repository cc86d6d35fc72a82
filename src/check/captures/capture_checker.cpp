#include "check/captures/capture_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "check/captures/footprint.h"
#include "check/objects.h"
#include "exec/block.h"

namespace margay::check {
namespace {

using captures::Range;

// A node of a captured graph, or work that ran beside the capture.
struct Piece {
  std::string name;
  hostcode::Stack host_stack;
  sched::CapturePosition position;
  bool is_node = false;
  bool is_kernel = false;
  bool in_default_stream = false;
  std::vector<Range> ranges;  // once it is complete
};

struct Watched {
  Piece piece;
  captures::Footprint footprint;
};

struct Capture {
  std::set<std::uint64_t> nodes_seen;
  // Those that are complete.
  std::vector<Piece> nodes;
  std::vector<Piece> escapes;
};

bool may_be_meant(const Piece& escape, const Range& own, const Piece& node, const Range& theirs) {
  if (own.written && theirs.written) return false;
  // It may fetch what an earlier launch of the same work has left.
  if (theirs.written) return !escape.in_default_stream && node.position.nodes_before >= escape.position.nodes_before;
  // It may prepare a table, unless it has inputs that could change, or has only been given no stream.
  const bool has_inputs = !std::ranges::all_of(escape.ranges, &Range::written);
  return !escape.is_kernel || (!has_inputs && !escape.in_default_stream);
}

class CaptureChecker final : public sched::Tool {
 public:
  explicit CaptureChecker(const Context& context) : reporter_(context.reporter), objects_(context.objects) {}

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind != sched::FailureKind::kSpoilsCapture) return;
    const Place place = Place::of_host();
    reporter_.report({.kind = Kind::kEscapedCapture, .other = place.host_stack.hash()}, 1, [&] {
      const std::string_view name = call.name == "__cudaLaunchKernel" ? "a launch" : call.name;
      return Finding{.kind = Kind::kEscapedCapture,
                     .message = fmt::format("{} spoils a stream capture: {}", name, call.failure.reason),
                     .locations = {{"call", place, fmt::format("fails with {}", error_name(call.failure.status))}},
                     .details = {"the capture gives no graph"},
                     .hint = call.failure.remedy};
    });
  }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> /*after*/) override {
    const auto* const beside = work.attachments.find<sched::BesideCapture>();
    const auto* const node = any_escape_ ? work.attachments.find<sched::NodeRecord>() : nullptr;
    const bool is_kernel = work.kind() == sched::WorkKind::kGrid;
    if ((beside == nullptr && node == nullptr) || (!is_kernel && work.kind() != sched::WorkKind::kOperation)) return;
    const sched::CapturePosition position = beside != nullptr ? beside->position : node->position;
    const Lock lock(mutex_);
    if (beside != nullptr) captures_.try_emplace(position.capture);
    const auto capture = captures_.find(position.capture);
    if (capture == captures_.end()) return;
    if (beside == nullptr && !capture->second.nodes_seen.insert(position.nodes_before).second) return;
    any_escape_ = true;

    Piece& piece = work.attachments.find_or_attach<Watched>().piece;
    piece = {.position = position,
             .is_node = beside == nullptr,
             .is_kernel = is_kernel,
             .in_default_stream = beside != nullptr && beside->in_default_stream};
    if (is_kernel) {
      const auto& grid = static_cast<const sched::Grid&>(work);
      piece.name = plain_name(grid.kernel().function.name());
      piece.host_stack = grid.origin->host_stack;
    } else {
      piece.name = sched::Operation::of(work).action.call;
      piece.host_stack = sched::Operation::of(work).host_stack;
    }
  }

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    auto* const watched = static_cast<const sched::Grid&>(warp.launch()).attachments.find<Watched>();
    if (watched == nullptr) return unsubscribe(warp, exec::FrequentEvent::kAccess);
    watched->footprint.add(access);
  }

  void on_operation(sched::Operation& operation) override {
    auto* const watched = operation.attachments.find<Watched>();
    if (watched == nullptr) return;
    for (const sched::Effect& effect : operation.action.effects) watched->footprint.add(effect);
  }

  void on_complete(sched::Work& work) override {
    auto* const watched = work.attachments.find<Watched>();
    if (watched == nullptr) return;
    Piece& piece = watched->piece;
    piece.ranges = watched->footprint.ranges();
    const Lock lock(mutex_);
    Capture& capture = captures_.at(piece.position.capture);
    for (const Piece& other : piece.is_node ? capture.escapes : capture.nodes) {
      compare(piece.is_node ? other : piece, piece.is_node ? piece : other);
    }
    (piece.is_node ? capture.nodes : capture.escapes).push_back(std::move(piece));
  }

  // Notes wait, since a later node may make a finding of the same work.
  void on_process_exit() override {
    const Lock lock(mutex_);
    for (const auto& [stack, note] : notes_) {
      if (!found_.contains(stack))
        reporter_.report({.kind = Kind::kEscapedCapture, .other = stack.hash() + 1}, 1,
                         [&given = note] { return given; });
    }
  }

 private:
  void compare(const Piece& escape, const Piece& node) MARGAY_REQUIRES(mutex_) {
    for (const Range& own : escape.ranges) {
      for (const Range& theirs : node.ranges) {
        if (!(own.written || theirs.written) || !own.overlaps(theirs) || found_.contains(escape.host_stack)) continue;
        if (may_be_meant(escape, own, node, theirs)) {
          if (!notes_.contains(escape.host_stack))
            (notes_[escape.host_stack] = explain(escape, own, node, theirs)).note = true;
          continue;
        }
        found_.insert(escape.host_stack);
        reporter_.report({.kind = Kind::kEscapedCapture, .other = escape.host_stack.hash()}, 1,
                         [&] { return explain(escape, own, node, theirs); });
      }
    }
  }

  Finding explain(const Piece& escape, const Range& own, const Piece& node, const Range& theirs) const {
    const auto verb = [](const Range& range) { return range.written ? "writes" : "reads"; };
    const ObjectPtr object = objects_.around(own.begin);
    Finding finding{
        .kind = Kind::kEscapedCapture,
        .message = fmt::format(
            "{} misses the capture in progress, so it runs once and no launch of the graph repeats it", escape.name),
        .locations = {{"launch",
                       {.host_stack = escape.host_stack},
                       fmt::format("goes to {}, and {} {}",
                                   escape.in_default_stream ? "the default stream" : "a stream outside the capture",
                                   verb(own), object ? object->describe() : "memory")},
                      {"captured",
                       {.host_stack = node.host_stack},
                       fmt::format("{} is in the graph, and {} the same bytes", node.name, verb(theirs))}},
        .hint =
            escape.in_default_stream
                ? "give it the stream that is being captured; if it is meant to run once, move it out of the capture"
                : "let its stream join the capture by waiting for a captured event; if it is meant to run once, move "
                  "it out of the capture"};
    if (object)
      finding.locations.push_back({"allocation", object->made, counted(object->size, "byte") + " allocated here"});
    return finding;
  }

  Reporter& reporter_;
  const Objects& objects_;
  std::atomic<bool> any_escape_ = false;
  Mutex mutex_;
  std::map<std::uint64_t, Capture> captures_ MARGAY_GUARDED_BY(mutex_);  // those that work has run beside
  std::set<hostcode::Stack> found_ MARGAY_GUARDED_BY(mutex_);
  std::map<hostcode::Stack, Finding> notes_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_capture_checker(const Context& context) {
  return std::make_unique<CaptureChecker>(context);
}

}  // namespace margay::check

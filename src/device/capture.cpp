#include "device/capture.h"

#include <algorithm>

namespace margay::device {
namespace {

struct Captures {
  std::vector<std::shared_ptr<Capture>> active;
  std::uint64_t begun = 0;
};

// A cudaGraphEdgeData: from the programmatic port, and of the programmatic type.
constexpr std::uint64_t kProgrammaticEdge = 0x01'00'01;

[[noreturn]] void invalidate(Capture& capture, Status status, std::string reason, std::string remedy = {}) {
  const bool is_first = !std::exchange(capture.invalidated, true);
  throw CallFailure{{.failure = {status, std::move(reason), std::move(remedy)},
                     .kind = is_first ? sched::FailureKind::kSpoilsCapture : sched::FailureKind::kOther}};
}

void check_valid(const Capture& capture) {
  require(!capture.invalidated, "an earlier call has spoilt the capture", Status::kStreamCaptureInvalidated);
}

sched::CapturePosition position_in(const Capture& capture) {
  return {capture.id, capture.graph->nodes().size()};
}

void join(Stream& stream, const std::shared_ptr<Capture>& capture) {
  stream.capture = capture;
  capture->streams.push_back(&stream);
}

// `capture` must not be a stream's own pointer to it.
void end_capture_of_streams(const std::shared_ptr<Capture>& capture) {
  std::erase(lasting<Captures>().active, capture);
  capture->graph->is_being_captured = false;
  for (Stream* stream : std::exchange(capture->streams, {})) {
    stream->captured.clear();
    stream->capture = nullptr;
  }
}

void discard(const std::shared_ptr<Capture>& capture) {
  end_capture_of_streams(capture);
  if (capture->owns_graph) capture->graph->destroy();
}

// Whether all that the other streams have captured comes before the end of the first.
bool is_joined(const Capture& capture) {
  std::set<const Node*> before;
  std::vector<const Node*> pending;
  for (const NodePtr& node : capture.streams.front()->captured) pending.push_back(node.get());
  while (!pending.empty()) {
    const Node* const node = pending.back();
    pending.pop_back();
    if (!before.insert(node).second) continue;
    for (const Edge& edge : node->dependencies) pending.push_back(edge.from);
  }
  return std::ranges::all_of(capture.streams, [&](const Stream* stream) {
    return std::ranges::all_of(stream->captured, [&](const NodePtr& node) { return before.contains(node.get()); });
  });
}

}  // namespace

void begin_capture(Stream& stream, CaptureMode mode, GraphPtr graph, std::vector<NodePtr> dependencies) {
  if (stream.kind == Stream::Kind::kLegacy) {
    fail(Status::kStreamCaptureUnsupported, "the legacy default stream cannot be captured",
         "capture a stream of your own, or cudaStreamPerThread");
  }
  require(!stream.capture, "the stream is being captured already", Status::kIllegalState);
  for (const NodePtr& node : dependencies)
    require(&node->graph == graph.get(), "a dependency is a node of another graph");
  const auto capture = std::make_shared<Capture>();
  capture->owns_graph = !graph;
  capture->graph = graph ? std::move(graph) : create<Graph>();
  capture->graph->is_being_captured = true;
  capture->id = ++lasting<Captures>().begun;
  capture->mode = mode;
  capture->thread = this_thread().id;
  lasting<Captures>().active.push_back(capture);
  join(stream, capture);
  stream.captured = std::move(dependencies);
}

GraphPtr end_capture(Stream& stream) {
  const std::shared_ptr<Capture> capture = stream.capture;
  require(capture != nullptr, "the stream is not being captured", Status::kIllegalState);
  if (capture->streams.front() != &stream) {
    invalidate(*capture, Status::kStreamCaptureUnmatched, "the capture was begun in another stream");
  }
  try {
    if (capture->mode != CaptureMode::kRelaxed && capture->thread != this_thread().id) {
      invalidate(*capture, Status::kStreamCaptureWrongThread, "the capture was begun by another thread",
                 "end it in that thread, or capture with cudaStreamCaptureModeRelaxed");
    }
    check_valid(*capture);
    if (!is_joined(*capture)) {
      invalidate(*capture, Status::kStreamCaptureUnjoined,
                 "a stream that joined the capture has work that the first does not wait for",
                 "record an event in it, and make the first stream wait for that");
    }
  } catch (const CallFailure&) {
    discard(capture);
    throw;
  }
  end_capture_of_streams(capture);
  return capture->graph;
}

void capture_node(Stream& stream, Operation operation) {
  check_valid(*stream.capture);
  std::vector<Edge> dependencies;
  dependencies.reserve(stream.captured.size());
  const auto* const launch = std::get_if<KernelLaunch>(&operation);
  for (const NodePtr& node : stream.captured) {
    const bool programmatic =
        launch != nullptr && launch->programmatic && std::holds_alternative<KernelLaunch>(node->operation);
    dependencies.push_back({node.get(), programmatic ? kProgrammaticEdge : 0});
  }
  const sched::CapturePosition position = position_in(*stream.capture);
  const NodePtr node = stream.capture->graph->add(std::move(operation), std::move(dependencies));
  if (node->record) node->record->position = position;
  stream.captured = {node};
}

void capture_record(Stream& stream, const EventPtr& event, bool external) {
  if (external) {
    capture_node(stream, EventRecord{event});
    return;
  }
  check_valid(*stream.capture);
  event->work = nullptr;
  event->capture = stream.capture;
  event->captured = stream.captured;
}

void add_capture_dependencies(Stream& stream, std::span<const NodePtr> nodes) {
  for (const NodePtr& node : nodes) {
    if (std::ranges::count(stream.captured, node) == 0) stream.captured.push_back(node);
  }
}

void capture_wait(Stream& stream, const EventPtr& event, bool external) {
  if (external && stream.capture) {
    capture_node(stream, EventWait{event});
    return;
  }
  if (!event->capture) {
    if (!event->work) return;
    invalidate(*stream.capture, Status::kStreamCaptureIsolation, "the event was recorded outside the capture",
               "wait with cudaEventWaitExternal, or before the capture begins");
  }
  require(!event->capture->streams.empty(), "the event was last recorded in a capture that has ended");
  check_valid(*event->capture);
  if (stream.kind == Stream::Kind::kLegacy) {
    invalidate(*event->capture, Status::kStreamCaptureImplicit, "the legacy default stream cannot join a capture");
  }
  if (!stream.capture) join(stream, event->capture);
  if (stream.capture != event->capture) {
    event->capture->invalidated = true;
    invalidate(*stream.capture, Status::kStreamCaptureMerge, "the stream and the event are in different captures");
  }
  add_capture_dependencies(stream, event->captured);
}

void note_if_beside_capture(const Stream& stream, sched::Work& work) {
  for (const auto& capture : lasting<Captures>().active) {
    if (config().tools.empty() || capture->thread != this_thread().id) continue;
    if (&capture->streams.front()->context != &stream.context) continue;
    // The default streams have no handles of their own.
    const sched::BesideCapture beside = {position_in(*capture), find_object(stream.handle()) == nullptr};
    work.attachments.attach(std::make_shared<sched::BesideCapture>(beside));
  }
}

void spoil_if_fails(Capture& capture, const std::function<void()>& check) {
  try {
    check();
  } catch (const CallFailure&) {
    capture.invalidated = true;
    throw;
  }
}

void forbid_if_capturing(Stream& stream) {
  if (!stream.capture) return;
  invalidate(*stream.capture, Status::kStreamCaptureUnsupported,
             "the call cannot be made on a stream that is being captured", "make it after cudaStreamEndCapture");
}

void forbid_if_any_capturing(const Context& context) {
  for (const auto& capture : lasting<Captures>().active) {
    for (Stream* stream : capture->streams) {
      if (&stream->context == &context) forbid_if_capturing(*stream);
    }
  }
}

void forbid_if_captured(const Event& event) {
  if (!event.capture) return;
  require(!event.capture->streams.empty(), "the event was last recorded in a capture");
  invalidate(*event.capture, Status::kCapturedEvent, "the event was last recorded in a capture");
}

Capture* blocking_capture(const Context& context) {
  for (const auto& capture : lasting<Captures>().active) {
    for (const Stream* stream : capture->streams) {
      if (&stream->context == &context && stream->kind == Stream::Kind::kBlocking) return capture.get();
    }
  }
  return nullptr;
}

void forbid_legacy_stream_in_capture(const Context& context) {
  if (Capture* capture = blocking_capture(context)) {
    invalidate(*capture, Status::kStreamCaptureImplicit,
               "the legacy default stream would have to wait for a stream that is being captured",
               "pass the captured stream to this call");
  }
}

void forbid_unsafe_call_in_capture() {
  const HostThread& thread = this_thread();
  if (thread.capture_mode == CaptureMode::kRelaxed) return;
  for (const auto& capture : lasting<Captures>().active) {
    const bool own = capture->thread == thread.id && capture->mode != CaptureMode::kRelaxed;
    if (own || (capture->mode == CaptureMode::kGlobal && thread.capture_mode == CaptureMode::kGlobal)) {
      invalidate(*capture, Status::kStreamCaptureUnsupported,
                 "the call is not allowed while a stream is being captured",
                 "make it before the capture, or capture with cudaStreamCaptureModeRelaxed");
    }
  }
}

void leave_capture(Stream& stream) {
  const std::shared_ptr<Capture> capture = std::exchange(stream.capture, nullptr);
  if (!capture) return;
  if (capture->streams.front() == &stream) {
    discard(capture);
  } else {
    std::erase(capture->streams, &stream);
  }
}

void abandon_captures(const Context& context) {
  for (const StreamPtr& stream : context.streams()) leave_capture(*stream);
}

}  // namespace margay::device

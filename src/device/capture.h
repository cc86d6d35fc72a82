// Stream capture: while it lasts, what a stream is given becomes nodes of a graph instead of work. A call that cannot
// be captured fails, and spoils the capture.
#pragma once

#include "device/graph.h"

namespace margay::device {

struct Capture {
  GraphPtr graph;
  bool owns_graph = false;
  std::uint64_t id = 0;
  CaptureMode mode = CaptureMode::kGlobal;
  std::uint64_t thread = 0;
  std::vector<Stream*> streams;  // the one that began it is first; empty once it has ended
  bool invalidated = false;
};

// Into a new graph if `graph` is null.
void begin_capture(Stream& stream, CaptureMode mode, GraphPtr graph, std::vector<NodePtr> dependencies);
GraphPtr end_capture(Stream& stream);

// `stream` is being captured.
void capture_node(Stream& stream, Operation operation);
void capture_record(Stream& stream, const EventPtr& event, bool external);
void add_capture_dependencies(Stream& stream, std::span<const NodePtr> nodes);
// Either the stream or the event's latest record is in a capture.
void capture_wait(Stream& stream, const EventPtr& event, bool external);

// A capture that holds one of the context's blocking streams, or null.
Capture* blocking_capture(const Context& context);

// For work that is about to be submitted in `stream`.
void note_if_beside_capture(const Stream& stream, sched::Work& work);

// Runs a check whose failure also spoils the capture.
void spoil_if_fails(Capture& capture, const std::function<void()>& check);
void forbid_if_capturing(Stream& stream);
void forbid_if_any_capturing(const Context& context);
void forbid_if_captured(const Event& event);
// The legacy stream would wait for blocking streams that are being captured.
void forbid_legacy_stream_in_capture(const Context& context);
// For calls such as cudaMalloc, which a replay would silently miss.
void forbid_unsafe_call_in_capture();

// For a stream or context that is going away.
void leave_capture(Stream& stream);
void abandon_captures(const Context& context);

}  // namespace margay::device

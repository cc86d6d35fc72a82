// What tools are told of the program's CUDA graphs. Work carries these as attachments when it is submitted.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/attachments.h"
#include "hostcode/stack.h"

namespace margay::sched {

struct CapturePosition {
  std::uint64_t capture = 0;  // captures count from 1
  std::uint64_t nodes_before = 0;
};

// One setting of a node's parameters. The work that each launch makes of it has the same record.
struct NodeRecord {
  std::string_view call;
  hostcode::Stack host_stack;
  CapturePosition position;  // if it was captured
  Attachments attachments;
};

// On work that runs at once, although the thread that asked for it is capturing another stream.
struct BesideCapture {
  CapturePosition position;
  bool in_default_stream = false;
};

}  // namespace margay::sched

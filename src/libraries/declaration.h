// A job's arguments as they were declared, and as they are found when its turn comes. Private to this folder.
//
// Addresses are looked up only then, as a kernel's are: memory may have been freed since the call, and arrays of
// pointers and scalars on the device have their values only then.
#pragma once

#include <optional>

#include "libraries/job.h"
#include "sched/operation.h"

namespace margay::libraries {

struct IndexRange {
  Size base = 0;
  Dimension count;
  bool offsets = false;
};

struct Argument {
  const char* name = "";
  Type type = Type::kFloat;
  sched::Use use = sched::Use::kRead;
  Address address;
  Layout layout;
  bool by_pointer_mode = false;
  Operand unread_if_zero;
  // For a scalar on the host: its value, or the room for it and where the program wants it.
  std::shared_ptr<std::byte[]> on_host;
  void* host_result = nullptr;
  std::optional<IndexRange> indices;
  bool destroyed = false;

  std::size_t scalar_bytes() const { return layout.columns.value * size_of(type); }
};

struct Declaration {
  std::vector<Argument> arguments;
  Job::Body body;
  bool host_waits = false;
  bool allows_trial_run = false;
};

// One matrix of an argument, or all of its strided batches.
struct Piece {
  int argument = 0;
  Size batch = 0;
  sched::Effect bounds;  // from its first byte to its last
  Address origin;        // of element (0, 0) in its first batch
};

struct Located {
  Operands operands;
  std::vector<Piece> pieces;
};

// Gives the action its effects and its body. If a kernel would fault on the arguments, the body does nothing.
void prepare(const std::shared_ptr<const Declaration>& declared, sched::Gpu& gpu, sched::Action& action);

// Exactly the bytes of a piece that the routine uses.
std::vector<sched::Effect> effects_of(const Argument& argument, const Piece& piece);

// What is written from bytes that are not defined; nothing if a trial run cannot tell.
std::optional<std::vector<sched::Range>> run_trial(const Declaration& declared, const Located& located,
                                                   const sched::RangeTest& is_defined);

}  // namespace margay::libraries

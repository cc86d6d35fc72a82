// Where the host program is.
//
// Stacks are interned: one is as cheap to keep and to compare as a pointer, and stays valid for ever. Capturing takes
// only raw addresses, so that it can be done at every API call and in the handler of a fault. Names and lines are
// looked up when a report first needs them.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "hostcode/frame.h"

namespace margay::hostcode {

// Supplies the frames of an interpreted language, which the machine's stack does not show.
class FrameProvider {
 public:
  virtual ~FrameProvider() = default;

  // The calling thread's, innermost first, or none. Their owners are worked out later. It must not block.
  virtual std::vector<Frame> frames() const = 0;
  // Whether a native frame is the interpreter's. The provided frames replace the first such and all outside it.
  virtual bool is_interpreter(const Frame& native) const = 0;
};

// `provider` lives for ever. The latest one that has frames for a thread is used.
void add_frame_provider(const FrameProvider& provider);

class Stack {
 public:
  // An empty one, which stands for no host call.
  Stack() = default;

  // The calling thread's, without the frames of margay's own library.
  static Stack capture();

  bool empty() const { return record_ == nullptr; }
  // Equal for equal stacks, within a process.
  std::uint64_t hash() const;
  auto operator<=>(const Stack&) const = default;

  // Innermost first, with a frame for each inlined call, and as far as main. Launch stubs and the system's frames are
  // left out.
  const std::vector<Frame>& frames() const;
  // Whether a FrameProvider gave some of them.
  bool is_interpreted() const;
  // The innermost frame in the user's code: for a kernel launch, the line with <<<...>>>.
  std::optional<Frame> user_frame() const;

  struct Record;

 private:
  explicit Stack(const Record* record) : record_(record) {}

  const Record* record_ = nullptr;
};

}  // namespace margay::hostcode

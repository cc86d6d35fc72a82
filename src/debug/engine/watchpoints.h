// Watchpoints. One on memory is told of every access, notes the bytes before they move, and compares them before the
// next instruction of any warp. One on a value in registers is evaluated at each instruction of its thread.
#pragma once

#include "debug/engine/breakpoints.h"

namespace margay::debug {

// What `expression` stands for in a scope. Throws Error.
WatchTarget target_of(const Expression& expression, Scope& scope);

// The last of `lanes` whose part of the access touches the target, which then lies at `offset` from the access's base.
std::optional<unsigned> touching_lane(const WatchTarget& target, const exec::Warp& warp, const exec::Access& access,
                                      LaneMask lanes, std::uint64_t& offset);

class Watchpoints {
 public:
  explicit Watchpoints(const Device& device) : device_(device) {}

  void set(const std::vector<Breakpoint>& all);
  bool empty() const { return watches_.empty(); }

  void note_access(exec::Warp& warp, const exec::Access& access, Tick tick);
  // Something other than a kernel may have written global memory: "the host", "cudaMemsetAsync".
  void note_outside_writer(std::string_view writer) { outside_writer_ = writer; }
  void note_exit(const exec::Warp& warp, LaneMask lanes);
  // Before each instruction.
  void check(exec::Warp& warp, const program::Instruction& instruction, Tick tick, std::vector<Hit>& hits);
  // Where a replay ends, and so no instruction follows the last access.
  void finish(std::vector<Hit>& hits);

  // For scans of the past, which the host's writes fall between: the breakpoints with the bytes that they watch now,
  // and a hit for each whose `later_bytes` are different.
  std::vector<Breakpoint> with_current_bytes(std::vector<Breakpoint> all) const;
  void check_against_later(std::vector<Hit>& hits) const;

 private:
  struct Touch {
    Thread thread;
    Span span;
    std::string before;
    Tick tick;
    bool writes;
  };
  struct Watch {
    Breakpoint breakpoint;
    Expression expression;
    Condition condition;
    std::optional<std::string> bytes;  // as last seen
    std::optional<Touch> touch;
    std::optional<Thread> last_seen;  // the thread, at its last instruction
    Tick last_tick;
    bool thread_exited = false;
    bool expired = false;
  };

  std::optional<std::string> read_global(const Watch& watch) const;
  void check_touch(Watch& watch, std::vector<Hit>& hits);
  void check_outside(Watch& watch, std::vector<Hit>& hits);
  void check_thread(Watch& watch, const Thread& thread, Tick tick, std::vector<Hit>& hits);
  Hit make_hit(const Watch& watch, const std::string& before, const std::string& after, Scope& scope) const;
  // Adds a hit by the instruction at which `thread` stood, if the condition holds.
  void add_hit(const Watch& watch, const Thread& thread, Tick tick, const std::string& before, bool writes,
               std::vector<Hit>& hits) const;

  const Device& device_;
  std::vector<Watch> watches_;
  std::string_view outside_writer_;
  Tick latest_;  // of the last instruction that was checked
};

}  // namespace margay::debug

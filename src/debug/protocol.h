// What a front end and the debugger inside the program say to each other. The front end keeps the breakpoints and
// sends them with each resume; the debugger answers each request once, and a resume when it next stops.
//
// Both ends are the same build of margay, so this is no stored format.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace margay::debug {

// The section of the run's options: {"folder": a private one that holds these two files, "check", "history"}.
inline constexpr const char* kSection = "debug";
inline constexpr const char* kSocketFile = "socket";
inline constexpr const char* kInterruptFile = "interrupt";

// How many warp instructions the device has begun. Under a seed, this names a moment.
using Tick = std::uint64_t;

struct ThreadId {
  std::uint64_t grid = 0;
  std::uint64_t block = 0;
  std::uint32_t thread = 0;

  auto operator<=>(const ThreadId&) const = default;
  auto fields() { return std::tie(grid, block, thread); }
};

// What a watched expression meant when it was given.
struct WatchTarget {
  ThreadId thread;
  std::optional<std::uint64_t> address;  // generic; absent for a value that is computed, or in registers
  std::uint64_t size = 0;
  std::string type;  // as spelling_of gives it
  // Of the frame in which it has meaning, unless it lies in global or shared memory.
  std::string function;
  std::uint32_t depth = 0;

  auto fields() { return std::tie(thread, address, size, type, function, depth); }
};

struct Breakpoint {
  enum class Kind : std::uint8_t { kCode, kWatch, kReadWatch, kAccessWatch, kLaunch, kRefusal };

  unsigned number = 0;
  Kind kind = Kind::kCode;
  std::string subject;  // a LineSpec, an expression, or the kernel to catch
  std::string condition;
  std::optional<WatchTarget> target;       // absent for a watchpoint that was set before the program ran
  std::optional<std::string> later_bytes;  // for a scan: what it holds just after

  bool is_watch() const { return kind >= Kind::kWatch && kind <= Kind::kAccessWatch; }
  auto fields() { return std::tie(number, kind, subject, condition, target, later_bytes); }
};

struct Hit {
  unsigned number = 0;
  Tick tick = 0;  // of the instruction that it is about
  std::optional<ThreadId> thread;
  unsigned frame = 0;
  std::string before;  // the values of a watchpoint, in the order of time
  std::string after;
  std::string note;
  bool expired = false;  // the watchpoint's frame has returned

  auto fields() { return std::tie(number, tick, thread, frame, before, after, note, expired); }
};

struct Frame {
  std::string function;
  std::string arguments;
  std::string file;
  unsigned line = 0;
  std::string heading;  // on the first frame of an ancestor or of the host: who launched the frames before it
  bool has_variables = false;

  auto fields() { return std::tie(function, arguments, file, line, heading, has_variables); }
};

struct Item {
  std::string name;
  std::string value;
  std::string type;
  std::string literal;  // an expression that gives this value at any later time
  std::string path;     // an expression for it here
  bool has_parts = false;
  std::optional<ThreadId> thread;

  auto fields() { return std::tie(name, value, type, literal, path, has_parts, thread); }
};

// As the number of a frame: the innermost that is in the user's code.
inline constexpr unsigned kUserFrame = UINT32_MAX;

struct Stop {
  enum class Reason : std::uint8_t { kBreakpoint, kStep, kProblem, kInterrupt, kStartOfHistory };

  Reason reason = Reason::kStep;
  Tick tick = 0;
  std::optional<ThreadId> thread;
  unsigned frame_number = 0;
  std::vector<Hit> hits;
  std::string message;
  // These are filled in by the process that stands there.
  std::optional<Frame> frame;
  unsigned depth = 0;
  std::string focus;
  std::string instruction;
  std::optional<Item> returned;

  auto fields() {
    return std::tie(reason, tick, thread, frame_number, hits, message, frame, depth, focus, instruction, returned);
  }
};

enum class Motion : std::uint8_t { kContinue, kStep, kNext, kUntil, kFinish, kStepInstruction, kNextInstruction };

// A step that is under way.
struct Stepping {
  Motion motion = Motion::kContinue;
  ThreadId thread;
  std::uint32_t depth = 0;           // of the frame in which it began, inlined ones counted
  std::vector<std::uint32_t> lines;  // where each frame stands, outermost first
  bool in_headers = false;           // it began outside the user's code, and so may end there
  bool thread_exited = false;

  auto fields() { return std::tie(motion, thread, depth, lines, in_headers, thread_exited); }
};

enum class Verb : std::uint8_t {
  kResume,
  kDetach,
  kKill,
  // About the selected frame of the thread in focus.
  kEvaluate,
  kAcrossLanes,
  kParts,
  kWhatIs,
  kFullType,
  kExamine,
  kWatchTarget,
  kLocals,
  kArguments,
  kRegisters,
  kNames,
  kDisassemble,
  kBacktrace,
  // About the device.
  kFocus,
  kGrids,
  kBlocks,
  kWarps,
  kLanes,
  kPipelines,
  kThreads,
  kBeginStep,
  // From the program's process to its copies in the past.
  kScan,
  kSeek,
};

struct Request {
  Verb verb = Verb::kResume;
  std::string text;
  std::string letters;  // after the slash
  unsigned frame = 0;
  std::optional<ThreadId> thread;  // to look at, instead of the one in focus

  Stepping step;
  bool reverse = false;
  std::vector<Breakpoint> breakpoints;

  // For a copy: it runs to `until`. A resume heeds only what is after `now`, and a scan only what is before.
  Tick now = 0;
  Tick until = 0;
  std::optional<Stop> stop;  // to make there

  auto fields() { return std::tie(verb, text, letters, frame, thread, step, reverse, breakpoints, now, until, stop); }
};

struct Reply {
  std::string error;
  std::string text;
  std::vector<Item> items;
  std::vector<Frame> frames;
  std::optional<Stop> stop;
  std::optional<WatchTarget> target;
  std::optional<Stepping> step;
  bool is_notice = false;  // `text` is to be shown, and the answer is still to come

  // From a copy.
  std::vector<Breakpoint> breakpoints;  // with the bytes that they held when its scan began
  std::uint64_t trail = 0;
  bool ended = false;

  auto fields() {
    return std::tie(error, text, items, frames, stop, target, step, is_notice, breakpoints, trail, ended);
  }
};

}  // namespace margay::debug

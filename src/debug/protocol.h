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

#include "ptx/types.h"

namespace margay::debug {

// The section of the run's options. It has the fields of Settings, and its private folder holds these two files.
inline constexpr const char* kSection = "debug";
inline constexpr const char* kSocketFile = "socket";
inline constexpr const char* kFlagsFile = "flags";

// Under a seed, this names a moment. Compiled code counts no instructions, so time goes by the events that both tiers
// announce: a warp's turn, a call, a return, a launch, a fault, a finding and the end of a block. Instructions are
// counted from the latest of those, and only while their warp is traced.
struct Tick {
  static constexpr std::uint32_t kLast = UINT32_MAX;

  std::uint64_t event = 0;
  std::uint32_t instruction = 0;  // from 1; 0 is the event itself

  // After all that comes before the next event.
  Tick end_of_event() const { return {event, kLast}; }
  auto operator<=>(const Tick&) const = default;
  auto fields() { return std::tie(event, instruction); }
};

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
  std::uint64_t bits = 0;  // of one that gdb has found: its first bytes

  auto fields() { return std::tie(thread, address, size, type, function, depth, bits); }
};

struct Breakpoint {
  enum class Kind : std::uint8_t { kCode, kWatch, kReadWatch, kAccessWatch, kLaunch, kRefusal };

  unsigned number = 0;
  Kind kind = Kind::kCode;
  std::string subject;  // a LineSpec, an expression, or the kernel to catch
  std::string condition;
  std::string message;  // of a dprintf, which prints it for each lane and does not stop: "FORMAT", EXPR...
  std::optional<WatchTarget> target;       // absent for a watchpoint that was set before the program ran
  std::optional<std::string> later_bytes;  // for a scan: what it holds just after

  bool is_watch() const { return kind >= Kind::kWatch && kind <= Kind::kAccessWatch; }
  auto fields() { return std::tie(number, kind, subject, condition, message, target, later_bytes); }
};

struct Hit {
  unsigned number = 0;
  Tick tick;  // of the instruction that it is about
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
  std::int32_t host_thread = 0;  // of a frame in the host's machine code: the system's number for its thread

  auto fields() { return std::tie(function, arguments, file, line, heading, has_variables, host_thread); }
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
  // kWithHost: gdb has stopped the host, and the device has run as far as it can.
  enum class Reason : std::uint8_t { kBreakpoint, kStep, kProblem, kInterrupt, kStartOfHistory, kWithHost };

  Reason reason = Reason::kStep;
  Tick tick;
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
  bool in_past = false;

  auto fields() {
    return std::tie(reason, tick, thread, frame_number, hits, message, frame, depth, focus, instruction, returned,
                    in_past);
  }
};

// A number whose cause is asked for: where it lies, and when.
struct Subject {
  bool in_register = false;
  std::uint64_t address = 0;  // generic and without a tag; or of a byte among a frame's registers
  ThreadId thread;            // that has the register or the local memory, or is known to have written the memory
  bool thread_wrote = false;
  std::uint32_t depth = 0;  // of the frame that has the register
  std::uint64_t block = 0;  // that has the shared memory
  Tick before;
  std::optional<Tick> log_after;          // of a thread that is too long to log whole: the maker comes soon after
  std::uint64_t operations = UINT64_MAX;  // only so many of the first can have written it

  std::string name;  // empty if it has none
  ptx::Type type = ptx::Type::kS32;
  std::uint64_t bits = 0;
  bool is_unset = false;

  auto fields() {
    return std::tie(in_register, address, thread, thread_wrote, depth, block, before, log_after, operations, name, type,
                    bits, is_unset);
  }
};

// One step back from a value towards its cause: a line that a thread ran, or a call that the host made.
struct Link {
  struct Input {
    std::string text;  // "range.end = 0"
    Subject subject;
    bool is_address = false;  // it says where the number went or came from, and is no part of it

    auto fields() { return std::tie(text, subject, is_address); }
  };

  Frame place;
  std::string agent;  // "thread (3,0,0) of block (0,0,0) of grid 2", "the host"
  std::string result;
  std::string note;
  std::vector<Input> inputs;  // the most suspicious first
  bool is_last = false;       // its inputs, if any, are only addresses
  std::optional<Stop> stop;   // just before a thread makes the result
  std::uint64_t omitted = 0;  // links just before it, which repeat lines that are shown

  auto fields() { return std::tie(place, agent, result, note, inputs, is_last, stop, omitted); }
};

// An instruction of one thread, which a finding names after the thread has moved on.
struct Culprit {
  ThreadId thread;
  std::string function;
  std::uint32_t instruction = 0;

  auto fields() { return std::tie(thread, function, instruction); }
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
  kVisit,  // goes back to the request's stop
  kDetach,
  kKill,
  kWhy,     // of the request's subject, or else of its expression
  kMirror,  // shows gdb the device memory around the target, or without one takes it all back
  // About the selected frame of the thread in focus.
  kEvaluate,
  kAcrossLanes,
  kParts,
  kWhatIs,
  kFullType,
  kExamine,
  kWatchTarget,
  kSubject,
  kLocals,
  kArguments,
  kRegisters,
  kNames,
  kDisassemble,
  kHostCommand,  // only gdb answers it
  kBacktrace,
  // About the device.
  kFocus,
  kGrids,
  kBlocks,
  kWarps,
  kLanes,
  kPipelines,
  kTensorMemory,
  kThreads,
  kDevices,
  kBeginStep,
  // From the program's process to its copies in the past.
  kScan,
  kSeek,
  kFindWriter,
  kFindCulprit,
  kFollowThread,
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
  Tick now;
  Tick until;
  std::optional<Stop> stop;  // to make there

  std::optional<WatchTarget> target;  // what `text` means to gdb
  std::optional<Subject> subject;
  std::optional<Culprit> culprit;

  auto fields() {
    return std::tie(verb, text, letters, frame, thread, step, reverse, breakpoints, now, until, stop, target, subject,
                    culprit);
  }
};

struct Reply {
  std::string error;
  std::string text;
  std::vector<Item> items;
  std::vector<Frame> frames;
  std::optional<Stop> stop;
  std::optional<WatchTarget> target;
  std::optional<Stepping> step;
  std::optional<Subject> subject;
  std::vector<Link> links;
  bool is_notice = false;  // `text` is to be shown, and the answer is still to come

  // From a copy.
  std::vector<Breakpoint> breakpoints;  // with the bytes that they held when its scan began
  std::uint64_t trail = 0;
  bool ended = false;
  bool reached_start = false;  // of the thread, frame or block that a search is about, so that nothing earlier matters

  auto fields() {
    return std::tie(error, text, items, frames, stop, target, step, subject, links, is_notice, breakpoints, trail,
                    ended, reached_start);
  }
};

}  // namespace margay::debug

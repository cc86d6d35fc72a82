// Takes findings from all checkers, on any thread: one bug hit by a million threads is one finding with a count.
//
// A finding is handed to the margay command as soon as it is made, so a crash loses none; the command prints the
// report when the run is over and the counts are known.
#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "base/mutex.h"
#include "check/finding.h"
#include "session/json.h"

namespace margay::check {

// Tells cheaply that a hit is one seen before. Keys may be finer than findings: those that come to the same kind and
// source lines are joined.
struct Key {
  Kind kind = Kind::kOutOfBounds;
  program::CodePlace first;
  program::CodePlace second;
  std::uint64_t other = 0;  // anything else that matters, such as the hash of a host stack

  auto operator<=>(const Key&) const = default;
};

class Reporter {
 public:
  // `options` is the run's "check" section.
  explicit Reporter(const session::Json& options);
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  // Unless a filter names a kernel, `make` runs only for the first hit with this key. Returns false if the finding is
  // suppressed, excused or filtered out.
  bool report(Key key, std::uint64_t count, const std::function<Finding()>& make);

  // A line for the summary about what was not checked: "the race detector dropped the history of 12 readers".
  // A later call with the same `topic` replaces the text, and an empty one withdraws it.
  void caveat(std::string_view topic, const std::string& text);

  // Whether any finding of this kind has been reported. Notes do not count.
  bool has_found(Kind kind) const;

  // The findings that are shown and have been hit since the last call, with the count of those hits.
  session::Json take_recent();

  // Hands in the counts as they stand.
  void flush();

  // Called on the reporting thread for each new finding that is not a note: for the debugger, and for tests.
  std::function<void(const Finding&)> on_finding;

 private:
  struct Entry;
  struct Filters;

  static void add_hits(Entry& entry, std::uint64_t count);
  static void hand_in_count(Entry& entry);

  std::unique_ptr<Filters> filters_;
  mutable RecursiveMutex mutex_;
  std::map<Key, Entry*> by_key_ MARGAY_GUARDED_BY(mutex_);
  std::map<std::string, std::unique_ptr<Entry>> by_identity_ MARGAY_GUARDED_BY(mutex_);
  std::atomic<std::uint32_t> kinds_found_ = 0;
};

}  // namespace margay::check

// The copies, memsets, library calls and allocations so far. Most of them run on a host thread, which no replay has, so
// they are noted as they happen. Any thread may call these.
#pragma once

#include <deque>

#include "base/mutex.h"
#include "debug/protocol.h"
#include "sched/operation.h"

namespace margay::debug {

class Journal {
 public:
  struct Write {
    Tick tick;
    Link link;
    bool is_copy_to_host = false;
  };

  // `event` is the device's latest.
  void add(const sched::Operation& operation, std::uint64_t event);
  void add(const memory::Allocation& allocation, std::uint64_t event);

  // The last to write the subject, or else to allocate it.
  std::optional<Write> last_write(const Subject& subject) const;
  // Whether it still has all that it was given.
  bool is_whole() const;

 private:
  // Some 20 MB.
  static constexpr std::size_t kMostEntries = 1 << 16;

  struct Region {
    sched::Region place;  // without its allocation, which must be free to go
    sched::Extent extent;
    std::string argument;
    bool is_pageable = false;
    bool host_can_write = false;

    // Counted through the rows, without their padding.
    std::optional<std::uint64_t> index_of(std::uint64_t address) const;
    std::uint64_t address_of(std::uint64_t index) const;
  };
  struct Entry {
    std::uint64_t event = 0;
    std::string_view call;  // empty for an allocation
    hostcode::Stack stack;
    std::vector<Region> written;
    std::optional<Region> copied;
    std::vector<Subject> inputs;  // of a library call: the most suspicious element of each array
    bool has_initial_value = false;
  };

  static Region region_of(const sched::Effect& effect);
  static void explain_copy(const Entry& entry, std::uint64_t index, Subject source, Link& link);
  static Link explain(const Entry& entry, const Region& written, const Subject& subject, std::uint64_t serial);
  void keep(Entry entry);

  mutable Mutex mutex_;
  std::deque<Entry> entries_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t forgotten_ MARGAY_GUARDED_BY(mutex_) = 0;
};

// A link at the user's call.
Link link_on_host(hostcode::Stack stack);

}  // namespace margay::debug

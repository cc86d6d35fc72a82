// The race detector's rules, done in the most obvious way: a whole vector clock for every thread, and every access to
// every byte kept for ever. It shares no code with the detector.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "sched/tool.h"

namespace margay::check::testing {

class RaceOracle final : public sched::Tool {
 public:
  struct Byte {
    bool shared;
    std::uint64_t offset;  // in the kernel's one shared array, or in the data
    auto operator<=>(const Byte&) const = default;
  };

  // Only `data` and shared memory are checked for races; releases pass through any memory.
  void watch(const memory::Allocation& data) { data_ = &data; }
  const std::set<Byte>& racy_bytes() const { return racy_; }

  void on_submit(sched::Work& work, std::span<const sched::WorkPtr> after) override;
  void on_start(sched::Work& work) override;
  void on_complete(sched::Work& work) override;
  void on_operation(sched::Operation& operation) override;
  void on_host_synchronize(sched::Work& work) override;
  void on_access(exec::Warp& warp, const exec::Access& access) override;
  void on_fence(exec::Warp& warp, const program::Instruction& fence, LaneMask lanes) override;
  void on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* registers,
                     const isa::Operand* operands) override;
  void on_barrier_arrive(exec::Warp& warp, const program::Instruction& barrier, LaneMask lanes,
                         unsigned number) override;
  void on_barrier_complete(exec::Block& block, unsigned number, std::uint32_t arrived, std::uint32_t released) override;

 private:
  using Clock = std::vector<unsigned>;
  enum Scope : std::uint8_t { kBlock, kDevice, kScopes };

  struct Thread {
    std::size_t id = 0;
    std::size_t block = 0;  // the id of its first thread
    Clock known;
    std::array<Clock, kScopes> fenced;
    std::array<Clock, kScopes> observed;
  };
  struct Node {
    std::vector<sched::WorkPtr> after;
    Clock start;
    Clock done;  // so far: its threads once they have ended, and its complete children
    std::vector<Thread> threads;
  };
  struct Past {
    std::size_t thread;
    std::size_t block;
    unsigned time;
    bool writes;
    bool atomic;
    Scope scope;
  };
  struct Flag {
    std::map<std::size_t, Clock> for_block;
    Clock for_device;
    std::size_t releasing_thread = SIZE_MAX;
  };

  static void join(Clock& into, const Clock& from);
  static void join(Thread& into, const Thread& from);
  static void tick(Thread& thread) { ++thread.known[thread.id]; }
  static Node& node_of(sched::Work& work) { return work.attachments.find_or_attach<Node>(); }
  static Thread* thread_of(const exec::Block& block, unsigned warp, unsigned lane);
  static void gather_threads(Node& node);
  static void meet(const std::vector<Thread*>& threads, Thread brought);
  void pass_through_flag(Thread& thread, const exec::Access& access, unsigned lane);
  void touch(const Thread& thread, std::size_t memory, std::uint64_t offset, Past access);

  std::mutex mutex_;
  const memory::Allocation* data_ = nullptr;
  std::size_t threads_ = 1;
  Clock host_;
  std::map<std::pair<std::size_t, unsigned>, Thread> brought_to_barriers_;
  std::map<std::uint64_t, Flag> flags_;
  // By memory (0 for global, else the block) and offset.
  std::map<std::pair<std::size_t, std::uint64_t>, std::vector<Past>> history_;
  std::set<Byte> racy_;
};

}  // namespace margay::check::testing

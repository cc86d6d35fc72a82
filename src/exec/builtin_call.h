// A call from guest code to a function that margay provides.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <string>

#include "exec/access.h"
#include "exec/caller.h"

namespace margay::exec {

class BuiltinCall {
 public:
  // One lane's part of the call. Its accesses are checked and announced like the guest's own; after one has failed
  // the block, reads give zeros and writes do nothing.
  class Thread {
   public:
    Thread(BuiltinCall& call, unsigned lane) : call_(call), lane_(lane) {}

    Warp& warp() const { return call_.warp_; }
    unsigned lane() const { return lane_; }
    const program::Instruction& instruction() const { return call_.instruction_; }
    const program::Function& callee() const { return call_.callee_; }
    bool retried() const { return has_lane(call_.retried_, lane_); }
    bool failed() const { return warp().block().failure().has_value(); }

    template <class T>
    T argument(unsigned index) const {
      static_assert(sizeof(T) % 4 == 0);
      if (const std::byte* first = call_.plain_slot(lane_, call_.layout_.arguments, index, sizeof(T))) {
        std::array<std::uint32_t, sizeof(T) / 4> words;
        for (std::size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], first + interleaved(4 * i, 0), 4);
        return std::bit_cast<T>(words);
      }
      T value{};
      call_.read_argument(lane_, index, &value, sizeof value);
      return value;
    }
    template <class T>
    void set_result(const T& value) const {
      std::byte* const first =
          sizeof(T) % 4 == 0 ? call_.plain_slot(lane_, call_.layout_.results, 0, sizeof(T)) : nullptr;
      if (first == nullptr) return call_.write_result(lane_, &value, sizeof value);
      for (std::size_t done = 0; done + 4 <= sizeof value; done += 4)
        std::memcpy(first + interleaved(done, 0), reinterpret_cast<const std::byte*>(&value) + done, 4);
    }

    void read(std::uint64_t generic, void* to, std::uint32_t bytes) const;
    void write(std::uint64_t generic, const void* from, std::uint32_t bytes) const;
    std::string read_string(std::uint64_t generic) const;
    template <class T>
    T read(std::uint64_t generic) const {
      T value{};
      read(generic, &value, sizeof value);
      return value;
    }
    template <class T>
    void write(std::uint64_t generic, const T& value) const {
      write(generic, &value, sizeof value);
    }

    // The lane waits for child grids or for a launch slot, and makes the call again later.
    void retry() const { call_.retried_ |= lane_bit(lane_); }

   private:
    BuiltinCall& call_;
    unsigned lane_;
  };

  BuiltinCall(Warp& warp, const program::Instruction& instruction, const program::Function& callee, LaneMask lanes)
      : warp_(warp),
        instruction_(instruction),
        callee_(callee),
        layout_(warp.frame().code->calls[instruction.target]),
        lanes_(lanes) {}

  Warp& warp() const { return warp_; }
  LaneMask lanes() const { return lanes_; }
  LaneMask retried() const { return retried_; }

  // Runs `function(Thread&)` for each lane in turn, as the current Caller, until one fails the block.
  template <class Function>
  void for_each_thread(Function function) {
    const CallerScope scope(warp_, instruction_);
    for (const unsigned lane : Lanes(lanes_)) {
      scope.set_lane(lane);
      const Thread thread(*this, lane);
      function(thread);
      if (thread.failed()) return;
    }
  }

 private:
  // The first word of an argument or a result, unless it is odd in some way or a tool must hear of the access.
  std::byte* plain_slot(unsigned lane, const std::vector<program::Slot>& slots, unsigned index,
                        std::size_t bytes) const {
    if (index >= slots.size() || slots[index].size != bytes || warp_.environment().observed()) return nullptr;
    const Frame& frame = warp_.frame();
    return warp_.local_memory() + interleaved(frame.local_base + frame.code->callee_offset + slots[index].offset, lane);
  }
  void read_argument(unsigned lane, unsigned index, void* to, std::uint32_t bytes) const;
  void write_result(unsigned lane, const void* from, std::uint32_t bytes) const;
  void move_slot(AccessKind kind, unsigned lane, program::Slot slot, void* bytes, std::uint32_t size) const;

  Warp& warp_;
  const program::Instruction& instruction_;
  const program::Function& callee_;
  const program::Call& layout_;
  LaneMask lanes_;
  LaneMask retried_ = 0;
};

// A Builtin's `run` for a function that serves one thread at a time.
template <void (*Function)(const BuiltinCall::Thread&)>
void per_thread(BuiltinCall& call) {
  call.for_each_thread(Function);
}

}  // namespace margay::exec

// What one thread did during a replay: each instruction, with its operands and the steps that made them.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "debug/why/subject.h"

namespace margay::debug {

// Attached to a child grid.
struct LaunchedAt {
  Tick tick;
};

struct Step {
  // Null where the log does not reach.
  using Maker = const Step*;

  // Of a product of matrices: the element that spoilt a result.
  struct Blame {
    unsigned result = 0;
    unsigned source = 0;
    unsigned lane = 0;
    std::uint64_t bits = 0;
  };
  struct Source {
    std::uint64_t bits = 0;
    unsigned lane = 0;  // another's, for a collective
    bool is_unset = false;
    Maker maker = nullptr;
  };
  // The thread's part of one access.
  struct Touch {
    exec::AccessKind kind = exec::AccessKind::kRead;
    std::uint64_t address = 0;  // as in Subject
    std::uint64_t block = 0;
    std::uint32_t bytes = 0;
    std::uint32_t first_byte = 0;   // as in exec::Access
    std::uint64_t old_bits = 0;     // of an atomic
    std::vector<MemoryName> names;  // of each element
    std::vector<Maker> makers;      // of each byte that it reads, if the thread itself was the last to write that

    bool holds(std::uint64_t byte) const { return byte - address < bytes; }
  };

  Tick tick;
  Tick met;  // when all the lanes of a collective had come
  const program::Instruction* instruction = nullptr;
  std::uint32_t depth = 0;
  Level user;           // its frame may be gone
  bool varies = false;  // it depends on memory or on a parameter
  bool passes_argument = false;
  std::vector<Source> sources;
  std::vector<Touch> touches;
  std::vector<Blame> blames;
};

class ThreadLog {
 public:
  explicit ThreadLog(const Device& device) : device_(device) {}

  void add(const Thread& thread, Tick tick);
  // These are about the step that was last added.
  void add_access(const Thread& thread, const exec::Access& access);
  void add_collective(unsigned own_lane, std::byte* registers, const isa::Operand* operands, Tick tick);
  // Other threads write, whether or not their warp is traced.
  void forget_overwritten(const exec::Access& access, LaneMask lanes);
  void begin_frame(std::uint32_t depth);

  const Step* last() const { return steps_.empty() ? nullptr : &steps_.back(); }

 private:
  const Step* maker_of(std::uint32_t depth, const isa::Operand& row) const;
  void note_results(const Step& step);

  const Device& device_;
  std::deque<Step> steps_;
  std::vector<std::unordered_map<std::uint64_t, const Step*>> rows_;  // for each depth
  std::unordered_map<std::uint64_t, const Step*> local_bytes_;
  // In global memory and the block's own shared memory. A loop that adds to one element then needs only one replay.
  std::map<std::uint64_t, const Step*> open_bytes_;
  const exec::Block* block_ = nullptr;
};

bool is_matrix_product(const program::Instruction& instruction);
// How many bytes of each data register an access moves.
unsigned element_bytes_of(const program::Instruction& access);

}  // namespace margay::debug

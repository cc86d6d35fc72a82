// A block's tensor memory, and the columns of it that the block has allocated.
//
// Each block has all 512 columns to itself, where on a card the blocks of a multiprocessor would wait for each other's.
// An operation takes effect when it is issued, so only a checker sees that a wait is missing.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dim3.h"
#include "exec/buffer.h"
#include "isa/tcgen05/layout.h"
#include "program/source.h"

namespace margay::isa::tcgen05 {
struct Product;
}

namespace margay::exec {

class Block;

class TensorMemory {
 public:
  struct Allocation {
    unsigned first_column;
    unsigned columns;
    program::CodePlace place;  // that allocated it, or that freed it
    Dim3 thread;

    unsigned end_column() const { return first_column + columns; }
    bool holds(unsigned column) const { return column >= first_column && column < end_column(); }
  };

  // A warp that stands at tcgen05.alloc or .dealloc until the other block of its pair comes.
  struct Request {
    unsigned warp;
    isa::tcgen05::Op op;
    Allocation allocation;
    bool granted = false;
  };

  void start();

  // Valid once there has been an allocation. They hold whatever an earlier block left.
  std::uint32_t* cells() const { return reinterpret_cast<std::uint32_t*>(cells_.data()); }
  // By column.
  const std::vector<Allocation>& allocations() const { return allocations_; }
  unsigned columns_held() const;
  // These are null if there is none.
  const Allocation* allocation_at(unsigned column) const;
  const Allocation* freed_at(unsigned column) const;

  // The lowest or the highest free place for so many columns.
  std::optional<unsigned> find_room(unsigned columns, bool from_top) const;
  void allocate(const Allocation& allocation);
  // Its columns must all be allocated. They may be part of an allocation, or several.
  void free(const Allocation& range);

  std::optional<Request> request;
  std::optional<program::CodePlace> relinquished_at;
  // The last product, copy or shift, unless a commit has followed: to explain a hang.
  std::optional<program::CodePlace> uncommitted;

 private:
  Buffer cells_;
  std::vector<Allocation> allocations_;
  std::vector<Allocation> freed_;  // the latest for each first column, in order of time
};

// What one instruction does to the tensor memory of one block.
struct TensorEvent {
  const program::Instruction& instruction;
  const isa::tcgen05::Issued& issued;
  Block& owner;
  std::span<const isa::tcgen05::Area> reads;
  std::span<const isa::tcgen05::Area> writes;  // or allocates, or frees
  const isa::tcgen05::Product* product = nullptr;

  isa::tcgen05::Op op() const { return issued.qualifiers.op; }
};

// "columns 0 to 127"
std::string name_columns(unsigned first, unsigned count);

}  // namespace margay::exec

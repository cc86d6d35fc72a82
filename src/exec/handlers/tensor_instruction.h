// What the handlers of tcgen05 share: one thread's instruction, with the ways in which it can be at fault.
#pragma once

#include "exec/cluster.h"

namespace margay::exec {

class TensorInstruction {
 public:
  using Areas = std::span<const isa::tcgen05::Area>;

  TensorInstruction(Warp& issuer, const program::Instruction& issued_instruction, unsigned lane);

  std::string_view name() const { return name_of(issued.qualifiers.op); }
  // The issuing block, or its pair with the even block first. None, after a fault, if there is no pair.
  std::vector<Block*> blocks() const;

  // These return false, for the caller to pass on. The block has failed unless a tool lets it go on without the
  // instruction.
  bool raise(FaultKind kind, std::string message, std::string remedy) const;
  bool is_illegal(std::string message, std::string remedy) const {
    return raise(FaultKind::kIllegalInstruction, std::move(message), std::move(remedy));
  }

  // Raises a fault unless all of `areas` is allocated.
  bool reaches(const Block& owner, Areas areas) const;
  void announce(Block& owner, Areas reads, Areas writes, const isa::tcgen05::Product* product = nullptr) const;

  Warp& warp;
  const program::Instruction& instruction;
  isa::tcgen05::Issued issued;

 private:
  bool raise_for_column(const Block& owner, const isa::tcgen05::Area& area, unsigned column) const;
};

}  // namespace margay::exec

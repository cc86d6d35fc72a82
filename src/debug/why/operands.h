// What one step made a number from. It goes by the instruction's kind and flow, so it follows the very bytes through
// moves, loads, stores and shuffles, and only in arithmetic must it choose.
//
// There the most suspicious operand comes first: one that is uninitialised, a NaN, an infinity, a zero divisor; then
// one that depends on the kernel's input; then a zero, if that may explain the result; and else the largest.
#pragma once

#include "debug/why/thread_log.h"

namespace margay::debug {

// A number, and the step of the same thread that made it, if the log has that.
struct Operand {
  Subject subject;
  const Step* maker = nullptr;
  unsigned source = 0;  // its place in the instruction that read it
};

// Without constants. `made` is a result of the step, or something that it wrote.
std::vector<Operand> operands_of(const Step& step, const Subject& made);
// Of an access through a register.
std::optional<Operand> address_operand_of(const Step& step, const Subject& made);
// With the name that the thread has for it, if the step has written it to memory.
Subject as_written(const Step& step, Subject made);

// "0 / 0", if the step made a NaN or an infinity from better numbers.
std::optional<std::string> describe_birth(const Step& step, const Subject& made);
// "sqrt.rn.f32", to show.
std::string_view mnemonic_of(const program::Instruction& instruction);
// Whether the number is followed no further, as the result of a vote, or a finite one of a product of matrices.
bool is_opaque(const Step& step, const Subject& made);

}  // namespace margay::debug

// nvcc places an asm statement at one of its operands, often lines below the instruction's text. Reports name the line
// on which the statement begins, if the source can be read.
#pragma once

#include "program/source.h"

namespace margay::check {

program::SourceFrame at_start_of_asm(program::SourceFrame frame);

inline program::SourceFrame user_statement(program::CodePlace place) {
  return at_start_of_asm(program::user_frame(place));
}

}  // namespace margay::check

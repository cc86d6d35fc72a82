// Joins the steps that one line of the source took towards a number into one link. Its inputs are what the line read
// from memory or took from earlier lines. The functions of CUDA's headers count as part of the line that calls them.
#pragma once

#include "debug/why/operands.h"

namespace margay::debug {

struct Line {
  Link link;
  std::optional<Operand> next;  // the first input, unless it is only an address
  bool only_passes_on = false;  // as an argument, a result, or a move within one variable
};

// `made` has a maker.
Line line_that_made(const Operand& made);

// Keeps only the first and the last link of each line, since a loop may pass a value round a million times.
void append(std::vector<Link>& links, Link link);

}  // namespace margay::debug

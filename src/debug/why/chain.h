// `why`: the chain of lines that made a number, from the last back to its cause.
//
// Nothing is recorded of kernels while the program runs. For a number in memory, the journal and replays find who last
// wrote it. Another replay then logs that one thread, and leads back through its registers until the number comes from
// another lane or from memory again. Only data is followed: not the branches that led to a line.
#pragma once

#include "debug/engine/history.h"
#include "debug/why/journal.h"

namespace margay::debug {

// Each link follows the first input of the one before. The last is not Link::is_last if the chain was cut short, by its
// length or by an interrupt. Throws Error.
std::vector<Link> find_chain(const Subject& subject, History& history, const Journal& journal);

}  // namespace margay::debug

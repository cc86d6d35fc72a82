// nvcc merges all local variables of a function into one block. With -G, its DWARF says where the arrays lie in that.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "program/code.h"

namespace margay::program {

// By the name of the block, from whose start the offsets count.
using LocalArrays = std::map<std::string, std::vector<Code::LocalArray>, std::less<>>;

LocalArrays read_local_arrays(const ptx::Module& module);

}  // namespace margay::program

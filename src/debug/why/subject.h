// The numbers that `why` follows: making one from an expression, naming it, showing it, and judging how suspicious it
// is.
#pragma once

#include "debug/engine/scope.h"
#include "isa/non_finite.h"

namespace margay::debug {

// Without its time. These throw Error unless it is one number that lies in a register or in memory.
Subject subject_for(const std::string& name, const Value& value, Scope& scope);
Subject subject_for(const std::string& name, const WatchTarget& found_by_gdb);

// Whether only its own thread can have made it: it is in a register, in local memory, or a kernel's parameter.
bool is_private(const Subject& subject);

struct MemoryName {
  std::string text;               // "ranges[3].end"; empty if no variable leads there
  std::optional<ptx::Type> type;  // if it is one number
};

// By the variables in scope.
MemoryName name_of_memory(Scope& scope, std::uint64_t address, std::uint64_t size);
// "-48", "nan", "{1.5, 2}"
std::string format_number(ptx::Type type, std::uint64_t bits);
// "range.end = 0"
std::string describe(const Subject& subject);

isa::Finiteness finiteness_of(ptx::Type type, std::uint64_t bits);
// Of a pair, the greater. 0 for a NaN.
double magnitude_of(ptx::Type type, std::uint64_t bits);

}  // namespace margay::debug

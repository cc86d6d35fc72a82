// From instructions back to the user's source, through calls and inlining.
#pragma once

#include <string>
#include <vector>

#include "hostcode/user_code.h"
#include "program/code.h"

namespace margay::program {

// An instruction together with the calls that led to it. Callers are interned, so places compare by value and stay
// valid for ever.
struct CodePlace {
  const Instruction* instruction = nullptr;
  const CodePlace* caller = nullptr;

  auto operator<=>(const CodePlace&) const = default;
  const CodePlace* intern() const;
};

struct SourceFrame {
  std::string function;  // demangled, without parameters
  std::string file;      // empty without line information
  unsigned line = 0;
  unsigned column = 0;
  bool inlined = false;  // into the next frame

  hostcode::Owner owner() const { return hostcode::owner_of(function, file); }
};

// Innermost first. The first form stays inside the instruction's own function.
std::vector<SourceFrame> source_frames(const Instruction& instruction);
std::vector<SourceFrame> source_frames(CodePlace place);

bool is_user_frame(const SourceFrame& frame);

// Whether `owns` holds for any frame inside the innermost one of the user's, so that a functor of the user's that a
// library calls is not the library's.
bool is_inside(CodePlace place, bool (*owns)(hostcode::Owner));

// The innermost frame that is not in a CUDA or system header, or else the outermost.
SourceFrame user_frame(CodePlace place);

// "tree.cu:31", or "refine" without line information.
std::string to_string(const SourceFrame& frame);

}  // namespace margay::program

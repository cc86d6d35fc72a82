// Breakpoints on code. Each function is searched when a warp first runs it, so code that is loaded later needs no
// special care, and a function without any need not be traced.
#pragma once

#include <unordered_map>

#include "debug/engine/scope.h"

namespace margay::debug {

// A breakpoint's `if`.
class Condition {
 public:
  explicit Condition(const Breakpoint& breakpoint);
  // One that cannot be evaluated holds, and says why in the hit's note.
  bool holds(Scope& scope, Hit& hit) const;

 private:
  std::optional<Expression> expression_;
};

class Breakpoints {
 public:
  explicit Breakpoints(const Device& device) : device_(device) {}

  void set(const std::vector<Breakpoint>& all);

  bool has_marks(const program::Function& function) { return !places_.empty() && !marks_of(function).empty(); }
  bool is_marked(const exec::Warp& warp, const program::Instruction& instruction) {
    return has_marks(*warp.frame().function) && !(*marks_)[warp.frame().code->index_of(instruction)].empty();
  }
  // At a marked instruction: a hit for each breakpoint, by the first of `lanes` for which its condition holds.
  void check(exec::Warp& warp, const program::Instruction& instruction, LaneMask lanes, Tick tick,
             std::vector<Hit>& hits) const;
  // At a marked instruction: what the dprintfs there say, for all the running lanes.
  std::string messages(exec::Warp& warp, const program::Instruction& instruction) const;

 private:
  struct Place {
    unsigned number;
    LineSpec spec;
    Condition condition;
    std::string message;
  };
  struct Mark {
    const Place* place;
    unsigned level;
  };
  using Marks = std::vector<std::vector<Mark>>;  // for each instruction; empty if there is none at all

  const Marks& marks_of(const program::Function& function);

  const Device& device_;
  std::vector<Breakpoint> given_;
  std::vector<Place> places_;
  std::unordered_map<const program::Function*, Marks> by_function_;
  const program::Function* function_ = nullptr;
  const Marks* marks_ = nullptr;
};

}  // namespace margay::debug

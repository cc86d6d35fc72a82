// The checkers. Each is a sched::Tool in a folder of its own, and one row of the table in checkers.cpp.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "check/reporter.h"
#include "sched/tool.h"

namespace margay::check {

class Objects;

// What every checker is given. It outlives them.
struct Context {
  Reporter& reporter;
  const Objects& objects;
  const session::Json& options;  // the run's "check" section
};

struct Checker {
  std::string_view name;  // for --only and --skip
  std::unique_ptr<sched::Tool> (*make)(const Context&);
  bool on_request = false;  // only with --numerics, or if --only names it
};

std::span<const Checker> checkers();

// The reporter, and the tools of the checkers that the options select. They live as long as the process.
struct Checking {
  Reporter& reporter;
  std::vector<sched::Tool*> tools;
};
Checking start_checking(const session::Json& options);

// Whether those checkers want nothing of local memory but what exec/local_states.h describes.
bool want_only_local_states(const session::Json& options);

}  // namespace margay::check

// A cuFFT plan: what it transforms, and where that lies in its two arrays.
#pragma once

#include <optional>

#include "libraries/cufft/transform.h"
#include "libraries/library.h"

namespace margay::libraries::cufft {

// Numbered as cufftResult.
enum class Code : int {
  kInvalidPlan = 1,
  kAllocFailed = 2,
  kInvalidType = 3,
  kInvalidValue = 4,
  kExecFailed = 6,
  kInvalidSize = 8,
  kNoWorkspace = 13,
  kNotSupported = 16,
};

// The manual's advanced layout. With no `embed` it is the basic one, whose strides depend on whether it is in place.
struct Storage {
  std::vector<Size> embed;
  Size stride = 1;
  Size distance = 0;

  bool operator==(const Storage&) const = default;
};

struct Problem {
  Shape shape;
  Storage input;
  Storage output;
  bool many = false;  // its lengths were given as n, not as nx, ny and nz

  Size work_bytes() const;
};

struct Plan {
  std::optional<Problem> problem;
  const void* stream = nullptr;
  bool allocates = true;
  void* work_area = nullptr;
  Size patient = 0;  // a property that is kept to be read back
};

Plan& plan_of(int handle);
// The same for a plan that has been made.
Plan& made_plan_of(int handle);

void list_execution(Table& table);

}  // namespace margay::libraries::cufft

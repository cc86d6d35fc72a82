// What a function's body names, found without lowering it.
#pragma once

#include <vector>

#include "program/program.h"

namespace margay::program {

struct References {
  std::vector<const Function*> called;
  std::vector<const Function*> address_taken;
  std::vector<const SharedVariable*> shared;
  bool calls_indirectly = false;
  unsigned barriers = 0;  // one more than the highest number
};

References find_references(const Function& function);

}  // namespace margay::program

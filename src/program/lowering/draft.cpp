#include "program/lowering/draft.h"

namespace margay::program::lowering {

Definitions find_definitions(Draft& draft) {
  Definitions definitions(draft.registers.size());
  for (BasicBlock& block : draft.blocks) {
    for (Step& step : block.steps) {
      for (const Value& result : step.results()) {
        if (result.id) definitions[*result.id].push_back(&step);
      }
    }
  }
  return definitions;
}

}  // namespace margay::program::lowering

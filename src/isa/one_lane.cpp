#include "isa/one_lane.h"

#include <map>

#include "base/mutex.h"

namespace margay::isa {
namespace {

struct LiftedFunctions {
  static LiftedFunctions& instance() {
    static auto* const functions = new LiftedFunctions;  // never destroyed: kernels may run during exit
    return *functions;
  }

  Mutex mutex;
  std::map<LaneFunction, std::span<const ScalarResult>> results MARGAY_GUARDED_BY(mutex);
};

}  // namespace

std::span<const ScalarResult> scalar_results(LaneFunction function) {
  LiftedFunctions& lifted = LiftedFunctions::instance();
  const Lock lock(lifted.mutex);
  const auto found = lifted.results.find(function);
  return found != lifted.results.end() ? found->second : std::span<const ScalarResult>();
}

void note_scalar_results(LaneFunction function, std::span<const ScalarResult> results) {
  LiftedFunctions& lifted = LiftedFunctions::instance();
  const Lock lock(lifted.mutex);
  lifted.results.try_emplace(function, results);
}

}  // namespace margay::isa

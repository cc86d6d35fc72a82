#include "exec/environment.h"

#include "exec/dismissals.h"
#include "exec/warp.h"

namespace margay::exec {

Environment::Environment(memory::AddressSpace& address_space, std::vector<Observer*> watching, BuiltinFinder finder)
    : space(address_space),
      translations(address_space),
      observers(std::move(watching)),
      find_builtin(finder),
      pool(std::make_unique<WarpPool>()),
      dismissals(observers.size() > 1 ? std::make_unique<Dismissals>() : nullptr) {}

Environment::~Environment() = default;

}  // namespace margay::exec
